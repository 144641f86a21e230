"""`python -m experiments.word_swaps`: what each method keeps of its score under misspellings and synonyms."""

import csv
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from data_utils.errors import InputError, one_of
from data_utils.files import write_text
from data_utils.rows.examples import labelled_examples
from data_utils.settings import Settings
from data_utils.task_loading import comma_list, load_tasks
from experiments.general_data import WNUT, found
from experiments.small_files.draws import pairs
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.config import TrainConfig
from mt_dnn.console.logs import silenced
from mt_dnn.run.folder import RunFolder
from mt_dnn.runtime import Runtime, keep_freed_memory
from mt_dnn.study.report.document import Table
from mt_dnn.study.robustness import score_under_attacks
from mt_dnn.study.settings import Attacks
from mt_dnn.training.data.loading import load_data
from mt_dnn.training.trainer import Trainer

TASKS = Path(__file__).parent / "recipes" / "tasks" / "word_swaps.yml"
COLUMNS = ["split", "set", "method", "seed", "trial", "value"]
SECONDS = "seconds"  # of processor time for the updates, in the column `trial`
SETTINGS = {"init_checkpoint": "sentence-transformers/all-MiniLM-L6-v2", "batch_size": 32, "precision": "fast"}
SETS: dict[str, dict[str, Any]] = {
    "banking77": {"head_init": "fitted", "learning_rate": 3e-4, "epochs": 3},
    "timeml": {"shared_context": True, "learning_rate": 2e-4, "epochs": 6},
    "wnut17": {"learning_rate": 5e-4, "epochs": 3},
}
TRAINED_ROWS = {"banking77": 2000, "timeml": 1035, "wnut17": 1200}
SCORED_ROWS, SEARCHED_ROWS, TRIES = 1000, 200, 8
UNBOUNDED = {"adv_p_norm": "l2", "adv_epsilon": 100, "adv_noise_var": 0}  # unset, the noise would be a tenth of ε
METHODS: dict[str, dict[str, Any]] = {
    **{name: {"adv_method": name} for name in ("none", "text", "random_text", "rdrop")},
    "sign_0.1": {"adv_method": "pgd", "adv_rule": "steepest", "adv_epsilon": 0.1},
    "freelb_10": {"adv_method": "freelb", "adv_k": 10, "adv_step_size": 0.03} | UNBOUNDED,
}


class WordSwapsConfig(Settings):
    """Train MiniLM with several methods, and try each model on word lists that no training has seen."""

    source: Path | None = None
    """A folder with banking77/, WNUT-17's files and ppdb_synonyms.txt, at any depth. Unset: only print the table."""
    root_dir: Path = Path("data")
    """Holds the files of `mt-dnn corpus timeml`."""
    misspellings: Path = Path("codespell_lib/data/dictionary.txt")
    """codespell's dictionary."""
    split: Literal["dev", "test"] = "test"
    """dev is for choosing settings."""
    sets: str = ",".join(SETS)
    """Comma list."""
    methods: str = "none,text"
    """Comma list."""
    seeds: str = "1,2,3"
    """Comma list."""
    results: Path = Path(__file__).parent / "results" / "word_swaps.csv"
    """Each run is added to this file as it finishes. Runs that it holds are skipped."""


def _lines(name: str, split: str, source: Path, root_dir: Path) -> list[str]:
    """A split as canonical TSV, in a fixed random order. Banking77's dev rows are the last of its training file."""
    if name == "timeml":
        return (root_dir / f"timeml_{split}.tsv").read_text(encoding="utf-8").splitlines()
    if name == "wnut17":
        examples = labelled_examples(found(source, WNUT[split]), load_tasks(str(TASKS))[name])
        rows = [(x.parts.label, repr(list(x.parts.words))) for x in examples]
    else:
        path = found(source, "banking77/test.csv" if split == "test" else "banking77/train.csv")
        rows = [(label, " ".join(text.split())) for text, label in pairs(path)]
    random.Random(0).shuffle(rows)
    lines = [f"{n}\t{label}\t{text}" for n, (label, text) in enumerate(rows)]
    return lines[::-1] if split == "dev" else lines


def _run(name: str, method: str, seed: int, config: WordSwapsConfig, folder: Path) -> Iterator[tuple[str, float]]:
    assert config.source
    for split, count in (("train", TRAINED_ROWS[name]), (config.split, SCORED_ROWS)):
        lines = _lines(name, split, config.source, config.root_dir)[:count]
        write_text(folder / f"{name}_{split}.tsv", "".join(f"{line}\n" for line in lines))
    task = load_tasks(str(TASKS))[name]
    own = {"task_def": TASKS, "root_dir": folder, "output_dir": folder / "run", "seed": seed, "refit": True}
    settings = TrainConfig.model_validate(SETTINGS | SETS[name] | METHODS[method] | own | {"eval_per_epochs": 100})
    runtime = Runtime.alone(settings)
    trainer = Trainer(settings, load_data(settings, {name: task}), RunFolder(settings), runtime, keep="nothing")
    began = time.process_time()
    trainer.fit()
    yield SECONDS, time.process_time() - began
    model, path = trainer.model, folder / f"{name}_{config.split}.tsv"
    lists = (config.misspellings, found(config.source, "ppdb_synonyms.txt"))
    metrics = task.metric_meta or []
    for rows, prefix in ((None, ""), (SEARCHED_ROWS, "sample ")):
        attacks = Attacks(sizes=(), typos=(), substitutions=lists, tries=TRIES if rows else 0, rows=rows)
        for condition, answers, _ in score_under_attacks(model, name, path, attacks, metrics, runtime):
            if not (rows and condition.startswith("swaps")):
                yield prefix + condition, float(answers.scores().metrics[metrics[0]])


def _read(path: Path) -> list[list[str]]:
    return list(csv.reader(path.read_text(encoding="utf-8").splitlines()))[1:] if path.is_file() else []


def table(results: Path, split: str) -> str:
    """Means over the seeds."""
    values: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for own_split, name, method, _, trial, value in _read(results):
        if own_split == split:
            values[name, method][trial].append(float(value))
    trials = list(dict.fromkeys(trial for own in values.values() for trial in own))
    rows = [
        [f"{name}, {method}", str(len(own[SECONDS])), *(f"{fmean(own[trial]):.1f}" for trial in trials)]
        for name, method in product(SETS, METHODS)
        if (own := values.get((name, method)))
    ]
    return Table([["", "Seeds", *trials], *rows]).markdown()


def compare(argv: list[str]) -> None:
    config = parse(WordSwapsConfig, "python -m experiments.word_swaps", argv)
    for flag, known in (("sets", SETS), ("methods", METHODS)):
        for name in set(comma_list(getattr(config, flag))) - set(known):
            raise InputError(f"--{flag} has {name!r}. {one_of(name, known)}")
    keep_freed_memory()
    for seed, name, method in product(*map(comma_list, (config.seeds, config.sets, config.methods))):
        key, done = [config.split, name, method, seed], _read(config.results)
        if config.source is None or any(row[: len(key)] == key for row in done):
            continue
        with silenced(), tempfile.TemporaryDirectory() as folder:
            rows = [[*key, trial, f"{x:.2f}"] for trial, x in _run(name, method, int(seed), config, Path(folder))]
        with config.results.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows if done else [COLUMNS, *rows])
        print(*key, *(row[-1] for row in rows), f"({time.process_time():.0f} s so far)", flush=True)
    print(table(config.results, config.split))


if __name__ == "__main__":
    sys.exit(guarded(partial(compare, sys.argv[1:])))
