import json
import shutil
from pathlib import Path

import pytest
import sentencepiece
import transformers
from transformers import AutoTokenizer

from data_utils.tokens.tokenizer import Tokenizer
from tests.support.helpers import WORDS, read_json, read_lines, tiny_config, write_rows


@pytest.fixture
def prepro(run):
    def ids(model, text, fails=False):
        Path("t.yml").write_text("t: {data_format: PremiseOnly, task_type: Regression, files: {train: rows.tsv}}")
        write_rows(Path("rows.tsv"), [["0", "1", text]])
        outcome = run("prepro", "--task_def", "t.yml", "--model", model, fails=fails)
        return outcome.err if fails else read_lines(f"data/{Path(model).name}/t_train.json")[0]["token_id"]

    return ids


@pytest.mark.slow
def test_added_special_tokens_stay_whole_from_training_to_export(prepro, train, run, tiny):
    shutil.copytree(tiny("bert"), "marked")
    stock = AutoTokenizer.from_pretrained("marked")
    stock.add_special_tokens({"additional_special_tokens": ["[TURN]", "<who>"]})
    stock.save_pretrained("marked")
    transformers.AutoModel.from_config(tiny_config("bert", len(stock), 0)).save_pretrained("marked")
    text = "the dog [TURN] <who> left"
    expected = stock(text)["input_ids"]
    assert len(expected) == 7 and prepro("marked", text) == expected
    assert prepro("marked", "[SEP] [MASK]") == stock("[SEP] [MASK]", split_special_tokens=True)["input_ids"]

    train("lasts", model="marked")
    run("export", "--checkpoint", "run", "--output_dir", "out")
    assert prepro("run", text) == prepro("out", text) == AutoTokenizer.from_pretrained("out")(text)["input_ids"]
    assert prepro("run", text) == expected

    shutil.copy("marked/tokenizer_config.json", "run/best")  # as in a model that learnt them in pieces
    assert prepro("run", text) == stock(text, split_special_tokens=True)["input_ids"] != expected
    assert Tokenizer.load("run").fingerprint != Tokenizer.load("marked").fingerprint


def test_deberta_v3_comes_with_a_sentencepiece_model_alone(prepro):
    transformers.DebertaV2Config().save_pretrained("v3")
    with Path("v3/spm.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(WORDS),
            model_writer=file,
            vocab_size=40,
            minloglevel=2,
            num_threads=1,
            **{f"{role}_id": n for n, role in enumerate(["pad", "bos", "eos", "unk"])},
            **{"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"},
        )
    pieces = sentencepiece.SentencePieceProcessor("v3/spm.model").encode("the old dog")
    assert prepro("v3", "the old dog") == [1, *pieces, 2]


def test_a_tokenizer_without_a_fast_version_is_refused_by_name(prepro):
    transformers.EsmConfig(vocab_size=7).save_pretrained("slow")
    assert "slow" in prepro("slow", "A", fails=True)
    Path("slow/vocab.txt").write_text("<cls>\n<pad>\n<eos>\n<unk>\nA\nG\n<mask>")
    assert "its tokenizer EsmTokenizer has no fast version" in prepro("slow", "A", fails=True)


@pytest.mark.parametrize("family", ["longformer", "data2vec-text", "roberta-prelayernorm", "xlm-roberta-xl", "bert"])
def test_the_length_limit_leaves_out_positions_that_padding_takes(tiny, tmp_path, family):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    (folder / "config.json").write_text(json.dumps(read_json(folder / "config.json") | {"model_type": family}))
    assert Tokenizer.load(str(folder)).max_length == (130 if family == "bert" else 128)
