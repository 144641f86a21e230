"""Encoders that differ from BERT: each works, or is refused by name before training."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers

from mt_dnn import Predictor
from mt_dnn.modeling.batching import unpadded
from mt_dnn.modeling.checkpoint import save_model
from mt_dnn.modeling.encoder import Site, load_encoder, pretrained_word_head, wrap
from mt_dnn.modeling.metadata import ModelMetadata
from mt_dnn.modeling.model import MultiTaskModel
from tests.support.helpers import read_json
from tests.support.modelling import CPU, build, records

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
SHAPES = {
    "xlnet": {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 32},
    "longformer": SMALL | {"attention_window": 4, "max_position_embeddings": 42, "type_vocab_size": 1},
    "deberta": SMALL | {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]},
    "funnel": {"d_model": 16, "block_sizes": [1, 1], "n_head": 2, "d_inner": 32, "architectures": ["FunnelModel"]},
    "ibert": SMALL,
    "xmod": SMALL,
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2},
    "llama": SMALL,
    "bert": SMALL | {"is_decoder": True},
}


@pytest.fixture
def family(tiny, tmp_path):
    def folder(name):
        path = shutil.copytree(tiny(), tmp_path / "encoder")
        size = read_json(path / "config.json")["vocab_size"]
        config = transformers.AutoConfig.for_model(name, vocab_size=size, initializer_range=0.2, **SHAPES[name])
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(path)
        return path

    return folder


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gpt2", "gpt2 is a decoder-only model"),
        ("llama", "llama is a decoder-only model"),
        ("bert", "bert is a decoder-only model"),
        ("xmod", "xmod cannot be run as a text encoder"),
        ("ibert", "ibert has no plain table"),
        ("funnel", "activations of funnel encoders cannot be perturbed"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_by_name(train, family, name, cause):
    assert cause in train("lasts", "--adv_method", "alice", model=family(name), fails=True).err
    assert not Path("run/metrics.jsonl").exists()


def test_a_stored_decoder_opens_with_a_warning(family, tiny, run):
    like, decoder = build(tiny()), wrap(transformers.AutoModel.from_pretrained(family("gpt2")))
    metadata = ModelMetadata(max_seq_len=64, tasks={"lasts": like.metadata.tasks["lasts"]})
    Path("stored").mkdir()
    save_model(MultiTaskModel(decoder, like.tokenizer, metadata), Path("stored"))
    Path("in.csv").write_text("text\nthe dog\n")
    assert "sees only its first token" in run("predict", "--checkpoint", "stored", "--input", "in.csv").err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["xlnet", "longformer"])
def test_a_perturbation_reaches_its_own_token_in_any_layout(train, family, name):
    folder = family(name)
    model = build(folder)
    encoder, tokens = model.encoder, unpadded(records(model, "lasts", 3), CPU, events=None)
    clean = encoder(tokens)
    for site in map(Site, range(3)):
        state = encoder.below(tokens, site)
        torch.testing.assert_close(encoder.above(state, tokens, site), clean)
        state = torch.where((tokens.sequence == 1)[:, None], state.flip(-1), state)
        moved = (encoder.above(state, tokens, site) - clean).abs().amax(-1) > 1e-4
        assert torch.equal(moved, tokens.sequence == 1)
    train("lasts", "--adv_method", "ml_alice", "--adv_site", "hidden", model=folder)


@pytest.mark.slow
def test_longformer_reads_a_row_to_its_limit_and_exports(train, run, family):
    train("lasts", model=family("longformer"))
    texts = ["dog " * 30 + end for end in ("blinked", "studied", "road " * 50)]

    def shares():
        return [row.probabilities["yes"] for row in Predictor.load("run").predict("lasts", texts)]

    own = shares()
    assert abs(own[0] - own[1]) > 1e-6  # the last word is far outside the first token's windows
    run("export", "--checkpoint", "run", "--task", "lasts", "--output_dir", "out")
    batch = transformers.AutoTokenizer.from_pretrained("out")(texts, truncation=True, padding=True, return_tensors="pt")
    assert batch["input_ids"].shape[1] == 40
    logits = transformers.AutoModelForSequenceClassification.from_pretrained("out")(**batch).logits
    assert logits.softmax(-1)[:, 0].tolist() == pytest.approx(own, abs=1e-6)

    config = read_json("run/best/config.json")
    del config["mt_dnn_global_attention"]  # as in a folder that was trained without it
    Path("run/best/config.json").write_text(json.dumps(config))
    assert shares()[0] == pytest.approx(shares()[1], abs=1e-7)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_deberta_v1_runs_in_half_precision(family, dtype):
    model = build(family("deberta"))
    tokens = unpadded(records(model, "lasts"), CPU, events=0)
    with torch.autocast("cpu", dtype):
        half = model.encoder(tokens)
    torch.testing.assert_close(half.float(), model.encoder(tokens), atol=0.1, rtol=0)


@pytest.mark.slow
def test_hub_kernels_are_never_asked_for(tiny, train, run, monkeypatch):
    asked = []
    monkeypatch.setattr(transformers.PreTrainedModel, "set_use_kernels", lambda _, use, *__: asked.append(use))
    model = shutil.copytree(tiny(), "model")  # so that transformers loads it each time
    load_encoder(model)
    pretrained_word_head(model)
    train("lasts", model=model)
    run("export", "--checkpoint", "run", "--output_dir", "out")
    assert len(asked) >= 4 and not any(asked)


def test_deberta_v1_trains_adapters_in_half_precision(train, family):
    train("lasts", "--lora_rank", 2, "--precision", "bf16", model=family("deberta"), rows=(8, 2, 2))
    assert Predictor.load("run/last").predict("lasts", ["the dog"]) == Predictor.load("run").predict(
        "lasts", ["the dog"]
    )
