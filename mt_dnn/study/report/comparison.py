"""Runs as systems on a task, and each system against the reference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean

from data_utils.metrics.answers import Answers
from data_utils.metrics.functions import METRICS
from mt_dnn.study.report.statistics import LEVEL, Bootstrap, holm, paired_bootstrap, resampled_scores, t_test
from mt_dnn.study.results import Run, Score, is_attack


@dataclass(frozen=True)
class System:
    """One method's runs on one task, a run for each seed."""

    name: str
    task: str
    runs: list[Run]

    def scores(self, split: str) -> Iterator[Score]:
        return (x for run in self.runs for x in run.scores if (x.task, x.split) == (self.task, split))

    def values(self, split: str, metric: str) -> list[float]:
        return [score.value for score in self.scores(split) if score.metric == metric]

    def answers(self, split: str) -> list[Answers]:
        """Those of every run with a score, or none."""
        stored = [run.details.answers.get(self.task, {}).get(split) for run in self.runs]
        found = [own.loaded() for own in stored if own]
        scored = sum(any((x.task, x.split) == (self.task, split) for x in run.scores) for run in self.runs)
        return found if len(found) == scored and all(own.pairs_with(found[0]) for own in found) else []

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


def comparisons(runs: Iterable[Run], reference: str | None) -> list[Comparison]:
    grouped: dict[tuple[str, str], dict[tuple[str, str, str], list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for task in dict.fromkeys(score.task for score in run.scores):
            grouped[run.recipe, task][run.method, run.encoder, run.trained_on].append(run)
    found = []
    for (recipe, task), by_system in grouped.items():
        varies = [len({key[n] for key in by_system}) > 1 for n in range(3)]
        systems = []
        for key in sorted(
            by_system, key=lambda key: (key[0] != reference, key[0].split()[0] != "none", key[2] != task)
        ):
            name, encoder, trained_on = key
            if varies[1]:
                name += f", {encoder}"
            if varies[2]:
                name += f", on {trained_on}"
            systems.append(System(name, task, sorted(by_system[key], key=lambda run: run.seed)))
        found.append(Comparison(recipe, task, systems))
    return found


@dataclass(frozen=True)
class Difference:
    """A system against the reference. The p-values are corrected for the number of systems."""

    size: float
    bootstrap: Bootstrap | None
    p_over_rows: float | None
    p_over_seeds: float | None
    sign: int  # -1 if lower scores are better

    @property
    def verdict(self) -> str:
        """A difference must hold on other rows and with other seeds."""
        if self.p_over_rows is None or self.p_over_seeds is None:
            return "untested"
        if max(self.p_over_rows, self.p_over_seeds) >= LEVEL:
            return "not shown"
        return "better" if self.size * self.sign > 0 else "worse"


def differences(comparison: Comparison, split: str, metric: str) -> dict[str, Difference]:
    reference, *others = comparison.systems
    base, base_answers = reference.values(split, metric), reference.answers(split)
    others = [system for system in others if base and system.values(split, metric)]
    known = metric in METRICS and bool(others and base_answers) and len(base_answers[0].group_sizes) > 1
    base_scores = resampled_scores(base_answers, metric) if known else None
    intervals: list[Bootstrap | None] = []
    for system in others:
        own = system.answers(split)
        if base_scores is not None and own and own[0].pairs_with(base_answers[0]):
            intervals.append(paired_bootstrap(resampled_scores(own, metric), base_scores))
        else:
            intervals.append(None)
    over_rows = holm([interval.p if interval else None for interval in intervals])
    over_seeds = holm([t_test(system.values(split, metric), base) for system in others])
    sign = METRICS[metric].sign if metric in METRICS else 1
    return {
        system.name: Difference(fmean(system.values(split, metric)) - fmean(base), interval, rows, seeds, sign)
        for system, interval, rows, seeds in zip(others, intervals, over_rows, over_seeds, strict=True)
    }
