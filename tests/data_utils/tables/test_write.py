"""Writing tables."""

import csv
import json

import openpyxl
import pyarrow.parquet
import pytest

from data_utils.errors import InputError
from data_utils.tables import check_writable, table_writer

FORMULAS = ["=1+1", "+a", "-2+3", "@SUM(A1)", " =1", "\t=1"]


def write(path, header, rows):
    with table_writer(path, header) as add:
        for row in rows:
            add(row)
    return path


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_text_cannot_become_a_formula(tmp_path, name, delimiter):
    path = write(tmp_path / name, ["=h"], [[value] for value in [*FORMULAS, -1.5, -2, "-1", "a\r=1"]])
    with path.open(encoding="utf-8-sig", newline="") as file:
        written = [cell for [cell] in csv.reader(file, delimiter=delimiter)]
    assert written == ["'=h", *("'" + formula for formula in FORMULAS), "-1.5", "-2", "-1", "a\r=1"]


def test_workbook_stores_text_as_text(tmp_path):
    texts = [*FORMULAS, "#N/A", "007"]
    path = write(tmp_path / "a.xlsx", ["=h"], [[value] for value in [*texts, -1.5]])
    written = [(cell.value, cell.data_type) for [cell] in openpyxl.load_workbook(path).active]
    assert written == [("=h", "s"), *((text, "s") for text in texts), (-1.5, "n")]


def test_workbook_does_not_cut_long_text(tmp_path):
    with pytest.raises(InputError, match="line 2: a cell has more than"):
        write(tmp_path / "a.xlsx", ["text"], [["a" * 40_000]])


def test_json_lines_keep_values_and_repeated_names(tmp_path):
    path = write(tmp_path / "a.jsonl", ["a", "a", "b"], [["=é", {"p": [0.5, float("nan")]}, None]])
    assert json.loads(path.read_bytes()) == {"a": "=é", "a_2": {"p": [0.5, None]}, "b": None}


def test_parquet_keeps_numbers_and_rows_over_several_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("data_utils.tables.parquet._ROW_GROUP_ROWS", 2)
    path = write(tmp_path / "a.parquet", ["a", "b", "c"], [[f"0{n}", n / 2, ["x"]] for n in range(4)])
    expected = {"a": ["00", "01", "02", "03"], "b": [0, 0.5, 1, 1.5], "c": ['["x"]'] * 4}
    assert pyarrow.parquet.read_table(path).to_pydict() == expected


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"])
def test_a_failed_write_leaves_the_old_file(tmp_path, suffix):
    path = write(tmp_path / f"a{suffix}", ["text"], [])
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), table_writer(path, ["text"]) as add:
        add(["new"])
        raise KeyboardInterrupt
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_unknown_extension(tmp_path):
    with pytest.raises(InputError, match=r"Did you mean '\.xlsx'"):
        check_writable(tmp_path / "a.xls")
