import shutil
import string

import pytest
import tokenizers
from transformers import AutoTokenizer

from data_utils.tokens.tokenizer import Tokenizer

SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
TEXT = "was <s>ten</s> now <pad> or ＜mask＞"  # noqa: RUF001


@pytest.fixture
def pieces(tiny, tmp_path):
    """A vocabulary like XLM-R's, which holds the special tokens as its likeliest pieces."""
    folder = shutil.copytree(tiny("xlm-roberta"), tmp_path / "pieces")
    ordinary = [(piece, -5.0) for piece in ["▁", "▁was", "<b>", *string.ascii_lowercase, *"</>"]]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram([*((x, 0.0) for x in SPECIALS), *ordinary], unk_id=3))
    backend.normalizer, backend.pre_tokenizer = tokenizers.normalizers.NFKC(), tokenizers.pre_tokenizers.Metaspace()
    backend.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    backend.add_special_tokens(SPECIALS)
    backend.save(str(folder / "tokenizer.json"))
    return folder


def tokens(model, text):
    return Tokenizer.load(str(model)).backend.encode(text, add_special_tokens=False).tokens


def test_no_text_spells_a_special_token_from_training_to_export(pieces, train, run):
    found = tokens(pieces, TEXT)
    assert not set(found) & set(SPECIALS) and "".join(found) == "▁was▁<s>ten</s>▁now▁<pad>▁or▁<mask>"
    assert tokens(pieces, "was <b>") == ["▁was", "▁", "<b>"]
    train("lasts", model=pieces)
    run("export", "--checkpoint", "run", "--output_dir", "out")
    assert tokens("run", TEXT) == tokens("out", TEXT) == AutoTokenizer.from_pretrained("out").tokenize(TEXT) == found


def test_a_model_that_learnt_with_the_special_pieces_keeps_them(pieces):
    (pieces / "mt_dnn.json").write_text("{}")
    assert "</s>" in tokens(pieces, TEXT)
