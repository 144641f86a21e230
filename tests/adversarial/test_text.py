import signal
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import mt_dnn
from data_utils.tokens.row_editor import RowEditor
from mt_dnn.adversarial.problem import problem_at
from mt_dnn.adversarial.text import TextPass
from mt_dnn.modeling.encoder import Site
from mt_dnn.modeling.heads.spans import SpanHead
from tests.support.helpers import SHARING, TASKS, read_json, read_lines, weights
from tests.support.interfering import at_update
from tests.support.modelling import CPU, assert_same, build, gradients, method, problem, records, taught
from tests.support.plain import Plain, PlainPacks


class Watched(RowEditor):
    def edit(self, records, weights, seed):
        self.weights, self.edited = weights, super().edit(records, weights, seed)
        return self.edited


def teach_text(model, chosen, task, site=Site(0)):  # noqa: B008
    head, rows = model.heads[task], records(model, task)
    editor = Watched(head.task, model.tokenizer, chosen.text_share, chosen.edits, {})
    batch, units = head.collate(rows, CPU), head.units(rows)
    posed = problem_at(site, model, task, batch, head.target(batch, units, False))
    text = TextPass(model, task, editor, 1, units, False)
    return *taught(model, chosen, replace(posed, edited=partial(text, batch))), editor


def plain_text_term(model, task, editor, divergence, alpha):
    reading = PlainPacks if model.heads[task].task.shared_context else Plain
    clean, edited = reading(model, task, records(model, task)), reading(model, task, [x.record for x in editor.edited])
    assert clean.ids.tolist() != edited.ids.tolist() and clean.labels == edited.labels
    outputs = edited.f()
    return edited.loss(outputs) + alpha * clean.distance(divergence, outputs, [z.detach() for z in clean.f()]), clean


@pytest.mark.parametrize(("task", "shared"), [*((x, False) for x in TASKS), *((x, True) for x in SHARING)])
def test_the_loss_and_gradient_equal_the_definition(tiny, task, shared):
    model = build(tiny(), shared=shared)
    figures, found, editor = teach_text(model, method("text", text_share=0.6, alpha=0.7, clean_weight=0.5), task)
    term, clean = plain_text_term(model, task, editor, "sym_kl", 0 if task == "times" else 0.7)
    loss = 0.5 * clean.loss(clean.f()) + term
    loss.backward()
    assert figures["loss"] == pytest.approx(loss.item(), rel=1e-4)
    assert_same(found, gradients(model))

    squares = clean.gradient(clean.loss, torch.zeros_like(clean.x)).square().sum(-1) * clean.mask
    given = [own for row in editor.weights for own in row]
    if shared:  # a context's tokens count once, and a marker counts for its event
        assert sum(map(np.sum, given)) == pytest.approx(squares.sum().item(), rel=1e-3)
    else:
        assert np.concatenate(given) == pytest.approx(squares[clean.mask.bool()].numpy(), rel=1e-2, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "site"), [("ml_alice", Site(2)), ("symmetric", Site(0)), ("freelb", Site(0)), ("rdrop", Site(0))]
)
def test_a_share_adds_the_same_term_to_another_method(tiny, name, site):
    model, chosen = build(tiny()), method(name, text_share=0.6, noise_var=0)
    figures, found, editor = teach_text(model, chosen, "order", site)
    term, _ = plain_text_term(model, "order", editor, chosen.divergence, 1)
    term.backward()
    without, expected = taught(model, method(name, noise_var=0), problem(model, "order", site))
    assert figures["loss"] == pytest.approx(without["loss"] + term.item(), rel=1e-4)
    assert_same(found, expected)


def test_a_spans_scores_are_compared_on_the_tokens_that_remain():
    clean, edited = torch.arange(16.0).view(4, 4), -torch.arange(20.0).view(4, 5)
    found = SpanHead.aligned(None, edited, None, clean, [[0, 1, -1, 4], [0, 2, 3]])
    assert found.tolist() == [[0, -1, 2, -4], [-5, -6, 6, -9], [-10, -12, -13, 11], [-15, -17, -18, 15]]


def test_only_the_control_ignores_the_gradient(tiny):
    *_, editor = teach_text(build(tiny()), method("random_text"), "lasts")
    assert {x for row in editor.weights for x in row[0]} == {1}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--shared_context"], ["--lora_rank", 2]], ids=str)
def test_a_resumed_run_makes_the_same_edits(train, run, monkeypatch, flags):
    Path("words.txt").write_text("dog\thound\nhouse\thome\n")
    flags = ["--adv_method", "text", "--substitutions", "words.txt", *flags]
    train("order,agrees", *flags, out="whole")
    at_update(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGTERM))
    train("order,agrees", *flags, fails=True)
    Path("other.txt").write_text("dog\tcur\n")
    resume = ["train", "--resume", "--output_dir", "run"]
    assert "--substitutions" in run(*resume, "--substitutions", "other.txt", fails=True).err
    run(*resume)
    assert_same(weights("run/best"), weights("whole/best"), tolerance=0)
    assert all(line["text_loss"] > 0 for line in read_lines("run/metrics.jsonl"))


@pytest.mark.slow
def test_an_edit_of_the_users_own(train):
    seen = []
    mt_dnn.register_edit("backwards", lambda word, rng: seen.append(word) or word[::-1])
    train("lasts", "--adv_method", "text", "--adv_edits", "backwards")
    assert "house" in seen and read_json("run/results.json")["plugins"] == ["edit backwards"]
    mt_dnn.register_edit("silent", lambda word, rng: None)
    outcome = train("lasts", "--adv_method", "text", "--adv_edits", "silent", out="b", fails=True)
    assert "the edit 'silent' returned None" in outcome.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--adv_edits", "slip,smudge"], "'smudge' is neither built in nor registered"),
        (["--adv_text_share", 0], "edits nothing"),
        (["--substitutions", "missing.txt"], "missing.txt"),
    ],
)
def test_settings_that_cannot_work_are_refused(train, flags, message):
    assert message in train("lasts", "--adv_method", "text", *flags, fails=True).err
