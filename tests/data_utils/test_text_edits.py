import json
import re
from functools import cache
from random import Random

import numpy as np
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors, trainers

from data_utils.errors import Errors, InputError
from data_utils.rows.examples import make_example
from data_utils.rows.parts import Parts
from data_utils.rows.substitutions import read_substitutions
from data_utils.tasks import task_type
from data_utils.tasks.base import sequences
from data_utils.tasks.definition import TaskDef
from data_utils.text.edits import BUILT_IN_EDITS, EDITS
from data_utils.tokens.row_editor import RowEditor
from data_utils.tokens.row_encoder import RowEncoder
from data_utils.tokens.tokenizer import Tokenizer

FREE = ["meeting", "Harbour", "café", "it's", "the", "fort", "nod", "перевод", "receive", "(quietly)", "银行"]
SPARED = ["not", "don't", "Never", "42", "3rd", "seven", "before", "Monday", "hours", "après", "нет", "不"]
KINDS = ["wordpiece", "bytes", "metaspace"]
LIMIT = 64

words = st.lists(st.sampled_from(FREE + SPARED), min_size=3, max_size=9)
examples = settings(max_examples=25, deadline=None, derandomize=True, database=None)


@cache
def trained(kind):
    """With a vocabulary so small that most words have several tokens."""
    specials, letters = ["[CLS]", "[SEP]", "[UNK]"], sorted(set("".join(FREE + SPARED) + "@#.qwxyzjkgpы"))
    if kind == "wordpiece":
        backend = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
        backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        backend.decoder, trainer = decoders.WordPiece(), trainers.WordPieceTrainer
    else:
        backend, trainer = tokenizers.Tokenizer(models.BPE(unk_token="[UNK]")), trainers.BpeTrainer
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    if kind == "bytes":
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        letters = pre_tokenizers.ByteLevel.alphabet()
    options = {"special_tokens": specials, "initial_alphabet": letters, "show_progress": False}
    backend.train_from_iterator([" ".join(FREE + SPARED)], trainer(vocab_size=len(letters) + 50, **options))
    backend.post_processor = processors.BertProcessing(("[SEP]", 1), ("[CLS]", 0))
    return backend.to_str().encode()


@cache
def tokenizer(kind, limit=512):
    return Tokenizer({"tokenizer.json": trained(kind)}, {"max_position_embeddings": limit})


def edit(kind, keys, rows, seed=0, *, share=1.0, limit=512, edits=BUILT_IN_EDITS, listed=None, weigh=np.ones):
    task = TaskDef.model_validate({"data_format": "PremiseOnly", "task_type": "Classification", "n_class": 2} | keys)
    made = [make_example(parts, task) for parts in rows]
    for example in made:
        example.label = task_type(task).parse(example.parts.label, example.parts.count)
    clean = [record for _, record in RowEncoder(task, tokenizer(kind, limit), limit).encode(made, "", Errors())]
    weights = [[weigh(len(ids)) for ids in sequences(record)] for record in clean]
    editor = RowEditor(task, tokenizer(kind, limit), share, edits, listed or {})
    return clean, editor.edit(clean, weights, seed)


def spelt(kind, ids):
    return tokenizer(kind).backend.decode(ids).strip()


def spared_in(kind, ids):
    known = [spelt(kind, tokenizer(kind).backend.encode(word).ids) for word in SPARED]
    return re.findall(rf"(?<!\w)(?:{'|'.join(known)})(?!\w)", spelt(kind, ids))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@examples
@given(words, words, st.integers(0, 99))
def test_spared_words_are_neither_changed_nor_made(kind, first, second, seed):
    pair = [Parts("0", "1", " ".join(first), [" ".join(second)])]
    (clean,), ((record, (moved,)),) = edit(kind, {"data_format": "PremiseAndOneHypothesis"}, pair, seed)
    before, after = clean["token_id"], record["token_id"]
    assert spared_in(kind, after) == spared_in(kind, before)
    assert [x for x in after if x < 3] == [x for x in before if x < 3] and len(record["type_id"]) == len(after)
    kept = [at for at in moved if at >= 0]
    assert kept == sorted(set(kept)) and len(moved) == len(before) and moved[-1] == len(after) - 1


@pytest.fixture
def stretching(monkeypatch):
    """An edit that can be undone, which shows what word a token belongs to."""
    monkeypatch.setitem(EDITS, "stretch", EDITS["slip"]._replace(function=lambda word, rng: word + "oo"))


def unstretched(text):
    return text.replace("oo", "").replace(" ", "")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shared", [False, True])
def test_events_stay_on_their_words_and_a_shared_context_stays_one(stretching, kind, shared):
    @examples
    @given(words, st.randoms(use_true_random=False))
    def check(text, rng):
        rows = []
        for n in range(3):
            marks = dict(zip(rng.sample(range(len(text)), 2), ("e1", "e2"), strict=True))
            marked = [f"<{marks[at]}>{x}</{marks[at]}>" if at in marks else x for at, x in enumerate(text)]
            rows.append(Parts(str(n), "1", " ".join(marked)))
        keys, key = {"events": 2, "shared_context": shared}, "markers" if shared else "events"
        clean, edited = edit(kind, keys, rows, edits=["stretch", "join"])
        for before, (after, _) in zip(clean, edited, strict=True):
            for old, new in zip(before[key], after[key], strict=True):
                rests = (spelt(kind, x["token_id"][at:]) for x, at in ((before, old), (after, new)))
                assert len(set(map(unstretched, rests))) == 1
        assert not shared or len({tuple(x.record["token_id"]) for x in edited}) == 1

    check()


@pytest.mark.parametrize("kind", KINDS)
def test_tags_stay_on_their_words(stretching, kind):
    @examples
    @given(words, st.integers(0, 99))
    def check(text, seed):
        keys = {"data_format": "Sequence", "task_type": "SequenceLabeling", "n_class": 9}
        row = Parts("0", json.dumps(list(map(str, range(len(text))))), words=text)
        (clean,), (edited,) = edit(kind, keys, [row], seed, edits=["stretch", "join"])

        def tagged(record):
            starts = [at for at, tag in enumerate(record["label"]) if tag >= 0]
            return [(record["label"][at], unstretched(spelt(kind, record["token_id"][at:]))) for at in starts]

        assert tagged(edited.record) == tagged(clean) and len(tagged(clean)) == len(text)

    check()


@pytest.mark.parametrize("kind", KINDS)
@examples
@given(words, words, st.integers(0, 99))
def test_a_spans_answer_is_untouched(kind, before, after, seed):
    keys = {"data_format": "CLUE_SPAN", "task_type": "Span", "n_class": None}
    row = Parts("0", "quietly meeting", " ".join([*before, "quietly meeting", *after]), ["receive the Harbour"])
    (clean,), ((record, _),) = edit(kind, keys, [row], seed)
    answers = [x["token_id"][x["label"][0] : x["label"][1] + 1] for x in (clean, record)]
    assert answers[0] == answers[1] and record["token_id"] != clean["token_id"]
    first, last = record["body"]
    assert record["token_id"][first - 1] == record["token_id"][last] == 1 and last == len(record["token_id"]) - 1


@pytest.mark.parametrize("kind", KINDS)
def test_candidates_keep_one_premise_and_a_row_at_the_limit_is_still_edited(stretching, kind):
    keys = {"data_format": "PremiseAndMultiHypothesis", "task_type": "Ranking", "n_class": None}
    row = Parts("0", "0,1", "the meeting receive " * 40, ["meeting", "the Harbour"], ["a", "b"])
    (clean,), ((record, _),) = edit(kind, keys, [row], share=0.3, limit=LIMIT, edits=["stretch"])
    assert max(map(len, clean["token_id"])) == LIMIT >= max(map(len, record["token_id"]))
    (premise,) = {spelt(kind, ids[: ids.index(1)]) for ids in record["token_id"]}
    assert premise.count("oo") >= 2


def test_the_share_is_kept_and_the_weights_choose_the_words(stretching):
    rows = [Parts("0", "1", "meeting " * 20)]
    for seed in range(5):
        options = {"share": 0.25, "edits": ["stretch"], "weigh": lambda n: 1.0 * (np.arange(n) < n * 0.4)}
        _, ((record, _),) = edit("bytes", {}, rows, seed, **options)
        changed = [n for n, word in enumerate(spelt("bytes", record["token_id"]).split()) if word != "meeting"]
        assert len(changed) == 5 and max(changed) <= 8


def test_a_list_is_followed_but_not_in_the_prompt_or_for_a_spared_word():
    listed = {"café": ["fort"], "the": ["not"], "hours": ["meeting"], "receive": ["nod"]}
    row = Parts("0", "1", "the Café hours")
    _, ((record, _),) = edit("wordpiece", {"prompt": "receive "}, [row], edits=[], listed=listed)
    assert spelt("wordpiece", record["token_id"]) == "receive the fort hours"


@pytest.mark.parametrize(
    ("name", "word", "expected"),
    [
        ("slip", "am", {"aam", "sm", "ma", "sam", "asm", "amm", "an", "anm", "amn"}),
        ("slip", "яю", {"яяю", "чю", "юя", "чяю", "ячю", "яюю", "яб", "ябю", "яюб"}),
        ("sound", "Photo", {"Foto"}),
        ("sound", "在", {"再"}),
        ("case", "Paris", {"paris", "PARIS"}),
        ("accents", "l’été", {"lete"}),
        ("split", "notebook", {"note book"}),
        ("join", "my card", {"mycard"}),
    ],
)
def test_each_edit(name, word, expected):
    found = {EDITS[name].function(word, Random(seed)) for seed in range(500)}
    assert found == expected if name in ("slip", "case") else found >= expected


@pytest.mark.parametrize(
    "content",
    [
        "# mine\nCard\tcrad\ncard cart\n\nfee,fe,\n,,\ntwo words\tother\n",
        "crad->card\ncart->card, as in a game\nfe->fee, few words,\n",
        "[NN] ||| card ||| crad ||| x=1\n[NN] ||| card ||| cart ||| x=1\n[NN] ||| fee ||| fe ||| x=1 ||| 0-0\n",
    ],
)
def test_the_layouts_of_a_list(tmp_path, content):
    (tmp_path / "list.txt").write_text(content)
    assert read_substitutions(tmp_path / "list.txt") == {"card": ["crad", "cart"], "fee": ["fe"]}


@pytest.mark.parametrize(
    ("content", "message"), [("a b\nlonely\n", r"list.txt.*2.*not a pair"), ("not nto\n", "no word that may be")]
)
def test_a_list_that_cannot_be_used(tmp_path, content, message):
    (tmp_path / "list.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_substitutions(tmp_path / "list.txt")
