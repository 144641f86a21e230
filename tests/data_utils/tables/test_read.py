"""Reading tables as people save them."""

import datetime
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from data_utils.errors import Errors, InputError
from data_utils.tables import casefold, has_header, json_rows, read_canonical, read_table, read_text, text_lines

CLEAN = "id,text,label\n007,Café noir,pos\n2,n/a,None\n"
ROWS = [["007", "Café noir", "pos"], ["2", "n/a", "None"]]


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def read(path, required=("text",)):
    errors = Errors()
    table = read_table(path, required, errors)
    return table.header, list(table.lines), errors.messages


def cells(path, required=("text",)):
    _, lines, errors = read(path, required)
    assert errors == []
    return [line.cells for line in lines]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["Gold Label", " gold\u00a0 LABEL\t", "\ufeffgold label\u200b", "\uff27old label"])
def test_fold_ignores_case_width_and_stray_spaces(name):
    assert casefold(name) == "gold label"


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.rstrip(),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Reviews, "final"; 2024\n\n' + CLEAN,
        '"An open quote in the title\n' + CLEAN,
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        CLEAN.replace("id,text,label", "ID, Text ,LABEL\u00a0"),
        CLEAN.replace("\n2", "\n\ufeffid,text,label\n2"),
    ],
)
def test_saved_forms_give_the_clean_rows(save, content):
    assert cells(save(content), ["text", "label"]) == ROWS


def test_title_that_is_the_name_of_the_column(save):
    assert cells(save("Text\nid,text\n1,a\n2,b\n3,c\n")) == [["1", "a"], ["2", "b"], ["3", "c"]]


def test_rows_are_numbered_by_their_first_line(save):
    lines = read(save('Title\ntext,label\n"a, ""b""\n\nc",x\n\nd,y\n'))[1]
    assert lines == [(3, ['a, "b"\n\nc', "x"]), (7, ["d", "y"])]


def test_only_lf_and_cr_end_a_line(save):
    assert list(text_lines(save("a\u2028b\x0cc\x85d\r\n\re"))) == [(1, "a\u2028b\x0cc\x85d"), (2, ""), (3, "e")]


@pytest.mark.parametrize("line", ["„Spaß“ für alle", "«\u00a0café\u00a0»", "It’s 5 € – or less"])
def test_windows_1252_punctuation(save, line):
    assert list(text_lines(save(line.encode("cp1252")))) == [(1, line)]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_in_another_script(save, encoding):
    assert cells(save("text,label\n请寄发票,billing\n".encode(encoding))) == [["请寄发票", "billing"]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_long_start_in_ascii_does_not_hide_the_encoding(save, encoding):
    last = "It’s the café"
    assert list(text_lines(save(b"plain words\n" * 40_000 + last.encode(encoding))))[-1] == (40_001, last)


def test_control_characters_do_not_make_a_file_another_encoding(save, caplog):
    for text in ("a \x1b[31mred word", "a \x1b[31mred café"):
        assert cells(save("text\n" + "plain words\n" * 30 + text))[-1] == [text]
    assert not caplog.text


def test_a_bad_byte_far_into_a_file_gets_its_line(save):
    with pytest.raises(InputError, match=r"line 60001: a byte here is not utf-8 text.*--encoding"):
        list(text_lines(save("déjà vu\n".encode() * 60_000 + b"caf\xe9\n")))


def test_spaces_around_quoted_cells(save):
    assert cells(save('text , label\n "a, ""b"" , c" , "x" \n"d\ne" ,y\n')) == [['a, "b" , c', "x"], ["d\ne", "y"]]


def test_a_cell_may_be_longer_than_the_csv_module_allows_by_default(save):
    assert cells(save(f'text,label\n"{"a, " * 50_000}",x\n')) == [["a, " * 50_000, "x"]]


def test_a_note_beside_the_table_is_no_error_but_a_slipped_cell_is(save):
    assert cells(save("text,label,,\na,x,,check\nb,y,,\n")) == [["a", "x"], ["b", "y"]]
    assert "'x' lies beyond" in read(save("text,label,\na, b,x\nb,y\n"))[2][0]


def test_only_a_table_of_predictions_loses_the_marks_before_formulas(save):
    assert cells(save("text,prediction\n'=a,'-1\n''@b,'tis\n")) == [["=a", "'-1"], ["'@b", "'tis"]]
    assert cells(save("text,label\n'=a,x\n")) == [["'=a", "x"]]


def test_one_column_keeps_its_commas(save):
    assert cells(save('text\nyes, really\n"a; ""b"""\nno\n')) == [["yes, really"], ['a; "b"'], ["no"]]


@pytest.mark.parametrize(
    ("body", "error", "kept"),
    [
        ("1,a\n2,b,neg\n", "2 of the header's 3 cells", ["2"]),
        ("1,a, b,pos\n2,b,neg\n", "'pos' lies beyond", ["2"]),
        ('1,"a,pos\n2,b,neg\n3,c,pos\n', "does not end with one", ["2", "3"]),
        ('1,"a,pos\n2,b,neg\n3,"c, d",pos\n', "does not end with one", ["2", "3"]),
        ('1,"a" b,pos\n2,b,neg\n', "does not end with one", ["2"]),
        ('1,"a,pos\n2,b,neg\n3,5 inch",pos\n4,d,neg\n', "closes on line 4", ["4"]),
        ('1,"a, b,pos\n2,5 inch",neg\n3,d,neg\n', "closes on line 3", ["3"]),
    ],
)
def test_a_bad_row_is_reported_and_the_rest_are_read(save, body, error, kept):
    _, lines, [message] = read(save("id,text,label\n" + body))
    assert "data.csv, line 2: " in message
    assert error in message
    assert [line.cells[0] for line in lines] == kept


def test_a_true_line_break_between_commas_is_no_error(save):
    assert cells(save('text,label\n"Well, yes\nand no",pos\nb,neg\n'))[0] == ["Well, yes\nand no", "pos"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (['"a ""b"""', '"c\nd"', '"e"'], ['a "b"', "c\nd", "e"]),
        (['"a, b"', "c"], ["a, b", "c"]),
        (['"a"', '"b"'], ["a", "b"]),
        (['"a, b"', "c, d"], None),
        (['"a"', "b"], None),
        (['"a" she said', '"b"'], None),
        (['"open', "b", '5 inch"'], None),
    ],
)
def test_tsv_with_and_without_quoting(save, written, expected):
    path = save("text\tlabel\n" + "".join(f"{cell}\tx\n" for cell in written), "data.tsv")
    assert [row[0] for row in cells(path)] == (expected or written)


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ('1\ta\t"the ""menu"" is down"', ["1", "a", 'the "menu" is down']),
        ('"1"\t"a"\t"down"', ["1", "a", "down"]),
        ('1\ta\t"Stop."', ["1", "a", '"Stop."']),
        ('1\ta\t"Stop," he said, "now."', ["1", "a", '"Stop," he said, "now."']),
    ],
)
def test_a_canonical_tsv_loses_only_a_spreadsheets_quotes(save, line, cells):
    assert next(read_canonical(save(line, "data.tsv"))).cells == cells


def test_canonical_tsv_has_no_quoting(save):
    lines = read_canonical(save('1\t0\t"open \t\n\t\t\n2\t1\tshut"\n', "data.tsv"))
    assert list(lines) == [(1, ["1", "0", '"open ', ""]), (3, ["2", "1", 'shut"'])]


def test_has_header(save):
    assert has_header(save("Title\n Text\tLABEL\na\tb\n", "a.tsv"), ["text", "label"])
    assert not has_header(save("text\tother\na\tb\n", "a.tsv"), ["text", "label"])
    assert not has_header(save("1\t0\tfine\n2\t1\ttext\n", "a.tsv"), ["text"])
    assert has_header(save('{"text": "a"}', "a.jsonl"), ["text"])
    assert not has_header(save('{"text": "a"}', "a.jsonl"), ["label"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\ufeff \n\n", "is empty"),
        ("a.csv", "id;body\n1;a\n", "no column 'text'. The columns found are: 'id', 'body'"),
        ("a.csv", "text,Text\na,b\n", "more than one column is named 'text'"),
        ("a.csv", "text\nab\n".encode("utf-16")[:-1], "line 2: a byte here is not utf-16"),
        ("a.csv", "text\na\0b\n", "line 2: a byte here is not"),
        ("a.csv", b"\x1f\x8b\x08\x00", "compressed"),
        ("a.xls", "text", "Save the sheet as .xlsx"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "password"),
        ("a.xlsx", b"PK\x03\x04", "damaged"),
        ("a.parquet", "text", "damaged"),
        ("a.json", '[{"text": "a"},\n{"text": }]', "line 2: this is not valid JSON"),
        ("a.json", '[{"text": "a"},', "does not end with"),
        ("a.json", '{"text": {"0": "a", "1": "b"}}', "not rows"),
        ("a.jsonl", "text\na\n", "line 1: this is not valid JSON"),
    ],
)
def test_file_is_refused_with_the_cause(save, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(save(content, name))
    assert name in str(error.value)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        next(read_canonical(tmp_path / "none.tsv"))
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)


def test_size_limits(save, monkeypatch):
    assert read_text(save("a: é\r\n".encode("utf-16")), 100) == "a: é\n"
    with pytest.raises(InputError, match="limit of 3 bytes"):
        read_text(save("abcd"), 3)
    with pytest.raises(InputError, match="line 2: the line is over the limit"):
        list(text_lines(save("12345\n123456\n"), longest=5))
    monkeypatch.setattr(json_rows, "MAX_JSON_ARRAY_BYTES", 5)
    with pytest.raises(InputError, match="one object on each line"):
        read(save('[{"text": "a"}]', "a.json"))


def test_json_values_and_keys(save):
    content = '{"text": "007", "n": 1.0}\n\n{"n": null, " Text": true, "tags": ["é", 2]}\n'
    assert read(save(content, "a.jsonl")) == (
        ["text", "n", "tags"],
        [(1, ["007", "1", ""]), (3, ["true", "", '["é", 2]'])],
        [],
    )


@pytest.mark.parametrize("content", ['[\n{"text": "a"},\n\n{"text": "b"}\n]\n', '\n{\n"text": "a"}\n{\n"text": "b"}'])
def test_json_document(save, content):
    assert read(save(content, "a.json"))[1:] == ([(2, ["a"]), (4, ["b"])], [])


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ('{"text": "a"', "not valid JSON"),
        ('{"text": "a"} {"text": "b"}', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ('{"id": 1}', "no key 'text'"),
        ('{"text": "a", "text": "b"}', "more than once"),
        ('{"text": "a", "TEXT": "b"}', "more than once"),
        (r'{"text": "\ud83d"}', "half of a character"),
        pytest.param('{"text": ' + "[" * 5000, "levels deep", id="deep"),
        pytest.param('{"text": ' + "1" * 5000 + "}", "too many digits", id="digits"),
    ],
)
def test_bad_json_line(save, line, error):
    _, lines, [message] = read(save(f'{{"text": "{"[" * 200}"}}\n{line}\n', "a.jsonl"))
    assert len(lines) == 1
    assert "line 2: " in message
    assert error in message


def test_workbook_values_and_choice_of_sheet(tmp_path):
    rows = [["Title"], [], ["text", "label"], ["007", 1.0], [True, datetime.date(2024, 1, 2)], [0.5], ["a", "b", "c"]]
    _, lines, [] = read(workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=rows))
    assert lines == [(4, ["007", "1"]), (5, ["true", "2024-01-02"]), (6, ["0.5", ""]), (7, ["a", "b"])]


def test_workbook_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "text", 7
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert cells(tmp_path / "a.xlsx") == [["007"]]


def test_workbook_that_expands_too_far(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["text"]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(20 << 20))
    with pytest.raises(InputError, match="unpacks to"):
        read(path)


def test_parquet_values(tmp_path):
    columns = {
        "Text": pyarrow.array(["a", None]).dictionary_encode(),
        "score": pyarrow.array([0.1, 2], "float32"),
        "tags": [["x"], None],
        "when": pyarrow.array([0, 10**9 + 1], pyarrow.timestamp("ns")),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    assert cells(tmp_path / "a.parquet") == [["a", "0.1", '["x"]', "1970-01-01"], ["", "2", "", "1970-01-01 00:00:01"]]
