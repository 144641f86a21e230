"""A task's rows, each with the outputs of a model that did not learn from it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import stdev

from data_utils.metrics.accumulator import Accumulator, Scores
from data_utils.metrics.answers import Array
from data_utils.tasks.base import Decoded, Label, Outputs
from data_utils.tokens.split import Split
from mt_dnn.inference.calibration import Calibrated, fit_calibration
from mt_dnn.inference.evaluation import score
from mt_dnn.modeling.metadata import HeadMetadata


class HeldOut:
    def __init__(
        self,
        rows: Split,
        outputs: Sequence[Outputs],
        folds: Array,
        units: Array,
        *,
        calibrate: bool,
        changed: Sequence[Outputs] = (),
    ) -> None:
        """`folds` and `units` have a number for each row. The rows of a unit are related.

        `changed` are the same models' outputs for a changed copy of the rows, such as one with typos.
        """
        self.changed = changed
        self.rows, self.folds, self.units, self.task = rows, folds, units, rows.kind.task
        counts = Counter(n for gold in self.gold for n in rows.kind.classes(gold))
        label_counts = [counts[n] for n in range(len(rows.kind.names))]
        # The head gets the calibration that suits these outputs.
        self.head = HeadMetadata(definition=self.task, label_counts=label_counts, rows=len(rows))
        self.head.offsets = self.head.balance_offsets()
        if calibrate:
            self.outputs = fit_calibration(self.head, rows, outputs)
        else:
            self.outputs = [Calibrated.of(self.head, own) for own in outputs]

    @cached_property
    def uids(self) -> list[str]:
        return [record["uid"] for record in self.rows]

    @cached_property
    def gold(self) -> list[Label]:
        return list(map(self.rows.kind.gold, self.rows))

    @cached_property
    def answers(self) -> list[Decoded]:
        return [own.decode(self.rows.kind, record) for record, own in zip(self.rows, self.outputs, strict=True)]

    @cached_property
    def accumulator(self) -> Accumulator:
        return score(self.rows, self.outputs)[1]

    @cached_property
    def scores(self) -> Scores:
        """Of all the rows together, with the standard error over the folds."""
        scores, by_metric = self.accumulator.scores(), defaultdict(list)
        for fold in range(self.folds.max() + 1):
            outputs = [x for x, own in zip(self.outputs, self.folds, strict=True) if own == fold]
            for metric, value in score(self.rows.subset(self.folds == fold), outputs)[0].metrics.items():
                if isinstance(value, float):
                    by_metric[metric].append(value)
        scores.errors = {metric: stdev(own) / len(own) ** 0.5 for metric, own in by_metric.items() if len(own) > 1}
        return scores
