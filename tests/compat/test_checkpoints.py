"""Upstream's .pt files, written here in each of its layouts from a tiny Hugging Face model."""

import enum
import sys
import tempfile
import types
from pathlib import Path

import pytest
import torch
import yaml
from transformers import AutoModel

from mt_dnn import Predictor
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.training.step import TrainStep
from tests.support.helpers import read_json, read_lines, weights, write_tasks
from tests.support.modelling import assert_same

TaskType = enum.IntEnum("TaskType", "Classification Regression Ranking Span SeqenceLabeling")
DataFormat = enum.IntEnum("DataFormat", "PremiseOnly PremiseAndMultiHypothesis MRC Seqence")
Metric = enum.IntEnum("Metric", "ACC Pearson EmF1 SeqEval")
Vocabulary = type("Vocabulary", (), {})
TaskDef = type("TaskDef", (dict,), {})
HOMES = {
    "data_utils.task_def": [TaskType, DataFormat],
    "data_utils.metrics": [Metric],
    "data_utils.vocab": [Vocabulary],
    "experiments.exp_def": [TaskDef],
    "experiments": [],
}
HEADS = {  # format, type, metric, outputs, labels
    "lasts": ("PremiseOnly", "Classification", "ACC", 2, ["yes", "no"]),
    "amount": ("PremiseOnly", "Regression", "Pearson", 1, None),
    "choice": ("PremiseAndMultiHypothesis", "Ranking", "ACC", 1, None),
    "times": ("Seqence", "SeqenceLabeling", "SeqEval", 3, ["O", "B-TIME", "I-TIME"]),
    "squad": ("MRC", "Span", "EmF1", 2, None),
}
LAYOUTS = {  # the pooler and the output layer of head {}, the activation, and what dates the file
    "encoder's pooler": ("bert.pooler.dense", "scoring_list.{}", torch.tanh, {}),
    "shared pooler": ("pooler.dense", "scoring_list.{}", torch.tanh, {"pooler_actf": "tanh"}),
    "v0.2": ("pooler.dense", "scoring_list.{}", torch.clone, {"transformer_cache": ".cache"}),
    "master": ("scoring_list.{}.0.dense", "scoring_list.{}.1", torch.clone, {"transformer_cache": ".cache"}),
}


def task_def(data_format, task_type, metric, n_class, labels):
    vocabulary = Vocabulary()
    vocabulary.ind2tok = dict(enumerate(labels or []))
    values = {"data_type": DataFormat[data_format], "task_type": TaskType[task_type], "metric_meta": (Metric[metric],)}
    values |= {"n_class": n_class, "label_vocab": labels and vocabulary, "dropout_p": 0.1}
    definition = TaskDef({key: repr(value) for key, value in values.items()})
    vars(definition).update(values)
    return definition


def save(content, path="model_0.pt", **options):
    """Pickle the classes above under upstream's names."""
    with pytest.MonkeyPatch.context() as patch:
        for home, classes in HOMES.items():
            patch.setitem(sys.modules, home, types.ModuleType(home))
            for kind in classes:
                kind.__module__ = home
                setattr(sys.modules[home], kind.__name__, kind)
        torch.save(content, path, **options)
    return path


def checkpoint(folder, layout="master"):
    encoder, (pooler, output, _, dating) = AutoModel.from_pretrained(folder), LAYOUTS[layout]
    state = {f"bert.{name}": weight for name, weight in encoder.state_dict().items()}
    state["bert.embeddings.position_ids"] = torch.arange(130)[None]
    generator = torch.Generator().manual_seed(1)
    for n, (*_, outputs, _) in enumerate(HEADS.values()):
        for layer, width in [(output, outputs), *([(pooler, 16)] if n < 3 else [])]:
            state[f"{layer.format(n)}.weight"] = torch.randn(width, 16, generator=generator) / 3
            state[f"{layer.format(n)}.bias"] = torch.randn(width, generator=generator)
    config = {"init_checkpoint": str(folder), "data_dir": "data/mine", "learning_rate": 9.0} | dating
    config |= {"train_datasets": ["lasts_r1", "lasts_r2", *list(HEADS)[1:]]}
    config |= {"task_def_list": [task_def(*head) for head in HEADS.values()]} | encoder.config.to_dict()
    return {"state": state, "optimizer": {"state": {}, "param_groups": []}, "config": config}


@pytest.fixture
def predict(run, tmp_path):
    write_tasks(tmp_path / "data", list(HEADS)[:4])

    def command(*flags, task="lasts", checkpoint="model_0.pt", fails=False):
        rows = f"data/{task}_dev.tsv"
        return run("predict", "--checkpoint", checkpoint, "--input", rows, "--score", "s.json", *flags, fails=fails)

    return command


def upstream_scores(folder, state, layout, task, records):
    pooler, output, activation, _ = LAYOUTS[layout]
    encoder, n = AutoModel.from_pretrained(folder), list(HEADS).index(task)

    def linear(name, x):
        return x @ state[f"{name.format(n)}.weight"].T + state[f"{name.format(n)}.bias"]

    def logits(ids, type_ids):
        hidden = encoder(torch.tensor([ids]), token_type_ids=torch.tensor([type_ids]))[0][0]
        return linear(output, hidden if task == "times" else activation(linear(pooler, hidden[0]))).flatten()

    scores = []
    for row in records:
        ids, type_ids = (row[key] if task == "choice" else [row[key]] for key in ("token_id", "type_id"))
        values = torch.cat(list(map(logits, ids, type_ids)))
        scores += (values.softmax(0) if task in ("lasts", "choice") else values).tolist()
    return scores


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "family"), [*((layout, "bert") for layout in LAYOUTS), ("master", "roberta"), ("master", "deberta-v2")]
)
def test_each_layout_gives_upstreams_scores(run, predict, tiny, tmp_path, layout, family):
    content = checkpoint(tiny(family), layout)
    save(content, _use_new_zipfile_serialization=layout == "master")
    run("prepro", "--task_def", "data/tasks.yml", "--model", tiny(family))
    stored = "model_0.pt"
    if layout == "v0.2":  # its activation is not recorded
        assert "--pooler_activation tanh if" in predict("--task_id", 0, fails=True).err
        run("convert", "--checkpoint", stored, "--output_dir", stored := "model", "--pooler_activation", "none")
    for n, task in enumerate(list(HEADS)[:4]):
        predict("--task_id", n, task=task, checkpoint=stored)
        records = read_lines(tmp_path / f"data/tiny-{family}/{task}_dev.json")
        expected = upstream_scores(tiny(family), content["state"], layout, task, records)
        assert read_json(tmp_path / "s.json")["scores"] == pytest.approx(expected, abs=1e-5)


def test_convert_writes_a_model_folder(run, predict, tiny, tmp_path):
    save(checkpoint(tiny("bert"), "shared pooler"), "early.pt")
    save(checkpoint(tiny("bert"), "v0.2"))
    flags = ["convert", "--checkpoint", "model_0.pt", "--output_dir", "model"]
    outcome = run(*flags, "--pooler_activation", "tanh")
    assert "the tasks lasts, amount, choice, times." in outcome.out
    assert "leaving out task 'squad'" in outcome.err
    assert Predictor.load(tmp_path / "model").tasks["lasts"] == ["yes", "no"]
    assert "already there" in run(*flags, fails=True).err
    assert "is not a file" in run("convert", "--checkpoint", "model", "--output_dir", "again", fails=True).err

    predict("--task", "lasts", checkpoint="model")
    alone = read_json(tmp_path / "s.json")["scores"]
    predict("--task", "lasts", checkpoint="model,early.pt")
    assert read_json(tmp_path / "s.json")["scores"] == pytest.approx(alone)


@pytest.mark.slow
def test_errors_name_the_file_and_leave_nothing_behind(predict, tiny, tmp_path, monkeypatch):
    content = checkpoint(tiny("bert"))
    content["state"]["scoring_list.0.rnn.weight_ih"] = torch.zeros(1)
    save(content)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    assert "error: model_0.pt has several tasks" in predict(fails=True).err
    assert "error: model_0.pt: task 'lasts' has a SAN answer head" in predict("--task", "lasts", fails=True).err
    assert (
        "error: model_0.pt: task 'squad' is a Span task, whose head is not read"
        in predict("--task_id", 4, fails=True).err
    )
    assert not list((tmp_path / "scratch").glob("mt-dnn-*"))


def test_a_file_without_task_definitions_takes_them_from_the_yaml(predict, tiny):
    content = checkpoint(tiny("bert"), "encoder's pooler")
    del content["config"]["task_def_list"], content["config"]["model_type"]
    save(content)
    assert "Pass its YAML as --task_def" in predict("--task", "lasts", fails=True).err
    predict("--task", "lasts", "--task_def", "data/tasks.yml")


def test_the_tokenizer_can_be_named(predict, tiny):
    content = checkpoint(tiny("bert"))
    content["config"]["init_checkpoint"] = "mt_dnn_models/start.pt"
    save(content)
    assert "Pass --tokenizer" in predict("--task", "lasts", fails=True).err
    assert "no effect" not in predict("--task", "lasts", "--tokenizer", tiny("bert")).err


@pytest.mark.parametrize(
    ("part", "key", "value", "message"),
    [
        ("state", "bert.encoder.layer.1.output.dense.bias", None, "lacks the weight bert.encoder.layer.1.output"),
        ("state", "scoring_list.1.0.dense.weight", None, "lacks the weight scoring_list.1.0.dense.weight"),
        ("state", "scoring_list.0.1.bias", torch.zeros(3), "has the shape [3], not [2]"),
        ("state", "bert.decoder.sentence_encoder.embed_tokens.weight", torch.zeros(1), "fairseq"),
        ("state", "bert.pooler.dense.bias", "text", "has no `state` and `config`"),
        ("config", "num_hidden_layers", 2, "has the weight bert.encoder.layer.2."),
        ("config", "model_type", "t5", "generation is not supported"),
        ("config", "model_type", "unheard", "describes no BERT-like encoder"),
        ("config", "hidden_size", "wide", "model_0.pt"),
        ("config", "train_datasets", ["lasts"], "list of tasks is damaged"),
        ("config", "task_def_list", [3], "list of tasks is damaged"),
    ],
)
def test_a_faulty_file_is_refused(run, tiny, tmp_path, part, key, value, message):
    content = checkpoint(tiny("bert"))
    content[part][key] = value
    if value is None:
        del content[part][key]
    assert message in run("convert", "--checkpoint", save(content), "--output_dir", "model", fails=True).err
    assert [path.name for path in tmp_path.iterdir()] == ["model_0.pt"]


def test_other_files_and_folders_are_explained(predict, tiny, tmp_path):
    path = tmp_path / save(checkpoint(tiny("bert")))
    path.write_bytes(path.read_bytes()[:5000])
    assert "is damaged" in predict(fails=True).err
    assert "such as model_0.pt" in predict(checkpoint=".", fails=True).err
    path.rename(tmp_path / "model.pt")
    assert "fairseq" in predict(checkpoint=".", fails=True).err


class Marker:
    """Unpickling it writes a file."""

    def __reduce__(self):
        return open, (str(Path("ran").resolve()), "w")


@pytest.mark.parametrize("zipped", [True, False])
def test_another_pickled_class_is_refused_and_does_not_run(run, predict, train, tiny, tmp_path, monkeypatch, zipped):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    content = checkpoint(tiny("bert"))
    content["optimizer"] = Marker()
    path = save(content, _use_new_zipfile_serialization=zipped)
    for outcome in (
        predict(fails=True),
        train("lasts", model=path, fails=True),
        run("convert", "--checkpoint", path, "--output_dir", "model", fails=True),
    ):
        assert "open, which MT-DNN does not write" in outcome.err
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_released_starting_model_trains(run, train, tiny, tmp_path):
    content = checkpoint(tiny("bert"))
    small = ["vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"]
    state = {name.replace("Norm.bias", "Norm.beta"): x for name, x in content["state"].items() if "bert." in name}
    path = save({"state": state, "config": {x: content["config"][x] for x in [*small, "max_position_embeddings"]}})
    tokenizer = ["--tokenizer", tiny("bert")]
    train("lasts", *tokenizer, "--update_bert_opt", 1, model=path)
    for name, weight in weights(tiny("bert")).items():
        assert name.startswith("pooler") or weight.equal(weights(tmp_path / "run/best")[f"encoder.hf.{name}"])
    rows = ["--input", "data/lasts_dev.tsv"]
    assert "has no trained task" in run("predict", "--checkpoint", path, *rows, *tokenizer, fails=True).err
    assert "cut short" in train("lasts", "--num_hidden_layers", 2, model=path, fails=True).err


@pytest.mark.slow
def test_a_run_from_a_config_file_names_the_pt_and_resumes_without_it(run, tiny, tmp_path, monkeypatch):
    write_tasks(tmp_path / "data", ["lasts", "agrees"])
    save(checkpoint(tiny("bert")))
    (tmp_path / "c.yml").write_text("init_checkpoint: model_0.pt\ntask_def: data/tasks.yml\nepochs: 2\n")
    outcome = run("train", "--config", "c.yml", "--output_dir", "whole")
    assert "lasts: continuing with the head in model_0.pt" in outcome.out
    assert "agrees: a new head" in outcome.out
    saved = yaml.safe_load((tmp_path / "whole/config.yml").read_text())
    assert (saved["init_checkpoint"], saved["learning_rate"]) == (str(tmp_path / "model_0.pt"), 2e-4)

    update = TrainStep.update

    def interrupted(self, task, records, step, *args, **options):
        if step == 5:
            raise KeyboardInterrupt
        return update(self, task, records, step, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(TrainStep, "update", interrupted)
        run("train", "--config", "c.yml", "--output_dir", "parts", fails=True)
    (tmp_path / "model_0.pt").unlink()
    assert "Resuming after update 4" in run("train", "--resume", "--output_dir", "parts").out
    torch.testing.assert_close(weights(tmp_path / "parts/last"), weights(tmp_path / "whole/last"), rtol=0, atol=0)


@pytest.mark.slow
def test_resume_with_model_ckpt_starts_from_upstreams_weights(train, tiny, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/lasts_dev_scores_epoch_0.json").write_text("{}")
    flags = ["--resume", "--model_ckpt", save(checkpoint(tiny()), "old/model_0.pt")]
    assert "Pass another --output_dir" in train("lasts", *flags, out="old", fails=True).err
    assert "continuing with the head in old/model_0.pt" in train("lasts", *flags).out
    assert "Resuming after update 3" in train("lasts", *flags).out


def test_adapters_on_a_pt_file_keep_its_weights_in_last(train, tiny):
    save(checkpoint(tiny()))
    train("lasts", "--lora_rank", 2, model="model_0.pt", rows=(8, 2, 2))
    Path("model_0.pt").unlink()
    assert "Resuming after update 1" in train("lasts", "--lora_rank", 2, "--resume", model="model_0.pt").out
    assert_same(load_model("run/last").state_dict(), weights("run/best"), tolerance=0)
