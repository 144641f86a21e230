"""Weight averaging, layer decay, refitting and folds."""

import re
import signal
from pathlib import Path

import numpy as np
import pytest

from mt_dnn import TrainConfig
from mt_dnn.runtime import Runtime
from mt_dnn.training.step import TrainStep
from tests.support.helpers import TASKS, read_json, weights, write_rows, write_tasks
from tests.support.interfering import at_update
from tests.support.modelling import CPU, assert_same, build, records


@pytest.mark.slow
def test_the_best_model_is_the_weighted_mean_of_the_weights_after_each_update(train, run, monkeypatch):
    seen, update = [], TrainStep.update

    def noting(self, *args, **options):
        figures = update(self, *args, **options)
        seen.append({name: value.clone() for name, value in self.model.state_dict().items()})
        return figures

    monkeypatch.setattr(TrainStep, "update", noting)
    train("lasts", "--weight_average", 0.5)
    assert_same(weights("run/best"), {x: (seen[0][x] + 2 * seen[1][x] + 4 * seen[2][x]) / 7 for x in seen[0]}, 1e-6)
    assert_same(weights("run/last"), seen[2], tolerance=0)
    for split in ("dev", "test"):
        run("predict", "--checkpoint", "run", "--input", f"data/lasts_{split}.tsv", "--score", "s.json")
        assert read_json("s.json") == read_json(f"run/lasts_{split}_scores_epoch_0.json")
    train("lasts", "--ema_opt", 1, "--ema_gamma", 0.5, out="upstream")
    assert_same(weights("upstream/best"), weights("run/best"), tolerance=0)
    train("lasts", "--weight_average", out="alone")
    assert "weight_average: 0.995" in Path("alone/config.yml").read_text()


@pytest.mark.parametrize("family", ["roberta", "distilbert"])
def test_each_layer_learns_at_a_share_of_the_rate_above_it(deep, family):
    moves = []
    for decay in (1, 0.5):
        model = build(deep(family))
        before = {name: value.clone() for name, value in model.state_dict().items()}
        config = TrainConfig(optimizer="sgd", layer_decay=decay)
        TrainStep(model, {"lasts": None}, config, Runtime(CPU)).update("lasts", records(model, "lasts"), 0, 1.0)
        moves.append({name: float((value - before[name]).norm()) for name, value in model.state_dict().items()})
    shares = {"head:lasts": 1, "layer.2.": 1 / 2, "layer.1.": 1 / 4, "layer.0.": 1 / 8, "embeddings": 1 / 16}
    for part, share in shares.items():
        full, decayed = (sum(move for name, move in own.items() if part in name) for own in moves)
        assert decayed == pytest.approx(share * full, rel=1e-3) and full > 0


def test_layer_decay_refuses_layers_that_share_their_weights(train, tiny):
    assert "albert layers have no weights" in train("lasts", "--layer_decay", 0.9, model=tiny("albert"), fails=True).err


@pytest.mark.slow
def test_refit_is_training_on_the_joined_files_and_keeps_the_last_model(train, tmp_path):
    outcome = train("lasts", "--refit", "--epochs", 2, "--patience", 1)
    assert "lasts (31 rows)" in outcome.out and "--patience has no effect" in outcome.err
    assert list(read_json("run/results.json")["scores"]["lasts"]) == ["test"]
    assert_same(weights("run/best"), weights("run/last"), tolerance=0)
    rows = [line.split("\t") for x in ("train", "dev") for line in Path(f"data/lasts_{x}.tsv").read_text().splitlines()]
    write_rows(tmp_path / "data/lasts_train.tsv", [[str(n), *row[1:]] for n, row in enumerate(rows)])
    Path("data/tasks.yml").write_text(f"lasts: {{{TASKS['lasts']}, fixed_split: true}}")  # dev is among the rows now
    train("lasts", "--epochs", 2, out="joined")
    assert_same(weights("run/best"), weights("joined/last"), tolerance=0)


def test_refit_trains_on_dev_also_where_dev_is_not_asked_to_be_scored(train):
    assert "order (31 rows)" in train("lasts,order", "--refit", "--test_datasets", "lasts").out


def left_out(run, fold, task="lasts"):
    return read_json(f"{run}/fold_{fold}/{task}_dev_scores_epoch_1.json")


@pytest.mark.slow
def test_folds_keep_groups_whole_and_score_all_rows_together_with_an_error(train, run, tmp_path):
    yml = write_tasks(tmp_path / "data", ["lasts"])
    yml.write_text(f"lasts: {{{TASKS['lasts']}, group_by: uid_prefix}}")
    for split in ("train", "dev"):
        rows = [line.split("\t") for line in Path(f"data/lasts_{split}.tsv").read_text().splitlines()]
        write_rows(Path(f"data/lasts_{split}.tsv"), [[f"{split}{int(uid) // 3}#{uid}", *rest] for uid, *rest in rows])
    out = train("lasts", "--folds", 3, "--epochs", 2).out
    folds = [left_out("run", n) for n in range(3)]
    groups = [{uid.split("#")[0] for uid in fold["uids"]} for fold in folds]
    assert len({uid for fold in folds for uid in fold["uids"]}) == 31
    assert sum(map(len, groups)) == len(set().union(*groups)) == 11
    assert re.findall(r"lasts \((\d+) rows\)", out) == [str(31 - len(fold["uids"])) for fold in folds]
    scores = [fold["metrics"]["ACC"] for fold in folds]
    pooled = np.average(scores, weights=[len(fold["uids"]) for fold in folds])
    assert read_json("run/results.json")["scores"]["lasts"]["folds"]["ACC"] == pytest.approx(pooled)
    assert f"{pooled:.2f} ± {np.std(scores, ddof=1) / 3**0.5:.2f}" in out
    assert len(read_json("run/lasts_folds_answers.json")["gold"]) == 31
    assert not list(tmp_path.glob("run/**/*.safetensors")) and not list(tmp_path.glob("run/**/*test*"))
    with Path("data/lasts_train.tsv").open("a") as file:
        file.write("new\tyes\tthe dog built\n")
    assert "cannot resume" in run("train", "--resume", "--refit", "--output_dir", "run", fails=True).err
    assert "keeps no model" in run("info", "run").out
    assert "--resume --refit" in run("predict", "--checkpoint", "run", "--input", "data/lasts_dev.tsv", fails=True).err
    assert (
        "too few different groups or texts for 13 fold(s)" in train("lasts", "--folds", 13, out="many", fails=True).err
    )


@pytest.mark.slow
def test_without_groups_folds_share_out_each_class_and_keep_equal_texts_together(train, tmp_path):
    write_tasks(tmp_path / "data", ["lasts"])
    texts = [f"the {'dog ' * (n // 2)}left" for n in range(24)]
    rows = [[str(n), "yes" if n < 8 else "no", text] for n, text in enumerate(texts)]
    write_rows(Path("data/lasts_train.tsv"), rows[:20])
    write_rows(Path("data/lasts_dev.tsv"), rows[20:])
    train("lasts", "--folds", 2, "--epochs", 2)
    for fold in range(2):
        uids = list(map(int, left_out("run", fold)["uids"]))
        assert (len(uids), sum(n < 8 for n in uids)) == (12, 4) and all(n ^ 1 in uids for n in uids)


@pytest.mark.slow
def test_stopped_folds_go_on_and_refit_can_follow(train, run, monkeypatch):
    flags = ["order", "--folds", 2, "--epochs", 2, "--shared_context"]
    train(*flags, "--refit", out="whole")
    at_update(monkeypatch, 3, lambda: at_update(monkeypatch, 2, lambda: signal.raise_signal(signal.SIGTERM)))
    assert "--resume --output_dir run\n" in train(*flags, fails=True).err
    out = run("train", "--resume", "--output_dir", "run").out
    assert "Fold 1 of" not in out and "Fold 2 of 2" in out and "Resuming after update 3" in out
    assert left_out("run", 1, "order") == left_out("whole", 1, "order")
    assert "Fold " not in run("train", "--resume", "--output_dir", "run", "--refit").out
    assert read_json("run/results.json")["scores"] == read_json("whole/results.json")["scores"]
    assert list(read_json("run/results.json")["scores"]["order"]) == ["folds", "test"]
    assert_same(weights("run/best"), weights("whole/best"), tolerance=0)
    train("order", "--overwrite")
    assert not list(Path("run").glob("*fold*"))


@pytest.mark.slow
def test_folds_depend_neither_on_the_tokenizer_nor_on_sharing(train, tiny):
    write_tasks(Path("data"), ["order"], repeating=True)
    train("order", "--folds", 2, "--epochs", 2, "--batch_size", 16)
    train("order", "--folds", 2, "--epochs", 2, "--batch_size", 16, "--shared_context", model=tiny("bert"), out="other")
    assert left_out("run", 0, "order")["uids"] == left_out("other", 0, "order")["uids"]
