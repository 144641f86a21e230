"""The contract of a task type. A new type needs a task here, in `TASKS` or `EXTRA`."""

import signal
from pathlib import Path

import pytest

from data_utils.task_loading import load_tasks
from data_utils.tasks import TASK_TYPES
from mt_dnn.modeling.heads import HEADS
from tests.support.helpers import METHODS, read_csv, read_json, read_lines, weights, write_tasks
from tests.support.interfering import at_update
from tests.support.modelling import assert_same

TABLES = {"train": "table.csv", "dev": "table_dev.csv"}
EXTRA = {
    "words": "data_format: MLM, task_type: MaskLM, files: {train: words.txt}",
    "topics": f"data_format: PremiseOnly, task_type: MultiLabel, columns: {{premise: context}}, files: {TABLES}",
    "where": f"data_format: CLUE_SPAN, task_type: Span, files: {TABLES}",
    "whether": f"data_format: CLUE_SPAN, task_type: SpanYN, columns: {{label: maybe}}, files: {TABLES}",
    "long": "data_format: PremiseOnly, task_type: Classification, truncate: windows, pooling: mean, "
    f"columns: {{premise: context, label: answer}}, files: {TABLES}",
}
TABLE = """context,question,answer,maybe,labels
the dog came today,what came,dog,dog,"good, new"
a cat left,what left,cat,,
the old man saw the new house and the old road and the new woman saw a cat today,what,cat,cat,good
the dog left,what came,dog,,new
"""


@pytest.mark.slow
def test_every_task_type_goes_through_every_command(run, tiny, tmp_path, monkeypatch):
    yml = write_tasks(tmp_path / "data", rows=(8, 4, 4))
    yml.write_text(yml.read_text() + "".join(f"{name}: {{{keys}}}\n" for name, keys in EXTRA.items()))
    Path("data/words.txt").write_text("the old man left the house\n" * 8)
    Path("data", TABLES["train"]).write_text(TABLE)
    Path("data", TABLES["dev"]).write_text(TABLE.replace("came", "went").replace("left", "saw").replace("the", "a"))
    tasks = load_tasks(str(yml))
    assert {task.task_type for task in tasks.values()} == set(TASK_TYPES) == set(HEADS)

    run("prepro", "--task_def", yml, "--model", tiny(), "--max_seq_len", 20)
    train = ["train", "--task_def", yml, "--data_dir", "data/tiny-roberta", "--epochs", 1, "--log_per_updates", 1]
    for method in METHODS:
        run(*train, "--adv_method", method, "--output_dir", method)
        lines = read_lines(f"{method}/metrics.jsonl")
        assert sorted(line["task"] for line in lines) == sorted(tasks)
        assert all(line["loss"] > 0 and ("loss_rise" in line) == (method != "none") for line in lines)
        assert all(tensor.isfinite().all() for tensor in weights(f"{method}/last").values())

    run(*train, "--adv_method", "text", "--adv_text_share", 1, "--output_dir", "text")
    assert all(line["text_loss"] != line["clean_loss"] for line in read_lines("text/metrics.jsonl"))
    assert all(tensor.isfinite().all() for tensor in weights("text/last").values())

    run(*train, "--adv_method", "symmetric", "--lora_rank", 2, "--output_dir", "adapters")
    assert all(line["grad_norm"] > 0 for line in read_lines("adapters/metrics.jsonl"))

    at_update(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGTERM))
    run(*train, "--adv_method", "pkg_adv", "--output_dir", "run", fails=True)
    run("train", "--resume", "--output_dir", "run")
    assert_same(weights("run/best"), weights("pkg_adv/best"), tolerance=0)

    for name, task in tasks.items():
        model, rows = ["--checkpoint", "run", "--task", name], task.files.get("dev", f"data/{name}_dev.tsv")
        if not TASK_TYPES[task.task_type].needs_label:
            assert "nothing to predict" in run("predict", *model, "--input", "data/words.txt", fails=True).err
            assert "cannot be exported" in run("export", *model, "--output_dir", name, fails=True).err
            continue
        run("predict", *model, "--input", rows, "--with_label", "--score", "s.json", "--output", "p.csv")
        assert read_json("s.json") == read_json(f"run/{name}_dev_scores_epoch_0.json") and len(read_csv("p.csv")) == 4
        run("score", "--task_def", yml, "--task", name, "--gold", rows, "--predictions", "p.csv", "--score", "m.json")
        scored = read_json("m.json")["metrics"]
        assert scored and scored == pytest.approx({x: read_json("s.json")["metrics"][x] for x in scored})
        assert "attack 0.1" in run("robustness", *model, "--input", rows, "--sizes", 0.1, "--steps", 1).out
        exported = run("export", *model, "--output_dir", name, fails=bool(task.events))
        assert ("Use --format onnx" if task.events else "outputs within") in exported.text
