"""Evaluation during a run: the dev and test splits, their score files, and the number that picks the best model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from data_utils.files import write_text
from data_utils.metrics.accumulator import Accumulator, metric_names
from data_utils.metrics.answers import StoredAnswers
from data_utils.metrics.functions import METRICS
from data_utils.tasks.base import Decoded, Outputs, Prediction
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.split import Split
from mt_dnn.config import EvaluationConfig, ModelConfig
from mt_dnn.inference.calibration import Calibrated, fit_calibration
from mt_dnn.inference.evaluation import score, split_outputs
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.run.state import Evaluation, answers_file
from mt_dnn.runtime import Runtime

log = logging.getLogger(__name__)


class Validator:
    def __init__(self, splits: Sequence[Split], config: EvaluationConfig, folder: Path, runtime: Runtime) -> None:
        self.splits, self.config, self.folder, self.runtime = splits, config, folder, runtime
        self.accumulators: dict[tuple[str, str], Accumulator] = {}  # the latest, by task and split
        self._dev_outputs: dict[Split, tuple[int, list[Outputs]]] = {}  # the latest, with their update

    def dev_outputs(self, model: MultiTaskModel, split: Split, step: int) -> list[Outputs]:
        if split not in self._dev_outputs or self._dev_outputs[split][0] != step:
            self._dev_outputs[split] = step, list(split_outputs(model, split, self.runtime))
        return self._dev_outputs[split][1]

    def _calibrated_outputs(self, model: MultiTaskModel, split: Split, step: int) -> Iterable[Calibrated]:
        """A task's first dev split also sets its calibration."""
        head = model.heads[split.task].metadata
        if split.role == "test":
            return (Calibrated.of(head, own) for own in split_outputs(model, split, self.runtime))
        outputs = self.dev_outputs(model, split, step)
        if self.config.calibrate and split is next(x for x in self.splits if (x.task, x.role) == (split.task, "dev")):
            return fit_calibration(head, split, outputs)
        return (Calibrated.of(head, own) for own in outputs)

    def run(self, model: MultiTaskModel, role: str, epoch: int, step: int, *, mid_epoch: bool) -> list[Evaluation]:
        """Score the dev or the test splits."""
        unit, number = ("updates", step) if mid_epoch else ("epoch", epoch)
        found: list[Evaluation] = []
        for split in (split for split in self.splits if split.role == role):
            stem, rows = f"{split.task}_{split.name}_scores_{unit}", list[Decoded]()
            scores, self.accumulators[split.task, split.name] = score(
                split,
                self._calibrated_outputs(model, split, step),
                self.folder / f"{stem}_{number}.json" if self.runtime.is_main else None,
                rows.append if self.config.glue_format_on else None,
            )
            if rows and self.runtime.is_main:
                write_text(self.folder / f"{stem}.tsv", _glue_table([row.prediction for row in rows]))
            for metric, value in scores.metrics.items():
                if isinstance(value, float):
                    log.info(
                        "Task %s -- %s %d -- %s %s: %.3f", split.dataset, unit, number, role.title(), metric, value
                    )
            found.append(Evaluation(epoch=epoch, step=step, task=split.task, split=split.name, scores=scores))
        return found

    def keep_answers(self, model: MultiTaskModel, evaluations: Sequence[Evaluation]) -> None:
        """Store the answers behind these evaluations of the model, by which a report compares this run with others."""
        steps = {(found.task, found.split): found.step for found in evaluations if found.scores.metrics}
        for split in self.splits:
            if (key := (split.task, split.name)) in steps and key not in self.accumulators:  # the run has been resumed
                self.accumulators[key] = score(split, self._calibrated_outputs(model, split, steps[key]))[1]
        with self.runtime.together():
            if self.runtime.is_main:
                for key in steps:
                    answers = StoredAnswers.of(self.accumulators[key].answers())
                    write_text(answers_file(self.folder, *key), answers.model_dump_json())


def selection_score(tasks: Mapping[str, TaskDef], evaluations: Sequence[Evaluation]) -> float | None:
    """The mean over tasks of the first metric on dev, or None if there is none.

    Beside other tasks, an error such as MSE counts as the percentage of a constant guess's error that is gone.
    """
    by_task: dict[str, list[float]] = {}
    for evaluation in evaluations:
        metric = metric_names(tasks[evaluation.task])[0]
        if not isinstance(value := evaluation.scores.metrics.get(metric), float):
            continue
        score, (constant, _) = METRICS[metric].sign * value, evaluation.scores.baselines.get(metric, (0, ""))
        if METRICS[metric].sign < 0 and len(tasks) > 1 and constant > 0:
            score = 100 * (1 - value / constant)
        by_task.setdefault(evaluation.task, []).append(score)
    return fmean(map(fmean, by_task.values())) if by_task else None


def warn_unless_learnt(evaluations: Sequence[Evaluation], config: ModelConfig) -> None:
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
