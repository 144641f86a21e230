"""Files as annotation tools and neighbouring libraries export them."""

import csv
import json
import random
from pathlib import Path

import pytest

from data_utils.errors import Errors, InputError
from data_utils.rows.examples import ExampleFile
from data_utils.sources import layout_keys, with_inferred_labels
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef
from data_utils.text.cell_parsing import structure
from data_utils.text.ranges import RawText
from tests.support.exports import LABEL_LAYOUTS, QUESTION_LAYOUTS, TAG_LAYOUTS, TAGS, json_lines, sentences
from tests.support.helpers import read_json, read_lines


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, content, task_type_name="SequenceLabeling", **keys):
    """Each row's words or text with its label names, and the notes on the file."""
    Path(name).write_bytes(content.encode())
    data_format = "Sequence" if task_type_name == "SequenceLabeling" else "PremiseOnly"
    task = TaskDef(data_format=data_format, task_type=task_type_name, **keys)
    task = with_inferred_labels("t", task, Path(name)).model_copy(update=layout_keys(task, Path(name)))
    errors, kind = Errors(), task_type(task)
    file = ExampleFile(Path(name), task, errors, need_labels=True, may_skip=True)
    examples = list(file)
    errors.check()
    return [(" ".join(x.texts), " ".join(kind.names[n] for n in kind.classes(x.label))) for x in examples], file.notes()


def tokenised(run, tiny, keys, layouts, rows):
    """Each layout's records, from one call of prepro."""
    tasks = {}
    for name, (suffix, write, own) in layouts.items():
        path = Path(name + suffix)
        if (content := write(rows, path)) is not None:
            path.write_text(content, encoding="utf-8")
        tasks[name] = keys | own | {"dev_share": 0, "files": {"train": path.name}}
    Path("t.yml").write_text(json.dumps(tasks))
    run("prepro", "--task_def", "t.yml", "--model", tiny())
    return {name: read_lines(f"data/tiny-roberta/{name}_train.json") for name in layouts}


@pytest.mark.parametrize("seed", range(3))
def test_every_layout_of_tags_gives_the_same_tokens_and_labels(run, tiny, seed):
    rows = sentences(seed, 25)
    found = tokenised(run, tiny, {"data_format": "Sequence", "task_type": "SequenceLabeling"}, TAG_LAYOUTS, rows)
    manifest = read_json("data/tiny-roberta/manifest.json")["tasks"]
    for name, records in found.items():
        labels = manifest[name]["labels"]
        assert [x["token_id"] for x in records] == [x["token_id"] for x in found["conll"]], name
        assert [[labels[n] for n in x["label"] if n >= 0] for x in records] == [x.tags for x in rows], name


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_every_layout_of_labels_gives_the_same_tokens_and_labels(run, tiny, seed, several):
    rng, names = random.Random(seed), ["cold", "rain", "wind"]
    chosen = [[name] for name in names] + [rng.sample(names, rng.randint(1, 1 + 2 * several)) for _ in range(20)]
    rows = [(x.text, labels) for x, labels in zip(sentences(seed, 23), chosen, strict=True)]
    keys = {"data_format": "PremiseOnly", "task_type": "MultiLabel" if several else "Classification"}
    found = tokenised(run, tiny, keys, LABEL_LAYOUTS, rows)
    ids = [sorted(map(names.index, labels)) for labels in chosen]
    for name, records in found.items():
        assert [x["token_id"] for x in records] == [x["token_id"] for x in found["list"]], name
        assert [x["label"] for x in records] == (ids if several else [own for (own,) in ids]), name


@pytest.mark.parametrize("seed", range(2))
def test_every_layout_of_questions_gives_the_same_tokens_and_answers(run, tiny, seed):
    rows = [(f"{x.text} {x.text}", x.words[0], len(x.text) + 1) for x in sentences(seed, 8)]
    rows[3] = (rows[3][0], None, None)
    found = tokenised(run, tiny, {"data_format": "CLUE_SPAN", "task_type": "SpanYN"}, QUESTION_LAYOUTS, rows)
    for name, records in found.items():
        for record, usual, (_, answer, start) in zip(records, found["squad"], rows, strict=True):
            assert (record["token_id"], record["label"]) == (usual["token_id"], usual["label"]), name
            assert record["answers"] == ([answer] if answer else []), name
            assert not answer or record["offsets"][record["label"][0] - record["body"][0]][0] in (start - 1, start)


def one_text(text, ranges):
    return json_lines([{"text": "in Bern", "label": [[3, 7, "LOC"]]}, {"text": text, "label": ranges}])


@pytest.mark.parametrize(
    ("text", "ranges", "words", "tags", "note"),
    [
        ("  a UK-based firm", [[4, 6, "LOC"]], "a UK - based firm", "O B-LOC O O O", None),
        ("to New York now", [[2, 12, "loc"], [3, 11, "loc"]], "to New York now", "O B-LOC I-LOC O", None),
        ("two Danes", [[4, 8, "LOC"]], "two Danes", "O B-LOC", "1 of 2 ranges start or end inside a word"),
        ("Bank of Peru", [[8, 12, "LOC"], [0, 12, "ORG"]], "Bank of Peru", "B-ORG I-ORG I-ORG", "1 of 3 ranges lie"),
        ("我在北京", [[2, 4, "LOC"]], "我 在 北 京", "O O B-LOC I-LOC", None),
        ("😀😀 at Rome now", [[6, 10, "LOC"]], "😀 😀 at Rome now", "O O O B-LOC O", None),
        ("😀😀 at Rome now", [[8, 12, "LOC"]], "😀 😀 at Rome now", "O O O B-LOC O", None),
        ("at Rome", [{"start": 3, "end": 7, "label": "LOC", "answer": "reject"}], "at Rome", "O O", None),
    ],
)
def test_ranges_are_mended_in_a_stated_way(text, ranges, words, tags, note):
    rows, notes = read("a.jsonl", one_text(text, ranges))
    assert (rows[1][0], rows[1][1].upper()) == (words, tags)
    assert notes[0].startswith(note) if note else not notes


@pytest.mark.parametrize(
    ("ranges", "cause"),
    [
        ([[8, 14, "LOC"]], "does not lie in its text of 12 characters"),
        ([[-4, 12, "LOC"]], "does not lie in its text"),
        ([[0, 7, "ORG"], [5, 12, "LOC"]], "share 'of'"),
        ([[8, 12, "ORG"], [8, 12, "LOC"]], "share 'Peru'"),
        ([[4, 5, "LOC"]], "holds no word"),
        ([[8, 12]], "is not a range"),
        ([{"start": 8, "end": 12, "labels": ["LOC", "ORG"]}], "one label"),
        ([{"start": 5, "end": 7, "label": "LOC", "text": "Peru"}], "holds 'of', but says that it holds 'Peru'"),
    ],
)
def test_other_ranges_are_refused_by_line(ranges, cause):
    with pytest.raises(InputError, match=f"a.jsonl, line 2: .*{cause}"):
        read("a.jsonl", one_text("Bank of Peru", ranges))


@pytest.mark.parametrize(
    ("keys", "content"),
    [
        ("data_format: Sequence, task_type: SequenceLabeling", one_text("at Rome", [[3, 7, "LOC."]])),
        (
            "data_format: PremiseOnly, task_type: MultiLabel",
            json_lines({"text": x, "label": x} for x in ("a", "b", "a#b", "a.")),
        ),
    ],
)
def test_a_slip_in_a_label_is_refused(prepro, keys, content):
    assert "would be two labels" in prepro(keys, content, name="t.jsonl", fails=True)


def test_ranges_that_are_all_shifted_are_refused():
    with pytest.raises(InputError, match="6 of its 6 ranges start or end inside a word"):
        read("a.jsonl", json_lines([{"text": "in Bern now", "label": [[4, 8, "LOC"]]}] * 6))


def test_ranges_go_out_as_they_are_counted():
    for utf16, start in ((False, 5), (True, 6)):
        raw = RawText("😀 at Rome", utf16)
        assert raw.written(raw.tags(f'[[{start}, {start + 4}, "X"]]'), "triples") == [[start, start + 4, "X"]]


@pytest.mark.parametrize(
    ("line", "columns", "cause"),
    [
        ("{n} {word} {tag} O", {"label": "3"}, "columns 3 and 4 both hold tags"),
        ("{n} {word} {tag} - anna", {"label": "3"}, "column 3 holds tags, and so may the last"),
        ("{n} {word} x{tag} y", {"label": "3"}, "any of 2 columns"),
        ("x{tag} {word}", {"premise": "2", "label": "1"}, "column 1 varies far less"),
        ("doc {n} {word} {tag}", {"premise": "3"}, "column 1 is the same throughout"),
    ],
)
def test_columns_that_are_not_certain_are_asked_for(line, columns, cause):
    rows = sentences(0, 12)
    content = "\n\n".join(
        "\n".join(line.format(n=n + 1, word=word, tag=x.tags[n]) for n, word in enumerate(x.words)) for x in rows
    )
    with pytest.raises(InputError, match=f"{cause}.*`columns"):
        read("a.conll", content, metric_meta=["ACC"])
    found, _ = read("a.conll", content, columns=columns, metric_meta=["ACC"])
    assert [(words, tags.replace("x", "")) for words, tags in found] == [
        (" ".join(x.words), " ".join(x.tags)) for x in rows
    ]


def test_conllu_gives_any_field_and_names_a_bad_line():
    lines = ["1-2\tau\t_\t_", "1\tà\tà\tADP", "2\tle\tle\tDET", "3\t10 000\tmille\tNUM"]
    content = "".join(f"{line}\t_\t_\t0\tdep{n}\t_\t_\n" for n, line in enumerate(lines))
    assert read("a.conll", content)[0][0] == ("à le 10 000", "ADP DET NUM")
    assert read("a.conllu", content, columns={"premise": "LEMMA", "label": "deprel"})[0] == [
        ("à le mille", "dep1 dep2 dep3")
    ]
    for bad, keys, cause in (
        (content + "4\tx\n", {}, "line 5: this is not CoNLL-U"),
        (content * 2, {}, "line 6: the words are counted anew"),
        (content, {"columns": {"label": "xpos"}}, "XPOS is not filled in"),
    ):
        with pytest.raises(InputError, match=cause):
            read("a.conllu", bad, **keys)


def test_a_table_of_words_needs_its_sentences_named_and_together():
    with pytest.raises(InputError, match=r"each row has one word.*`columns`"):
        read("a.csv", "word,tag\n" + "in,O\nBern,B-LOC\n" * 10)
    with pytest.raises(InputError, match="line 5: the sentence '1' began on line 2"):
        read("a.csv", "sentence_id,word,tag\n1,in,O\n1,Bern,B-LOC\n2,go,O\n1,now,O\n")


def test_an_empty_row_does_not_end_a_sentence_that_has_an_id():
    table = "part\tword\ttag\n1\tin\tO\n\n1\tBern\tB-LOC\n2\tgo\tO\n"
    assert read("a.tsv", table, columns={"group": "part"})[0] == [("in Bern", "O B-LOC"), ("go", "O")]


def test_class_ids_need_their_names():
    content = json_lines([{"tokens": ["in", "Bern"], "ner_tags": [0, 1]}])
    with pytest.raises(InputError, match="cannot find entities in tags that are numbers"):
        read("a.jsonl", content)
    assert read("a.jsonl", content, labels=["O", "B-LOC"])[0] == [("in Bern", "O B-LOC")]
    sorted_by_us = task_type(TaskDef(data_format="Sequence", task_type="SequenceLabeling", labels=["B-LOC", "O"]))
    with pytest.raises(InputError, match="set `class_ids: true`"):
        sorted_by_us.parse("[0, 1]", 2)


def test_rows_that_were_turned_down_are_not_learnt():
    verdicts = zip("abcd", "xyxy", ["accept", "reject", "ignore", "Accept"], strict=True)
    rows = [{"text": text, "label": label, "answer": answer, "_task_hash": 1} for text, label, answer in verdicts]
    found, (note,) = read("a.jsonl", json_lines(rows), "Classification")
    assert found == [("a", "x"), ("d", "y")] and note.startswith("2 rows were rejected or skipped")
    found, _ = read("a.jsonl", json_lines(rows), "Classification", columns={"label": "answer"})
    assert [text for text, _ in found] == ["a", "b", "d"]
    rows[0]["answer"] = "Paris"
    assert len(read("a.jsonl", json_lines(rows), "Classification")[0]) == 4
    table = "text,label,annotation_id,lead_time\na,x,1,2\nb,,,\nc,y,2,2\nd,,3,2\n"
    assert read("a.csv", table, "MultiLabel")[0] == [("a", "x"), ("c", "y"), ("d", "")]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["C#", "F#", "C#|F#"], "MultiLabel", ["C#", "F#", "C# F#"]),
        (["good", "bad", "very good", "very bad"], "MultiLabel", ["good", "bad", "very good", "very bad"]),
        (["[removed]", "(other)"], "Classification", ["[removed]", "(other)"]),
        (["a", "b", "a b", "a c"], "MultiLabel", "'a c' could be one or several"),
        (["[1, 0]", "[0, 1]"], "MultiLabel", "a 0 or 1 for each of 2 labels"),
        (["a", "b", '{"a": 0.5}'], "MultiLabel", "line 3: .* does not give each label a 0 or a 1"),
        (["a", "b", '{"choices": ["a", "b"]}'], "Classification", "line 3: .* holds 2 labels.*MultiLabel"),
    ],
)
def test_names_stay_whole_and_unsure_cells_are_refused(cells, kind, expected):
    content = json_lines({"text": "a text", "label": cell} for cell in cells)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read("a.jsonl", content, kind)
    else:
        rows, _ = read("a.jsonl", content, kind)
        assert [label for _, label in rows] == expected


def test_a_cell_is_never_run():
    assert structure("[open('made', 'w')]") is None and not Path("made").exists()


def test_columns_are_joined_into_one_text():
    table = "subject,body,label\nHi,it broke,a\n,thanks,b\n"
    rows, _ = read("a.csv", table, "Classification", columns={"premise": ["subject", "body"]})
    assert rows == [("Hi\nit broke", "a"), ("thanks", "b")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "output"),
    [("doccano", "o.jsonl"), ("prodigy", "o.jsonl"), ("studio", "o.json"), ("words", "o.csv"), ("conllu", "o.conllu")],
)
def test_predictions_go_back_out_in_the_same_layout(run, tiny, layout, output):
    (suffix, write, keys), rows = TAG_LAYOUTS[layout], sentences(1, 12)
    name = f"in{suffix}"
    Path(name).write_text(write(rows, None), encoding="utf-8")
    keys = keys | {"data_format": "Sequence", "task_type": "SequenceLabeling", "dev_share": 0, "files": {"train": name}}
    Path("t.yml").write_text(json.dumps({"t": keys | {"metric_meta": ["EntityF1", "ACC"]}}))
    run("train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1, "--learning_rate", 0)
    run("predict", "--input", name, "--output", output, "--score", "s.json")
    run("score", "--task_def", "t.yml", "--gold", name, "--predictions", output, "--score", "m.json")
    assert read_json("m.json")["metrics"] == read_json("s.json")["metrics"]
    if layout == "words":
        written = list(csv.DictReader(Path(output).read_text(encoding="utf-8-sig").splitlines()))
        assert [x["words"] for x in written] == [word for x in rows for word in x.words]
        assert {x["prediction"] for x in written} <= {*TAGS}
    elif layout == "conllu":
        before, after = (Path(x).read_text(encoding="utf-8").splitlines() for x in (name, output))
        assert [x.split("\t")[:3] + x.split("\t")[4:] for x in before] == [
            x.split("\t")[:3] + x.split("\t")[4:] for x in after
        ]
    elif layout == "studio":
        task = read_json(output)[0]
        region = task["predictions"][0]["result"][0]
        assert (region["from_name"], region["to_name"], region["type"]) == ("label", "text", "labels")
        assert task["data"]["text"][region["value"]["start"] : region["value"]["end"]] == region["value"]["text"]
    else:
        import mt_dnn

        Path("new.jsonl").write_text(json_lines([{"text": rows[0].text, "meta": {"n": 7}}]), encoding="utf-8")
        run("predict", "--input", "new.jsonl", "--output", output)
        (written,), (found,) = read_lines(output), mt_dnn.Predictor.load("checkpoint").entities("t", rows[0].text)
        triples = written["label"] if layout == "doccano" else [list(x.values()) for x in written["spans"]]
        assert written["meta"] == {"n": 7} and triples == [[x.start, x.end, x.label] for x in found] != []
