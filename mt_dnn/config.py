"""The settings of the commands. Each model is at once the flags, their help and the saved record.

`TrainConfig` joins small groups by inheritance. So its names are flat, and each part of a run asks only for its group.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from data_utils.errors import one_of
from data_utils.settings import AdversarialSettings, Encoding, Scope, Settings
from data_utils.task_loading import comma_list
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import DEFAULT_MODEL
from mt_dnn.adversarial.methods import name_error
from mt_dnn.hardware import Hardware, PredictionHardware

SAVE_PER_UPDATES = 10_000  # under --save_per_updates_on alone
USUAL_AVERAGE = 0.995  # for --weight_average without a value
ONLY_READ = "only read"  # a context for validation
TRACKERS = ("mlflow", "wandb")


def _usable_trackers(names: str, info: ValidationInfo) -> str:
    for name in comma_list(names):
        if name not in (known := (*TRACKERS, "tensorboard", "none")):
            raise ValueError(f"cannot be {name!r:.80}. {one_of(name, known)}")
        if name in TRACKERS and info.context != ONLY_READ and not find_spec(name):
            raise ValueError(f'names {name}, which is not installed. Install it with: pip install ".[{name}]"')
    return names


TrackerNames = Annotated[str, AfterValidator(_usable_trackers)]


def checkpoints(named: str) -> list[str]:
    """The models that a --checkpoint flag lists."""
    return [named] if Path(named).exists() else comma_list(named) or [named]


class PreproConfig(Settings):
    """Tokenise each task's files into JSON lines."""

    task_def: str = "demo"
    """Task definitions: a YAML file or a bundled name, or a comma list of them."""
    root_dir: Path = Path("data")
    """Holds {task}_{split}.tsv. The JSON lines go to a folder in it that is named after the model."""
    encoding: Encoding | None = None
    """The encoding of the tasks' text files, such as cp1250. Unset: the task's own, or else it is detected."""
    model: str = DEFAULT_MODEL
    """The encoder whose tokenizer is used: a hub name or a folder."""
    max_seq_len: int = Field(default=512, ge=4)
    """Longer rows are cut, or read in windows. The encoder's own limit also applies."""
    shared_context: bool = False
    """For training with --shared_context. It changes only the rows of tasks with events."""


class DataConfig(Settings):
    """The tasks, and where their rows are."""

    task_def: Annotated[str, Scope.PATH] = "demo"
    """Task definitions: a YAML file or a bundled name, or a comma list of them."""
    data_dir: Annotated[Path | None, Scope.PATH] = None
    """The folder that prepro_std.py wrote. Unset, the tasks are preprocessed now, and cached under --root_dir."""
    root_dir: Annotated[Path, Scope.PATH] = Path("data")
    """Without --data_dir: where {task}_{split}.tsv and the cache are."""
    encoding: Encoding | None = None
    """Without --data_dir: the encoding of the text files, such as cp1250. Unset: the task's, or it is detected."""
    train_datasets: str | None = None
    """Comma list of the tasks to train; the first is the main one. Unset: all."""
    test_datasets: str | None = None
    """Comma list of the tasks, or names like mnli_matched, to evaluate. Unset: every split of the trained tasks."""
    max_seq_len: int = Field(default=512, ge=4)
    """Longer rows are cut, or read in windows."""
    shared_context: bool = False
    """Read each context once for all its rows, in every task with text pairs, candidates or events."""


class ModelConfig(Settings):
    """The encoder to start from, and the new heads."""

    init_checkpoint: Annotated[str | None, Scope.PATH] = None
    """The starting point: a hub name, a model or run folder, or an upstream .pt file. Unset: the model that
    tokenised the data, or FacebookAI/roberta-base. --model means the same."""
    dropout_p: float = Field(default=0.1, ge=0, lt=1)
    """Dropout in the heads of tasks that do not set their own."""
    bert_dropout_p: float | None = Field(default=None, ge=0, lt=1)
    """Dropout in the encoder. Unset: the encoder's own."""
    head_init: Literal["random", "fitted"] = "random"
    """fitted starts each head from a logistic or ridge regression on the frozen encoder, which suits few rows."""


class OutputConfig(Settings):
    """The run folder, with its checkpoints and logs."""

    output_dir: Annotated[Path, Scope.ONE_CALL] = Path("checkpoint")
    """The run folder."""
    resume: Annotated[bool, Scope.ONE_CALL] = False
    """Continue the run in --output_dir from where it stopped."""
    overwrite: Annotated[bool, Scope.ONE_CALL] = False
    """Replace the run in --output_dir."""
    save_per_updates: Annotated[int | None, Scope.FREE] = Field(default=None, ge=1)
    """Updates between saves of last/, which bounds what a hard kill costs. Unset: once an epoch."""
    save_per_updates_on: Annotated[bool, Scope.FREE] = False
    """Also evaluate at those saves. Alone, it saves every 10,000 updates."""
    log_per_updates: Annotated[int, Scope.FREE] = Field(default=20, ge=1)
    """Updates between entries in metrics.jsonl."""
    log_file: Annotated[Path | None, Scope.FREE] = None
    """A file that gets a copy of the log. Unset: train.log in the run folder."""
    tensorboard_logdir: Path = Path("tensorboard_logdir")
    """The folder for TensorBoard's events, within the run folder."""
    report_to: Annotated[TrackerNames | None, Scope.FREE] = None
    """Comma list of trackers that also get the settings, curves and scores: mlflow, wandb. none turns them off."""

    @property
    def trackers(self) -> list[str]:
        return [name for name in TRACKERS if name in comma_list(self.report_to)]

    @property
    def save_interval(self) -> int | None:
        return self.save_per_updates or (SAVE_PER_UPDATES if self.save_per_updates_on else None)


class ScheduleConfig(Settings):
    """How long to train, and at what rate."""

    epochs: int | None = Field(default=None, ge=1)
    """Passes over the training data. Unset: 5, or more for under 1,000 rows."""
    max_steps: int | None = Field(default=None, ge=1)
    """End after at most this many updates, as for a quick trial. The learning rate runs its course within them."""
    learning_rate: float | None = Field(default=None, ge=0)
    """The peak learning rate. Unset: it is chosen from the encoder and the number of rows. RoBERTa-base on 1,000 rows
    or more gets the papers' 1e-5."""
    warmup: float = Field(default=0.1, ge=0, le=1)
    """The share of the updates over which the learning rate rises."""
    scheduler_type: Literal["linear", "cosine", "constant"] = "linear"
    """The learning rate's course after the warm-up."""


class BatchConfig(Settings):
    """The rows of one update."""

    batch_size: int = Field(default=16, ge=1)
    """Rows in a batch, over all devices together."""
    grad_accumulation_step: int = Field(default=1, ge=1)
    """Batches in an update."""
    seed: int = Field(default=2018, ge=0, lt=2**63)
    """Decides the heads' first weights, the order of the rows, dropout and noise."""


class SamplerConfig(BatchConfig):
    """The order of the tasks and of their rows."""

    task_sampling: Literal["size", "temperature", "uniform"] = "size"
    """How an epoch's updates are shared between the tasks."""
    sampling_temperature: float = Field(default=2.0, gt=0)
    """With --task_sampling temperature, a task's share follows its size to the power of 1 / this."""
    mix_opt: int = Field(default=0, ge=0)
    """Above 0, each epoch has the other tasks first and the main task last."""
    ratio: float = Field(default=0.0, ge=0)
    """Above 0, the other tasks get at most this many updates for each of the main task's."""
    bin_on: bool = False
    """Batch rows of like length together."""
    bin_size: int = Field(default=64, ge=1)
    """With --bin_on, the width of a length bin in tokens."""


class OptimizerConfig(Settings):
    """How a gradient changes the weights."""

    optimizer: Literal["adam", "adamw", "adamax", "sgd"] = "adam"
    """adam and adamw both mean Adam with decoupled weight decay."""
    layer_decay: float = Field(default=1.0, gt=0, le=1)
    """The heads learn at the full rate, and each layer below them at this share of the rate above it."""
    weight_average: float = Field(default=0.0, ge=0, lt=1)
    """Above 0, score and keep a moving average of the weights, with this decay for each update. Alone: 0.995."""
    weight_decay: float = Field(default=0.01, ge=0)
    """Biases and LayerNorm weights do not decay."""
    adam_eps: float = Field(default=1e-8, gt=0)
    """Added to the denominator of Adam and Adamax."""
    global_grad_clipping: float = Field(default=1.0, ge=0)
    """The largest norm of the gradient. 0 turns clipping off."""


class UpdateConfig(BatchConfig, OptimizerConfig):
    """What an update learns, and how it is computed."""

    lora_rank: int | None = Field(default=None, ge=1, le=1024)
    """Freeze the encoder, and train low-rank adapters (LoRA) of this rank on its linear layers. Try 16."""
    update_bert_opt: int = Field(default=0, ge=0)
    """Above 0, the encoder is frozen and only the heads learn."""
    mkd_opt: int = Field(default=0, ge=0)
    """Above 0, tasks whose rows have a `softlabel` also learn from it."""
    masked_lm_prob: float = Field(default=0.15, gt=0, le=1)
    """The share of the tokens that a MaskLM task hides."""
    compile: Annotated[bool, Scope.FREE] = False
    """Compile the encoder's layers with torch.compile."""
    activation_checkpointing: Annotated[bool, Scope.FREE] = False
    """Recompute activations in the backward pass, to save memory."""
    adv_stack: Literal["auto", "on", "off"] = "auto"
    """Run the two perturbed passes as one batch. auto does so for small batches, on a GPU or in packs."""


class EvaluationConfig(Settings):
    """What is scored, and which model is kept."""

    folds: int | None = Field(default=None, ge=2, le=100)
    """Cross-validate on this many folds of train and dev, by group. Add --refit to get a model too."""
    refit: bool = False
    """Train on train and dev together for all the epochs, and keep the last model."""
    eval_per_epochs: int = Field(default=1, ge=1)
    """Epochs between two evaluations and saves. The last epoch always has them."""
    patience: int | None = Field(default=None, ge=1)
    """Stop after this many epochs without a better dev score."""
    score_test: Annotated[Literal["best", "each", "never"], Scope.FREE] = "best"
    """Score the test splits once with the best model, at each evaluation, or never."""
    calibrate: bool = True
    """Fit a temperature on dev, so that probabilities can be taken at their word, and the thresholds of multi-label
    tasks and of unanswerable questions."""
    glue_format_on: Annotated[bool, Scope.FREE] = False
    """Also write predictions as GLUE submission files."""


class AdversaryConfig(AdversarialSettings):
    """A teacher that perturbs each batch. docs/methods.md has the losses."""

    adv_train: bool = False
    """Train adversarially. Without --adv_method, this means smart."""
    substitutions: Annotated[Path | None, Scope.PATH] = None
    """A list of words with their replacements, as one more edit of the text adversary."""

    @property
    def method_name(self) -> str:
        return self.adv_method or ("smart" if self.adv_train else "none")

    def for_task(self, task: TaskDef) -> AdversarialSettings:
        """The run's settings, with the task's own on top."""
        if not task.enable_adv:
            return AdversarialSettings()
        run = {"adv_method": self.method_name, "adv_divergence": self.adv_divergence or task.adv_loss}
        return AdversarialSettings.model_validate(self.adversarial() | run | task.adversarial(only_set=True))


class TrainConfig(
    Hardware,
    AdversaryConfig,
    EvaluationConfig,
    UpdateConfig,
    SamplerConfig,
    ScheduleConfig,
    OutputConfig,
    ModelConfig,
    DataConfig,
):
    """Train one encoder on one or more tasks.

    Example:
        >>> from mt_dnn import TrainConfig
        >>> TrainConfig(task_def="demo", adv_method="ml_alice", epochs=2).batch_size
        16
    """

    sections: ClassVar[dict[str, type[Settings]]] = {
        "data": DataConfig,
        "model": ModelConfig,
        "output": OutputConfig,
        "schedule": ScheduleConfig,
        "batch": BatchConfig,
        "adversary": AdversaryConfig,
        "evaluation": EvaluationConfig,
        "optimizer": OptimizerConfig,
        "sampler": SamplerConfig,
        "update": UpdateConfig,
        "hardware": Hardware,
    }

    @property
    def starts_from_pt(self) -> bool:
        """Whether the starting point is a file, as upstream's checkpoints are."""
        start = Path(self.init_checkpoint or "")
        return start.suffix == ".pt" or start.is_file()

    @field_validator("adv_method", "adv_rule", "adv_divergence", "adv_edits")
    @classmethod
    def _known_name(cls, name: str | None, info: ValidationInfo) -> str | None:
        """The record of a run can be read without the plug-ins that it trained with."""
        if info.context != ONLY_READ and (error := name_error(str(info.field_name), name)):
            raise ValueError(error)
        return name

    @field_validator("task_def", "init_checkpoint", mode="before")
    @classmethod
    def _path_as_name(cls, value: object) -> object:
        return str(value) if isinstance(value, Path) else value


class _Prediction(Settings):
    checkpoint: str = "checkpoint"
    """A run folder (its best model), a model folder, its hub name, an ONNX export, or an upstream .pt file. A comma
    list is an ensemble."""
    input: Path
    """The rows: a canonical TSV, a table with a header, or preprocessed JSON lines. Labels are optional."""
    encoding: Encoding | None = None
    """The encoding of --input, such as cp1250. Unset: the one in --task_def, or else it is detected."""
    sheet: str | None = None
    """The sheet of --input to read, if it is a workbook with several."""
    task: str | None = None
    """The task's name. It may be left out if the model has one task."""
    head: str | None = None
    """Answer the task zero-shot, with this multiple-choice head."""
    debias: bool = False
    """In zero-shot prediction, take out the model's liking for a candidate's wording. It is measured on up to 1,000
    rows of the input, without their labels."""
    task_def: str | None = None
    """Where a zero-shot task is defined, if it is not bundled. For a trained task, it may give other columns and
    metrics; the labels are always the model's."""
    output: Path | None = None
    """A table to write (.csv, .tsv, .jsonl, .xlsx, .parquet): the input's columns and the predictions. For a
    CoNLL input, also .conll."""
    score: Path | None = None
    """A JSON file to write, with metrics, predictions, uids, scores and labels."""
    soft_labels: Path | None = None
    """JSON lines to write for distillation: the preprocessed rows, each with its `softlabel`."""
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    """Leave a row unanswered if its answer has a lower probability. Only answered rows are scored."""
    to_label: int | None = Field(default=None, ge=1)
    """Give only this many of the rows without a label: those most worth labelling, in that order."""
    explain: bool = False
    """Add a column with the five words that counted most for each answer. A row is answered once more for each word."""
    with_label: bool = False
    """Insist on labels and score them, even if they are all the same."""
    metric: str | None = None
    """Comma list of metrics, in place of the task's."""
    max_seq_len: int | None = Field(default=None, ge=4)
    """Longer rows are cut, or read in windows. Unset: the limit in training."""


class PredictConfig(PredictionHardware, _Prediction):
    """Predict a task for each row of a file. With no file to write, the predictions are printed."""
