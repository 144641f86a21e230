"""A run that learns nothing says so while it runs."""

import math
from pathlib import Path

import pytest
import torch

from mt_dnn.training import stalls
from tests.support.helpers import read_lines
from tests.support.modelling import CPU, build, records

RUN = ["lasts", "--epochs", 8, "--log_per_updates", 2, "--bert_dropout_p", 0, "--eval_per_epochs", 8]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "advice"),
    [(0.3, "too high. Start again with --learning_rate 0.0001"), (1e-7, "too low"), (1e-4, "--learning_rate 3e-05")],
)
def test_a_loss_that_stays_at_the_prior_is_reported_once_with_a_rate(train, apt, monkeypatch, rate, advice):
    monkeypatch.setattr(stalls, "PATIENCE", 12)
    said = train(*RUN, "--epochs", 4, "--learning_rate", rate, model=apt, rows=(48, 4, 4)).err
    assert said.count("lasts is not being learnt: by update 14 ") == 1 and advice in said


@pytest.mark.slow
def test_a_run_that_learns_is_left_alone(train, apt, monkeypatch):
    monkeypatch.setattr(stalls, "PATIENCE", 48)
    said = train(*RUN, "--epochs", 12, "--learning_rate", 5e-3, "--dropout_p", 0, model=apt, rows=(48, 4, 4)).err
    assert "not being learnt" not in said
    yes = Path("data/lasts_train.tsv").read_text().count("\tyes\t") / 48
    entropy = -yes * math.log(yes) - (1 - yes) * math.log(1 - yes)
    constant = [line["constant_loss"] for line in read_lines("run/metrics.jsonl")]
    assert sum(constant) / len(constant) == pytest.approx(entropy, rel=1e-4)


def test_the_constant_guess_of_multiple_choice_is_even_over_a_rows_own_candidates(tiny):
    model = build(tiny())
    head, rows = model.heads["choice"], records(model, "choice")
    target = head.target(head.collate(rows, CPU), len(rows), False)
    expected = torch.tensor([float(len(row["token_id"])) for row in rows]).log().mean()
    torch.testing.assert_close(target.loss(target.constant_guess()), expected)
