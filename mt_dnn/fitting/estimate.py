"""Scores on rows that a system did not learn from: the model's, the frozen encoder's and TF-IDF's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union

from data_utils.metrics.accumulator import Accumulator, Scores, metric_names
from data_utils.metrics.answers import Array
from data_utils.metrics.score_file import read_scores
from data_utils.tasks import task_type
from data_utils.tasks.base import Decoded, Record
from data_utils.tasks.definition import TaskDef
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import silenced
from mt_dnn.fitting.sheet import Sheet
from mt_dnn.inference.calibration import FEWEST_CALIBRATION_ROWS
from mt_dnn.modeling.heads.base import RowHead
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.run.folder import RunFolder
from mt_dnn.runtime import Runtime
from mt_dnn.study.report.statistics import LEVEL, resampled_scores
from mt_dnn.training.data.loading import chosen_tasks, load_data
from mt_dnn.training.folds import left_out_scores
from mt_dnn.training.head_init import MOST_FITTED_ROWS, features
from mt_dnn.training.setup import new_model

MOST_TERMS = 20_000  # of words and of letters, for TF-IDF


@dataclass(frozen=True)
class HeldOut:
    """A system's answers for a task's held-out rows."""

    task: TaskDef
    rows: list[int]  # their places in the sheet
    gold: list[Any]
    answers: list[Decoded]
    units: Array  # rows that belong together are resampled together

    @cached_property
    def _accumulator(self) -> Accumulator:
        accumulator = Accumulator(self.task, metric_names(self.task))
        for gold, answer in zip(self.gold, self.answers, strict=True):
            accumulator.add_decoded(gold, answer, None)
        return accumulator

    @cached_property
    def scores(self) -> Scores:
        return self._accumulator.scores()

    @property
    def merit(self) -> float:
        """The first metric, which in the recipe is always better when higher."""
        return float(next(iter(self.scores.metrics.values())))

    def interval(self, metric: str) -> tuple[float, float]:
        answers = replace(self._accumulator.answers(), groups=np.unique(self.units, return_inverse=True)[1])
        low, high = np.nanquantile(resampled_scores([answers], metric), [LEVEL / 2, 1 - LEVEL / 2])
        if not task_type(self.task).continuous:  # resampling rows without an error never shows one
            low = min(low, 100 * (LEVEL / 2) ** (1 / len(answers.group_sizes)))
        return float(low), float(high)


def _parts(sheet: Sheet, task: str) -> Iterator[tuple[Array, Array]]:
    """For each fold that is scored, the rows to learn from and those to score."""
    rows = np.array(sheet.tasks[task].labelled)
    for number in range(sheet.folds.max() + 1 if sheet.cross_validated else 1):
        kept, left_out = rows[sheet.folds[rows] != number], rows[sheet.folds[rows] == number]
        yield np.sort(np.random.default_rng(0).permutation(kept)[:MOST_FITTED_ROWS]), left_out


def _held_out(sheet: Sheet, name: str, task: TaskDef, outputs: Sequence[Array]) -> HeldOut:
    """`outputs` has the logits or values of each fold."""
    rows, kind = [int(row) for _, left_out in _parts(sheet, name) for row in left_out], task_type(task)
    gold, logits = [sheet.tasks[name].labels[row] for row in rows], np.concatenate(outputs)
    if kind.has_thresholds and len(rows) >= FEWEST_CALIBRATION_ROWS:  # each half gets those that suit the other
        halves = np.arange(len(rows)) < len(rows) / 2
        labels = [[{"label": gold[n]} for n in np.flatnonzero(half)] for half in (halves, ~halves)]
        first, second = (
            kind.thresholds(x, list(logits[half])) for x, half in zip(labels, (halves, ~halves), strict=True)
        )
        logits = logits - np.where(halves[:, None], second, first)
    answers = [kind.decode({"uid": str(row)}, own) for row, own in zip(rows, logits, strict=True)]
    return HeldOut(task, rows, gold, answers, sheet.units[rows])


def _tfidf(sheet: Sheet, kept: Array, left_out: Array) -> list[Any]:
    common = {"sublinear_tf": True, "max_features": MOST_TERMS}
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|[^\w\s]", **common)
    both = make_union(words, TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **common))
    learnt, scored = ([" ".join(sheet.texts[row]) for row in rows] for rows in (kept, left_out))
    return [both.fit_transform(learnt), both.transform(scored)]


def linear_baselines(sheet: Sheet, config: TrainConfig) -> dict[str, dict[str, HeldOut]]:
    """By system and task. Each is the head's own linear fit, on the frozen encoder's features or on TF-IDF's."""
    runtime, data = Runtime.alone(config), load_data(config, *chosen_tasks(config))
    with silenced():
        model = new_model(data, config.model_copy(update={"head_init": "random"}), runtime)
    found: dict[str, dict[str, HeldOut]] = {"frozen encoder": {}, "TF-IDF": {}}
    for name, head in model.heads.items():
        assert isinstance(head, RowHead)
        parts = list(_parts(sheet, name))
        needed = np.unique(np.concatenate([rows for part in parts for rows in part]))
        files = [*data.train[name].files, *(split.file for split in data.held_out if split.task == name)]
        wanted = set(map(str, needed))
        records: dict[int, Record] = {int(x["uid"]): x for file in files for x in file if x["uid"] in wanted}
        vectors = features(model, name, [records[row] for row in needed], runtime)
        inputs = {
            "frozen encoder": ([vectors[np.searchsorted(needed, rows)] for rows in part] for part in parts),
            "TF-IDF": (_tfidf(sheet, *part) for part in parts),
        }
        for system, own in inputs.items():
            outputs = [
                head.in_label_units(head.linear_fit(learnt, [records[row] for row in kept])(scored))
                for (kept, _), (learnt, scored) in zip(parts, own, strict=True)
            ]
            found[system][name] = _held_out(sheet, name, head.task, outputs)
    return found


def model_answers(sheet: Sheet, config: TrainConfig) -> dict[str, HeldOut]:
    """From the score files of a finished run, with the temperature of its model."""
    found, folder = {}, RunFolder(config)
    for name, head in ModelMetadata.read(folder.best).tasks.items():
        kind, outputs = task_type(head.definition), []
        for number, (_, rows) in enumerate(_parts(sheet, name)):
            if config.folds:
                scores, temperature = list(left_out_scores(folder, name, number)), head.temperature
            else:
                scores, temperature = (
                    read_scores(folder.path / f"{name}_dev_scores_epoch_{config.epochs - 1}.json"),
                    1.0,
                )
            outputs.append(kind.outputs_of(np.reshape(scores, (len(rows), -1))) / temperature)
        found[name] = _held_out(sheet, name, head.definition, outputs)
    return found
