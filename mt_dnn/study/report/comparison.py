"""Runs as systems on a task, and each system against the reference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean

from data_utils.metrics.answers import Answers, Array, on_shared_rows
from data_utils.metrics.functions import METRICS
from mt_dnn.study.report.statistics import LEVEL, Bootstrap, holm, paired_bootstrap, resampled_scores, t_test
from mt_dnn.study.results import Run, Score, is_attack


@dataclass(frozen=True)
class System:
    """One method's runs on one task, a run for each seed."""

    name: str
    task: str
    runs: list[Run]
    _resampled: dict[tuple[str, str], Array] = field(default_factory=dict, compare=False)

    def scores(self, split: str) -> Iterator[Score]:
        return (x for run in self.runs for x in run.scores if (x.task, x.split) == (self.task, split))

    def values(self, split: str, metric: str) -> list[float]:
        return [score.value for score in self.scores(split) if score.metric == metric]

    def rows(self, split: str) -> int | None:
        return next((score.rows for score in self.scores(split)), None)

    def answers(self, split: str) -> list[Answers]:
        """Those of every run with a score, or none."""
        stored = [run.details.answers.get(self.task, {}).get(split) for run in self.runs]
        found = [own.loaded() for own in stored if own]
        scored = sum(any((x.task, x.split) == (self.task, split) for x in run.scores) for run in self.runs)
        return found if len(found) == scored and all(own.pairs_with(found[0]) for own in found) else []

    def resampled(self, split: str, metric: str) -> Array:
        if (split, metric) not in self._resampled:
            self._resampled[split, metric] = resampled_scores(self.answers(split), metric)
        return self._resampled[split, metric]

    def has_rows_of(self, other: "System", split: str) -> bool:
        """Whether both were scored on the same rows. Without their answers, only the numbers of rows can tell."""
        own, others = self.answers(split), other.answers(split)
        if not (own and others):
            return len({self.rows(split), other.rows(split)} - {None}) < 2
        shared = on_shared_rows([own[0], others[0]])
        return bool(shared) and len(shared[0].row_ends) == len(own[0].row_ends) == len(others[0].row_ends)

    @property
    def seconds(self) -> float | None:
        known = [run.seconds for run in self.runs if run.seconds is not None]
        return fmean(known) if known else None

    @property
    def zero_shot(self) -> bool:
        return self.task not in self.runs[0].trained_on.split("+")


@dataclass(frozen=True)
class Comparison:
    """The systems of one recipe on one task. The first is the reference."""

    recipe: str
    task: str
    systems: list[System]

    @property
    def splits(self) -> list[str]:
        """Test splits first. Attacks are among them."""
        found = (x.split for system in self.systems for run in system.runs for x in run.scores if x.task == self.task)
        return sorted(dict.fromkeys(found), key=lambda split: (split != "test", split.endswith("dev")))

    @property
    def main_split(self) -> str:
        return next((split for split in self.splits if not is_attack(split)), self.splits[0])

    def metrics(self, split: str) -> dict[str, Score]:
        """A score of each metric, for its rows and its baseline. The task's first metric comes first."""
        found: dict[str, Score] = {}
        for score in (score for system in self.systems for score in system.scores(split)):
            found.setdefault(score.metric, score)
        return found

    def by_rows(self, split: str) -> list["Comparison"]:
        """The systems with a score on this split, divided by the rows that they were scored on."""
        parts: list[list[System]] = []
        for system in self.systems:
            if not any(system.scores(split)):
                continue
            if same := next((part for part in parts if system.has_rows_of(part[0], split)), None):
                same.append(system)
            else:
                parts.append([system])
        return [replace(self, systems=part) for part in parts]


def comparisons(runs: Iterable[Run], reference: str | None) -> list[Comparison]:
    """The reference is the system or method of that name, or else standard training on the task alone."""
    grouped: dict[tuple[str, str], dict[tuple[str, str, str], list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for task in dict.fromkeys(score.task for score in run.scores):
            grouped[run.recipe, task][run.name, run.encoder, run.trained_on].append(run)
    found = []
    for (recipe, task), by_system in grouped.items():
        _, encoders, trainings = map(set, zip(*by_system, strict=True))
        systems = []
        for (name, encoder, trained_on), own in by_system.items():
            if len(encoders) > 1 and not own[0].folders:
                name += f", {encoder}"
            if len(trainings) > 1 and not own[0].folders:
                name += f", on {trained_on}"
            systems.append(System(name, task, sorted(own, key=lambda run: run.seed)))
        systems.sort(key=lambda system: _precedence(system, reference))
        found.append(Comparison(recipe, task, systems))
    return found


def _precedence(system: System, reference: str | None) -> tuple[bool, ...]:
    run = system.runs[0]
    return reference not in (run.method, *run.folders), run.method != "none", run.trained_on != system.task


@dataclass(frozen=True)
class Difference:
    """A system against the reference. The p-values are corrected for the number of systems."""

    size: float
    bootstrap: Bootstrap | None
    p_over_rows: float | None
    p_over_seeds: float | None
    sign: int  # -1 if lower scores are better
    shared_rows: int | None = None  # set if the two were not scored on the same rows, and are compared on these

    @property
    def verdict(self) -> str:
        """A difference must hold on other rows and with other seeds."""
        if self.p_over_rows is None or self.p_over_seeds is None:
            return "untested"
        if max(self.p_over_rows, self.p_over_seeds) >= LEVEL:
            return "not shown"
        return "better" if self.size * self.sign > 0 else "worse"


def _values(seeds: list[Answers], metric: str) -> list[float]:
    return [value for own in seeds if isinstance(value := METRICS[metric].compute(own), float)]


def _difference(system: System, reference: System, split: str, metric: str) -> Difference | None:
    """None if the two have no scores on rows that they share. The p-values are not yet corrected."""
    values, base = system.values(split, metric), reference.values(split, metric)
    if not (values and base):
        return None
    own, others = system.answers(split), reference.answers(split)
    aligned = on_shared_rows(others + own) if own and others and metric in METRICS else []
    as_stored = bool(aligned) and aligned[0] is others[0]
    others, own = aligned[: len(others)], aligned[len(others) :]
    shared_rows = None
    if not system.has_rows_of(reference, split):
        values, base = _values(own, metric), _values(others, metric)
        if not (values and base):
            return None
        shared_rows = len(own[0].row_ends)
    interval = None
    if aligned and len(own[0].group_sizes) > 1:
        if as_stored:
            interval = paired_bootstrap(system.resampled(split, metric), reference.resampled(split, metric))
        else:
            interval = paired_bootstrap(resampled_scores(own, metric), resampled_scores(others, metric))
    sign = METRICS[metric].sign if metric in METRICS else 1
    over_rows = interval.p if interval else None
    return Difference(fmean(values) - fmean(base), interval, over_rows, t_test(values, base), sign, shared_rows)


def differences(comparison: Comparison, split: str, metric: str) -> dict[str, Difference]:
    reference, *others = comparison.systems
    found = {x.name: own for x in others if (own := _difference(x, reference, split, metric))}
    over_rows = holm([x.p_over_rows for x in found.values()])
    over_seeds = holm([x.p_over_seeds for x in found.values()])
    return {
        name: replace(own, p_over_rows=rows, p_over_seeds=seeds)
        for (name, own), rows, seeds in zip(found.items(), over_rows, over_seeds, strict=True)
    }
