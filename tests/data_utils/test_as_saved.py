"""Encodings, headers and cells as people save them, and what the data report says of them."""

import shutil
from pathlib import Path

import openpyxl
import pytest
import tokenizers

from data_utils.errors import InputError
from data_utils.text.cell_parsing import text_list
from tests.support.helpers import read_json, read_lines

ONE = "data_format: PremiseOnly, task_type: Classification"
VALUE = "data_format: PremiseOnly, task_type: Regression"
CHOICE = "data_format: PremiseAndMultiHypothesis, task_type: Ranking, columns: {hypothesis: [a, b]}"
TEXTS = {
    "cp1250": ["Przesyłka nie dotarła w piątek", "Dziękuję za szybką odpowiedź", "Hasło przestało działać"],
    "cp1251": ["Посылка не пришла в пятницу", "Спасибо за быстрый ответ", "Пароль больше не подходит"],
    "cp1252": ["Le colis n’est pas arrivé à temps", "Merci pour la réponse très rapide", "Ça coûte déjà 5 €"],
    "shift_jis": ["荷物がまだ届いていません", "早いお返事をありがとう", "パスワードを忘れました"],
    "gbk": ["包裹到现在还没有送到", "谢谢你们的快速回复", "我忘记了登录密码"],
}


def labels():
    return read_json("data/tiny-roberta/manifest.json")["tasks"]["t"]["labels"]


def table(texts, marks="aba"):
    return "text,label\n" + "".join(f"{text},{mark}\n" for text, mark in zip(texts, marks, strict=True))


@pytest.fixture
def spoken(run, tiny, tmp_path):
    """Preprocess with a tokenizer that has every letter of `TEXTS`. Gives the token ids and the warnings."""
    model = shutil.copytree(tiny(), tmp_path / "letters")
    backend = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
    backend.normalizer = None
    backend.add_tokens(sorted({x for texts in TEXTS.values() for x in "".join(texts)} - {" "}))
    backend.save(str(model / "tokenizer.json"))

    def ids(content, *flags, keys="", fails=False):
        Path("t.csv").write_bytes(content)
        Path("t.yml").write_text(f"t: {{{ONE}, dev_share: 0, files: {{train: t.csv}}, {keys}}}")
        err = run("prepro", "--task_def", "t.yml", "--model", model, *flags, fails=fails).err
        return err if fails else ([row["token_id"] for row in read_lines("data/letters/t_train.json")], err)

    return ids


@pytest.mark.parametrize("encoding", TEXTS)
def test_a_small_file_in_a_code_page_gives_the_tokens_of_utf8_and_one_line(spoken, encoding):
    clean, silence = spoken(table(TEXTS[encoding]).encode())
    found, note = spoken(table(TEXTS[encoding]).encode(encoding))
    assert (found, silence) == (clean, "")
    assert len(note.splitlines()) == 1 and "t.csv: not UTF-8" in note


def test_a_named_encoding_overrules_detection_and_the_flag_overrules_the_task(spoken):
    content = table(TEXTS["cp1251"])
    clean, _ = spoken(content.encode())
    assert "mostly unknown tokens" in spoken(content.encode("koi8_r"), fails=True)
    assert spoken(content.encode("koi8_r"), keys="encoding: KOI8-R") == (clean, "")
    assert spoken(content.encode("koi8_r"), "--encoding", "koi8_r", keys="encoding: cp1251") == (clean, "")
    assert "line 2: a byte here is not utf-8" in spoken(content.encode("cp1251"), keys="encoding: utf-8", fails=True)
    assert "--encoding cannot be 'zip'" in spoken(content.encode(), "--encoding", "zip", fails=True)


@pytest.mark.parametrize(
    "header", ["id,text,topic", "id,topic,body", ",label,body", "Ticket,Topic,Message body", "body1,topic,channel"]
)
def test_a_tsv_with_a_header_gets_the_message_of_that_csv(prepro, header):
    first = ["old dog", "new cat", "the man"] if header.startswith("body") else "123"
    content = header + "".join(f"\n{x},{y},road" for x, y in zip(first, "aba", strict=True))
    expected = prepro(ONE, content, name="t.csv", fails=True)
    assert "there is no column" in expected
    assert prepro(ONE, content.replace(",", "\t"), fails=True) == expected.replace("t.csv", "t.tsv")


@pytest.mark.parametrize(
    "rows",
    [
        [["0", "text", "dog"], ["1", "image", "cat"]],
        [["first", "text", "dog"], ["second", "image", "cat"], ["third", "text", "man"]],
        [["intro", "a", "The dog left."], ["p1", "b", "cat"], ["p2", "b", "man"]],
        [["ann lee", "a", "old dog"], ["bo ek", "b", "cat"], ["cy young", "b", "man"]],
    ],
)
def test_a_canonical_tsv_keeps_its_first_row(prepro, rows):
    assert [record["uid"] for record in prepro(ONE, rows)] == [row[0] for row in rows]


def test_a_tsv_that_starts_with_its_texts_is_not_canonical(prepro):
    assert "no column 'text'" in prepro(ONE, [["the dog left", "a", "mail"], ["a cat came", "b", "phone"]], fails=True)


def test_a_whole_number_is_one_label_or_position_however_it_is_written(prepro):
    records = prepro(ONE, 'text,label\ndog,10\ncat,2.0\nman,"10,00"\nroad,2\n', name="t.csv")
    assert ([row["label"] for row in records], labels()) == ([1, 0, 1, 0], ["2", "10"])
    prepro(ONE, table(["dog", "cat", "man"], ["1.0", "1.1", "1.10"]), name="t.csv")
    assert labels() == ["1.0", "1.1", "1.10"]
    assert prepro(ONE + ", labels: [0.0, 1.0]", "text,label\ndog,1\n", name="t.csv")[0]["label"] == 1
    assert prepro(CHOICE, "text,a,b,label\ndog,old,new,1.00\n", name="t.csv")[0]["olabel"] == [0, 1]


@pytest.mark.parametrize(
    ("delimiter", "values", "refused"),
    [
        (";", "2.400 3.125", True),
        (",", "7 2.400", True),
        ("\t", "640 2.415", True),
        (";", "0.5 2.400", False),
        ("\t", "5.000 2.400", False),
        (",", "4 2.125", False),
    ],
)
def test_a_point_that_could_mark_thousands_is_refused(prepro, delimiter, values, refused):
    content = table(["dog", "cat"], values.split()).replace(",", delimiter)
    found = prepro(VALUE, content, name="t.csv", fails=refused)
    if refused:
        assert "could have decimals or thousands" in found
    else:
        assert [row["label"] for row in found] == list(map(float, values.split()))


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("""['at' "o'clock"\n 'a b' ',']""", ["at", "o'clock", "a b", ","]),
        ("[ 0 12 -1]", ["0", "12", "-1"]),
        ("[0. 1.]", ["0", "1"]),
        ("[1.0, 0.0]", ["1", "0"]),
        ("[np.str_('at'), np.str_('7')]", ["at", "7"]),
        ("[np.int64(0), np.int64(3)]", ["0", "3"]),
        (r"['it\'s', '\\', ']',]", ["it's", "\\", "]"]),
        ("[1] Lee , 2020", ["[1]", "Lee", ",", "2020"]),
        ("( 'tis , so )", ["(", "'tis", ",", "so", ")"]),
        ("['a' 'b' ... 'y' 'z']", None),
        ("['a''b']", None),
        ("[at, noon]", None),
        ("('at', 'noon')", None),
        ("array(['at', 'noon'], dtype=object)", None),
    ],
)
def test_printed_lists(cell, words):
    if words:
        assert text_list(cell) == words
    else:
        with pytest.raises(InputError, match="not a list of strings"):
            text_list(cell)


def test_error_cells_and_empty_groups_are_refused_by_line_where_they_count(prepro, tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["text", "label", "customer", "share"],
        ["dog", "a", "k", "#DIV/0!", None, "ask again"],
        ["#VALUE!", "b", "k"],
        ["cat", "#N/A", "m"],
        ["man", "b", None],
        ["road", "b", "m"],
    ):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    error = prepro(ONE + ", columns: {group: customer}", Path("t.xlsx").read_bytes(), name="t.xlsx", fails=True)
    for expected in ("3 problems", "line 3: #VALUE! is a", "line 4: #N/A is a", "line 5: the group is empty"):
        assert expected in error
    content = "text,label,g\ndog,a,k\ncat,b,\n"
    assert "line 3: the group is empty" in prepro(ONE + ", columns: {group: g}", content, name="t.csv", fails=True)
    content = table(["dog", "cat", "man"], ["a", "#N/A", "b"])
    assert "line 3: #N/A is a" in prepro(ONE, content, name="t.csv", fails=True)
    assert prepro(ONE + ", labels: [a, b, '#N/A']", content, name="t.csv")[1]["label"] == 2


def test_the_report_warns_of_unknown_tokens_and_shared_texts(run, tiny):
    Path("t.yml").write_text(f"t: {{{ONE}, files: {{train: a.csv, dev: b.csv}}}}")
    texts = ["old dog", "new cat", "the man", "a road", "a house", "the dog ☂"]
    Path("a.csv").write_text(table(texts, "ababab"), "utf-8")
    Path("b.csv").write_text(table(["old cat", "new dog"], "ab"))
    assert run("prepro", "--task_def", "t.yml", "--model", tiny()).err == ""
    Path("a.csv").write_text(table([*texts[:5], "ขอบคุณ มาก dog"], "ababab"), "utf-8")
    Path("b.csv").write_text(table(["Old  Dog", "new dog"], "ab"))
    err = run("prepro", "--task_def", "t.yml", "--model", tiny()).err
    assert "1 of the 6 rows of train are mostly unknown tokens" in err
    err = run("train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1).err
    assert "t train: 1 rows are left out, as they share a text, a context or a document with t dev." in err


def test_rows_are_made_again_for_another_encoding_or_after_an_older_reader(tiny, tmp_path, monkeypatch):
    from data_utils import token_cache
    from data_utils.tasks.definition import TaskDef
    from data_utils.tokens.tokenizer import Tokenizer

    (rows := tmp_path / "t_train.tsv").write_text("0\t1\tdog\n")
    task, tokenizer = TaskDef(data_format="PremiseOnly", task_type="Regression"), Tokenizer.load(str(tiny()))

    def is_made(task):
        before = {path.stat().st_ino for path in tmp_path.rglob("t_train.json")}
        folders = token_cache.cached_folders({"t": task}, {"t": {"train": rows}}, tokenizer, 16, tmp_path)
        return (folders["t"] / "t_train.json").stat().st_ino not in before

    assert [is_made(task), is_made(task)] == [True, False]
    monkeypatch.setattr(token_cache, "READER", token_cache.READER + 1)
    assert [is_made(task), is_made(task.with_encoding("cp1250"))] == [True, True]
