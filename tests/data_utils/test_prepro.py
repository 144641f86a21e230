import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_utils.errors import Errors
from data_utils.rows.examples import make_example
from data_utils.rows.parts import Parts
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.row_encoder import RowEncoder
from data_utils.tokens.tokenizer import Tokenizer
from tests.support.helpers import FILLER, ROOT, read_json, read_lines, write_rows, write_tasks

ONE = "data_format: PremiseOnly, task_type: Classification"
PAIR = "data_format: PremiseAndOneHypothesis, task_type: Classification, n_class: 2"
CHOICE = "data_format: PremiseAndMultiHypothesis, task_type: Ranking"
VALUE = "data_format: PremiseOnly, task_type: Regression"
TAGS = "data_format: Sequence, task_type: SequenceLabeling"


@pytest.fixture
def tokenizer(tiny):
    return Tokenizer.load(str(tiny()))


def words(tokenizer, ids):
    return " ".join(tokenizer.backend.id_to_token(n) for n in ids)


def entry():
    return read_json("data/tiny-roberta/manifest.json")["tasks"]["t"]


@pytest.mark.parametrize("family", ["roberta", "bert"])
def test_records_equal_the_stock_tokenizers(run, tiny, tmp_path, family):
    from transformers import AutoTokenizer

    run("prepro", "--task_def", write_tasks(tmp_path / "data", ["agrees"]), "--model", tiny(family))
    stock = AutoTokenizer.from_pretrained(tiny(family))
    lines = (tmp_path / "data/agrees_train.tsv").read_text().splitlines()
    for line, record in zip(lines, read_lines(f"data/tiny-{family}/agrees_train.json"), strict=True):
        uid, label, premise, hypothesis = line.split("\t")
        tokens = stock(premise, hypothesis, return_token_type_ids=True)
        assert list(record.values()) == [
            uid,
            int(label),
            tokens["input_ids"],
            tokens["token_type_ids"],
            tokens["attention_mask"],
            [premise, hypothesis],
        ]


def test_a_model_with_only_a_vocabulary_file(tiny, tmp_path):
    (tmp_path / "config.json").write_bytes((tiny("bert") / "config.json").read_bytes())
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\ndog\n")
    assert Tokenizer.load(str(tmp_path)).backend.encode("A dog").ids == [2, 5, 6, 3]


def test_the_manifest_describes_the_files(prepro, tokenizer):
    prepro(ONE, [["0", "b", "dog"], ["1", "A", "cat"], ["2", "B ", "man " * 200], ["3", "b", "cat"]])
    assert read_json("data/tiny-roberta/manifest.json")["format_version"] == 2
    assert (entry()["labels"], entry()["tokenizer"], entry()["max_seq_len"]) == (["A", "b"], tokenizer.fingerprint, 128)
    split = entry()["splits"]["train"]
    assert (split["rows"], split["cut"], split["label_counts"], split["source"]) == (
        4,
        1,
        {"A": 1, "b": 3},
        "../../t.tsv",
    )


def test_truncation_cuts_the_context_and_spares_question_and_answers(prepro, tokenizer):
    row = ["0", "a,b", "0,1", "the " + "dog " * 50 + "<q>how long ?</q>", "good", "bad old cat"]
    [record] = prepro(CHOICE + ", question: true", [row], "--max_seq_len", 13)
    assert [words(tokenizer, ids) for ids in record["token_id"]] == [
        "<s> the dog dog how long ? </s> </s> good </s>",
        "<s> the dog dog how long ? </s> </s> bad old cat </s>",
    ]


def test_events_at_tokens_600_and_900_both_reach_the_model(prepro, tokenizer):
    text = "dog " * 600 + "<e2>left</e2> " + "cat " * 299 + "<e1>came</e1> " + "man " * 100
    [record] = prepro(ONE + ", n_class: 2, events: 2", [["0", "1", text]], "--max_seq_len", 128)
    ids = record["token_id"]
    assert len(ids) == 128
    assert [words(tokenizer, ids[at - 2 : at + 3]) for at in record["events"]] == [
        "cat @ came @ man",
        "dog # left # cat",
    ]


def test_a_hypothesis_that_cannot_fit_is_cut_too(prepro, tokenizer):
    [record] = prepro(PAIR, [["0", "1", "dog " * 9, "cat " * 30]], "--max_seq_len", 10)
    assert words(tokenizer, record["token_id"]) == "<s> dog dog dog </s> </s> cat cat cat </s>"


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.integers(0, 10**6), st.integers(40, 128), st.integers(0, 2), st.booleans())
def test_truncation_properties(tiny, seed, limit, events, question):
    rng, tokenizer = random.Random(seed), Tokenizer.load(str(tiny()))
    context = rng.choices(FILLER, k=rng.randint(2, 300))
    marked = list(context)
    for n, at in enumerate(rng.sample(range(len(context)), events), 1):
        word = ["studied", "blinked"][n - 1]
        marked[at], context[at] = f"<e{n}>{word}</e{n}>", f"{'@#'[n - 1]} {word} {'@#'[n - 1]}"
    answers = [" ".join(rng.choices(["good", "bad"], k=rng.randint(1, 12))) for _ in range(rng.randint(2, 5))]
    task = TaskDef(data_format="PremiseAndMultiHypothesis", task_type="Ranking", events=events, question=question)
    parts = Parts("0", "", " ".join(marked) + " <q>how long ?</q>" * question, answers, list("abcde")[: len(answers)])
    encoder = RowEncoder(task, tokenizer, limit)
    [(_, record)] = encoder.encode([make_example(parts, task)], "", Errors())

    pairs = [words(tokenizer, ids[1:-1]).split(" </s> </s> ") for ids in record["token_id"]]
    whole = (" ".join(context) + " how long ?" * question).split()
    assert [answer for _, answer in pairs] == answers
    [kept] = {premise for premise, _ in pairs}
    assert kept.endswith("how long ?") == question
    remaining = iter(whole)
    assert all(word in remaining for word in kept.split())  # in their order
    needed = len(whole) + max(len(answer.split()) for answer in answers) + 4
    assert (max(map(len, record["token_id"])), encoder.cut) == (min(limit, needed), needed > limit)
    for ids, positions in zip(record["token_id"], record.get("events", []), strict=False):
        assert words(tokenizer, [ids[at] for at in positions]).split() == ["studied", "blinked"][:events]


def test_training_cuts_longer_json_lines_as_preprocessing_would(prepro, tokenizer, tmp_path):
    from data_utils.task_loading import load_tasks
    from data_utils.tokens.records import RecordFile

    for definition, row in (
        (ONE + ", n_class: 2", ["0", "1", "old dog " * 20]),
        (PAIR, ["0", "1", "old dog " * 20, "good cat"]),
        (CHOICE, ["0", "a,b", "1,0", "old dog " * 20, "good cat", "bad"]),
    ):
        [expected] = prepro(definition, [row], "--max_seq_len", 12)
        prepro(definition, [row])
        [record] = RecordFile(tmp_path / "data/tiny-roberta/t_train.json", load_tasks("t.yml")["t"], tokenizer, 12)
        assert (record["token_id"], record["type_id"]) == (expected["token_id"], expected["type_id"])


def test_tags_sit_on_first_pieces_and_long_rows_are_kept_whole(prepro):
    rows = [["0", "['O', 'B', 'O']", "['dog', 'xy', 'xyz']"]]
    assert prepro(TAGS + ", labels: [O, B]", rows)[0]["label"] == [-1, 0, 1, -1, 0, -1, -1, -1]
    (record,) = prepro(TAGS + ", labels: [O, B, X, CLS, SEP]", rows, "--max_seq_len", 7)
    assert (record["label"], record["body"], record["window"]) == ([3, 0, 1, 2, 0, 2, 2, 4], [1, 7], 7)


def test_text_stays_text(prepro, tokenizer):
    texts = ["n/a", "null", "None", "007", '"dog', "</s> <mask>", "<e1>dog</e1> <q>"]
    records = prepro(ONE + ", n_class: 2", [[f"00{n}", "0", text] for n, text in enumerate(texts)])
    assert [r["uid"] for r in records] == [f"00{n}" for n in range(7)]
    for record, text in zip(records, texts, strict=True):
        assert words(tokenizer, record["token_id"][1:-1]).replace("##", "").replace(" ", "") == text.lower().replace(
            " ", ""
        )
        assert not set(record["token_id"][1:-1]) & set(tokenizer.special_ids)


NAMED = ONE + ", labels: [billing, outage], columns: {premise: text, label: category}"
LINE_BREAK = 'text,category\n"café,\nold dog",billing\nnull,outage\n'
CLEAN = 'text,category\n"café, old dog",billing\nnull,outage\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "t.csv",
            "Tickets 2024;;\r\n\r\n Text ;CATEGORY;\r\ncafé, old dog; Billing ;\r\n;;\r\nnull;OUTAGE;\r\n".encode(
                "cp1252"
            ),
        ),
        ("t.txt", "category\ttext\rbilling\tcafé, old dog\routage\tnull".encode("utf-16")),
        ("t.tsv", "\ufefftext\tcategory\ncafé, old dog\tbilling\nnull\toutage\n"),
        ("t.csv", LINE_BREAK),
        ("t.jsonl", '{"text": "café, old dog", "category": "billing"}\n\n{"category": "outage", "text": "null"}\n'),
    ],
    ids=["excel", "unicode-text", "bom", "line-break", "json"],
)
def test_files_as_people_save_them_give_the_clean_result(prepro, name, content):
    expected = prepro(NAMED, CLEAN, name="clean.csv")
    if content == LINE_BREAK:
        expected[0]["text"] = ["café,\nold dog"]
    assert prepro(NAMED, content, name=name) == expected


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_spreadsheets_and_parquet(prepro, tmp_path, name):
    import pandas as pd

    frame = pd.DataFrame({"text": ["café, old dog", "null"], "category": ["billing", "outage"]})
    getattr(frame, "to_excel" if "xlsx" in name else "to_parquet")(tmp_path / name, index=False)
    assert prepro(NAMED, (tmp_path / name).read_bytes(), name=name) == prepro(NAMED, CLEAN, name="clean.csv")


def test_named_columns_for_choices_questions_groups_and_tags(prepro, tokenizer):
    columns = ", columns: {premise: story, question: ask, hypothesis: [a, b, c], label: right, group: doc, uid: id}"
    first, second = prepro(
        CHOICE + columns,
        "id,doc,story,ask,a,b,c,right\nx,d1,dog,what ?,good,bad,old,1\ny,d1,cat,how ?,new,,old,C\n",
        name="t.csv",
    )
    assert (first["uid"], first["group"], first["label"], second["label"], second["ruid"]) == (
        "x",
        "d1",
        1,
        1,
        ["a", "c"],
    )
    assert words(tokenizer, second["token_id"][1]) == "<s> cat how ? </s> </s> old </s>"
    [listed] = prepro(CHOICE, '{"premise": "dog", "hypotheses": ["good", "bad"], "label": 1}', name="t.jsonl")
    assert listed["olabel"] == [0, 1]
    [tagged] = prepro(TAGS, '{"words": ["dog", "today"], "label": ["O", "B-T"]}', name="t.jsonl")
    assert (tagged["label"], entry()["labels"]) == ([-1, 1, 0, -1], ["B-T", "O"])


def test_decimal_commas_are_read_unless_they_could_be_thousands(prepro):
    assert [r["label"] for r in prepro(VALUE, "text;label\ndog;3,5\ncat;1,250\nman;-2", name="t.csv")] == [
        3.5,
        1.25,
        -2,
    ]
    assert "line 3: '1,250' could have" in prepro(VALUE, "text;label\ndog;3\ncat;1,250\n", name="t.csv", fails=True)
    assert "line 3: '1.250' could have" in prepro(VALUE, "text;label\ndog;3,5\ncat;1.250\n", name="t.csv", fails=True)
    assert "line 1: 'nan' is not a number" in prepro(VALUE, [["0", "nan", "dog"]], fails=True)


def test_errors_are_listed_together_and_good_output_stays(prepro, tmp_path):
    definition = ONE + ", labels: [yes, no], events: 1"
    prepro(definition, [["0", "yes", "<e1>dog</e1>"]])
    before = {path.name: path.read_bytes() for path in (tmp_path / "data/tiny-roberta").iterdir()}
    rows = [
        ["0", "yes", "<e1>a</e1>"],
        ["1", "yse", "<e1>a</e1>"],
        ["2", "no"],
        ["0", "no", "<e1>a</e1>"],
        ["4", "no", "a"],
    ]
    error = prepro(definition, [*rows, ["5", "", "<e1>a</e1>"], ["6", "no", "<e1>a"]], fails=True)
    for expected in (
        "6 problems",
        "line 2: unknown label 'yse'. Did you mean 'yes'?",
        "line 3: 2 filled columns",
        "line 4: the uid '0' is already on line 1",
        "line 5: the task has events",
        "line 6: the row has no label",
        "line 7: <e1> is never closed",
    ):
        assert expected in error
    assert before == {path.name: path.read_bytes() for path in (tmp_path / "data/tiny-roberta").iterdir()}


@pytest.mark.parametrize(
    ("definition", "content", "cause"),
    [
        (ONE, "text,label\n", "no rows"),
        (ONE, "text,label\ndog,a\ncat,a\n", "1 different value"),
        (NAMED, "body,category\ndog,billing\n", "text"),
        (NAMED, "text,category\n,billing\n", "line 2: the text is empty"),
        (ONE, "text,label,uid,uid\ndog,a,1,2\ncat,b,2,1\n", "uid"),
        (TAGS + ", labels: [O, B]", "text,label\n\"['a', __import__('os').getcwd()]\",0 1\n", "not a list of strings"),
        (CHOICE + ", columns: {hypothesis: [a, b]}", "text,a,b,label\ndog,x,y,2\n", "position from 0"),
    ],
)
def test_bad_tables(prepro, definition, content, cause):
    assert cause in prepro(definition, content, name="t.csv", fails=True)


def test_a_missing_file_and_a_missing_model_are_named(run, tiny, tmp_path):
    assert "mt-dnn corpus timeml" in run("prepro", "--task_def", "timeml", "--model", tiny(), fails=True).err
    (tmp_path / "t.yml").write_text(f"tickets: {{{ONE}}}")
    assert run("prepro", "--task_def", "t.yml", "--model", tiny(), fails=True).err.endswith("`files` in the task.\n")
    assert "cannot load the model" in run("prepro", "--model", "./no/such/model", fails=True).err
    assert "not a model" in run("prepro", "--model", tmp_path, fails=True).err


def test_the_report_and_a_stratified_dev_split(run, tiny, tmp_path):
    rows = [[f"text {n}", "rare" if n < 20 else "common"] for n in range(200)] + [["text 0", "rare"]]
    write_rows(tmp_path / "train.tsv", [["text", "label"], *rows])
    write_rows(tmp_path / "test.tsv", [["text"], *([row[0]] for row in rows)])
    (tmp_path / "t.yml").write_text(f"t: {{{ONE}, dev_share: 0.2, files: {{train: train.tsv, test: test.tsv}}}}")
    outcome = run("prepro", "--task_def", "t.yml", "--model", tiny())
    assert entry()["splits"]["dev"]["label_counts"] == {"common": 36, "rare": 4}
    for expected in (
        "40 training rows are held out as dev",
        "1 duplicates",
        "201 unlabelled",
        "class_weights: balanced",
    ):
        assert expected in outcome.out
    assert "t (161 rows)" in run("train", "--task_def", "t.yml", "--data_dir", "data/tiny-roberta", "--epochs", 1).out


def test_a_dev_split_keeps_groups_whole(run, tiny, tmp_path):
    write_rows(tmp_path / "t_train.tsv", [[f"doc{n % 20}#{n}", str(n % 3), f"text {n}"] for n in range(100)])
    (tmp_path / "t.yml").write_text(f"t: {{{ONE}, group_by: uid_prefix}}")
    run("prepro", "--task_def", "t.yml", "--model", tiny(), "--root_dir", ".")
    train, dev = ({row["group"] for row in read_lines(f"tiny-roberta/t_{split}.json")} for split in ("train", "dev"))
    assert (len(train), len(dev), train & dev) == (17, 3, set())


@pytest.mark.slow
def test_training_refuses_data_made_otherwise_and_a_changed_source(train, preprocess, tiny, tmp_path):
    preprocess()
    flags, yml = ["--data_dir", "data/tiny-roberta"], tmp_path / "data/tasks.yml"
    assert "another tokenizer" in train("lasts", *flags, model=tiny("bert"), out="b", fails=True).err
    assert "lasts (24 rows)" in train("lasts", *flags, out="prepared").out
    with (tmp_path / "data/lasts_train.tsv").open("a") as file:
        file.write("new\tyes\tdog built\n")
    assert "lasts_train.tsv: has changed" in train("lasts", *flags, out="stale", fails=True).err
    assert "lasts (25 rows)" in train("lasts", out="fresh").out
    yml.write_text(yml.read_text().replace("[yes, no]", "[no, yes]"))
    assert "has the labels [yes, no], not [no, yes]" in train("lasts", *flags, out="c", fails=True).err


@pytest.mark.parametrize(
    "change", [{"token_id": [0, 9999, 2]}, {"label": 2}, {"label": None}, {"type_id": [0]}, {"token_id": "x"}]
)
def test_damaged_json_lines_are_named_by_line(train, preprocess, tmp_path, change):
    preprocess()
    path = tmp_path / "data/tiny-roberta/lasts_train.json"
    path.write_text(
        path.read_text() + json.dumps({"uid": "x", "label": 0, "token_id": [0, 9, 2], "type_id": [0, 0, 0]} | change)
    )
    assert "lasts_train.json, line 25" in train("lasts", "--data_dir", path.parent, out="b", fails=True).err


def test_the_demo_dev_and_test_rows_are_not_training_rows():
    for task in ("duration", "order"):
        texts = [
            {
                line.split("\t")[2].replace("<e1>", "").replace("</e1>", "")
                for line in (ROOT / f"data_utils/demo_data/{task}_{split}.tsv").read_text().splitlines()
            }
            for split in ("train", "dev", "test")
        ]
        assert all(texts) and not texts[0] & (texts[1] | texts[2])


def test_accents_are_composed_before_tokenising(tokenizer):
    tokenizer.backend.normalizer = None
    tokenizer.backend.add_tokens(["caf\u00e9"])
    task = TaskDef(data_format="PremiseOnly", task_type="Regression")
    rows = [make_example(Parts("0", "", text), task) for text in ("caf\u00e9", "cafe\u0301")]
    for _, record in RowEncoder(task, tokenizer, 16).encode(rows, "", Errors()):
        assert words(tokenizer, record["token_id"]) == "<s> caf\u00e9 </s>"
