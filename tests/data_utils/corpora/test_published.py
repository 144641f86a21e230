"""The converters on the published files, which are looked for under $MT_DNN_TEST_DATA/data."""

import os
import re
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import pytest
import yaml

from data_utils.corpora import write_corpus

pytestmark = pytest.mark.skipif(not os.environ.get("MT_DNN_TEST_DATA"), reason="MT_DNN_TEST_DATA is not set")

DATA = Path(os.environ.get("MT_DNN_TEST_DATA", ""), "data")
CONTRAST = ("original_test", "perturbed_test", "contrast_test")
SIZES = {
    "mctaco": (3_055, 728, 9_442, 751, 646),
    "timeml": (1_035, 213, 1_003),
    "matres": (10_497, 2_239, 837, 239, 401, 640),
    "matres2": (8_919, 1_848, 698, 206, 361, 524),
    "tbdense": (4_032, 629, 1_427),
    "tea": (7_826, 1_520, 1_792),
    "mavenere": (134, 74, 54),
    "cosmosqa": (2_408, 577),
}


def table(path):
    return [line.split("\t") for line in path.read_text(encoding="utf-8").removesuffix("\n").split("\n")]


def published(name):
    return table(next(DATA.rglob(name)))


def marked(text):
    return re.findall("<e1>(.+?)</e1>", text) + re.findall("<e2>(.+?)</e2>", text)


def prefix(row):
    return row[0].rpartition("#")[0]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("corpora")


@pytest.fixture(scope="module")
def reports(folder):
    return {name: " ".join(write_corpus(name, folder, DATA).split()) for name in SIZES}


@pytest.fixture(scope="module")
def corpora(folder, reports):
    return {
        name: {path.stem.removeprefix(f"{name}_"): table(path) for path in folder.glob(f"{name}_*.tsv")}
        for name in reports
    }


@pytest.mark.parametrize("name", SIZES)
def test_split_sizes(corpora, reports, name):
    sizes = dict(zip(("train", "dev", "test", *CONTRAST), SIZES[name], strict=False))
    assert {split: len(rows) for split, rows in corpora[name].items()} == sizes
    assert f"Unresolved rows, left out: {4 if name.startswith('matres') else 0}" in reports[name]
    assert "checksum" not in reports[name]


@pytest.mark.parametrize(
    ("name", "splits", "total", "labels"),
    [
        ("mctaco", "train dev", 3_783, {"yes": 1_229}),
        ("mctaco", "test", 9_442, {"yes": 3_198}),
        ("timeml", "train dev", 1_248, {"yes": 789}),
        ("timeml", "test", 1_003, {"yes": 610}),
        ("matres", "train dev", 12_736, {"EQUAL": 440}),
        ("matres", "test", 837, {"BEFORE": 427, "AFTER": 271, "EQUAL": 30}),
        ("matres2", "test", 698, {"BEFORE": 427}),
        ("tbdense", "test", 1_427, {"VAGUE": 638, "BEFORE": 384, "AFTER": 274, "IS_INCLUDED": 53, "INCLUDES": 56}),
        ("tea", "train dev test", 11_138, {"entailment": 2_411}),
        ("mavenere", "train dev test", 262, {"BEFORE": 205, "SIMULTANEOUS": 25, "CONTAINS": 24}),
    ],
)
def test_label_counts(corpora, name, splits, total, labels):
    counts = Counter(row[1] for split in splits.split() for row in corpora[name][split])
    assert counts.total() == total
    assert {label: counts[label] for label in labels} == labels


@pytest.mark.parametrize("name", SIZES)
def test_rows_fit_the_task_definition(corpora, name):
    task = yaml.load((Path(__file__).parents[3] / "task_defs" / f"{name}.yml").read_text(), yaml.BaseLoader)[name]
    width = {"PremiseOnly": 3, "PremiseAndOneHypothesis": 4, "PremiseAndMultiHypothesis": 8}[task["data_format"]]
    tags = ["e1", "e2"][: int(task.get("events", 0))] + ["q"] * ("question" in task)
    assert set(corpora[name]) - {"train", "dev", "test"} == set(task.get("optional_splits", []))
    for rows in corpora[name].values():
        assert len({row[0] for row in rows}) == len(rows)
        for row in rows:
            assert len(row) == width and all(row)
            assert row[1] in task["labels"] if "labels" in task else row[2].count("1") == 1
            assert sorted(re.findall(r"</?(e1|e2|q)>", "\t".join(row))) == sorted(tags * 2)


@pytest.mark.parametrize("name", SIZES)
def test_no_group_or_text_is_in_two_splits(corpora, name):
    def keys(row):
        texts = row[2:] if name == "tea" else [row[3 if name == "cosmosqa" else 2]]
        return {prefix(row), *(re.sub(r"<q>.*</q>|</?e[12]>|\s", "", text) for text in texts)} - {""}

    splits = [
        {key for row in rows for key in keys(row)} for split, rows in corpora[name].items() if split not in CONTRAST
    ]
    for first, second in combinations(splits, 2):
        assert not first & second


def test_matres_marks_the_annotated_verbs(corpora):
    files = {name: published(f"{name}.txt") for name in ("timebank", "aquaint")}
    for uid, label, text in corpora["matres"]["train"] + corpora["matres"]["dev"]:
        document, name, line = re.fullmatch(r"(.+)#(\w+)-(\d+)", uid).groups()
        annotation = files[name][int(line) - 1]
        assert [document, *marked(text), label] == [*annotation[:3], annotation[5]]
    test = Counter((prefix(row), *marked(row[2])) for row in corpora["matres"]["test"])
    assert test == Counter(tuple(row[:3]) for row in published("platinum.txt"))


def test_matres2_is_matres_without_two_labels(corpora):
    for split in ("train", "dev", "test"):
        assert corpora["matres2"][split] == [row for row in corpora["matres"][split] if row[1] in ("BEFORE", "AFTER")]


@pytest.mark.parametrize(("name", "count"), [("matres", 239), ("matres2", 204)])
def test_contrast_groups_hold_one_original_and_its_edits(corpora, name, count):
    groups = defaultdict(list)
    for row in corpora[name]["contrast_test"]:
        groups[prefix(row)].append("#original" in row[0])
    assert len(groups) == count
    assert all(sum(originals) == 1 < len(originals) for originals in groups.values())


def test_timeml_marks_the_indexed_piece(corpora):
    events = [[row[0].split()[int(row[1])]] for row in published("test.formatted.txt")]
    assert [marked(row[2]) for row in corpora["timeml"]["test"]] == events


def test_mctaco_keeps_the_order_and_questions_of_the_test_file(corpora):
    test = corpora["mctaco"]["test"]
    assert [row[1] for row in test] == [row[3] for row in published("test_9442.tsv")]
    questions = {split: {row[2] for row in rows} for split, rows in corpora["mctaco"].items()}
    assert [len(questions[split]) for split in ("test", "original_test", "perturbed_test")] == [1_332, 100, 100]
    assert questions["original_test"] <= questions["test"]


def test_mavenere_does_not_reorder_pairs(corpora):
    texts = [row[2] for rows in corpora["mavenere"].values() for row in rows]
    assert sum(text.index("<e2>") < text.index("<e1>") for text in texts) == 47


def test_stand_in_splits_are_announced(reports):
    assert "train and dev divide valid.csv" in reports["cosmosqa"]
    assert "The release (train.jsonl and valid.jsonl) is not here" in reports["mavenere"]
