"""Evaluation during a run: the dev and test splits, their score files, and the number that picks the best model."""

import logging
from collections.abc import Mapping, Sequence

from data_utils.files import write_text
from data_utils.metrics.accumulator import Accumulator, metric_names
from data_utils.metrics.answers import StoredAnswers
from data_utils.metrics.functions import METRICS
from data_utils.tasks.base import Decoded, Prediction
from data_utils.tasks.definition import TaskDef
from mt_dnn.config import TrainConfig
from mt_dnn.inference.calibration import calibrate
from mt_dnn.inference.evaluation import evaluate
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.run.state import Evaluation, answers_file
from mt_dnn.runtime import Runtime
from mt_dnn.training.data.loading import Split

log = logging.getLogger(__name__)


class Validator:
    def __init__(self, splits: Sequence[Split], config: TrainConfig, runtime: Runtime) -> None:
        self.splits, self.config, self.runtime = splits, config, runtime
        self.accumulators: dict[tuple[str, str], Accumulator] = {}  # the latest, by task and split

    def run(self, model: MultiTaskModel, role: str, epoch: int, step: int, *, mid_epoch: bool) -> list[Evaluation]:
        """Score the dev or the test splits. A task's first dev split also sets its calibration."""
        config, runtime = self.config, self.runtime
        unit, number = ("updates", step) if mid_epoch else ("epoch", epoch)
        found: list[Evaluation] = []
        for split in (split for split in self.splits if split.role == role):
            known = None
            first = all(split.task != other.task for other in found)
            if (
                role == "dev"
                and first
                and config.calibrate
                and (model.heads[split.task].calibrated or split.file.kind.has_thresholds)
            ):
                known = calibrate(model, split.task, split.file, runtime)
            stem = f"{split.task}_{split.name}_scores_{unit}"
            rows: list[Decoded] = []
            scores, self.accumulators[split.task, split.name] = evaluate(
                model,
                split.task,
                split.name,
                split.file,
                runtime,
                score_file=config.output_dir / f"{stem}_{number}.json" if runtime.is_main else None,
                known=known,
                also=rows.append if config.glue_format_on else None,
            )
            if rows and runtime.is_main:
                write_text(config.output_dir / f"{stem}.tsv", _glue_table([row.prediction for row in rows]))
            for metric, value in scores.metrics.items():
                if isinstance(value, float):
                    log.info(
                        "Task %s -- %s %d -- %s %s: %.3f", split.dataset, unit, number, role.title(), metric, value
                    )
            found.append(Evaluation(epoch=epoch, step=step, task=split.task, split=split.name, scores=scores))
        return found

    def answer_again(self, model: MultiTaskModel, evaluations: Sequence[Evaluation]) -> None:
        """Get back the answers of evaluations that were made before the run was resumed."""
        lost = {(found.task, found.split) for found in evaluations} - self.accumulators.keys()
        for split in (split for split in self.splits if (split.task, split.name) in lost):
            _, answers = evaluate(model, split.task, split.name, split.file, self.runtime, score_file=None)
            self.accumulators[split.task, split.name] = answers

    def keep_answers(self, evaluations: Sequence[Evaluation]) -> None:
        """Store the latest answers on these splits, by which a report compares this run with others."""
        for found in evaluations if self.runtime.is_main else ():
            if found.scores.metrics:
                stored = StoredAnswers.of(self.accumulators[found.task, found.split].answers())
                write_text(answers_file(self.config.output_dir, found.task, found.split), stored.model_dump_json())


def merit(tasks: Mapping[str, TaskDef], evaluations: Sequence[Evaluation]) -> float | None:
    """The mean over tasks of the first metric on dev, or None if there is none."""
    by_task: dict[str, list[float]] = {}
    for evaluation in evaluations:
        metric = metric_names(tasks[evaluation.task])[0]
        if isinstance(value := evaluation.scores.metrics.get(metric), float):
            by_task.setdefault(evaluation.task, []).append(METRICS[metric].sign * value)
    return sum(sum(values) / len(values) for values in by_task.values()) / len(by_task) if by_task else None


def warn_unless_learnt(evaluations: Sequence[Evaluation], config: TrainConfig) -> None:
    """Judge each task by its first metric on its first scored split."""
    for found in {x.task: x for x in reversed(evaluations) if x.scores.baselines}.values():
        metric, (constant, _) = next(iter(found.scores.baselines.items()))
        if METRICS[metric].sign * (float(found.scores.metrics[metric]) - constant) <= 0:
            advice = "Check the labels, or add rows."
            if config.head_init == "random":
                advice = "Raise --epochs or --learning_rate. For a small file, use `mt-dnn fit`."
            log.warning("%s: the model's %s is no better than a constant guess. %s", found.task, metric, advice)


def _glue_table(predictions: list[Prediction]) -> str:
    if all(row.uid.isdecimal() for row in predictions):
        predictions = sorted(predictions, key=lambda row: int(row.uid))
    return "index\tprediction\n" + "".join(f"{row.uid}\t{row.label}\n" for row in predictions)
