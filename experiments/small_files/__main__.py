"""`python -m experiments.small_files`: run what the results lack, and print their table."""

import csv
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Literal

from sklearn.metrics import f1_score

from data_utils.errors import InputError, one_of
from data_utils.settings import Settings
from data_utils.task_loading import comma_list
from experiments.small_files.draws import SETS, drawn, misspelt
from experiments.small_files.systems import SYSTEMS
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.console.logs import silenced
from mt_dnn.runtime import cpu_name, keep_freed_memory
from mt_dnn.study.report.document import Table

RESULTS = Path(__file__).parents[1] / "results" / "small_files.csv"
COLUMNS = ["split", "set", "size", "seed", "system", "rows", "macro_f1", "misspelt_f1", "seconds", "cpu"]
SCORES: tuple[str, ...] = ("macro_f1", "misspelt_f1")
SECONDS: tuple[str, ...] = ("seconds",)
LARGE = 2000
DEV_SEED = 100  # the recipe is chosen on draws that the test rows never meet


class SmallFilesConfig(Settings):
    """Compare `mt-dnn fit` with other ways to learn from a small file."""

    source: Path | None = None
    """A folder with banking77/, goemotions/ and SQuAD's dev-v2.0.json, at any depth. Unset: only print the table."""
    misspellings: Path = Path("codespell_lib/data/dictionary.txt")
    """codespell's dictionary."""
    split: Literal["dev", "test"] = "test"
    """dev uses other draws, and is for choosing the recipe."""
    systems: str = "tfidf,frozen,fit,setfit"
    """Comma list. setfit needs `pip install setfit`."""
    sizes: str = f"100,500,{LARGE}"
    """Comma list of the sizes of the draws."""
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The encoder."""
    results: Path = RESULTS
    """Each run is added to this file as it finishes. Runs that it holds are skipped."""


def _read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines())) if path.is_file() else []


def _draws(config: SmallFilesConfig) -> Iterator[tuple[str, int, int]]:
    for size in map(int, comma_list(config.sizes)):
        seeds = [DEV_SEED] if config.split == "dev" else [1] if size >= LARGE else [1, 2, 3]
        yield from ((name, size, seed) for seed in seeds for name in SETS[: 1 if size >= LARGE else None])


def _draw(run: dict[str, str]) -> tuple[str, str, str]:
    return run["set"], run["size"], run["seed"]


def _cell(runs: list[dict[str, str]], draws: int, keys: tuple[str, ...]) -> str:
    if len(runs) < draws:
        return ""
    digits = ".0f" if keys == SECONDS else ".1f"
    return " / ".join(f"{fmean(float(run[key]) for run in runs):{digits}}" for key in keys)


def table(results: Path, split: str) -> str:
    """Each set's mean macro F1 on clean and on misspelt text, and the mean time.

    A cell stays empty until all its draws are in. A draw's times count only if one kind of CPU ran all its systems.
    """
    runs = [run for run in _read(results) if run["split"] == split]
    systems = sorted({run["system"] for run in runs}, key=list(SYSTEMS).index)
    groups = defaultdict(list)
    for run in sorted(runs, key=lambda run: (int(run["size"]), run["set"])):
        groups[f"{run['set']}, {int(run['size']):,} rows", SCORES].append(run)
    if runs:
        groups["Mean over the draws", SCORES] = runs
    for run in sorted(runs, key=lambda run: int(run["size"])):
        if all(other["cpu"] == run["cpu"] for other in runs if _draw(other) == _draw(run)):
            groups[f"Seconds on {int(run['size']):,} rows", SECONDS].append(run)
    rows = [["", "Draws", *systems]]
    for (title, keys), own in groups.items():
        draws = len(set(map(_draw, own)))
        by_system = ([run for run in own if run["system"] == system] for system in systems)
        rows.append([title, str(draws), *(_cell(found, draws, keys) for found in by_system)])
    return Table(rows).markdown()


def compare(argv: list[str]) -> None:
    config = parse(SmallFilesConfig, "python -m experiments.small_files", argv)
    for name in set(comma_list(config.systems)) - set(SYSTEMS):
        raise InputError(f"--systems has {name!r}. {one_of(name, SYSTEMS)}")
    keep_freed_memory()
    for (name, size, seed), system in product(_draws(config), comma_list(config.systems)):
        key, done = [config.split, name, str(size), str(seed), system], _read(config.results)
        if config.source is None or any(list(run.values())[: len(key)] == key for run in done):
            continue
        draw = drawn(config.source, name, size, seed, config.split)
        texts, gold = zip(*draw.scored, strict=True)
        with silenced():
            began = time.process_time()
            classify = SYSTEMS[system](draw.train, config.model)
            seconds = time.process_time() - began
            trials = list(texts), misspelt(texts, config.misspellings)
            scores = [100 * f1_score(gold, classify(own), average="macro") for own in trials]
        row = [*key, len(draw.train), *(f"{score:.2f}" for score in scores), f"{seconds:.1f}", cpu_name()]
        with config.results.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([row] if done else [COLUMNS, row])
        print(*row, flush=True)
    print(table(config.results, config.split))


if __name__ == "__main__":
    sys.exit(guarded(partial(compare, sys.argv[1:])))
