"""`python -m experiments.scale`: time and memory of preprocessing and prediction as the input grows."""

import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from data_utils.errors import InputError
from data_utils.settings import Settings
from data_utils.task_loading import comma_list
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded

WORDS = ["the", "dog", "left", "before", "noon", "and", "came", "home", "after", "a", "long", "day"]
MAKE_MODEL = """
import sys
from transformers import BertConfig, BertModel, BertTokenizer
vocab = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sys.argv[1:]])}
BertTokenizer(vocab).save_pretrained("tiny")
shape = dict(hidden_size=16, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2)
BertModel(BertConfig(vocab_size=len(vocab), **shape)).save_pretrained("tiny")
"""
COMMAND = "import sys; from mt_dnn.cli import main; sys.exit(main())"


class ScaleConfig(Settings):
    """Preprocess and predict generated files with a tiny random model. Linux only."""

    rows: str = "100000,1000000"
    """Comma list of the files' lengths."""


def _run(folder: Path, *args: str) -> str:
    """The seconds and the peak resident memory of a Python process. This one stays small, as its peak is inherited."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", *args], cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise InputError("a step failed, with the message above.")
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def _write_rows(path: Path, count: int) -> None:
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{n}\t{n % 2}\t{' '.join(rng.choices(WORDS, k=rng.randint(5, 30)))}\n" for n in range(count))


def measure(argv: list[str]) -> None:
    config = parse(ScaleConfig, "python -m experiments.scale", argv)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "t.yml").write_text("t: {data_format: PremiseOnly, task_type: Classification, n_class: 2}")
        task = ("--task_def", "t.yml", "--root_dir", ".", "--model", "tiny")
        _write_rows(folder / "t_train.tsv", 100)
        _write_rows(folder / "t_dev.tsv", 100)
        _run(folder, MAKE_MODEL, *WORDS)
        _run(folder, COMMAND, "train", *task, "--epochs", "1")
        print("| Rows | Preprocessing | Prediction |\n|--:|--:|--:|")
        for count in map(int, comma_list(config.rows)):
            _write_rows(folder / "t_train.tsv", count)
            prepro = _run(folder, COMMAND, "prepro", *task)
            predict = _run(
                folder, COMMAND, "predict", "--input", "t_train.tsv", "--output", "out.csv", "--score", "s.json"
            )
            print(f"| {count:,} | {prepro} | {predict} |", flush=True)


if __name__ == "__main__":
    sys.exit(guarded(partial(measure, sys.argv[1:])))
