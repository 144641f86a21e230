"""No run is scored on what it, or the model that it starts from, has learnt."""

import json
import shutil
from pathlib import Path

import pytest

import mt_dnn
from tests.support.helpers import read_json, read_lines, write_rows

TEXTS = [f"the {a} {b} left" for a in ("old", "new", "good", "bad") for b in ("man", "woman", "dog", "cat", "house")]
PLAIN = "data_format: PremiseOnly, task_type: Classification, labels: [yes, no]"


def write(name, texts, uid="{n}"):
    Path("data").mkdir(exist_ok=True)
    rows = [[uid.format(n=n, half=n // 2), ("yes", "no")[n % 2], text] for n, text in enumerate(texts)]
    write_rows(Path(f"data/{name}.tsv"), rows)


@pytest.fixture
def train(run, tiny):
    def command(tasks, *flags, model=None, out="run", fails=False):
        Path("t.yml").write_text("".join(f"{name}: {{{PLAIN}{keys}}}\n" for name, keys in tasks.items()))
        fixed = ["--task_def", "t.yml", "--model", model or tiny(), "--epochs", 1, "--output_dir", out]
        return run("train", *fixed, *flags, fails=fails)

    return command


def trained_rows(run="run"):
    return {name: head["rows"] for name, head in read_json(f"{run}/results.json")["tasks"].items()}


@pytest.mark.slow
def test_rows_of_any_tasks_dev_or_test_are_left_out_counted_and_recorded(train):
    write("a_train", TEXTS[:10])
    write("a_dev", [TEXTS[0].upper() + "!", TEXTS[19]])
    write("b_train", TEXTS[10:])
    write("b_test", [*TEXTS[1:4], TEXTS[10]])
    outcome = train({"a": "", "b": ", dev_share: 0"})
    assert (
        "a train: 4 rows are left out, as they share a text, a context or a document with a dev, b test" in outcome.err
    )
    assert read_json("run/results.json")["overlaps"] == {"a": 4, "b": 2} and trained_rows() == {"a": 6, "b": 8}
    train({"a": ", fixed_split: true", "b": ", dev_share: 0, fixed_split: true"}, out="fixed")
    assert trained_rows("fixed") == {"a": 7, "b": 9}


@pytest.mark.slow
def test_a_document_is_kept_out_and_numbers_that_start_again_name_none(train):
    tasks = dict.fromkeys("ab", ", group_by: uid_prefix, dev_share: 0")
    for uid, left in (("doc{half}#{n}", 6), ("{half}#{n}", 8)):
        write("a_train", TEXTS[:8], uid)
        write("b_train", TEXTS[8:12], "other#{n}")
        write("b_test", TEXTS[12:14], uid)
        train(tasks, "--overwrite")
        assert trained_rows() == {"a": left, "b": 4}


def test_an_event_pair_is_kept_out_if_it_holds_a_sentence_of_another_tasks_test(train):
    long = "the old man and the old woman {} the new house"
    write("a_train", [f"{long.format('<e1>left</e1>')}. the dog <e2>came</e2>.", "<e1>left</e1> <e2>came</e2>"])
    write("b_train", ["the cat <e1>came</e1>", "the cat <e1>went</e1>"])
    write("b_test", [long.format("<e1>left</e1>").title().replace("E1", "e1") + " ."])
    train({"a": ", events: 2, dev_share: 0", "b": ", events: 1, dev_share: 0"})
    assert trained_rows() == {"a": 1, "b": 2}


def test_json_lines_without_text_are_checked_by_their_tokens(train, run, tiny):
    write("a_train", TEXTS[:10])
    write("a_dev", TEXTS[7:12])
    Path("t.yml").write_text(f"a: {{{PLAIN}}}")
    run("prepro", "--task_def", "t.yml", "--model", tiny())
    Path("data/tiny-roberta/manifest.json").unlink()
    for path in Path("data/tiny-roberta").glob("a_*.json"):
        rows = [{key: x for key, x in row.items() if key != "text"} for row in read_lines(path)]
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    train({"a": ""}, "--data_dir", "data/tiny-roberta")
    assert trained_rows() == {"a": 7}


def test_a_run_whose_rows_all_overlap_is_refused(train):
    write("a_train", TEXTS)
    write("a_dev", [*TEXTS, "a road"])
    assert "all the rows of a train share a text" in train({"a": ""}, fails=True).err


def test_the_training_file_as_dev_is_predicted_but_not_scored(train):
    write("a_train", TEXTS)
    assert "holds the training rows" in train({"a": ", files: {train: data/a_train.tsv, dev: data/a_train.tsv}"}).err
    assert trained_rows() == {"a": 20} and read_json("run/results.json")["scores"] == {"a": {"dev": {}}}


@pytest.mark.slow
def test_a_later_run_is_not_scored_on_what_its_start_has_learnt(train, run):
    write("a_train", TEXTS[:8])
    write("a_dev", TEXTS[16:])
    train({"a": ""}, out="first")
    write("a_train", TEXTS[8:12])
    train({"a": ""}, model="first", out="second")
    write("a_train", TEXTS[12:16])
    write("a_dev", [TEXTS[0], TEXTS[9], *TEXTS[16:]])
    assert "a dev: 2 of its 6 rows are not scored" in train({"a": ""}, model="second").err
    assert len(read_json("run/a_dev_answers.json")["gold"]) == 4
    assert len(read_json("run/a_dev_scores_epoch_0.json")["uids"]) == 6
    shutil.rmtree("second")
    assert "2 of its 6 rows are not scored" in run("train", "--resume", "--output_dir", "run").err


def test_a_tagger_still_tags_the_rows_that_it_is_not_scored_on(run, tiny):
    Path("a.conll").write_text("the O\nmonday B-TIME\n")
    Path("b.conll").write_text("a O\ntoday B-TIME\n")
    for files, model, out in (("train: a.conll", tiny(), "first"), ("train: b.conll, dev: a.conll", "first", "run")):
        Path("t.yml").write_text(f"a: {{data_format: Sequence, task_type: SequenceLabeling, files: {{{files}}}}}")
        run("train", "--task_def", "t.yml", "--model", model, "--epochs", 1, "--output_dir", out)
    scored = read_json("run/a_dev_scores_epoch_0.json")
    assert scored["metrics"] == {} and len(scored["labels"][0]) == 2


def test_copies_are_left_out_and_test_rows_do_not_become_dev_rows(train):
    write("a_train", TEXTS)
    write("a_test", [*(f"Re: {text}" for text in TEXTS[:2]), *TEXTS[2:10]])
    train({"a": ""})
    assert read_json("run/results.json")["overlaps"] == {"a": 10}
    assert min(map(int, read_json("run/a_dev_scores_epoch_0.json")["uids"])) >= 10


def test_rows_that_are_only_predicted_cost_no_training_rows(train):
    write("a_train", TEXTS)
    write_rows(Path("data/a_test.tsv"), [[str(n), text] for n, text in enumerate(TEXTS[:12])])
    train({"a": ", files: {training: data/a_train.tsv, test: data/a_test.tsv, own_test: data/a_train.tsv}"})
    assert trained_rows()["a"] + len(read_json("run/a_dev_answers.json")["gold"]) == 20


def test_a_task_that_is_not_to_be_scored_keeps_all_its_rows(train):
    for name, texts in (
        ("a_train", TEXTS[:6]),
        ("a_testing", TEXTS[6:8]),
        ("b_train", TEXTS[8:18]),
        ("b_dev", TEXTS[18:]),
    ):
        write(name, texts)
    train({"a": ", split_names: [train, testing]", "b": ""}, "--test_datasets", "a")
    assert trained_rows() == {"a": 6, "b": 10} and list(read_json("run/results.json")["scores"]["a"]) == ["testing"]


def test_no_rows_are_held_out_for_a_start_that_hides_its_rows_but_unlabelled_text_is_no_leak(train, run, tiny):
    write("a_train", TEXTS)
    Path("m.txt").write_text("\n".join(TEXTS))
    Path("m.yml").write_text("m: {data_format: MLM, task_type: MaskLM, files: {train: m.txt}}")
    run("train", "--task_def", "m.yml", "--model", tiny(), "--epochs", 1, "--output_dir", "adapted")
    assert "held out as dev" in train({"a": ""}, model="adapted", out="first").out
    Path("first/best/fingerprints.npy").unlink()
    assert "does not say on which rows" in train({"a": ""}, model="first", fails=True).err


def test_a_footer_relates_no_event_rows(train):
    write("a_train", [f"<e1>{text}</e1>. the old man and the old woman left the new house." for text in TEXTS])
    assert "held out as dev" in train({"a": ", events: 1"}).out


def test_runs_of_the_users_that_are_named_like_folds_are_not_deleted(train):
    write("a_train", TEXTS)
    train({"a": ""}, out="run/fold_0")
    assert "already holds a run" in train({"a": ""}, fails=True).err and Path("run/fold_0/best").is_dir()


def test_validation_is_dev_and_an_unknown_name_is_refused(train, tiny):
    write("a_train", TEXTS[:10])
    write("a_validation", TEXTS[10:14])
    write("a_holdout", TEXTS[14:])
    train({"a": ""})
    results = read_json("run/results.json")
    assert trained_rows() == {"a": 10} and results["best_score"] == results["scores"]["a"]["validation"]["ACC"]
    refusal = "a split called 'holdout', which does not say what it is for"
    assert refusal in train({"a": ", split_names: [train, holdout]"}, out="b", fails=True).err
    rows = [{"text": text, "label": "yes"} for text in TEXTS]
    with pytest.raises(mt_dnn.InputError, match=refusal):
        config = mt_dnn.TrainConfig(task_def="t.yml", init_checkpoint=tiny(), output_dir="c")
        mt_dnn.train(config, {"train": rows[:9], "holdout": rows[9:]})


@pytest.mark.slow
def test_cached_rows_are_never_rewritten_and_soft_labels_outlast_other_commands(train, run, tiny):
    write("a_train", TEXTS[:10])
    write("a_dev", TEXTS[10:])
    train({"a": ""})
    cached = {path: path.stat().st_mtime_ns for path in Path("data/.token_cache").rglob("*.json")}
    prepro, rows = ["prepro", "--task_def", "t.yml", "--model", tiny()], "data/tiny-roberta/a_train.json"
    run(*prepro)
    run("predict", "--checkpoint", "run", "--input", rows, "--soft_labels", rows)
    soft = [row["softlabel"] for row in read_lines(rows)]
    train({"a": ""}, "--max_seq_len", 5, out="short")
    write("a_train", [*TEXTS[:10], "a road", "a man"])
    run(*prepro, "--max_seq_len", 5)
    assert [row.get("softlabel") for row in read_lines(rows)] == [*soft, None, None]
    Path("t.yml").write_text(f"a: {{{PLAIN.replace('yes, no', 'no, yes')}}}")
    assert "holds soft labels" in run(*prepro, fails=True).err and read_lines(rows)[0]["softlabel"] == soft[0]
    assert cached and {path: path.stat().st_mtime_ns for path in cached} == cached


def test_a_long_rows_windows_do_not_read_the_row_again(run, tiny, monkeypatch):
    from data_utils.tokens.records import RecordFile

    reads, at = [], RecordFile.at
    monkeypatch.setattr(RecordFile, "at", lambda file, offset: reads.append(offset) or at(file, offset))
    Path("a.conll").write_text("the O\nmonday B-TIME\n" * 400)
    Path("t.yml").write_text(
        "a: {data_format: Sequence, task_type: SequenceLabeling, dev_share: 0, files: {train: a.conll}}"
    )
    out = run(
        "train", "--task_def", "t.yml", "--model", tiny(), "--epochs", 1, "--max_seq_len", 16, "--output_dir", "run"
    ).out
    assert "a (80 rows)" in out and len(reads) == 1
