"""Asking each pair of events both ways."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import torch.nn.functional as F

from data_utils.text.marks import swap_events
from mt_dnn import Predictor
from mt_dnn.adversarial.attack import attacked
from mt_dnn.adversarial.problem import problem_at
from mt_dnn.modeling.encoder import Site
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime
from mt_dnn.training.head_init import features
from tests.support.backends import assert_same_answers
from tests.support.helpers import ORDER, TASKS, read_csv, read_json, repeating_rows, write_rows
from tests.support.modelling import CPU, assert_same, build, gradients, method, problem, records, taught

KEY = "inverse_labels: {before: after}"
INVERSE = [1, 0, 2]
both_layouts = pytest.mark.parametrize("shared", [False, True], ids=["rows", "packs"])


def with_key(model, **more):
    """The same weights, with the task `order` asked both ways."""
    head = model.metadata.tasks["order"]
    task = head.definition.model_copy(update={"inverse_labels": {"before": "after"}, **more})
    metadata = ModelMetadata(max_seq_len=128, tasks={"order": head.model_copy(update={"definition": task})})
    both = MultiTaskModel(model.encoder, model.tokenizer, metadata)
    both.heads["order"].load_state_dict(model.heads["order"].state_dict())
    return both.train()


def doubled(rows):
    """Each row and then its reverse, written out for a model that knows nothing of the key."""
    key = "markers" if "markers" in rows[0] else "events"
    return [x for row in rows for x in (row, row | {key: row[key][::-1], "label": INVERSE[row["label"]]})]


@both_layouts
def test_training_equals_training_on_each_pair_and_its_reverse(tiny, shared):
    plain = build(tiny(), shared=shared)
    both, rows = with_key(plain), records(plain, "order")
    soft = torch.rand(len(rows), 3, generator=torch.Generator().manual_seed(0)).softmax(-1)
    logits = plain("order", plain.heads["order"].collate(doubled(rows), CPU))
    taught_shares = torch.stack([soft, soft[:, INVERSE]], 1).flatten(0, 1)
    expected = F.cross_entropy(logits, torch.tensor([row["label"] for row in doubled(rows)]))
    expected = expected + F.kl_div(logits.log_softmax(-1), taught_shares, reduction="batchmean")
    expected.backward()
    expected_gradients = gradients(plain)

    head = both.heads["order"]
    batch = head.collate([row | {"softlabel": own} for row, own in zip(rows, soft.tolist(), strict=True)], CPU)
    loss = head.target(batch, head.units(rows), True).loss(both("order", batch))
    loss.backward()
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    assert_same(gradients(both), expected_gradients)
    extra = len(batch.tokens.token_id) - len(plain.heads["order"].collate(rows, CPU).tokens.token_id)
    assert extra == (2 * len(rows) if shared else 0)


@pytest.mark.parametrize("name", ["alice", "smart", "freelb", "fast_alice"])
def test_an_adversary_on_packs_sees_each_pair_and_its_reverse(tiny, name):
    plain = build(tiny(), shared=True)
    both, rows, chosen = with_key(plain), records(plain, "order"), method(name, epsilon=0.1)
    torch.manual_seed(0)
    _, expected = taught(plain, chosen, problem(plain, "order", rows=doubled(rows)))
    torch.manual_seed(0)
    _, found = taught(both, chosen, problem(both, "order", rows=rows))
    assert_same(found, expected)


@both_layouts
def test_evaluation_takes_the_geometric_mean_of_the_two_answers(tiny, shared):
    plain = build(tiny(), shared=shared).eval()
    both, rows = with_key(plain).eval(), records(plain, "order")
    apart = plain("order", plain.heads["order"].collate(doubled(rows), CPU)).softmax(-1)
    expected = F.normalize((apart[::2] * apart[1::2, INVERSE]).sqrt(), p=1)
    with torch.inference_mode():
        torch.testing.assert_close(both("order", both.heads["order"].collate(rows, CPU)).softmax(-1), expected)


def test_the_class_balance_counts_the_reversed_pairs(tiny):
    balance = with_key(build(tiny()), class_weights="balanced").heads["order"].balance
    assert balance.prior.tolist() == [90, 90, 20] and balance.class_weights[0] == balance.class_weights[1]


def write_task(keys=KEY, task=TASKS["order"], rows=None):
    Path("data").mkdir(exist_ok=True)
    Path("data/tasks.yml").write_text(f"order: {{{task}, {keys}}}")
    rows = rows or repeating_rows("order", 30, random.Random(0))
    write_rows(Path("data/order_train.tsv"), rows[:20])
    write_rows(Path("data/order_dev.tsv"), rows[20:])
    return [row[2:] for row in rows[20:]]


def shares(answers):
    return np.array([[answer.probabilities[label] for label in ORDER] for answer in answers])


@both_layouts
def test_no_interface_contradicts_itself(train, run, shared):
    texts = [text for (text,) in write_task(f"{KEY}, logit_adjustment: 1")]
    assert {bool(re.search("<e2>.*<e1>", text)) for text in texts} == {True, False}
    train("order", "--adv_method", "pkg_adv", "--max_seq_len", 32, *["--shared_context"] * shared)
    predictor = Predictor.load("run")
    found = shares(predictor.predict("order", texts))
    np.testing.assert_allclose(found.ravel(), read_json("run/order_dev_scores_epoch_0.json")["scores"], atol=1e-5)
    assert np.abs(found[:, 0] - found[:, 1]).max() > 1e-3

    texts.append(f"{'old ' * 40}<e2>came</e2> {'new road ' * 40}<e1>went left</e1> {'dog ' * 40}")  # it is cut
    found = shares(predictor.predict("order", texts))
    Path("reversed.csv").write_text("\n".join(["text", *map(swap_events, texts)]))
    run("predict", "--checkpoint", "run", "--input", "reversed.csv", "--output", "out.csv")
    opposite = [[float(row[f"probability_{ORDER[n]}"]) for n in INVERSE] for row in read_csv("out.csv")]
    np.testing.assert_allclose(found, opposite, atol=1e-5)


@both_layouts
def test_an_attack_aims_at_the_joined_answer(tiny, shared):
    model = with_key(build(tiny(), shared=shared)).eval()
    head, rows = model.heads["order"], records(model, "order")
    batch = head.collate(rows, CPU, alone=True)
    target = head.target(batch, len(rows), False)
    found = attacked(problem_at(Site(0), model, "order", batch, target), head.row_of_units(batch), 0.05, 2)
    clean, harmed = (F.cross_entropy(x, target.labels, reduction="none") for x in (model("order", batch), found))
    assert len(harmed) == len(rows) and (harmed > clean).all()


@both_layouts
def test_a_fitted_head_is_fitted_to_both_ways(tiny, shared):
    plain = build(tiny(), shared=shared)
    both, rows, runtime = with_key(plain), records(plain, "order", 12), Runtime(CPU)
    found = both.heads["order"].linear_fit(features(both, "order", rows, runtime), rows)
    expected = plain.heads["order"].linear_fit(features(plain, "order", doubled(rows), runtime), doubled(rows))
    np.testing.assert_allclose(found.weight, expected.weight, atol=0.02)


@pytest.mark.slow
def test_rows_are_never_read_with_the_wrong_signs(train, run, tiny):
    rows = repeating_rows("order", 60, random.Random(0))
    in_order = [row for row in rows if re.search("<e1>.*<e2>", row[2])]
    for number, own in enumerate((in_order, rows)):
        write_task("dropout_p: 0", rows=own)
        run("prepro", "--task_def", "data/tasks.yml", "--model", tiny())
        write_task(rows=own)
        prepared = train("order", "--data_dir", "data/tiny-roberta", out=f"prepared{number}", fails=own is rows)
        train("order", out=f"cached{number}")
    assert "the row was preprocessed without `inverse_labels`. Run prepro_std.py again" in prepared.err


PAIRS = TASKS["order"].replace("PremiseOnly", "PremiseAndOneHypothesis")


def pair_rows():
    texts = [("the <e2>dog</e2> left", "a <e1>cat</e1> came"), ("<e1>the</e1> dog left", "old <e2>man</e2>")]
    return [[str(n), ORDER[n % 3], *texts[n % 2][:1], f"{texts[n % 2][1]} {'new ' * n}"] for n in range(24)]


@both_layouts
def test_the_events_may_lie_in_two_texts(train, shared):
    rows = write_task(task=PAIRS, rows=pair_rows())
    train("order", *["--shared_context"] * shared)
    predictor = Predictor.load("run")
    reverses = [list(map(swap_events, row)) for row in rows]
    found, opposite = (shares(predictor.predict("order", own)) for own in (rows, reverses))
    np.testing.assert_allclose(found, opposite[:, INVERSE], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("family", "shared"), [("bert", False), ("modernbert", True)])
def test_an_onnx_export_joins_the_two_answers(train, run, tiny, family, shared):
    onnxruntime = pytest.importorskip("onnxruntime")
    write_task()
    shape = {"num_hidden_layers": 2, "local_attention": 4} if shared else {"num_hidden_layers": 1}
    train("order", *["--shared_context"] * shared, model=tiny(family, **shape))
    run("export", "--checkpoint", "run", "--task", "order", "--format", "onnx", "--output_dir", "out")
    assert read_json("out/task.json").get("signs_in_text_order", False) != shared
    tokenizer = tokenizers.Tokenizer.from_file("out/tokenizer.json")
    if shared:
        inputs = {"context_ids": tokenizer.encode("the old dog left").ids, "event_positions": [[4, 2]]}
    else:
        tokens = tokenizer.encode("the @ old @ dog # left #")
        inputs = {"input_ids": [tokens.ids], "attention_mask": [tokens.attention_mask], "event_positions": [[7, 3]]}
        inputs["token_type_ids"] = [tokens.type_ids]
    (logits,) = onnxruntime.InferenceSession("out/model.onnx").run(None, {k: np.array(v) for k, v in inputs.items()})
    expected = shares(Predictor.load("run").predict("order", ["the <e2>old</e2> dog <e1>left</e1>"]))
    np.testing.assert_allclose(torch.tensor(logits).softmax(-1), expected, atol=1e-5)
    assert_same_answers("run", "out", "order", ["the <e2>old</e2> dog <e1>left</e1>", "<e1>a</e1> <e2>dog</e2>"])


@pytest.mark.parametrize(
    ("task", "keys", "cause"),
    [
        (TASKS["lasts"], "inverse_labels: {yes: no}", "line 1: order.inverse_labels needs a Classification task with"),
        (TASKS["order"], "inverse_labels: {before: aftr}", "names 'aftr', which is not among the `labels`"),
        (TASKS["order"], "inverse_labels: {before: after, while: after}", "gives 'after' two opposites"),
        (TASKS["order"], f"{KEY}, class_weights: {{after: 2}}", "whose `class_weights` differ"),
        (TASKS["order"], "inverse_labels: [before, after]", "order.inverse_labels cannot be"),
        ("data_format: PremiseOnly, task_type: Classification, events: 2", "inverse_labels: {while: x}", "names 'x'"),
    ],
)
def test_a_wrong_key_is_refused(train, task, keys, cause):
    write_task(keys, task)
    assert cause in train("order", fails=True).err


def test_labels_may_come_from_the_data_and_be_named_both_ways(train):
    write_task(
        "inverse_labels: {BEFORE: after, after: before}", TASKS["order"].replace(f"labels: [{', '.join(ORDER)}],", "")
    )
    train("order")
    text = "the <e1>old</e1> dog <e2>left</e2>"
    found = shares(Predictor.load("run").predict("order", [text, swap_events(text)]))
    np.testing.assert_allclose(found[0], found[1, INVERSE], atol=1e-6)
