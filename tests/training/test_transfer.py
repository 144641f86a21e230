"""Fine-tuning a run, distillation and masked language modelling."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

from mt_dnn import Predictor
from tests.support.helpers import TASKS, read_json, read_lines, weights, write_tasks


@pytest.mark.slow
def test_fine_tuning_a_run_keeps_matching_heads_and_can_freeze_the_encoder(train, tmp_path):
    train("lasts,order,agrees")
    (tmp_path / "data/tasks.yml").write_text(
        (tmp_path / "data/tasks.yml").read_text().replace("[yes, no]", "[no, yes]")
    )
    outcome = train("choice,order,lasts", "--learning_rate", 0, model="run", out="copy")
    first, copy = weights("run/best"), weights("copy/last")
    assert {
        key.split(".")[0] for key in copy if key in first and torch.equal(first[key], copy[key]) and "weight" in key
    } == {"encoder", "head:order", "head:lasts"}
    assert "choice: a new head" in outcome.out and "lasts: continuing" in outcome.out
    assert not any("agrees" in key for key in copy)
    train("order", "--update_bert_opt", 1, "--adv_method", "ml_alice", model="run", out="frozen")
    assert {
        key.split(".")[0] for key, value in weights("frozen/last").items() if not torch.equal(value, first[key])
    } == {"head:order"}


@pytest.mark.slow
@pytest.mark.parametrize("kd_loss", ["kl", "MseCriterion"])
def test_distillation_pulls_towards_the_soft_labels(train, preprocess, tmp_path, kd_loss):
    write_tasks(tmp_path / "data").write_text(f"lasts: {{{TASKS['lasts']}, kd_loss: {kd_loss}}}")
    assert "--mkd_opt needs" in train("lasts", "--mkd_opt", 1, fails=True).err
    preprocess()
    path = tmp_path / "data/tiny-roberta/lasts_train.json"
    path.write_text("".join(json.dumps(row | {"softlabel": [0, 1]}) + "\n" for row in read_lines(path)))
    means = []
    for option in (0, 1):
        train("lasts", "--data_dir", path.parent, "--mkd_opt", option, "--epochs", 8, out=f"r{option}")
        means.append(np.mean(read_json(f"r{option}/lasts_dev_scores_epoch_7.json")["scores"][1::2]))
    assert means[1] > means[0] + 0.1


@pytest.mark.slow
@pytest.mark.parametrize("task", ["order", "choice", "amount"])
def test_an_ensemble_writes_soft_labels_that_train(train, preprocess, run, task):
    singles = []
    for seed in (1, 2):
        train(task, "--seed", seed, out=f"r{seed}")
        run("predict", "--checkpoint", f"r{seed}", "--input", f"data/{task}_train.tsv", "--score", "s.json")
        singles.append(read_json("s.json")["scores"])
    preprocess()
    path = f"data/tiny-roberta/{task}_train.json"
    before = read_lines(path)
    run("predict", "--checkpoint", "r1,r2", "--input", f"data/{task}_train.tsv", "--soft_labels", path)
    after = read_lines(path)
    assert [x for row in after for x in row.pop("softlabel")] == pytest.approx(np.mean(singles, 0), abs=1e-6)
    assert after == before
    assert "Distilling" in train(task, "--data_dir", "data/tiny-roberta", "--mkd_opt", 1, "--adv_method", "alice").out


@pytest.mark.slow
def test_masked_language_modelling_learns_beside_a_task(train, run, tmp_path):
    yml = write_tasks(tmp_path / "data")
    (tmp_path / "data/text.txt").write_text('the "old" dog saw the new cat\n\n' * 48)
    yml.write_text(yml.read_text() + "text: {data_format: MLM, task_type: MaskLM, files: {train: text.txt}}\n")
    train("lasts,text", "--adv_method", "pkg_adv", "--epochs", 4, "--learning_rate", 2e-2)
    losses = [line["clean_loss"] for line in read_lines("run/metrics.jsonl") if line["task"] == "text"]
    assert losses[-1] < 0.7 * losses[0]
    assert (
        "nothing to predict"
        in run("predict", "--checkpoint", "run", "--task", "text", "--input", "data/text.txt", fails=True).err
    )


@pytest.mark.parametrize("family", ["roberta", "bert", "distilbert"])
def test_the_masked_word_head_starts_as_the_pretrained_one(tiny, tmp_path, family):
    from transformers import AutoConfig, AutoModelForMaskedLM

    from data_utils.tasks.definition import TaskDef
    from data_utils.tokens.tokenizer import Tokenizer
    from mt_dnn.modeling.encoder import load_encoder
    from mt_dnn.modeling.metadata import HeadMetadata, ModelMetadata
    from mt_dnn.modeling.model import MultiTaskModel

    stock = AutoModelForMaskedLM.from_config(AutoConfig.from_pretrained(tiny(family))).eval()
    torch.nn.init.normal_(stock.get_output_embeddings().bias)
    stock.save_pretrained(tmp_path)
    metadata = ModelMetadata(
        max_seq_len=64, tasks={"text": HeadMetadata(definition=TaskDef(data_format="MLM", task_type="MaskLM"))}
    )
    model = MultiTaskModel(load_encoder(str(tmp_path)), Tokenizer.load(str(tiny(family))), metadata).eval()
    head = model.heads["text"]
    head.start_from(str(tmp_path))
    rows = head.prepare([{"token_id": [2, *range(5, 25), 2], "type_id": [0] * 22}], np.random.default_rng(0), 0.15)
    hidden = torch.tensor(rows[0]["label"]) >= 0
    assert hidden.sum() == 3 and not hidden[0] and not hidden[-1]
    expected = stock(torch.tensor([rows[0]["token_id"]])).logits[0, hidden]
    torch.testing.assert_close(model("text", head.collate(rows, torch.device("cpu"))), expected, atol=1e-3, rtol=0)


@pytest.mark.slow
def test_soft_labels_cannot_bring_held_out_rows_into_training(train, preprocess, run, tmp_path):
    write_tasks(tmp_path / "data", ["lasts"])
    (tmp_path / "data/lasts_dev.tsv").unlink()
    train("lasts")
    preprocess()
    path, student = "data/tiny-roberta/lasts_train.json", ["--data_dir", "data/tiny-roberta", "--mkd_opt", 1]
    rows = len(read_lines(path))
    run("predict", "--checkpoint", "run", "--input", path, "--soft_labels", path)
    assert "Distilling" in train("lasts", *student, out="student").out
    run("predict", "--checkpoint", "run", "--input", "data/lasts_train.tsv", "--soft_labels", path)
    assert rows < len(read_lines(path)) == 24
    regained = train("lasts", *student, out="regained")
    assert f"{24 - rows} rows are left out" in regained.err and f"lasts ({rows} rows)" in regained.out


@pytest.mark.parametrize(
    ("family", "kind", "task", "labels", "said"),
    [
        ("distilbert", "SequenceClassification", "lasts", ["NO", "YES"], None),
        ("bert", "SequenceClassification", "agrees", ["LABEL_0", "LABEL_1"], None),
        ("electra", "SequenceClassification", "amount", ["score"], None),
        ("roberta", "TokenClassification", "times", ["I-TIME", "O", "B-TIME"], None),
        ("roberta", "SequenceClassification", "lasts", ["LABEL_0", "LABEL_1"], "its labels are LABEL_0, LABEL_1"),
        ("roberta", "SequenceClassification", "order", ["before", "after", "while"], "reads the first token alone"),
        ("roberta", "SequenceClassification", "times", ["O", "B-TIME", "I-TIME"], "it is for Classification"),
    ],
)
def test_a_fine_tuned_hugging_face_head_goes_on_or_is_said_to_be_dropped(train, tiny, family, kind, task, labels, said):
    shutil.copytree(tiny(family), "stock")
    auto = getattr(transformers, f"AutoModelFor{kind}")
    stock = auto.from_pretrained("stock", id2label=dict(enumerate(labels))).requires_grad_(False)
    stock.save_pretrained("stock")
    out = train(task, "--learning_rate", 0, model="stock").out
    assert (said or f"{task}: continuing with the head in stock") in out and ("is dropped" in out) == bool(said)
    if not said:
        row = ("the dog left", "good man")[: 1 + (task == "agrees")]
        logits = stock(**transformers.AutoTokenizer.from_pretrained("stock")(*row, return_tensors="pt")).logits[0]
        (answer,) = Predictor.load("run").predict(task, [row if task == "agrees" else row[0]])
        if task == "amount":
            assert answer.label == pytest.approx(logits.item(), abs=1e-5)
        else:
            found, shares = (answer.probabilities[0], logits[1]) if task == "times" else (answer.probabilities, logits)
            names = [label.lower().removeprefix("label_") for label in labels]
            expected = dict(zip(names, shares.softmax(-1).tolist(), strict=True))
            assert {name.lower(): share for name, share in found.items()} == pytest.approx(expected, abs=1e-5)
