"""The same rows in the layout of each tool. A layout is a suffix, a function that writes it, and a task's keys."""

import csv
import io
import json
import random
from typing import NamedTuple

import numpy as np

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
_NAMES = {"PER": ["Ana", "Bo Lin", "Zoë de Wit"], "LOC": ["Bern", "San José", "Rome"]}
_OTHERS = 'the man left old road today dog saw new house null ran by two 12 " # [ , ; 😀'.split()  # noqa: SIM905


class Sentence(NamedTuple):
    text: str
    words: list
    tags: list
    ranges: list


def sentences(seed, count):
    rng, found = random.Random(seed), []
    for _ in range(count):
        text, words, tags, ranges = "", [], [], []
        for n in range(rng.randint(3, 7)):
            kind = rng.choice([None, None, *_NAMES])
            piece = rng.choice(_NAMES[kind] if kind else _OTHERS if n else _OTHERS[:9])
            text += rng.choice([" ", " ", "  "]) if n else ""
            if kind:
                ranges.append([len(text), len(text) + len(piece), kind])
            text += piece
            words += piece.split()
            tags += [f"B-{kind}", *[f"I-{kind}"] * piece.count(" ")] if kind else ["O"]
        found.append(Sentence(f"{text}.", [*words, "."], [*tags, "O"], ranges))
    return found


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table(header, rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()


def _each(row, suffix=".jsonl", **keys):
    join = json_lines if suffix == ".jsonl" else lambda rows: json.dumps(rows, indent=1)
    return suffix, lambda rows, _: join([row(x) for x in rows]), keys


def _columns(line, before="", suffix=".conll", **keys):
    def write(rows, _):
        lines = ((line.format(n=n + 1, word=word, tag=x.tags[n]) for n, word in enumerate(x.words)) for x in rows)
        return "".join(before + "\n".join(own) + "\n\n" for own in lines)

    return suffix, write, keys


def _objects(x, start="start", end="end"):
    return [{start: a, end: b, "label": label} for a, b, label in x.ranges]


def _regions(x):
    return [{"start": a, "end": b, "text": x.text[a:b], "labels": [label]} for a, b, label in x.ranges]


def _in_utf16(x):
    return [[*(len(x.text[:at].encode("utf-16-le")) // 2 for at in (a, b)), label] for a, b, label in x.ranges]


def _prodigy(rows, _):
    accepted = [{"text": x.text, "answer": "accept"} | ({"spans": _objects(x)} if x.ranges else {}) for x in rows]
    return json_lines([{"text": "no", "spans": [{"start": 0, "end": 2, "label": "X"}], "answer": "reject"}, *accepted])


def _studio(texts_and_values):
    tasks = [
        {
            "id": n,
            "data": {"text": text},
            "annotations": [{"result": [{"from_name": "label", "value": x} for x in own]}],
        }
        for n, (text, own) in enumerate(texts_and_values)
    ]
    skipped = {"id": 99, "data": {"text": "no"}, "annotations": [{"result": [], "was_cancelled": True}]}
    return json.dumps([*tasks, skipped, skipped | {"annotations": []}])


def _studio_csv(rows, _):
    cells = [[n + 1, json.dumps(_regions(x)) if x.ranges else "", 2.5, x.text] for n, x in enumerate(rows)]
    return table(["annotation_id", "label", "lead_time", "text"], cells)


def _words(header, name, delimiter=","):
    def write(rows, _):
        cells = [[name(s, n), word, x.tags[n]] for s, x in enumerate(rows) for n, word in enumerate(x.words)]
        return table(header, cells, delimiter)

    return write


def _parquet(rows, path):
    import pyarrow
    import pyarrow.parquet

    features = {"ner_tags": {"feature": {"names": TAGS, "_type": "ClassLabel"}, "_type": "Sequence"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([_ids(x) for x in rows], metadata=metadata), path)


def _ids(x):
    return {"tokens": x.words, "ner_tags": list(map(TAGS.index, x.tags))}


_UNSET = "\t_" * 6
TAG_LAYOUTS = {
    "conll": _columns("{word} {tag}"),
    "tag_first": _columns("{tag}\t{word}", suffix=".bio"),
    "numbered": _columns("{n}\t{word}\t{tag}", "# id = 1\n", ".iob2"),
    "tab_comments": _columns("{n}\t{word}\t{tag}\tO", "#\tsource\t[2020]\n", ".tsv", columns={"label": "3"}),
    "studio_conll": _columns("{word} -X- _ {tag}", "-DOCSTART- -X- O\n"),
    "conllu": _columns(
        "{n}\t{word}\t_\t{tag}" + _UNSET + "\n{n}.1\tx\t_\tX" + _UNSET, f"# text = a\n1-2\tx\t_\t_{_UNSET}\n", ".conllu"
    ),
    "words": (".csv", _words(["sentence_id", "words", "labels"], lambda s, n: s), {}),
    "words_tsv": (".tsv", _words(["part", "token", "tag"], lambda s, n: s, "\t"), {"columns": {"group": "part"}}),
    "words_id_once": (".csv", _words(["Sentence #", "Word", "Tag"], lambda s, n: "" if n else f"Sentence: {s}"), {}),
    "ids": _each(_ids, labels=TAGS),
    "hub": (".parquet", _parquet, {}),
    "doccano": _each(lambda x: {"id": 1, "text": x.text, "label": x.ranges, "Comments": []}),
    "doccano_utf16": _each(lambda x: {"text": x.text, "label": _in_utf16(x)}),
    "doccano_relations": _each(lambda x: {"text": x.text, "entities": _objects(x, "start_offset", "end_offset")}),
    "prodigy": (".jsonl", _prodigy, {}),
    "spacy_pairs": _each(lambda x: [x.text, {"entities": x.ranges}], ".json"),
    "spacy_docs": _each(lambda x: {"text": x.text, "ents": _objects(x), "tokens": [{"id": 0}]}),
    "studio": (".json", lambda rows, _: _studio((x.text, _regions(x)) for x in rows), {}),
    "studio_min": _each(
        lambda x: {"text": x.text, "annotation_id": 1, "lead_time": 2} | ({"label": _regions(x)} if x.ranges else {}),
        ".json",
    ),
    "studio_csv": (".csv", _studio_csv, {}),
    "pandas": (
        ".csv",
        lambda rows, _: table(["text", "entities"], [[x.text, [*map(tuple, x.ranges)]] for x in rows]),
        {},
    ),
}

_WEATHER = ["cold", "rain", "wind"]


def _cells(cell, **keys):
    return ".csv", lambda rows, _: table(["text", "label"], [[text, cell(labels)] for text, labels in rows]), keys


def _fasttext(rows, _):
    return "".join(" ".join([*(f"__label__{name}" for name in labels), text]) + "\n" for text, labels in rows)


LABEL_LAYOUTS = {
    "list": _each(lambda x: {"text": x[0], "label": x[1]}),
    "marks": _cells(lambda labels: [int(name in labels) for name in _WEATHER], labels=_WEATHER),
    "numpy": _cells(np.array),
    "cats": _each(
        lambda x: [x[0], {"cats": {name: float(name in x[1]) for name in _WEATHER}}], columns={"label": "cats"}
    ),
    "flags": _cells(lambda labels: {name: name in labels for name in _WEATHER}),
    "choices": _cells(lambda labels: json.dumps({"choices": labels}) if labels[1:] else labels[0]),
    "postgres": _cells(lambda labels: "{" + ",".join(labels) + "}"),
    "hashes": _cells("#".join),
    "spaces": _cells(" ".join),
    "slashes": _cells(" / ".join),
    "fasttext": (".txt", _fasttext, {}),
    "studio": (".json", lambda rows, _: _studio((text, [{"choices": labels}]) for text, labels in rows), {}),
    "prodigy": _each(lambda x: {"text": x[0], "accept": x[1], "answer": "accept"}, columns={"label": "accept"}),
}


def _paragraphs(rows):
    answers = ([{"text": text, "answer_start": start}] if text else [] for _, text, start in rows)
    asked = [{"id": n, "question": "who?", "answers": own, "is_impossible": not own} for n, own in enumerate(answers)]
    return [{"context": row[0], "qas": [own]} for row, own in zip(rows, asked, strict=True)]


def _flat(rows, listed=list):
    answers = ({"text": listed([a] if a else []), "answer_start": listed([b] if a else [])} for _, a, b in rows)
    return [{"context": row[0], "question": "who?", "answers": own} for row, own in zip(rows, answers, strict=True)]


def _printed(listed):
    return (
        ".csv",
        lambda rows, _: table(["context", "question", "answers"], [x.values() for x in _flat(rows, listed)]),
        {},
    )


QUESTION_LAYOUTS = {
    "squad": (".json", lambda rows, _: json.dumps({"data": [{"title": "t", "paragraphs": _paragraphs(rows)}]}), {}),
    "paragraphs": (".json", lambda rows, _: json.dumps(_paragraphs(rows), indent=1), {}),
    "paragraph_lines": (".jsonl", lambda rows, _: json_lines(_paragraphs(rows)), {}),
    "flat": (".json", lambda rows, _: json.dumps({"version": "1", "data": _flat(rows)}), {}),
    "flat_lines": (".jsonl", lambda rows, _: json_lines(_flat(rows)), {}),
    "printed": _printed(list),
    "printed_arrays": _printed(np.array),
}
