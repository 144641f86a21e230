"""The names in `mt_dnn.__all__`, as `docs/python-api.md` promises them."""

import re

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
import transformers
from transformers.modeling_outputs import SequenceClassifierOutput

import mt_dnn
from mt_dnn import AdversarialTeacher, InputError, Predictor, TrainConfig, train
from mt_dnn.adversarial.methods import NAMES
from tests.support.helpers import BERT_SHAPED, ROOT, STOCK, python, tiny_config, write_tasks

WITHOUT_TEXT = [name for name in NAMES["adv_method"] if not name.endswith("text")]  # a stock model's batch has none

MORE_TASKS = """
asked: {data_format: PremiseAndMultiHypothesis, task_type: Ranking, files: {train: asked.csv, dev: asked.csv},
        columns: {premise: story, question: ask, hypothesis: [A, B], label: right}, fixed_split: true}
words: {data_format: MLM, task_type: MaskLM, files: {train: lasts_train.tsv}}
"""


@pytest.mark.slow
def test_the_examples_in_the_docs(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/python-api.md").read_text(encoding="utf-8")
    model = tiny("bert").as_posix()
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(example.replace("sentence-transformers/all-MiniLM-L6-v2", model), names)
    printed = capsys.readouterr().out.splitlines()
    promised = re.findall(r"print\(.*\)  # (.*)", page)
    assert promised and set(promised) <= set(printed)
    assert all(f"`{name}`" in page and getattr(mt_dnn, name) for name in mt_dnn.__all__)


@pytest.mark.parametrize("own", ["data_utils.py", "data_utils/__init__.py"])
def test_a_users_own_data_utils_is_explained(tmp_path, own):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).touch()
    message = python("-c", "import mt_dnn", cwd=tmp_path).err.splitlines()[-1]
    assert message.startswith("ImportError") and str(tmp_path / own) in message and "-P" in message
    assert python("-P", "-c", "import mt_dnn", cwd=tmp_path).status == 0


@pytest.fixture(scope="module")
def result(tiny, tmp_path_factory):
    root = tmp_path_factory.mktemp("api")
    tasks = write_tasks(root, rows=(8, 4, 2))
    tasks.write_text(tasks.read_text() + MORE_TASKS)
    (root / "asked.csv").write_text("story,ask,A,B,right\nthe cat,what,good,bad,A\na dog,what,bad,good,B\n")
    settings = {"epochs": 1, "learning_rate": 1e-2, "max_seq_len": 32}
    return train(
        TrainConfig(task_def=tasks, root_dir=root, init_checkpoint=tiny(), output_dir=root / "run", **settings)
    )


@pytest.fixture(scope="module")
def predictor(result):
    return Predictor.load(result.best.parent, device="cpu")


def test_the_results_scores_are_the_predictors(result, predictor):
    table = pd.read_csv(result.best.parents[1] / "amount_dev.tsv", sep="\t", names=["uid", "label", "text"])
    errors = table["label"] - [row.label for row in predictor.predict("amount", table)]
    assert result.scores["amount"]["dev"]["MSE"] == pytest.approx((errors**2).mean(), rel=1e-4)
    assert predictor.tasks["lasts"] == ["yes", "no"] and "words" not in predictor.tasks


@pytest.mark.parametrize(
    ("task", "keys", "rows"),
    [
        ("lasts", ["text"], [("the dog blinked",), ("007",), ("a man studied the old road",)]),
        ("order", ["Sentence"], [("<e1>left</e1> before a cat <e2>came</e2>",), ("<e2>saw</e2> <e1>went</e1>",)]),
        ("amount", ["premise"], [("built a house",), ("null",)]),
        ("agrees", ["premise", "hypothesis"], [("the cat", "good dog"), ("a man went", "bad")]),
        ("choice", ["text", "hypotheses"], [("the cat", ["good", "bad dog"]), ("a", ["bad", "é", "good"])]),
        ("times", ["words"], [(["zzq", "came", "monday"],), (["[", "today"],)]),
    ],
)
def test_every_form_of_the_rows_gives_the_same(predictor, task, keys, rows):
    plain = [row[0] if len(row) == 1 else row for row in rows]
    dicts = [dict(zip(keys, row, strict=True)) | {"label": "?", "softlabel": "?", "tags": {1}} for row in rows]
    expected = predictor.predict(task, plain)
    assert [row.uid for row in expected] == [str(n) for n in range(len(rows))]
    assert expected[0].probabilities != expected[1].probabilities or expected[0].label != expected[1].label
    for form in (dicts, iter(plain), pd.Series(plain), pd.DataFrame(dicts, index=range(len(rows), 0, -1))):
        assert predictor.predict(task, form) == expected
    assert predictor.predict(task, dicts[0]) == predictor.predict(task, plain[:1])
    assert predictor.predict(task, []) == predictor.predict(task, pd.DataFrame(columns=keys)) == []


def test_what_each_task_type_answers(predictor):
    (answer,) = predictor.predict("lasts", {"uid": 7, "text": "the dog"})
    assert answer.uid == "7" and answer.label == max(answer.probabilities, key=answer.probabilities.get)
    assert sum(answer.probabilities.values()) == pytest.approx(1)
    (answer,) = predictor.predict("amount", "the dog")
    assert isinstance(answer.label, float) and answer.probabilities == {}
    (answer,) = predictor.predict("times", "zzq came monday")
    assert len(answer.label) == len(answer.probabilities) == 3
    (named,) = predictor.predict("asked", {"story": "the cat", "ask": "what", "A": "good", "B": "bad"})
    (plain,) = predictor.predict("asked", [("the cat <q>what</q>", np.array(["good", "bad"]))])
    assert named.probabilities == dict(zip("AB", plain.probabilities.values(), strict=True))


@pytest.mark.parametrize(
    ("task", "rows", "message"),
    [
        ("last", ["a"], "Did you mean 'lasts'"),
        (["a"], "lasts", "name comes before the rows"),
        ("words", ["a"], "only helps in training"),
        ("lasts", None, "rows cannot be None"),
        ("lasts", ["a", " ", 3], r"(?s)2 problems.*rows\[1\]: the text is empty.*rows\[2\]: 3 does not suit"),
        ("lasts", ["a\ud800"], "surrogate"),
        ("lasts", {"text": ["a", "b"]}, "holds a list, not a text"),
        ("lasts", pd.DataFrame({"text": ["a", None]}), r"^rows\[1\]: the text is empty"),
        ("lasts", pd.DataFrame({"body": ["a", "b"]}), r"^rows\[0\]: there is no 'text' among \['body'\]"),
        ("agrees", ["a"], r"each a \(premise, hypothesis\) pair"),
        ("agrees", [("a", "b"), ("a", " ")], r"^rows\[1\]: .*hypothesis"),
        ("choice", [("a", ["b"])], "two or more candidates"),
        ("choice", {"text": "a", "hypotheses": ["b", "c", None]}, "missing value"),
        ("asked", {"story": "a", "A": "b", "B": "c"}, "there is no 'ask'"),
        ("order", ["<e1>left</e1>"], "<e2>"),
    ],
)
def test_bad_rows(predictor, task, rows, message):
    with pytest.raises(InputError, match=message):
        predictor.predict(task, rows)


def test_a_cut_row_is_reported(predictor, caplog):
    predictor.predict("lasts", ["cat " * 40, "cat"])
    assert "1 of 2 rows were cut to 32 tokens" in caplog.text
    predictor.predict("agrees", [("a", "b"), ("a", "b " * 40), ("a", "c")])
    assert "1 of 3 rows were cut to 32 tokens" in caplog.text


def test_an_embedding_does_not_depend_on_its_batch(predictor):
    texts = ["cat", "the old man saw a new house", "a dog"]
    vectors = predictor.embed(texts)
    assert vectors.shape == (3, 16) and vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, np.concatenate([predictor.embed(text) for text in texts]), atol=1e-5)
    assert predictor.embed([]).shape == (0, 16)
    with pytest.raises(InputError, match=r"texts\[1\]: the text is empty"):
        predictor.embed(["a", ""])


# The model's class, its number of labels, and the labels of a batch whose rows have 6, 4 and 3 tokens.
TAGS = [[-100, 0, 1, 2, 1, -100], [-100, 2, 0, -100, -100, -100], [-100, 1, -100, -100, -100, -100]]
PROBLEMS = {
    "two classes": ("SequenceClassification", 2, [0, 1, 1]),
    "three classes": ("SequenceClassification", 3, [0, 2, 1]),
    "regression": ("SequenceClassification", 1, [0.5, -1.0, 2.0]),
    "choice": ("MultipleChoice", 2, [0, 2, 1]),
    "tags": ("TokenClassification", 3, TAGS),
    "words": ("MaskedLM", 2, TAGS),
}


def stock_problem(name="three classes", family="bert", *, dropout=False):
    kind, count, labels = PROBLEMS[name]
    torch.manual_seed(0)
    model = getattr(transformers, f"AutoModelFor{kind}").from_config(tiny_config(family, 30, 0, num_labels=count))
    mask = (torch.arange(6) < torch.tensor([[6], [4], [3]])).long()
    mask = torch.stack([mask, mask.flip(0), mask], 1) if name == "choice" else mask
    ids = torch.randint(5, 30, mask.shape) * mask
    return model.train(dropout), {"input_ids": ids, "attention_mask": mask, "labels": torch.tensor(labels)}


def gradients(model):
    found = torch.cat([(torch.zeros_like(x) if x.grad is None else x.grad).flatten() for x in model.parameters()])
    model.zero_grad()
    return found


def assert_same(found, expected):
    assert expected.abs().max() > 0
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4 * float(expected.abs().max()))


@pytest.fixture
def highest_layer(monkeypatch):
    """The layer that a teacher draws is always `adv_max_layer`."""
    draw = torch.randint
    monkeypatch.setattr(
        torch,
        "randint",
        lambda *args, **more: torch.tensor(args[0] - 1) if args[0] in range(5) else draw(*args, **more),
    )


def plain_alice(model, batch, module, noise, epsilon):
    """ALICE with one search step, written out on padded tensors."""
    real = batch["attention_mask"].flatten(0, -2)[..., None].float()
    seen = []

    def forward(delta):
        with module.register_forward_hook(lambda _, __, state: seen.append(state.detach()) or state + delta * real):
            return model(**batch)

    def distance(perturbed, clean):
        if perturbed.shape[-1] == 1:
            return F.mse_loss(perturbed, clean)
        p, q = (logits[batch["labels"] != -100].softmax(-1) for logits in (perturbed, clean))
        middle = (p + q) / 2
        return (p * (p / middle).log() + q * (q / middle).log()).sum(-1).mean() / 2

    def search(objective):
        delta = torch.zeros_like(seen[0]).masked_scatter(real.bool(), noise)
        delta = (delta * bound / 10).clamp(-bound, bound).requires_grad_()
        (gradient,) = torch.autograd.grad(objective(forward(delta)), delta)
        direction = (gradient / gradient.abs().amax(-1, keepdim=True)).nan_to_num()
        return (delta.detach() + bound * direction).clamp(-bound, bound)

    clean = forward(0)
    bound = epsilon * ((seen[0].square() * real).mean(2, keepdim=True).sum(1, keepdim=True) / real.sum(1, True)).sqrt()
    first = search(lambda outputs: outputs.loss)
    second = search(lambda outputs: distance(outputs.logits, clean.logits.detach()))
    return clean.loss + forward(first).loss + 3 * distance(forward(second).logits, clean.logits.detach())


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize(
    ("layer", "site", "module"),
    [
        (0, "attention", "embeddings"),
        (1, "attention", "encoder.layer.0.attention.output"),
        (2, "hidden", "encoder.layer.1.output"),
        (3, "hidden", "encoder.layer.2.output"),
    ],
)
def test_alice_equals_a_plain_transcription(problem, layer, site, module, highest_layer, monkeypatch):
    model, batch = stock_problem(problem)
    noise = torch.randn(int(batch["attention_mask"].sum()), 16)
    monkeypatch.setattr(torch, "randn_like", lambda *_, **__: noise)
    expected = plain_alice(model, batch, model.base_model.get_submodule(module), noise, 0.2)
    expected.backward()
    expected_gradients = gradients(model)
    settings = {"adv_search": "exact", "adv_epsilon": 0.2, "adv_alpha": 3, "adv_max_layer": layer, "adv_site": site}
    assert_same(AdversarialTeacher(model, "alice", **settings).backward(batch), expected.detach())
    assert_same(gradients(model), expected_gradients)


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("method", WITHOUT_TEXT)
def test_without_a_perturbation_each_method_is_the_stock_loss(problem, method):
    model, batch = stock_problem(problem)
    expected = model(**batch).loss
    expected.backward()
    expected_gradients = gradients(model)
    settings = {} if method in ("none", "rdrop") else {"adv_epsilon": 0}
    terms = 2 if "alice" in method or method in ("pkg_adv", "pgd", "symmetric") else 1
    teacher = AdversarialTeacher(model, method, label_counts=[5, 2, 1][: model.config.num_labels], **settings)
    loss = teacher.backward(batch, scale=0.25)
    assert not loss.requires_grad
    assert_same(loss, terms * expected.detach())
    assert_same(gradients(model), terms * 0.25 * expected_gradients)


def smoothed(logits, labels):
    return F.cross_entropy(logits, labels, torch.tensor([1.0, 7.0, 3.0]), label_smoothing=0.3)


class Smoothed(transformers.BertForSequenceClassification):
    def forward(self, labels=None, **inputs):
        logits = super().forward(**inputs).logits
        return SequenceClassifierOutput(loss=None if labels is None else smoothed(logits, labels), logits=logits)


class Lossless(transformers.BertForSequenceClassification):
    def forward(self, input_ids, attention_mask, return_dict=True):
        return super().forward(input_ids, attention_mask)


@pytest.mark.parametrize("origin", ["model", "loss_fn"])
def test_an_own_loss_is_trained_on_and_searched_on(origin, monkeypatch):
    stock, batch = stock_problem()
    own = Smoothed(stock.config).eval()
    own.load_state_dict(stock.state_dict())
    model, options = (own, {}) if origin == "model" else (stock, {"loss_fn": smoothed})
    noise = torch.randn(int(batch["attention_mask"].sum()), 16)
    monkeypatch.setattr(torch, "randn_like", lambda *_, **__: noise)
    for method, settings, expected in (
        ("none", {}, own(**batch).loss),
        (
            "alice",
            {"adv_search": "exact", "adv_epsilon": 0.2, "adv_alpha": 3, "adv_max_layer": 0},
            plain_alice(own, batch, own.bert.embeddings, noise, 0.2),
        ),
    ):
        expected.backward()
        expected_gradients = gradients(own)
        assert_same(AdversarialTeacher(model, method, **options, **settings).backward(batch), expected.detach())
        assert_same(gradients(model), expected_gradients)


def test_a_model_without_a_loss_gets_cross_entropy_and_no_label_gives_zero():
    model, batch = stock_problem()
    bare = Lossless(model.config).eval()
    bare.load_state_dict(model.state_dict())
    assert_same(AdversarialTeacher(bare, "none").backward(batch), model(**batch).loss.detach())
    assert AdversarialTeacher(model).backward(batch | {"labels": torch.full((3,), -100)}) == 0
    assert gradients(model).isfinite().all()


@pytest.mark.parametrize("method", ["none", "smart"])
def test_the_last_backward_pass_runs_outside_autocast(method):
    model, batch = stock_problem()
    seen = []
    model.get_input_embeddings().weight.register_hook(lambda _: seen.append(torch.is_autocast_enabled("cpu")))
    with torch.autocast("cpu", torch.bfloat16):
        AdversarialTeacher(model, method).backward(batch)
    assert seen == [False]


@pytest.mark.filterwarnings("ignore:.*gradient_checkpointing_enable")
@pytest.mark.parametrize(
    ("family", "method", "layer", "site"),
    [("bert", method, 1, "attention") for method in WITHOUT_TEXT[1:]]
    + [(family, "alice", 3, "attention") for family in BERT_SHAPED]
    + [(family, "alice", layer, "hidden") for family in ["roberta", *STOCK[1:]] for layer in (1, 3)],
)
def test_gradient_checkpointing_changes_nothing(family, method, layer, site, highest_layer):
    model, batch = stock_problem("three classes", family, dropout=True)
    teacher = AdversarialTeacher(model, method, label_counts=[5, 2, 1], adv_max_layer=layer, adv_site=site)
    found = []
    for _ in range(2):
        torch.manual_seed(1)
        found.append((teacher.backward(batch), gradients(model)))
        model.gradient_checkpointing_enable()
    torch.testing.assert_close(*found)
    assert not any(module._forward_pre_hooks for module in model.modules())


@pytest.mark.parametrize("family", BERT_SHAPED + STOCK)
def test_the_perturbation_raises_the_loss_on_every_family(family):
    model, batch = stock_problem("two classes", family)
    teacher = AdversarialTeacher(model, "ml_alice", adv_alpha=0, adv_clean_weight=0)
    clean = model(**batch).loss
    assert all(teacher.backward(batch) > clean for _ in range(4))


@pytest.mark.parametrize("settings", [{}, {"adv_search": "exact", "adv_clean_weight": 0}])
def test_under_autocast_every_weight_gets_its_gradient(settings):
    model, batch = stock_problem()
    teacher = AdversarialTeacher(model, **settings)
    teacher.backward(batch)
    expected = gradients(model)
    with torch.autocast("cpu", torch.bfloat16):
        teacher.backward(batch, scale=torch.amp.GradScaler("cpu").scale(torch.ones(())))
    assert all(weight.grad is not None for weight in model.parameters())
    assert F.cosine_similarity(gradients(model), expected, 0) > 0.98


def test_frozen_layers_whole_number_targets_and_no_mask():
    model, batch = stock_problem("regression")
    model.base_model.requires_grad_(False)
    batch = {"input_ids": batch["input_ids"], "labels": torch.tensor([1, 5, 3])}
    assert AdversarialTeacher(model, "ml_alice").backward(batch) > 2 * model(**batch).loss
    assert model.classifier.weight.grad.any()


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({"method": "alise"}, {}, "adv_method cannot be 'alise'"),
        ({"epsilon": 0.1}, {}, "epsilon is not a known setting"),
        ({"adv_max_layer": 4}, {}, "has 3 layer"),
        ({"adv_method": "pkg_adv"}, {}, "Pass label_counts"),
        ({"label_counts": [1, 2]}, {}, "2 counts for 3 classes"),
        ({"label_counts": {0: 4, 1: 2, 2: 1}}, {}, "a list of counts"),
        ({"loss_fn": "focal"}, {}, "loss_fn cannot be 'focal'"),
        ({"loss_fn": torch.nn.CrossEntropyLoss(reduction="none")}, {}, "not a tensor with one number"),
        ({}, {"labels": None}, "no tensor `labels`"),
        ({}, {"input_ids": [[5, 6]]}, "no tensor `input_ids`"),
        ({}, {"labels": torch.tensor([0, 1, 3])}, "has the label 3"),
        ({}, {"labels": torch.tensor([0.0, 1.0, 2.0])}, "labels are floats"),
        ({}, {"labels": torch.eye(3).long()}, "multi-label"),
    ],
)
def test_bad_settings_and_batches(settings, changes, message):
    model, batch = stock_problem()
    with pytest.raises(InputError, match=message):
        AdversarialTeacher(model, **settings).backward(batch | changes)


@pytest.mark.filterwarnings("ignore:.*gradient_checkpointing_enable")
def test_unsuitable_models():
    model, batch = stock_problem(dropout=True)
    model.gradient_checkpointing_enable({"use_reentrant": True})
    for unsuitable, message in (
        (model, "reentrant"),
        (stock_problem()[0].base_model, "gives no `logits`"),
        (torch.nn.Sequential(model), "Sequential is not one"),
        (transformers.AutoModelForCausalLM.from_config(tiny_config("bert", 30, 0, is_decoder=True)), "generates text"),
    ):
        with pytest.raises(InputError, match=message):
            AdversarialTeacher(unsuitable).backward(batch | {"labels": torch.tensor([0, 1, 1])})


def test_a_setting_without_effect_is_reported():
    with pytest.warns(UserWarning, match="no effect with rdrop: adv_k"):
        AdversarialTeacher(stock_problem()[0], "rdrop", adv_k=2)


def test_the_teacher_for_a_stock_model_refuses_the_text_adversary(tiny):
    from transformers import AutoModel

    with pytest.raises(mt_dnn.InputError, match="sees no text to edit"):
        mt_dnn.AdversarialTeacher(AutoModel.from_pretrained(tiny()), "text")
