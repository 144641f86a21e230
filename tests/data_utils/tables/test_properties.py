"""Seeded property tests of the table reader and writer."""

import contextlib
import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_utils.errors import Faults, InputError
from data_utils.tables import fold, has_header, read_canonical, read_table, table_writer

HEADER = ["id", "text", "label"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def tables(texts):
    rows = st.lists(st.tuples(texts, st.sampled_from(["pos", "neg"])), min_size=1, max_size=6)
    return rows.map(lambda rows: [[str(index), *row] for index, row in enumerate(rows)])


def cells(path):
    faults = Faults()
    rows = [line.cells for line in read_table(path, HEADER, faults).lines]
    faults.check()
    return rows


@seeded
@given(
    tables(st.text('ab é,;"\n', max_size=12)),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([[], [["A title, of sorts"], []]]),
)
def test_what_a_spreadsheet_saves_is_read_back(folder, rows, delimiter, encoding, line_end, quoting, title):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows([*title, HEADER, *rows])
    (folder / "a.csv").write_text(text.getvalue(), encoding, newline=line_end)
    assert cells(folder / "a.csv") == rows


@seeded
@given(tables(st.text('ab ,"', max_size=8).filter(lambda text: '""' not in text)))
def test_unquoted_tsv_is_read_as_written(folder, rows):
    rows = [*rows, ["8", 'a 5" disk', "pos"], ["9", "plain, text", "neg"]]
    (folder / "a.tsv").write_text("".join("\t".join(row) + "\n" for row in [HEADER, *rows]))
    assert cells(folder / "a.tsv") == rows
    assert [line.cells for line in read_canonical(folder / "a.tsv", Faults()).lines] == [HEADER, *rows]


@seeded
@given(tables(st.sampled_from(["a", '"a', 'a"', '"a, b', '"a, b"', '"', '""'])))
def test_stray_quotes_never_lose_a_row_silently(folder, rows):
    (folder / "a.csv").write_text("".join(",".join(row) + "\n" for row in [HEADER, *rows]))
    faults = Faults()
    assert len(list(read_table(folder / "a.csv", HEADER, faults).lines)) == len(rows) or faults.count


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"])
@settings(seeded, max_examples=25)
@given(tables(st.lists(st.sampled_from([*'a ,;"\n\x0b\u2028é😀', "_x000D_"]), max_size=8).map("".join)))
def test_what_is_written_is_read_back(folder, suffix, rows):
    with table_writer(folder / f"a{suffix}", HEADER) as write:
        for row in rows:
            write(row)
    assert cells(folder / f"a{suffix}") == rows


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"])
@settings(seeded, max_examples=50)
@given(
    st.integers(0, 10_000),
    st.sampled_from([0, 1, 4, 10_000]),
    st.binary(max_size=4) | st.text('"\n\t,[]{}\\', max_size=4).map(str.encode),
)
def test_damage_raises_nothing_but_input_errors(folder, suffix, position, removed, inserted):
    path = folder / f"damaged{suffix}"
    with table_writer(path, HEADER) as write:
        write([1, 'a, "é"\nb', 0.5])
    whole = path.read_bytes()
    position %= len(whole)
    path.write_bytes(whole[:position] + inserted + whole[position + removed :])
    with contextlib.suppress(InputError):
        has_header(path, HEADER)
        table = read_table(path, ["text"], Faults())
        assert all(len(line.cells) == len(table.header) for line in table.lines)


@seeded
@given(st.text(st.characters(max_codepoint=0x24F)))
def test_fold_is_stable(name):
    assert fold(fold(name)) == fold(name) == fold(f"\u200b {name}\u00a0")
