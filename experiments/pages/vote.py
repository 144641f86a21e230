"""What the seeds of each row score as an ensemble, by majority vote."""

from dataclasses import replace

import numpy as np

from data_utils.metrics.answers import Answers
from data_utils.metrics.functions import METRICS
from experiments.pages import headline
from mt_dnn.study.report.document import Table
from mt_dnn.study.report.page import figure


def majority_vote(seeds: list[Answers]) -> Answers:
    """Each row gets the label that most seeds give. In a tie, the earliest seed wins."""
    guesses = np.stack([own.guess for own in seeds])
    supporters = np.stack([(guesses == own.guess).sum(axis=0) for own in seeds])
    winner = supporters.argmax(axis=0)
    return replace(seeds[0], guess=guesses[winner, np.arange(len(winner))], positive=None)


def vote_table(rows: headline.Rows) -> Table:
    table = [["A vote of three seeds", *headline.COLUMNS.values()]]
    for row, systems in rows.items():
        votes = {system.task: majority_vote(system.answers("test")) for system in systems}
        scores = [METRICS[metric].compute(votes[task]) for task, metric in headline.COLUMNS]
        table.append([row.title, *(figure(score) if isinstance(score, float) else "" for score in scores)])
    return Table(table)
