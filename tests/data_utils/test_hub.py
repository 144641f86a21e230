import json
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoModel

from data_utils import hub
from data_utils.errors import InputError
from data_utils.tokens.tokenizer import Tokenizer
from mt_dnn.modeling.encoder import load_encoder
from tests.support.helpers import read_json, write_tasks
from tests.support.hub import serving


@pytest.fixture
def served(tmp_path):
    with serving(tmp_path / "cache") as own:
        yield own


def loaded(name):
    return Tokenizer.load(name).fingerprint, load_encoder(name).word_embeddings.weight.sum().item()


def test_tokenizer_and_weights_come_from_one_commit_online_and_offline(served, tiny):
    old, new = str(tiny("bert")), str(tiny("roberta"))
    served.folders["ada/encoder"] = Path(old)
    assert loaded("ada/encoder") == loaded(old)
    first = hub.revision("ada/encoder")
    assert first == served.commit("ada/encoder") and hub.revision(old) is None

    served.folders["ada/encoder"] = Path(new)
    assert loaded("ada/encoder") == loaded(old) and hub.revision("ada/encoder") == first
    served.new_process()
    assert loaded("ada/encoder") == loaded(new)

    served.new_process()
    served.reachable = False
    assert loaded("ada/encoder") == loaded(new)
    with pytest.raises(InputError, match="Check the name and the network"):
        Tokenizer.load("ada/other")


def test_weights_in_shards_are_all_fetched_from_a_mirror(served, tiny, tmp_path):
    served.mirror = True
    folder = shutil.copytree(tiny("bert"), tmp_path / "shards", ignore=shutil.ignore_patterns("*.safetensors"))
    stock = AutoModel.from_pretrained(tiny("bert"))
    stock.save_pretrained(folder, max_shard_size="20KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    served.folders["ada/shards"] = folder
    assert torch.equal(load_encoder("ada/shards").word_embeddings.weight, stock.get_input_embeddings().weight)


def test_a_private_model_gets_the_advice_to_log_in(served, train):
    assert "hf auth login" in train("lasts", model="ada/secret", fails=True).err


def test_json_lines_in_the_working_directory_do_not_hide_a_hub_model(served, run, tiny):
    served.folders["ada/tiny"] = tiny()
    write_tasks(Path(), ["amount"])
    flags = ["--task_def", "tasks.yml", "--root_dir", ".", "--model", "ada/tiny"]
    run("prepro", *flags)
    run("prepro", *flags)
    assert Path("ada/tiny/amount_train.json").is_file()
    run("train", *flags, "--data_dir", "ada/tiny", "--epochs", 1, "--output_dir", "run")
    assert Tokenizer.load("run").fingerprint == Tokenizer.load(str(tiny())).fingerprint


def test_a_model_with_code_of_its_own_is_refused_and_nothing_is_asked(train, tiny, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny(), tmp_path / "own")
    own = {"model_type": "own_bert", "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}}
    (folder / "config.json").write_text(json.dumps(read_json(folder / "config.json") | own))
    asked = []
    monkeypatch.setattr("builtins.input", asked.append)
    assert "own comes with Python code of its own" in train("lasts", model="own", fails=True).err
    assert not asked


@pytest.mark.slow
def test_a_trained_model_is_predicted_and_trained_on_by_its_hub_name(served, train, run, tiny):
    served.folders["ada/start"] = tiny()
    train("lasts", model="ada/start")
    origin = read_json("run/best/mt_dnn.json")["origin"]
    assert (origin["encoder"], origin["revision"]) == ("ada/start", served.commit("ada/start"))

    served.folders["ada/lasts"] = Path("run/best")
    flags = ["--input", "data/lasts_dev.tsv", "--checkpoint"]
    assert run("predict", *flags, "ada/lasts").out == run("predict", *flags, "run").out
    assert "continuing with the head in ada/lasts" in train("lasts", model="ada/lasts", out="more").out
    assert "hf auth login" in run("predict", *flags, "ada/secret", fails=True).err
    assert "is not a trained model" in run("predict", *flags, "ada/start", fails=True).err
    assert "hub" not in run("predict", *flags, "run/bets", fails=True).err


def test_a_model_folder_and_its_export_hold_no_local_path(train, run, tiny, tmp_path):
    train("lasts")
    run("export", "--checkpoint", "run", "--task", "lasts", "--output_dir", "out")
    for path in [*Path("run/best").iterdir(), *Path("out").iterdir()]:
        assert str(tmp_path.parent).encode() not in path.read_bytes(), path
    assert read_json("run/best/mt_dnn.json")["origin"]["encoder"] == tiny().name
