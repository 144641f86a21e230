"""Seeded property tests of the table reader and writer."""

import contextlib
import csv
import io
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_utils.errors import Errors, InputError
from data_utils.rows.examples import labelled_examples
from data_utils.tables import casefold, has_header, read_canonical, read_table, table_writer
from data_utils.tasks.definition import TaskDef

HEADER = ["id", "text", "label"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def tables(texts):
    rows = st.lists(st.tuples(texts, st.sampled_from(["pos", "neg"])), min_size=1, max_size=6)
    return rows.map(lambda rows: [[str(index), *row] for index, row in enumerate(rows)])


def cells(path):
    errors = Errors()
    rows = [line.cells for line in read_table(path, HEADER, errors).lines]
    errors.check()
    return rows


def saved_somehow(rng, rows):
    """The file's name and bytes, as one of many programs would save the rows."""
    delimiter, order = rng.choice(",;\t"), rng.sample(range(3), 3)
    title = rng.choice([[], [["Survey, wave 2"]], [["Export", "May; June"], []], [[], ["Text"]]])
    body = [[row[n] for n in order] for row in [[rng.choice([str, str.title])(x) for x in HEADER], *rows]]
    for _ in range(rng.randrange(3)):
        body.insert(rng.randint(1, len(body)), rng.choice([[], [""] * 3]))
    width = rng.choice([0, 0, 5])
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows(row + [""] * (width - len(row)) for row in title + body)
    ended = text.getvalue().removesuffix(rng.choice(["", "\n"])).replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    name = rng.choice(["a.tsv", "a.txt", "a.csv"]) if delimiter == "\t" else "a.csv"
    return name, ended.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.slow
def test_however_a_table_is_saved_it_gives_the_clean_examples(folder):
    rng, refused = random.Random(0), 0
    task = TaskDef(data_format="PremiseOnly", task_type="Classification", labels=["pos", "neg"])
    pieces = ["late", "é", " ", ",", ", ", ";", '"', "\n", "\t", "'", "7"]
    for _ in range(120):
        texts = [f"{rng.choice(['a', chr(34)])}{''.join(rng.choices(pieces, k=rng.randrange(5)))}z" for _ in range(4)]
        rows = [[str(n), text, rng.choice(task.labels)] for n, text in enumerate(texts[: rng.randint(1, 4)])]
        name, content = saved_somehow(rng, rows)
        (folder / name).write_bytes(content)
        try:
            found = [[x.parts.premise, task.labels[x.label]] for x in labelled_examples(folder / name, task)]
        except InputError:
            refused += 1
        else:
            assert found == [row[1:] for row in rows], content
    assert refused <= 1


@pytest.mark.slow
@seeded
@given(tables(st.text('ab ,"', max_size=8).filter(lambda text: '""' not in text)))
def test_unquoted_tsv_is_read_as_written(folder, rows):
    rows = [*rows, ["8", 'a 5" disk', "pos"], ["9", "plain, text", "neg"]]
    (folder / "a.tsv").write_text("".join("\t".join(row) + "\n" for row in [HEADER, *rows]))
    assert cells(folder / "a.tsv") == rows
    assert [line.cells for line in read_canonical(folder / "a.tsv")] == [HEADER, *rows]


@seeded
@given(tables(st.sampled_from(["a", '"a', 'a"', '"a, b', '"a, b"', '"', '""'])))
def test_stray_quotes_never_lose_a_row_silently(folder, rows):
    (folder / "a.csv").write_text("".join(",".join(row) + "\n" for row in [HEADER, *rows]))
    errors = Errors()
    assert len(list(read_table(folder / "a.csv", HEADER, errors).lines)) == len(rows) or errors.count


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"])
@settings(seeded, max_examples=15)
@given(tables(st.lists(st.sampled_from([*'a ,;"\t\n\x0b\u2028é😀', "_x000D_"]), max_size=8).map("".join)))
def test_what_is_written_is_read_back(folder, suffix, rows):
    with table_writer(folder / f"a{suffix}", HEADER) as write:
        for row in rows:
            write(row)
    assert cells(folder / f"a{suffix}") == rows


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".xlsx", ".parquet"])
@settings(seeded, max_examples=30)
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
        table = read_table(path, ["text"], Errors())
        assert all(len(line.cells) == len(table.header) for line in table.lines)


@seeded
@given(st.text(st.characters(max_codepoint=0x24F)))
def test_fold_is_stable(name):
    assert casefold(casefold(name)) == casefold(name) == casefold(f"\u200b {name}\u00a0")
