"""The converters, on small files written here in each benchmark's format."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from data_utils.corpora import CORPORA, write_corpus
from data_utils.corpora.commonsense import durations, storycloze
from data_utils.corpora.corpus import Row, hold_out
from data_utils.errors import InputError

REPOSITORY = Path(__file__).parents[3]
DOCUMENT = """<TimeML><EXTRAINFO>Ferry <EVENT eid="e9">news</EVENT></EXTRAINFO><TEXT>
Café owners slept. Dr. Vale of Vale &amp; Co. <EVENT class="X" eid="e1">boarded</EVENT> the
ferry <TIMEX3 tid="t1">today</TIMEX3>. It<EVENT eid="e2" class="X"> sailed</EVENT> north. Gulls followed.
</TEXT><MAKEINSTANCE eventID="e1" eiid="ei2"/><MAKEINSTANCE eiid="ei1" eventID="e2"/></TimeML>"""
PASSAGE = "Dr. Vale of Vale & Co. <{0}>boarded</{0}> the ferry today. It <{1}>sailed</{1}> north."
PAIR_TOKENS = "Al///al///N///B 's///'s///P///B won///win///V///E1 ////////N///M lost///lose///V///E2 .///.///.///A"
VAL_2018 = "cloze_test_val__winter2018-cloze_test_ALL_val - 1 - 1.csv"
TEST_2016 = "cloze_test_test__spring2016 - cloze_test_ALL_test.csv"


class Workspace:
    def __init__(self, folder):
        self.source, self.output = folder / "source", folder / "output"
        self.source.mkdir()

    def put(self, name, *lines):
        path = self.source / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")

    def put_csv(self, name, *rows):
        with (self.source / name).open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(rows)

    def convert(self, name, **options):
        return " ".join(write_corpus(name, self.output, self.source, **options).split())

    def rows(self, *names):
        texts = [(self.output / f"{name}.tsv").read_text(encoding="utf-8") for name in names]
        return [line.split("\t") for text in texts for line in text.splitlines()]


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def mctaco(work):
    work.put("dev_3783.tsv", *(f"Bo baked {n} pies.\tHow long?\t120 minutes\tyes\tDuration" for n in range(5)))
    work.put("test_9442.tsv", '"Go," Bo said 60 seconds in.\tHow often?\tnone\tno\tFrequency')
    return work


@pytest.fixture
def matres(work):
    work.put("wsj_0006.tml", DOCUMENT)
    work.put("timebank.txt", "wsj_0006\tboarded\tsailed\t2\t1\tBEFORE")
    work.put("aquaint.txt", "wsj_0006\tsailed\tboarded\t1\t2\tVAGUE")
    work.put("testset-temprel.xml", pairs_xml("DOCID", ("d", "EQUAL"), ("d", "AFTER")))
    return work


def pairs_xml(key, *pairs):
    elements = (f'<SENTENCE {key}="{name}" LABEL="{label}">{PAIR_TOKENS}</SENTENCE>' for name, label in pairs)
    return f"<DATA>{''.join(elements)}</DATA>"


def story(uid, hero, *answer):
    return [
        uid,
        f"{hero} woke.",
        'He said, "Rain."',
        "He found\na coat.",
        "He left.",
        "He kept dry.",
        "He flew.",
        *answer,
    ]


def maven_document(name, **relations):
    def event(uid, *mentions):
        return {"id": uid, "mention": [{"sent_id": sentence, "offset": offset} for sentence, offset in mentions]}

    return json.dumps(
        {
            "id": name,
            "tokens": [["They", "gave", "up", "after", "storms"], ["Storms", "passed"]],
            "events": [event("EVENT_a", (0, [1, 3])), event("EVENT_b", (0, [4, 5]), (1, [0, 1]))],
            "TIMEX": [{"id": "TIME_a", "mention": "after", "sent_id": 0, "offset": [3, 4]}],
            "temporal_relations": relations,
        }
    )


def test_import_is_light():
    code = "import sys, data_utils.corpora; assert not {'torch', 'mt_dnn', 'pooch', 'sentencex'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY, check=True)


@pytest.mark.parametrize("name", CORPORA)
def test_each_corpus_has_a_task_definition(name):
    assert list(yaml.safe_load((REPOSITORY / "task_defs" / f"{name}.yml").read_text(encoding="utf-8"))) == [name]


def test_hold_out_depends_on_names_alone():
    rows = [Row(str(number), "", (), group) for number, group in enumerate("abcdefghij" * 2)]
    for order in (rows, rows[::-1]):
        rest, held = hold_out(order)
        assert sorted(row.group for row in held) == ["d", "d", "j", "j"]
        assert len(rest) == 16


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("120 minutes", "2 hours"),
        ("60 Seconds ago", "1 minute ago"),
        ("every 0.5 hours", "every 30 minutes"),
        (".5 day", "12 hours"),
        ("for 18 months or so", "for 1.5 years or so"),
        ("30 days", "1 month"),
        ("1,000 years", "10 centuries"),
    ],
)
def test_durations_take_their_largest_unit(text, expected):
    assert durations.normalize(text) == expected


@pytest.mark.parametrize(
    "text",
    ["2 hours", "0 days", "0.01 seconds", "30 to 90 minutes", "30-90 minutes", "7 days a week", "10:30 hours", "days"],
)
def test_other_durations_stay(text):
    assert durations.normalize(text) == text


def test_mctaco_keeps_quotes_and_none(mctaco):
    report = mctaco.convert("mctaco")
    assert mctaco.rows("mctaco_test")[0][1:] == ["no", '"Go," Bo said 60 seconds in. <q>How often?</q>', "none"]
    assert [len(mctaco.rows(f"mctaco_{split}")) for split in ("train", "dev")] == [4, 1]
    for expected in ("Credit: Ben Zhou", "Terms:", "papers 9,442", "checksum is not the published", "No contrast"):
        assert expected in report


def test_mctaco_normalises_answers_only(mctaco):
    assert "normalised in 5 answers" in mctaco.convert("mctaco", normalize_durations=True)
    assert mctaco.rows("mctaco_dev")[0][3] == "2 hours"
    assert "60 seconds" in mctaco.rows("mctaco_test")[0][2]


def test_mctaco_contrast_sets(mctaco):
    header = "index\tsentence1\tsentence2\tlabel"
    mctaco.put("original.tsv", header, "0\tWhen it rang, Bo ran. How far did Mr. Bo go?\ta mile\tyes")
    mctaco.put("changed.tsv", header, "0\tBo sat  For how long?\ta year\tno ", "1\tBo sat. And then?\the rose\tyes")
    mctaco.convert("mctaco")
    assert [row[1:3] for row in mctaco.rows("mctaco_original_test", "mctaco_perturbed_test")] == [
        ["yes", "When it rang, Bo ran. <q>How far did Mr. Bo go?</q>"],
        ["no", "Bo sat <q>For how long?</q>"],
        ["yes", "<q>Bo sat. And then?</q>"],
    ]
    (mctaco.source / "changed.tsv").unlink()
    assert f"Left from an earlier run: {mctaco.output / 'mctaco_original_test.tsv'}" in mctaco.convert("mctaco")


def test_timeml_joins_pieces_and_keeps_a_sentence_together(work):
    work.put(
        "train.formatted.txt", "gla ##cier ##s melted and slid\t3\tx\t0\t1", "glaciers melt ##ed and slid\t4\tx\t0\t0"
    )
    work.put("test.formatted.txt", '" it th ##aw ##ed\t3\tx\t0\t1')
    assert "too few rows" in work.convert("timeml")
    assert [row[1:] for row in work.rows("timeml_train", "timeml_test")] == [
        ["yes", "glaciers <e1>melted</e1> and slid"],
        ["no", "glaciers melted and <e1>slid</e1>"],
        ["yes", '" it <e1>thawed</e1>'],
    ]


def test_matres_reads_instance_numbers(matres):
    matres.convert("matres")
    assert [row[1:] for row in matres.rows("matres_train")] == [
        ["BEFORE", PASSAGE.format("e1", "e2")],
        ["VAGUE", PASSAGE.format("e2", "e1")],
    ]
    assert matres.rows("matres_test")[0][1:] == ["EQUAL", "Al's <e1>won</e1> / <e2>lost</e2>."]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("wsj_0006\tboarded\tsailed\t0\t1\tAFTER", "wsj_0006 has no event instance ei0"),
        ("wsj_0006\tboarded\tsank\t2\t1\tAFTER", "wsj_0006 has boarded and sailed there, not boarded and sank"),
        ("wsj_0006\tsailed\tsailed\t1\t1\tEQUAL", "wsj_0006 has e2 and e2 on the same word"),
        ("memo\tboarded\tsailed\t2\t1\tAFTER", "memo is not a TimeBank, AQUAINT or Platinum document"),
    ],
)
def test_matres_reports_unresolved_rows(matres, line, cause):
    matres.put("aquaint.txt", line)
    assert f"left out: 1 aquaint.txt, line 1: {cause}" in matres.convert("matres")
    assert len(matres.rows("matres_train")) == 1


def test_two_class_contrast_groups_keep_an_original_and_an_edit(matres):
    matres.put("Platinum_subset_original.xml", pairs_xml("UNITID", (1, "BEFORE"), (2, "VAGUE"), (3, "AFTER")))
    edits = pairs_xml("UNITID", (1, "AFTER"), (1, "EQUAL"), (2, "AFTER"), (3, "VAGUE"))
    matres.put("Platinum_subset_perturbed.xml", edits)
    matres.convert("matres2")
    assert [row[:2] for row in matres.rows("matres2_contrast_test")] == [
        ["1#original-1", "BEFORE"],
        ["1#edit-1", "AFTER"],
    ]
    assert [row[1] for row in matres.rows("matres2_train", "matres2_test")] == ["BEFORE", "AFTER"]


def test_tbdense_reads_event_ids_and_drops_times(work):
    work.put("NYT19980212.0019.tml", DOCUMENT)
    work.put(
        "TimebankDense.T3.txt", *(f"NYT19980212.0019\t{link}" for link in ("e2\te1\tii", "e1\tt0\tb", "e9\te1\tv"))
    )
    assert "line 3: NYT19980212.0019 has no event e9 in its text" in work.convert("tbdense")
    assert [row[1:] for row in work.rows("tbdense_dev")] == [["IS_INCLUDED", PASSAGE.format("e2", "e1")]]


def test_tea_keeps_chains_of_pairs_together(work):
    pairs = [
        f"{n} {a},{n} {b},1,t,a" for n in range(10) for a, b in (("ran", "runs"), ("sat", "sits"), ("sits", "runs"))
    ]
    work.put("TEA.txt", "sentence_1,sentence_2,label,tense,aspect", *pairs)
    work.convert("tea")
    splits = [work.rows(f"tea_{split}") for split in ("train", "dev", "test")]
    assert [(len(rows), len({row[2][0] for row in rows})) for rows in splits] == [(18, 6), (6, 2), (6, 2)]


def test_storycloze_drops_test_stories_from_training(work):
    header = [*storycloze.COLUMNS, storycloze.ANSWER]
    work.put_csv(VAL_2018, header, *(story(f"v{n}", f"Hero {n}", 1) for n in range(5)), story("again", "AL", 2))
    work.put_csv("cloze_test_val__spring2016 - cloze_test_ALL_val.csv", header, story("old", "Cy", 1))
    work.put_csv(TEST_2016, header, story("t", "Al", 2))
    assert "also in test: 1." in work.convert("storycloze")
    assert sorted(row[0] for row in work.rows("storycloze_train", "storycloze_dev")) == [f"v{n}" for n in range(5)]
    assert work.rows("storycloze_test") == [
        ["t", "0,1", "0,1", 'Al woke. He said, "Rain." He found a coat. He left.', "He kept dry.", "He flew."]
    ]


def test_storycloze_test_set_without_answers(work):
    work.put_csv(VAL_2018, [*storycloze.COLUMNS, storycloze.ANSWER], story("v", "Bo", 1))
    work.put_csv("cloze_test_test__winter2018.csv", storycloze.COLUMNS, story("t", "Al"))
    work.convert("storycloze")
    assert work.rows("storycloze_test")[0][:3] == ["t", "0,1", ""]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([story("t", "Al", 3)], "label '3' is not one of 1, 2"),
        ([story("t", "Al", 1), story("t", "Bo", 1)], "story id t is used twice"),
        ([story("", "Al", 1)], "InputStoryid is empty"),
        ([story("t", "Al")], "expected 8 columns, found 7"),
    ],
)
def test_storycloze_errors(work, rows, message):
    for name in (VAL_2018, TEST_2016):
        work.put_csv(name, [*storycloze.COLUMNS, storycloze.ANSWER], *rows)
    with pytest.raises(InputError, match=message):
        work.convert("storycloze")


def test_cosmosqa_uses_the_official_split_when_it_is_there(work):
    header = ["id", "context", "question", "answer0", "answer1", "answer2", "answer3", "label"]
    work.put_csv("valid.csv", header, *([n, f"I ate {n // 2} , then slept .", "Why ?", *"abcd", 2] for n in range(10)))
    assert "There is no train.csv" in work.convert("cosmosqa")
    assert [len(work.rows(f"cosmosqa_{split}")) for split in ("train", "dev")] == [8, 2]

    work.put_csv("train.csv", header, [0, "I ran .", "Why ?", *"abcd", 0], [1, "I hid .", " ", *"abcd", 0])
    work.put("test.jsonl", json.dumps(dict(zip(header, ["x", "I sang .", "When ?", *"abcd"], strict=False))))
    assert "train.csv, line 3: question holds no text" in work.convert("cosmosqa")
    assert len(work.rows("cosmosqa_dev")) == 10
    assert [row[1:] for row in work.rows("cosmosqa_train", "cosmosqa_test")] == [
        ["0,1,2,3", "1,0,0,0", "I ran . <q>Why ?</q>", *"abcd"],
        ["0,1,2,3", "", "I sang . <q>When ?</q>", *"abcd"],
    ]


def test_mavenere_keeps_the_head_as_first_event(work):
    relations = {"BEFORE": [["EVENT_b", "EVENT_a"], ["TIME_a", "EVENT_a"]], "OVERLAP": [["EVENT_a", "EVENT_z"]]}
    work.put("train.jsonl", *(maven_document(f"d{n}", CONTAINS=[["EVENT_a", "EVENT_b"]]) for n in range(5)))
    work.put("valid.jsonl", maven_document("v", **relations))
    assert "valid.jsonl, line 1: EVENT_a OVERLAP EVENT_z names an unknown event" in work.convert("mavenere")
    assert [row[1:] for row in work.rows("mavenere_test")] == [
        ["BEFORE", "They <e2>gave up</e2> after <e1>storms</e1>"]
    ]
    assert len(work.rows("mavenere_train")) == 4


@pytest.mark.parametrize(
    ("line", "message"),
    [("{", "not valid JSON"), ("[]", "expected an object with id"), (maven_document("d", BEFORE=[1]), "schema")],
)
def test_mavenere_errors(work, line, message):
    work.put("example_few_shot.jsonl", line)
    with pytest.raises(InputError, match=f"example_few_shot.jsonl, line 1: .*{message}"):
        work.convert("mavenere")


@pytest.mark.parametrize(("name", "address"), [("storycloze", "cs.rochester.edu"), ("mavenere", "tsinghua.edu.cn")])
def test_manual_downloads_say_where_to_go(work, name, address):
    for source in (None, work.source):
        with pytest.raises(InputError, match=f"{address}.*--source"):
            write_corpus(name, work.output, source)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\tb\tc\tyes\td\na\tb\n", ", line 2: expected 5 columns"),
        (b"a\tb\tc\tmaybe\td\n", ", line 1: the label 'maybe' is not one of no, yes"),
        (b"a\tb\t\tyes\td\n", ", line 1: column 3 is empty"),
        (b"a\tb\tc\tyes\td\n\xff\n", ", line 2: this is not UTF-8"),
        (b"", ": the file is empty"),
    ],
)
def test_a_damaged_table_writes_nothing(mctaco, content, message):
    (mctaco.source / "test_9442.tsv").write_bytes(content)
    with pytest.raises(InputError, match=f"test_9442.tsv{message}"):
        mctaco.convert("mctaco")
    assert not mctaco.output.exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wsj_0006.tml", "<TimeML>\n<TEXT></TimeML>", "line 2: this is not well-formed"),
        ("wsj_0006.tml", "<TimeML/>", "no <TEXT>"),
        ("wsj_0006.tml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "declares entities"),
        ("testset-temprel.xml", "<DATA/>", "no <SENTENCE>"),
        ("testset-temprel.xml", pairs_xml("DOCID", ("d", "AFTER")).replace("E2", "A"), "one E2 token"),
        ("testset-temprel.xml", "<DATA><SENTENCE>word</SENTENCE></DATA>", "'word' in <SENTENCE> 1"),
    ],
)
def test_damaged_xml(matres, name, content, message):
    matres.put(name, content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        matres.convert("matres")


def test_a_split_that_cannot_be_written_leaves_the_others_alone(mctaco):
    (mctaco.output / "mctaco_test.tsv").mkdir(parents=True)
    (mctaco.output / "mctaco_train.tsv").write_text("old")
    with pytest.raises(InputError, match="is a folder"):
        mctaco.convert("mctaco")
    assert sorted(path.name for path in mctaco.output.iterdir()) == ["mctaco_test.tsv", "mctaco_train.tsv"]
    assert mctaco.rows("mctaco_train") == [["old"]]


def test_bad_arguments(work):
    with pytest.raises(InputError, match="Did you mean 'mctaco'"):
        work.convert("mc-taco")
    with pytest.raises(InputError, match="for mctaco only"):
        work.convert("timeml", normalize_durations=True)
    with pytest.raises(InputError, match=r"no TEA\.txt anywhere.*Get it from https://"):
        work.convert("tea")
    with pytest.raises(InputError, match="absent is not a folder"):
        write_corpus("tea", work.output, work.source / "absent")
