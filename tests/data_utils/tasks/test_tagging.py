import random
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import mt_dnn
from data_utils.metrics import entities
from data_utils.text.schemes import Decoder, inferred_scheme, unknown_tag
from tests.support.helpers import FILLER, read_json, read_lines

KEYS = "data_format: Sequence, task_type: SequenceLabeling"
PLACES = {"BIO": "BIIB", "IOB1": "IIII", "BIOES": "BIES", "BILOU": "BILU", "BMES": "BMES"}


def tagged(spans, length, scheme):
    """The tags of (type, first, last) entities, written from the scheme's definition."""
    tags, (begin, inside, end, single) = ["O"] * length, PLACES[scheme]
    for name, first, last in spans:
        places = [single] if first == last else [begin, *[inside] * (last - first - 1), end]
        if scheme == "IOB1" and first and tags[first - 1].endswith(name):
            places[0] = "B"
        tags[first : last + 1] = [f"{place}-{name}" for place in places]
    return tags


def all_spans(length, start=0):
    yield []
    for first in range(start, length):
        for last, name in product(range(first, length), "XY"):
            yield from ([(name, first, last), *rest] for rest in all_spans(length, last + 1))


@pytest.mark.parametrize("scheme", PLACES)
def test_entities_are_scored_and_decoded_in_every_scheme(scheme):
    rng, possible = random.Random(0), list(all_spans(4))
    rows = [(gold, gold if rng.random() < 0.3 else rng.choice(possible)) for gold in rng.choices(possible, k=80)]
    right, count = sum(len({*a} & {*b}) for a, b in rows), sum(len(a) + len(b) for a, b in rows)
    assert entities.f1([[tagged(x, 4, scheme) for x in row] for row in rows]) == pytest.approx(2 * right / count)

    valid = [tagged(spans, 4, scheme) for spans in possible]
    names = sorted({tag for tags in valid for tag in tags})
    decoder = Decoder(inferred_scheme(names, valid), names)
    for logits in np.random.default_rng(0).normal(size=(30, 4, len(names))):
        best = max(valid, key=lambda tags, x=logits: sum(x[n, names.index(tag)] for n, tag in enumerate(tags)))
        assert [names[n] for n in decoder(logits)] == best


def test_entity_f1_equals_seqevals_on_any_tags():
    from seqeval.metrics import f1_score

    rng, tags = random.Random(0), ["O", *(f"{place}-{name}" for place in "BIES" for name in "XY")]
    rows = [(rng.choices(tags, k=6), rng.choices(tags[:7], k=6)) for _ in range(200)]
    assert entities.f1(rows) == pytest.approx(f1_score(*map(list, zip(*rows, strict=True))))


def test_an_unknown_scheme_is_refused(run, tiny):
    Path("t.csv").write_text("words,label\nNorth Star sang,ORG-B ORG-I O\n")
    Path("t.yml").write_text(f"t: {{{KEYS}, files: {{train: t.csv}}}}")
    assert (
        "does not know the scheme of 'ORG-B'" in run("prepro", "--task_def", "t.yml", "--model", tiny(), fails=True).err
    )
    Path("t.yml").write_text(f"t: {{{KEYS}, files: {{train: t.csv}}, metric_meta: ACC}}")
    run("prepro", "--task_def", "t.yml", "--model", tiny())


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.conll", "man\tB-PER\n#\tO\n\t\nroad\tB-LOC\n[\tO\n", ""),
        (
            "eng.train",
            "-DOCSTART- -X- -X- O\r\n\r\nman NN I-NP B-PER\r\n# X O O\r\n \r\nroad  NN O B-LOC\r\n[ X O O",
            "",
        ),
        ("a.tsv", "text\tlabel\nman\tB-PER\n#\tO\n\n\nroad\tB-LOC\n[\tO\n\n", ""),
        ("a.txt", "# id = 1\n1 man B-PER x\n2 # O x\n\n# id = 2\n1 road B-LOC x\n2 [ O x\n", "premise: 2, label: 3"),
        (
            "a.conll",
            "id word tag pos\n# Sentence 1 a\n1 man B-PER N\n2 # O X\n\n# id 2\tdomain=en\n1 road B-LOC N\n2 [ O X\n",
            "",
        ),
        ("a.conll", "item\tkind\nman\tB-PER\n#\tO\n\nroad\tB-LOC\n[\tO\n", "premise: item, label: kind"),
    ],
)
def test_conll_files_as_they_are_shipped(run, tiny, name, text, columns):
    Path(name).write_bytes(text.encode())
    Path("clean.csv").write_text('text,label\nman #,B-PER O\n"[""road"", ""[""]",B-LOC O\n')
    common = f"{KEYS}, dev_share: 0, files: {{train:"
    Path("t.yml").write_text(f"t: {{{common} {name}}}, columns: {{{columns}}}}}\nclean: {{{common} clean.csv}}}}")
    run("train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1)
    run("prepro", "--task_def", "t.yml", "--model", tiny())
    assert read_lines("data/tiny-roberta/t_train.json") == read_lines("data/tiny-roberta/clean_train.json")

    run("predict", "--task", "t", "--input", name, "--output", "out.conll", "--score", "s.json")
    before, after = text.splitlines(), Path("out.conll").read_text().splitlines()
    assert all(b.startswith(a) and len(b.split()) - len(a.split()) <= 1 for a, b in zip(before, after, strict=True))
    run(
        "score", "--task_def", "t.yml", "--task", "t", "--gold", name, "--predictions", "out.conll", "--score", "m.json"
    )
    assert read_json("m.json")["metrics"] == read_json("s.json")["metrics"]
    assert (
        "needs a CoNLL file"
        in run("predict", "--task", "clean", "--input", "clean.csv", "--output", "o.conll", fails=True).err
    )


def test_a_table_with_an_empty_line_is_no_conll_file(run, tiny):
    Path("a.tsv").write_text("id\twords\ttags\tsource\n" + "\n".join(["0\tman left\tB-PER o\tnews\n" * 9] * 2))
    Path("t.yml").write_text(f"t: {{{KEYS}, files: {{train: a.tsv}}, dev_share: 0, columns: {{label: tags}}}}")
    assert "train: 18 rows" in run("prepro", "--task_def", "t.yml", "--model", tiny()).out
    assert entities.f1([(["B-PER", "o"], ["o", "o"])]) == 0 and unknown_tag(["B-PER", "0"]) == "0"


def test_a_conll_line_with_a_missing_column_is_named(run, tiny):
    Path("a.conll").write_text("man B-PER\nleft\nhouse O\n\nroad B-LOC\nnew O\n")
    Path("t.yml").write_text(f"t: {{{KEYS}, files: {{train: a.conll}}}}")
    assert "a.conll, line 2: 1 column(s)" in run("prepro", "--task_def", "t.yml", "--model", tiny(), fails=True).err


@pytest.mark.slow
def test_a_long_text_is_tagged_to_its_last_word(run, apt, monkeypatch):
    rng = random.Random(0)

    def sentence(length):
        words = rng.choices([*FILLER, "monday today", "monday today"], k=length)
        return "".join("monday B-TIME\ntoday I-TIME\n" if " " in word else f"{word} O\n" for word in words) + "\n"

    Path("a.conll").write_text("".join(sentence(rng.randint(3, 40)) for _ in range(30)))
    Path("b.conll").write_text(sentence(200))
    Path("t.yml").write_text(
        f"t: {{{KEYS}, files: {{train: a.conll, test: b.conll}}, metric_meta: [EntityF1, SeqEval]}}"
    )
    run("train", "--task_def", "t.yml", "--model", apt, "--max_seq_len", 12, "--epochs", 8, "--learning_rate", 1e-2)
    scores = read_json("checkpoint/results.json")["scores"]["t"]["test"]
    assert scores["EntityF1"] == 100 and int(scores["SeqEval"].split()[-1]) == Path("b.conll").read_text().count("B-")
    predictor, text = mt_dnn.Predictor.load("checkpoint"), "The old man left\n" * 300 + "Monday  today"
    (entity,), none = predictor.entities("t", [text, " "])
    assert entity[:4] == ("Monday  today", "TIME", len(text) - 13, len(text)) and none == []
    monkeypatch.setattr("data_utils.tokens.truncation.MOST_TOKENS", 1000)
    with pytest.raises(mt_dnn.InputError, match=r"the limit is 1,000\. Divide it"):
        predictor.entities("t", text)
