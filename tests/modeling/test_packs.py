"""Shared contexts. `test_teacher.py` holds each method on packs against a plain transcription."""

import random
import re

import numpy as np
import pytest
import torch

from mt_dnn import Predictor, TrainConfig
from mt_dnn.runtime import Runtime
from mt_dnn.training.data.sampler import Sampler
from mt_dnn.training.step import TrainStep
from tests.support.helpers import BERT_SHAPED, SHARING, TASKS, read_json, read_lines, weights, write_rows, write_tasks
from tests.support.modelling import CPU, assert_same, build, gradients, records
from tests.support.plain import PlainPacks

QUIET = ["--bert_dropout_p", 0, "--dropout_p", 0, "--optimizer", "sgd", "--learning_rate", 0.5]


def outputs(model, task, rows):
    found = model(task, model.heads[task].collate(rows, CPU))
    return [own[: len(row["ruid"])] if "ruid" in row else own for row, own in zip(rows, found, strict=True)]


@pytest.mark.parametrize("family", BERT_SHAPED)
@pytest.mark.parametrize("task", SHARING)
def test_a_rows_outputs_are_the_same_alone_in_any_pack_and_in_any_order(tiny, monkeypatch, family, task):
    model, rng = build(tiny(family), shared=True).eval(), random.Random(0)
    rows = records(model, task, 12)
    alone = [outputs(model, task, [row])[0] for row in rows]
    torch.testing.assert_close(alone, list(PlainPacks(model, task, rows).f()), atol=5e-5, rtol=0)
    assert len({round(own[0].item(), 4) for own in alone}) > 6
    for most in (256, 256, 7):
        monkeypatch.setattr("data_utils.tokens.contexts.MOST_OWN_TOKENS", most)
        drawn = rng.sample(range(12), rng.randint(6, 12))
        found = outputs(model, task, [rows[n] for n in drawn])
        torch.testing.assert_close(found, [alone[n] for n in drawn], atol=5e-5, rtol=0)


@pytest.mark.parametrize("task", SHARING)
def test_prediction_reads_a_repeated_row_once_and_training_reads_it_again(tiny, monkeypatch, task):
    monkeypatch.setattr("data_utils.tokens.contexts.MOST_OWN_TOKENS", 10_000)
    model = build(tiny(), shared=True).eval()
    rows = records(model, task, 12)

    def tokens(own):
        return len(model.heads[task].collate(own, CPU).tokens.token_id)

    alone = [outputs(model, task, [row])[0] for row in rows]
    assert tokens(rows * 2) > tokens(rows)
    with torch.inference_mode():
        torch.testing.assert_close(outputs(model, task, rows * 2), alone * 2, atol=5e-5, rtol=0)
        assert tokens(rows * 2) == tokens(rows)
        model.train()
        assert tokens(rows * 2) > tokens(rows)


@pytest.mark.parametrize("task", SHARING)
def test_without_dropout_packs_give_the_gradient_of_each_row_alone(tiny, task):
    model = build(tiny(), shared=True)
    head, rows = model.heads[task], records(model, task, 9)
    found, tokens = [], []
    for parts in ([rows], [[row] for row in rows]):
        batches = [head.collate(part, CPU) for part in parts]
        sum(head.target(batch, 9, False).loss(model(task, batch)) for batch in batches).backward()
        found.append(gradients(model))
        tokens.append(sum(len(batch.tokens.token_id) for batch in batches))
    assert_same(*found)
    assert tokens[0] < 0.75 * tokens[1]


def test_a_context_with_5000_rows_is_split_into_batches_of_bounded_size(tiny):
    model = build(tiny(), shared=True)
    pooling, rows = model.heads["agrees"].pooling, records(model, "agrees", 1) * 5000
    batches = pooling.evaluation_batches(rows, 2048, None)
    shapes = [pooling.collate([rows[n] for n in batch], CPU).tokens.mask.shape for batch in batches]
    assert sorted(n for batch in batches for n in batch) == list(range(5000))
    assert all(length < 256 + 12 and count * length <= 2048 for count, length in shapes)
    assert max(map(len, pooling.evaluation_batches(rows, 2048, 7))) == 7


@pytest.mark.parametrize("sizes", [[1] * 50, [100], [3, 9, 1, 16, 40, 2, 2, 5, 7, 7, 1, 1, 4, 6]], ids=len)
def test_an_epoch_has_every_row_once_and_keeps_contexts_together(sizes):
    contexts = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    sampler = Sampler({"t": np.ones(len(contexts))}, TrainConfig(batch_size=16), {"t": contexts})
    epochs = [[rows.tolist() for _, rows in sampler.epoch(n)] for n in (0, 1, 0)]
    assert epochs[0] == epochs[2] != epochs[1]
    for updates in epochs:
        assert len(updates) == len(sampler) == -(-len(contexts) // 16) and max(map(len, updates)) < 32
        assert sorted(n for rows in updates for n in rows) == list(range(len(contexts)))
        assert sum(len(set(contexts[rows])) for rows in updates) <= sum(-(-size // 16) for size in sizes)
        assert len(sizes) == 1 or all(len(set(contexts[rows])) > 1 for rows in updates)


@pytest.mark.parametrize("optimizer", ["adam", "adamax"])
def test_holding_only_the_used_word_embeddings_changes_no_update(tiny, optimizer):
    found = []
    for known in (False, True):
        model = build(tiny(), shared=True)
        rows = records(model, "order")
        used = {token for row in rows for token in row["token_id"]} | {100}
        config = TrainConfig(optimizer=optimizer, weight_decay=0, weight_average=0.5, adam_eps=1e-4)
        step = TrainStep(model, {"order": None}, config, Runtime(CPU), token_ids=used if known else ())
        for number in range(3):
            step.update("order", rows[number:], number, 0.01)
        with step.optimizer.averaged():
            averaged = {name: value.clone() for name, value in model.state_dict().items()}
        found.append((averaged, model.state_dict()))
    assert len(step.optimizer.state()["encoder.hf.embeddings.word_embeddings.weight/exp_avg"]) == len(used)
    for whole, held in zip(*found, strict=True):
        assert_same(whole, held, tolerance=1e-4)


@pytest.mark.slow
def test_accumulated_packs_equal_one_large_batch_under_an_adversary(train, tmp_path):
    write_tasks(tmp_path / "data", repeating=True)
    for size, steps in ((12, 1), (4, 3)):
        flags = ["--batch_size", size, "--grad_accumulation_step", steps, "--adv_noise_var", 0]
        train(",".join(SHARING), "--shared_context", "--adv_method", "ml_alice", *QUIET, *flags, out=f"r{size}")
    assert_same(weights("r12/last"), weights("r4/last"), tolerance=5e-5)


def test_the_model_folder_records_the_choice_and_prediction_packs_by_itself(train, preprocess, run, tmp_path):
    write_tasks(tmp_path / "data", rows=(24, 12, 5), repeating=True)
    assert "--shared_context has no effect on lasts" in train("lasts,agrees,order", "--shared_context").err
    preprocess("--shared_context")
    assert len(read_lines("data/tiny-roberta/order_train.json")) == 24
    for task in ("agrees", "order"):
        expected = read_json(f"run/{task}_dev_scores_epoch_0.json")
        for rows in (f"data/{task}_dev.tsv", f"data/tiny-roberta/{task}_dev.json"):
            run("predict", "--checkpoint", "run", "--task", task, "--input", rows, "--score", "s.json")
            assert read_json("s.json") == expected
        texts = [line.split("\t")[2:] for line in (tmp_path / f"data/{task}_dev.tsv").read_text().splitlines()]
        answers = Predictor.load("run").predict(task, texts[::-1])[::-1]
        assert [p for x in answers for p in x.probabilities.values()] == pytest.approx(expected["scores"], abs=1e-5)


@pytest.mark.slow
def test_rows_with_signs_and_rows_without_are_never_mixed_up(train, run, tiny):
    train("order", "--shared_context")
    run("prepro", "--task_def", "data/tasks.yml", "--model", tiny())
    rows = ["--checkpoint", "run", "--input", "data/tiny-roberta/order_dev.json"]
    assert "preprocessed without `shared_context`" in run("predict", *rows, fails=True).err
    prepared = ["--shared_context", "--data_dir", "data/tiny-roberta"]
    assert "and --shared_context" in train("order", *prepared, out="b", fails=True).err
    train("agrees", *prepared, out="c")  # a pair's rows are the same either way
    assert "a new head" in train("order", model="run", out="d").err


def test_zero_shot_from_a_head_that_shares_contexts(train, run, tmp_path):
    train("choice", "--shared_context")
    (tmp_path / "t.yml").write_text(f"lasts: {{{TASKS['lasts']}, zero_shot: {{candidates: {{yes: good, no: bad}}}}}}")
    rows = ["--task", "lasts", "--task_def", "t.yml", "--input", "data/lasts_dev.tsv"]
    run("predict", "--checkpoint", "run", *rows, "--score", "s.json")
    texts = [line.split("\t")[2] for line in (tmp_path / "data/lasts_dev.tsv").read_text().splitlines()]
    asked = Predictor.load("run").predict("choice", [(text, ["good", "bad"]) for text in texts])
    assert read_json("s.json")["scores"] == pytest.approx([p for x in asked for p in x.probabilities.values()])


def test_an_event_in_the_hypothesis_gets_its_marker(run, tiny, tmp_path):
    pair = "data_format: PremiseAndOneHypothesis, task_type: Regression, events: 2, shared_context: true"
    (tmp_path / "t.yml").write_text(f"t: {{{pair}, files: {{train: t.tsv}}, dev_share: 0}}")
    rows = [("the <e1>dog</e1> left", x) for x in ("a <e2>cat</e2> came", "a cat <e2>came</e2>", "<e2>man</e2>")]
    write_rows(tmp_path / "t.tsv", [[str(n), str(n), *row] for n, row in enumerate(rows)])
    run("train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1)
    predictor = Predictor.load("checkpoint")
    together = [answer.label for answer in predictor.predict("t", rows)]
    assert together == pytest.approx([predictor.predict("t", [row])[0].label for row in rows], abs=1e-5)
    assert len({round(value, 5) for value in together}) == 3


def test_what_cannot_share_is_refused_by_name(train, tiny, tmp_path):
    refused = train("order", "--shared_context", model=tiny("deberta-v2"), fails=True)
    assert "deberta-v2 encoders cannot share" in refused.err
    (tmp_path / "data/tasks.yml").write_text(f"lasts: {{{TASKS['lasts']}, shared_context: true}}")
    assert "line 1: lasts.shared_context needs text pairs" in train("lasts", fails=True).err


@pytest.mark.parametrize(
    ("task", "row", "saving"),
    [
        ("agrees", lambda n: ["1", "the old man saw the new house", ["good", "bad"][n % 2]], "60 of the 84"),
        ("order", lambda n: ["after", "a <e1>dog</e1> saw the <e2>cat</e2>"], "56 of the 77"),
        ("agrees", lambda n: ["1", "the " * (n + 1), "good"], None),
    ],
)
def test_the_data_report_says_what_sharing_would_save(run, tiny, tmp_path, task, row, saving):
    (tmp_path / "t.yml").write_text(f"t: {{{TASKS[task]}, files: {{train: t.tsv}}, dev_share: 0}}")
    write_rows(tmp_path / "t.tsv", [[str(n), *row(n)] for n in range(7)])
    said = re.search(r"would save about (.*) training", run("prepro", "--task_def", "t.yml", "--model", tiny()).out)
    assert (said and said[1]) == saving
