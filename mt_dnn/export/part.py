"""The part of a model that is exported, as plain layers."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from data_utils.errors import InputError
from data_utils.task_loading import pick_task
from data_utils.tasks.base import Outputs
from data_utils.tasks.definition import TaskDef
from data_utils.tasks.inverse_labels import inverse_ids
from mt_dnn.inference.torch_backend import TorchBackend
from mt_dnn.modeling.heads.base import Head
from mt_dnn.modeling.metadata import Activation, ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.packs import PackedPooling
from mt_dnn.runtime import Runtime

Loaded = Callable[[Mapping[str, Tensor]], Tensor]  # an export: from padded inputs, by name, to its output


@dataclass(frozen=True)
class Part:
    """The encoder, and on it a task's layers unless `task` is None."""

    model: MultiTaskModel
    max_length: int
    task: str | None = None
    task_type: str | None = None
    labels: list[str] = field(default_factory=list)
    events: int = 0
    pooler: nn.Linear | None = None  # reads the first token and the events
    mean: bool = False  # the output layer reads the normalised mean. With neither, each token has an output
    activation: Activation = "tanh"  # follows the pooler
    output: nn.Linear | None = None  # with the calibration and a regression's units folded in
    stock_model: tuple[str, str | None] = ("AutoModel", None)
    packs: PackedPooling | None = None  # set if the task shares contexts
    inverse: list[int] | None = None  # each label's opposite, if pairs of events are asked both ways

    @property
    def per_row(self) -> bool:
        return self.mean or self.pooler is not None

    @property
    def per_token(self) -> bool:
        return self.task is not None and not self.per_row

    @property
    def head(self) -> Head:
        assert self.task is not None
        return self.model.heads[self.task]

    @property
    def definition(self) -> TaskDef | None:
        return self.head.task if self.task else None

    @property
    def backend(self) -> TorchBackend:
        return TorchBackend(self.model, Runtime(torch.device("cpu")))

    @property
    def thresholds(self) -> list[float]:
        """What is still to be taken from the export's logits to pick the answer."""
        zeros = np.zeros(self.head.output.out_features)
        differences = exported_logits(self.head, zeros) - self.head.metadata.calibrated(zeros)
        return list(differences.tolist()) if differences.any() else []

    @property
    def decision_offsets(self) -> list[float]:
        """Those thresholds, where the answer is not simply the likeliest."""
        if self.task is None or self.head.metadata.offsets is None:
            return []
        return [round(self.thresholds[n], 6) for n in self.head.kind.answers] if self.thresholds else []

    @property
    def metadata(self) -> ModelMetadata:
        """That of a model whose outputs are the export's logits."""
        tasks = {}
        if self.task:
            offsets = self.head.metadata.offsets and [0.0] * len(self.head.metadata.offsets)
            left = {"temperature": 1.0, "thresholds": self.thresholds, "offsets": offsets}
            tasks[self.task] = self.head.metadata.model_copy(update=left)
        return self.model.metadata.model_copy(update={"tasks": tasks})

    @property
    def decoding(self) -> dict[str, object]:
        """What a user of the export must know to answer as the model does."""
        if self.task is None:
            return {}
        head = self.model.heads[self.task]
        known = {
            "decision_offsets": self.decision_offsets,
            "scheme": head.task.scheme,
            "signs_in_text_order": self.inverse is not None and self.packs is None,
            "truncate": head.task.truncate in ("ends", "premise_ends", "windows") and head.task.truncate,
        }
        unanswerable = head.kind.has_thresholds and self.per_token
        return {key: x for key, x in known.items() if x} | (
            {"no_answer_threshold": sum(self.thresholds)} if unanswerable else {}
        )

    @property
    def title(self) -> str:
        return "the encoder" if self.task is None else f"the task {self.task!r}"

    @property
    def token_inputs(self) -> list[str]:
        """The inputs that come from the tokenizer."""
        return ["input_ids", "attention_mask", *(["token_type_ids"] if self.model.tokenizer.has_types else [])]


def exported_logits(head: Head, outputs: Outputs) -> Outputs:
    """The calibrated outputs. A span's threshold stays out, as it holds against the first token's logits."""
    metadata = head.metadata.model_copy(update={"thresholds": []}) if head.kind.per_token else head.metadata
    return metadata.logits(outputs)


def _calibrated_layer(head: Head) -> nn.Linear:
    """Calibration and a regression's units are affine, so the output layer can take them in."""

    def answer(outputs: Tensor) -> Tensor:
        return torch.from_numpy(exported_logits(head, head.in_label_units(outputs.detach().double().numpy())))

    layer = copy.deepcopy(head.output)
    columns = head.kind.answers or list(range(layer.out_features))  # without the tags for word pieces
    layer.weight.data = (answer(layer.weight.T) - answer(0 * layer.bias)).T[columns].float().contiguous()
    layer.bias.data, layer.out_features = answer(layer.bias)[columns].float(), len(columns)
    return layer


def pick_part(model: MultiTaskModel, task: str | None, checkpoint: str) -> Part:
    if task is None:
        return Part(model, model.tokenizer.max_length)
    head = model.heads[pick_task(task, model.heads, checkpoint)]
    if head.stock_model is None:
        raise InputError(
            f"the task {task!r} has a {head.task.task_type} head, which cannot be exported. "
            "Leave out --task to export the encoder."
        )
    return Part(
        model,
        min(model.metadata.max_seq_len, model.tokenizer.max_length),
        task,
        head.task.task_type,
        head.kind.answer_names,
        head.task.events,
        head.pooler,
        head.task.pooling == "mean",
        head.metadata.pooler_activation,
        _calibrated_layer(head),
        head.stock_model,
        head.pooling if isinstance(head.pooling, PackedPooling) else None,
        inverse_ids(head.task),
    )
