from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import mt_dnn
from data_utils.tasks import task_type
from data_utils.tasks.definition import TaskDef
from mt_dnn.inference.evaluation import raw_outputs
from mt_dnn.modeling.checkpoint import load_model
from mt_dnn.runtime import Runtime
from tests.support.helpers import FILLER, read_lines


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 200), st.integers(1, 30), st.integers(0, 4), st.integers(0, 3))
def test_windows_fit_and_give_each_token_one_label_and_one_output(body, room, before, after):
    kind = task_type(TaskDef(data_format="Sequence", task_type="SequenceLabeling", labels=["a", "b"]))
    ids = list(range(before + body + after))
    record = {"uid": "", "token_id": ids, "type_id": ids, "label": ids, "body": [before, before + body]}
    parts = kind.in_windows(record := record | {"window": before + room + after})
    assert all(len(x["token_id"]) == before + min(room, body) + after for x in parts)
    assert kind.joined(record, [np.array(x["token_id"]) for x in parts]).tolist() == ids
    assert [tag for x in parts for tag in x["label"] if before <= tag < before + body] == ids[before : before + body]
    assert len(parts) <= 2 * body / room + 1


@pytest.mark.parametrize("truncate", ["premise", "ends", "windows"])
def test_the_end_of_a_long_document_counts_under_ends_and_windows(run, tiny, truncate):
    start = " ".join(FILLER * 3)
    Path("t.csv").write_text(f"text,label\n{start} good,a\n{start} bad,b\nthe dog,b\n")
    keys = f"data_format: PremiseOnly, task_type: Classification, truncate: {truncate}, dev_share: 0"
    Path("t.yml").write_text(f"t: {{{keys}, files: {{train: t.csv}}}}")
    flags = ["--task_def", "t.yml", "--model", tiny(), "--max_seq_len", 12, "--epochs", 1, "--adv_method", "alice"]
    run("train", *flags)
    good, bad = mt_dnn.Predictor.load("checkpoint").predict("t", [f"{start} good", f"{start} bad"])
    assert (good.probabilities == pytest.approx(bad.probabilities, abs=1e-6)) == (truncate == "premise")

    run("prepro", "--task_def", "t.yml", "--model", tiny(), "--max_seq_len", 12)
    model, records, cpu = load_model("checkpoint"), read_lines("data/tiny-roberta/t_train.json"), torch.device("cpu")
    as_in_training = model("t", model.heads["t"].collate(records, cpu)).detach().numpy()
    assert np.stack(raw_outputs(model, "t", records, Runtime(cpu))) == pytest.approx(as_in_training, abs=1e-5)
    run("prepro", "--task_def", "t.yml", "--model", tiny())
    run("train", *flags, "--data_dir", "data/tiny-roberta", "--output_dir", "cut_later")
    assert mt_dnn.Predictor.load("cut_later").predict("t", f"{start} good")[0].probabilities == pytest.approx(
        good.probabilities
    )
