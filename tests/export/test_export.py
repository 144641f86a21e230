"""`mt-dnn export`. Each export is used as its user would use it, and held against `Predictor`."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from transformers import AutoModel, AutoTokenizer

from mt_dnn import Predictor, TrainConfig, train
from mt_dnn.export import WRITERS
from mt_dnn.modeling.metadata import ModelMetadata
from tests.support.backends import assert_same_answers
from tests.support.helpers import ROOT, read_json, tiny_config, write_tasks

TEXTS = ["the old dog blinked", "a man [SEP] studied </s> the new road today", "zzq"]
PAIRS = [(text, "good cat") for text in TEXTS]
CANDIDATES = ["good man", "bad old house", "zzq"]
WORDS = ["zzq", "came", "xy", "monday"]
MORE_TASKS = """
pieces: {data_format: Sequence, task_type: SequenceLabeling, labels: [X, O, CLS, B-TIME, I-TIME, SEP],
         files: {train: times_train.tsv, dev: times_dev.tsv}}
words: {data_format: MLM, task_type: MaskLM, files: {train: lasts_train.tsv}}
"""


def edit_heads(folder, **changes):
    metadata = ModelMetadata.read(folder)
    metadata.tasks = {name: head.model_copy(update=changes) for name, head in metadata.tasks.items()}
    metadata.write(folder)


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    """`trained("bert")` is a model folder with a task of every kind, and a temperature that matters."""
    made = {}

    def folder(family="bert"):
        if family not in made:
            root = tmp_path_factory.mktemp(family)
            tasks = write_tasks(root, rows=(8, 4, 2))
            tasks.write_text(tasks.read_text() + MORE_TASKS)
            settings = {"epochs": 1, "learning_rate": 3e-2, "max_seq_len": 64, "score_test": "never"}
            start = tiny(family, num_hidden_layers=1) if family == "bert" else tiny(family)
            config = TrainConfig(
                task_def=tasks, root_dir=root, init_checkpoint=start, output_dir=root / "run", **settings
            )
            made[family] = train(config).best
            edit_heads(made[family], temperature=0.25)
        return made[family]

    return folder


@pytest.fixture
def export(run):
    def command(checkpoint, *flags, out="out", fails=False):
        outcome = run("export", "--checkpoint", checkpoint, "--output_dir", out, *flags, fails=fails)
        assert not list(Path().glob(".*partial"))
        return outcome

    return command


@pytest.fixture
def onnxruntime():
    pytest.importorskip("onnxscript")
    return pytest.importorskip("onnxruntime")


def stock(kind, folder="out"):
    model, report = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    return model.requires_grad_(False), AutoTokenizer.from_pretrained(folder)


def assert_probabilities(logits, names, expected):
    found = [dict(zip(names, row, strict=True)) for row in torch.as_tensor(logits).softmax(-1).tolist()]
    assert found == [pytest.approx(row, abs=1e-5) for row in expected]


def probabilities(checkpoint, task, rows):
    return [row.probabilities for row in Predictor.load(checkpoint).predict(task, rows)]


def word_starts(tokens):
    text = " ".join(WORDS)
    return [tokens.char_to_token(text.index(word)) for word in WORDS]


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "roberta", "albert", "deberta-v2"])
def test_a_classifier_gives_the_calibrated_probabilities(export, trained, family):
    outcome = export(trained(family), "--task", "agrees")
    assert outcome.out.startswith("Wrote the task 'agrees' to out.") and not outcome.err
    model, tokenizer = stock("SequenceClassification")
    logits = model(**tokenizer(PAIRS, padding=True, return_tensors="pt")).logits
    assert_probabilities(logits, model.config.id2label.values(), probabilities(trained(family), "agrees", PAIRS))
    assert tokenizer.model_max_length == 64


def test_a_pipeline_gives_the_label_names_and_regression_values(export, trained):
    for task, key in (("lasts", "label"), ("amount", "score")):
        export(trained().parent, "--task", task, out=task)
        found = [row[key] for row in transformers.pipeline("text-classification", task, device="cpu")(TEXTS)]
        assert found == pytest.approx([row.label for row in Predictor.load(trained()).predict(task, TEXTS)], abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "roberta", "electra"])
def test_multiple_choice(export, trained, family):
    export(trained(family), "--task", "choice")
    model, tokenizer = stock("MultipleChoice")
    batch = tokenizer([TEXTS[0]] * 3, CANDIDATES, padding=True, return_tensors="pt")
    logits = model(**{name: value[None] for name, value in batch.items()}).logits
    assert_probabilities(logits, "012", probabilities(trained(family), "choice", [(TEXTS[0], CANDIDATES)]))


@pytest.mark.parametrize(("family", "task"), [("bert", "times"), ("roberta", "pieces"), ("distilbert", "times")])
def test_token_classification(export, trained, family, task):
    assert not export(trained(family), "--task", task).err
    model, tokenizer = stock("TokenClassification")
    assert tokenizer(WORDS, is_split_into_words=True)["input_ids"] == tokenizer(" ".join(WORDS))["input_ids"]
    assert list(model.config.id2label.values()) == ["O", "B-TIME", "I-TIME"]
    tokens = tokenizer(" ".join(WORDS), return_tensors="pt")
    logits = model(**tokens).logits[0, word_starts(tokens)]
    assert_probabilities(logits, model.config.id2label.values(), probabilities(trained(family), task, [WORDS])[0])


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "roberta", "modernbert"])
def test_the_encoder_embeds_alike_and_trains_on(export, trained, train, family):
    export(trained(family))
    batch = AutoTokenizer.from_pretrained("out")(TEXTS, padding=True, return_tensors="pt")
    hidden, mask = AutoModel.from_pretrained("out")(**batch).last_hidden_state.detach(), batch["attention_mask"]
    means = (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
    np.testing.assert_allclose(means, Predictor.load(trained(family)).embed(TEXTS), atol=1e-4)
    train("lasts", "--learning_rate", 0, model="out")
    np.testing.assert_allclose(means, Predictor.load("run").embed(TEXTS), atol=1e-4)


@pytest.mark.parametrize(
    ("family", "task", "cause"),
    [
        ("bert", "order", "reads the marked events"),
        ("electra", "lasts", "ElectraForSequenceClassification is gelu"),
        ("distilbert", "choice", "DistilBertForMultipleChoice is relu"),
        ("modernbert", "times", "ModernBertForTokenClassification has other layers"),
    ],
)
def test_a_head_that_no_stock_class_has_is_refused(export, trained, family, task, cause):
    message = export(trained(family), "--task", task, fails=True).err
    assert repr(task) in message and cause in message and "--format onnx" in message
    assert not Path("out").exists()


def test_a_pooler_without_activation_needs_a_family_that_allows_it(export, trained):
    for family in ("bert", "deberta-v2"):
        edit_heads(shutil.copytree(trained(family), Path(family)), pooler_activation="none")
    assert "is tanh, and here it is none" in export("bert", "--task", "lasts", fails=True).err
    export("deberta-v2", "--task", "lasts")


def test_bad_requests(export, trained, monkeypatch):
    assert "Did you mean 'lasts'?" in export(trained(), "--task", "last", fails=True).err
    assert "'words' has a MaskLM head" in export(trained(), "--task", "words", fails=True).err
    assert "no such run or model" in export("nowhere", fails=True).err
    assert "mt-dnn convert" in export(trained() / "model.safetensors", fails=True).err
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    assert re.search("pip install .*onnxscript", export(trained(), "--format", "onnx", fails=True).err)
    assert not Path("out").exists()
    assert "is already there" in export(trained(), out=trained(), fails=True).err


@pytest.mark.parametrize("factor", [1.01, float("nan")])
def test_an_export_with_other_outputs_never_appears(export, trained, monkeypatch, factor):
    def faulty(part, folder, write=WRITERS["hf"]):
        loaded = write(part, folder)
        return lambda inputs: loaded(inputs) * factor

    monkeypatch.setitem(WRITERS, "hf", faulty)
    assert "nothing was written" in export(trained(), "--task", "lasts", fails=True).err
    assert not Path("out").exists()


def test_an_export_with_other_token_ids_never_appears(export, trained, monkeypatch):
    load = AutoTokenizer.from_pretrained
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda folder: load(folder, split_special_tokens=False))
    assert "gives other ids" in export(trained(), fails=True).err
    assert not Path("out").exists()


@pytest.mark.slow
def test_onnx_tags_words_on_an_encoder_that_hugging_face_refuses(export, trained, onnxruntime):
    outcome = export(trained("modernbert"), "--task", "pieces", "--format", "onnx")
    assert len(outcome.text.splitlines()) == 1
    tokens = AutoTokenizer.from_pretrained("out")([" ".join(WORDS), TEXTS[1] * 2], padding=True, return_tensors="np")
    (logits,) = onnxruntime.InferenceSession("out/model.onnx").run(["logits"], dict(tokens))
    expected = probabilities(trained("modernbert"), "pieces", [WORDS])[0]
    assert_probabilities(logits[0, word_starts(tokens)], read_json("out/task.json")["labels"], expected)
    assert str(ROOT).encode() not in Path("out/model.onnx").read_bytes()
    assert_same_answers(trained("modernbert"), "out", "pieces", [WORDS, WORDS * 30])


@pytest.mark.slow
def test_onnx_of_the_encoder(export, trained, onnxruntime):
    export(trained(), "--format", "onnx")
    tokens = AutoTokenizer.from_pretrained("out")(TEXTS[:1], return_tensors="np")
    (hidden,) = onnxruntime.InferenceSession("out/model.onnx").run(["last_hidden_state"], dict(tokens))
    np.testing.assert_allclose(hidden.mean(1), Predictor.load(trained()).embed(TEXTS[:1]), atol=1e-4)
    np.testing.assert_allclose(Predictor.load("out").embed(TEXTS), Predictor.load(trained()).embed(TEXTS), atol=1e-4)


@pytest.mark.slow
def test_the_examples_in_the_docs(export, trained, onnxruntime):
    export(trained(), "--task", "lasts", out="tickets")
    export(trained(), "--task", "order", "--format", "onnx", out="order")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(encoding="utf-8"), re.S)[:2]:
        exec(example, names)
    marked = re.sub("# (.*) #", r"<e2>\1</e2>", re.sub("@ (.*) @", r"<e1>\1</e1>", names["text"]))
    assert_probabilities(names["logits"], names["labels"], probabilities(trained(), "order", [marked]))
    assert_same_answers(trained(), "order", "order", [marked, "a dog " * 70 + marked])


def test_of_two_exports_to_one_folder_the_later_is_refused(run, trained, monkeypatch):
    def overtaken(part, folder, write=WRITERS["hf"]):
        loaded = write(part, folder)
        monkeypatch.setitem(WRITERS, "hf", write)
        run("export", "--checkpoint", trained(), "--task", "amount", "--output_dir", "out")
        return loaded

    monkeypatch.setitem(WRITERS, "hf", overtaken)
    refused = run("export", "--checkpoint", trained(), "--task", "lasts", "--output_dir", "out", fails=True)
    assert "out is already there" in refused.err
    assert stock("SequenceClassification")[0].config.id2label == {0: "amount"}
    assert [path.name for path in Path().iterdir()] == ["out"]


@pytest.fixture
def byte_level(tmp_path):
    """A tiny RoBERTa whose tokenizer, like the real one, makes a space part of the word after it."""
    backend = tokenizers.ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    backend.train_from_iterator([" ".join(WORDS * 2)], min_frequency=1, special_tokens=specials, show_progress=False)
    backend.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    AutoModel.from_config(tiny_config("roberta", backend.get_vocab_size(), 1)).save_pretrained(tmp_path / "bytes")
    backend.save(str(tmp_path / "bytes/tokenizer.json"))
    return tmp_path / "bytes"


@pytest.mark.slow
def test_a_byte_level_tagger_takes_split_words(export, train, byte_level):
    train("times", model=byte_level)
    assert not export("run", "--task", "times").err
    model, tokenizer = stock("TokenClassification")
    tokens = tokenizer(WORDS, is_split_into_words=True, return_tensors="pt")
    assert tokens["input_ids"].tolist() == [tokenizer(" ".join(WORDS))["input_ids"]]
    logits = model(**tokens).logits[0, [tokens.word_ids().index(n) for n in range(len(WORDS))]]
    assert_probabilities(logits, model.config.id2label.values(), probabilities("run", "times", [WORDS])[0])


@pytest.mark.slow
def test_a_byte_level_tagger_that_cannot_take_split_words_says_so(export, train, byte_level):
    train("times", model=byte_level)
    metadata = ModelMetadata.read(Path("run/best"))
    edit_heads(
        Path("run/best"), definition=metadata.tasks["times"].definition.model_copy(update={"prefix_space": False})
    )
    assert "is_split_into_words=True" in export("run", "--task", "times").err
    model, tokenizer = stock("TokenClassification")
    tokens = tokenizer(" ".join(WORDS), return_tensors="pt")
    logits = model(**tokens).logits[0, word_starts(tokens)]
    assert_probabilities(logits, model.config.id2label.values(), probabilities("run", "times", [WORDS])[0])


@pytest.mark.slow
@pytest.mark.parametrize(("task", "family"), [("agrees", "bert"), ("order", "roberta")])
def test_onnx_reads_a_shared_context_once(export, train, tiny, onnxruntime, task, family):
    train(task, "--shared_context", model=tiny(family, num_hidden_layers=1))
    assert "it shares contexts" in export("run", "--task", task, fails=True).err
    export("run", "--task", task, "--format", "onnx")
    tokenizer, session = (
        tokenizers.Tokenizer.from_file("out/tokenizer.json"),
        onnxruntime.InferenceSession("out/model.onnx"),
    )
    if task == "agrees":
        rows = [(TEXTS[0], candidate) for candidate in CANDIDATES]
        code = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)[-1]
        known = {"np": np, "tokenizer": tokenizer, "session": session, "premise": TEXTS[0], "hypotheses": CANDIDATES}
        exec(code, known)
        logits = known["logits"]
    else:
        rows = ["the <e1>old</e1> dog <e2>blinked</e2>", "<e2>the</e2> old <e1>dog</e1> blinked"]
        inputs = {"context_ids": tokenizer.encode(TEXTS[0]).ids, "event_positions": [[2, 4], [3, 1]]}
        (logits,) = session.run(None, {name: np.array(value) for name, value in inputs.items()})
    assert_probabilities(logits, read_json("out/task.json")["labels"], probabilities("run", task, rows))
    other = ("a man " * 90, "bad") if task == "agrees" else "a man " * 90 + rows[0]
    assert_same_answers("run", "out", task, [rows[0], other, *rows])
