"""Files that were read wrongly in silence or behind a warning."""

import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from data_utils.errors import Errors, InputError
from data_utils.tables import read_table
from tests.support.helpers import python

VALUE = "data_format: PremiseOnly, task_type: Regression"


def cells(path, required=("text",)):
    return [line.cells for line in read_table(path, required, Errors()).lines]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(("usual", "odd"), [("utf-8", "cp1252"), ("cp1252", "utf-8")])
@pytest.mark.parametrize("place", [0, 7])
def test_a_file_that_mixes_encodings_is_refused_at_its_odd_line(tmp_path, usual, odd, place):
    lines = [f"Le café {n} était déjà fermé\n".encode(odd if n == place else usual) for n in range(12)]
    (path := tmp_path / "a.csv").write_bytes(b"".join([b"text\n", *lines]))
    with pytest.raises(InputError, match=f"line {place + 2}: (the file mixes encodings|a byte here is not utf-8)"):
        cells(path)


def test_one_of_several_fitting_sheets_must_be_named(prepro, tmp_path):
    rows = {year: [["text", "label"], ["dog", year], ["cat", 1]] for year in (2, 3)}
    sheets = {"Notes": [["text"], ["read me"]], "Hidden": rows[2], "Last": rows[2]}
    content = workbook(tmp_path / "b.xlsx", **sheets).read_bytes()
    assert prepro(VALUE, content, name="t.xlsx")[0]["label"] == 2
    content = workbook(tmp_path / "b.xlsx", **sheets, This=rows[3]).read_bytes()
    assert "the sheets 'Last', 'This' all have the columns" in prepro(VALUE, content, name="t.xlsx", fails=True)
    assert prepro(VALUE + ", sheet: this", content, name="t.xlsx")[0]["label"] == 3
    assert "Did you mean 'This'?" in prepro(VALUE + ", sheet: Thiss", content, name="t.xlsx", fails=True)


def test_a_formula_without_its_value_is_refused_where_it_counts(prepro, tmp_path):
    rows = [["text", "label", "note"], ["dog", "=1+1", "=2+2"], ["cat", 1, "=3+3"], ["man", '=""']]
    path = workbook(tmp_path / "b.xlsx", Data=rows)
    error = prepro(VALUE + ", skip_unlabelled: true", path.read_bytes(), name="t.xlsx", fails=True)
    assert re.findall(r"line (\d): a formula here was saved without its value", error) == ["2", "4"]

    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "c.xlsx", "w") as saved:
        for name in source.namelist():
            content = re.sub(rb"<f>1\+1</f><v ?(/|></v)>", b"<f>1+1</f><v>2</v>", source.read(name))
            saved.writestr(name, content.replace(b'<c r="B4"', b'<c r="B4" t="str"'))
    records = prepro(VALUE + ", skip_unlabelled: true", Path("c.xlsx").read_bytes(), name="t.xlsx")
    assert [record["label"] for record in records] == [2, 1]


@pytest.mark.parametrize(
    ("last", "kept"),
    [
        ("Total;;1.207,75", False),
        ("Summe:;3;", False),
        ("Average;;402,6", False),
        (";Grand total;1207,75", False),
        ("total;;4,5", True),
        ("total;noun;1207,75", True),
        ("house;;1207,75", True),
    ],
)
def test_a_last_row_of_totals_is_left_out(tmp_path, last, kept):
    (path := tmp_path / "a.csv").write_text(f"text;kind;sum\ndog;a;1200,5\ncat;b;4\nman;a;3,25\n{last}\n")
    assert len(cells(path)) == 3 + kept


def test_a_total_that_is_out_of_date_is_left_out_too(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label\n" + "dog,2.5\ncat,4\n" * 3 + "Total,23.5\n")
    assert len(cells(path)) == 6


def test_a_workbooks_total_is_no_target(prepro, tmp_path):
    path = workbook(tmp_path / "b.xlsx", Data=[["text", "label"], ["dog", 0.1], ["cat", 0.2], [], ["TOTAL", 0.1 + 0.2]])
    assert [record["label"] for record in prepro(VALUE, path.read_bytes(), name="t.xlsx")] == [0.1, 0.2]


PRINTS_CELLS = """
import json, pathlib
from data_utils.errors import Errors
from data_utils.tables import read_table

print(json.dumps([line.cells for line in read_table(pathlib.Path("a.parquet"), ["text"], Errors()).lines]))
"""


def test_parquet_types_that_python_lacks_do_not_stop_the_file(tmp_path):
    odd = {
        "lasted": pyarrow.array([1_000_000_007, None], pyarrow.duration("ns")),
        "at": pyarrow.array([1_000_000_007, None], pyarrow.time64("ns")),
        "seen": pyarrow.array([[7], None], pyarrow.list_(pyarrow.timestamp("ns"))),
        "until": pyarrow.array([3_000_000, None], pyarrow.date32()),
        "zoned": pyarrow.array([0, None], pyarrow.timestamp("us", "Mars/Olympus")),
    }
    pyarrow.parquet.write_table(pyarrow.table({"text": ["a", "b"], **odd}), tmp_path / "a.parquet")
    (tmp_path / "pandas.py").write_text("raise ImportError")
    outcome = python("-c", PRINTS_CELLS, cwd=tmp_path)  # pyarrow looks for pandas only once in a process
    assert outcome.status == 0, outcome.err
    first, second = json.loads(outcome.out)
    assert first[0] == "a" and all(first) and second == ["b"] + [""] * len(odd)


TAGGER = "t: {data_format: Sequence, task_type: SequenceLabeling, %s}"
GOLD = "Bo B-PER\nsaw O\nRome B-LOC\n\nAl B-PER\nleft O\n"
TAGGED = "Bo B-PER B-PER\nsaw O O\nRome B-LOC O\n\nAl B-PER O\nleft O O\n"


@pytest.mark.parametrize(
    ("keys", "gold", "tagged", "expected"),
    [
        ("", GOLD, TAGGED, 50),
        ("", None, TAGGED, "columns 2 and 3 both hold tags"),
        ("", TAGGED, TAGGED, "columns 2 and 3 both hold tags"),
        ("columns: {label: 2}", None, TAGGED, 50),
        ("", None, "word gold prediction\n" + TAGGED, 50),
        ("", None, GOLD, "would be scored against itself"),
        ("", re.sub(" ", " B-NP ", GOLD), TAGGED, 50),
        ("", GOLD, TAGGED.replace("Al", "Jo"), "line 5: the text is not that of line 5 of gold.conll"),
    ],
)
def test_predicted_tags_are_never_taken_for_gold(run, keys, gold, tagged, expected):
    for name, content in (("t.yml", TAGGER % keys), ("gold.conll", gold or ""), ("tagged.conll", tagged)):
        Path(name).write_text(content)
    files = ["--gold", "gold.conll" if gold else "tagged.conll", "--predictions", "tagged.conll", "--score", "s.json"]
    outcome = run("score", "--task_def", "t.yml", *files, fails=isinstance(expected, str))
    if isinstance(expected, str):
        assert expected in outcome.err
    else:
        assert json.loads(Path("s.json").read_text())["metrics"]["EntityF1"] == pytest.approx(expected)


def test_a_tagged_file_is_predicted_again_without_a_score(train, run):
    train("times")
    Path("a.conll").write_text("monday B-TIME O\ndog O O\n\ntoday B-TIME O\n")
    outcome = run("predict", "--checkpoint", "run", "--input", "a.conll", "--output", "b.conll")
    assert "EntityF1" not in outcome.text and "both hold tags" in outcome.text
    assert len(Path("b.conll").read_text().splitlines()[0].split()) == 4
