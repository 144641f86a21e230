"""What the benchmark runs on: typical samples of a corpus, or generated rows and a random model."""

import random
import re
import string
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle, islice
from pathlib import Path

import numpy as np
import torch
from transformers import AutoTokenizer, BertConfig, BertModel, BertTokenizer

from data_utils.errors import InputError
from mt_dnn.modeling.encoder import quiet
from mt_dnn.runtime import seeded

BATCH_SIZE = 16
DRAWS = 500
WORDS = [f"w{n}" for n in range(1000)]

Row = list[str]  # a line of a canonical TSV: uid, label, premise, and for a pair the hypothesis


def texts(row: Row) -> list[str]:
    """A row as the stock model and the exports read it."""
    return [re.sub(r"</?q>", "", re.sub(r"</?e1>", " @ ", re.sub(r"</?e2>", " # ", text))) for text in row[2:]]


def by_context(rows: Sequence[Row]) -> list[list[Row]]:
    contexts = defaultdict(list)
    for row in rows:
        contexts[re.sub(r"</?e[12]>", "", row[2])].append(row)
    return list(contexts.values())


def write_rows(path: Path, rows: Sequence[Row]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = ("\t".join([f"{row[0]}-{n}", *row[1:]]) + "\n" for n, row in enumerate(rows))
    path.write_text("".join(lines), encoding="utf-8")
    return path


def _most_typical(draw: Callable[[random.Random], list[Row]], sizes: Callable[[list[Row]], list[float]]) -> list[Row]:
    """Of many draws, that whose sizes are nearest to their mean. So a small sample costs what the corpus does."""
    rng = random.Random(0)
    draws = [draw(rng) for _ in range(DRAWS)]
    found = np.array([sizes(rows) for rows in draws])
    return draws[np.abs(found / found.mean(0) - 1).sum(1).argmin()]


@dataclass
class Corpus:
    task: str
    rows: list[Row]
    lengths: dict[str, tuple[int, int]]  # by uid: the tokens of the row, and of its premise

    @classmethod
    def read(cls, root_dir: Path, task: str, split: str, model: str) -> "Corpus":
        if not (path := root_dir / f"{task}_{split}.tsv").is_file():
            raise InputError(f"{path} is missing. Write it with: mt-dnn corpus {task} --root_dir {root_dir}")
        rows = [line.split("\t") for line in path.read_text(encoding="utf-8").rstrip("\n").split("\n")]
        tokenizer, columns = AutoTokenizer.from_pretrained(model), list(zip(*map(texts, rows), strict=True))
        whole, premises = (tokenizer(*own)["input_ids"] for own in (columns, columns[:1]))
        return cls(task, rows, {row[0]: (len(a), len(b)) for row, a, b in zip(rows, whole, premises, strict=True)})

    def contexts(self, count: int) -> list[Row]:
        """So many rows, context by context. A larger count than the corpus has repeats it."""
        if count >= len(self.rows):
            return list(islice(cycle(self.rows), count))
        groups = by_context(self.rows)

        def draw(rng: random.Random) -> list[Row]:
            order = rng.sample(groups, min(len(groups), count))
            needed = sum(total < count for total in accumulate(map(len, order))) + 1
            return [row for group in order[:needed] for row in group][:count]

        def sizes(rows: list[Row]) -> list[float]:
            whole, premises = np.sum([self.lengths[row[0]] for row in rows], 0)
            return [whole, whole - premises + sum(self.lengths[group[0][0]][1] for group in by_context(rows))]

        return _most_typical(draw, sizes)

    def batches(self, count: int) -> list[Row]:
        """The rows of so many shuffled batches."""

        def padded(rows: list[Row]) -> list[float]:
            return [np.reshape([self.lengths[row[0]][0] for row in rows], (count, -1)).max(1).sum()]

        return _most_typical(lambda rng: rng.choices(self.rows, k=count * BATCH_SIZE), padded)


def generated_rows(contexts: int) -> list[Row]:
    """Rows for the task mctaco, of about its lengths and with as many to a context, in the random model's words."""
    rng, rows = random.Random(0), list[Row]()
    for context in range(contexts):
        premise = " ".join(rng.choices(WORDS, k=rng.randint(18, 42)))
        for n in range(rng.randint(4, 10) * 2):
            hypothesis = " ".join(rng.choices(WORDS, k=rng.randint(2, 8)))
            rows.append([f"{context}-{n}", rng.choice(["no", "yes"]), premise, hypothesis])
    return rows


def write_random_model(folder: Path, layers: int, width: int) -> Path:
    """A BERT that knows `WORDS`, and spells out any other English word. A wide one has a table like RoBERTa's."""
    signs = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *signs, *string.punctuation, *(f"##{x}" for x in signs)]
    vocab = {token: n for n, token in enumerate([*tokens, *WORDS])}
    shape = {"hidden_size": width, "intermediate_size": 4 * width, "num_attention_heads": max(width // 64, 2)}
    shape |= {"num_hidden_layers": layers, "vocab_size": max(len(vocab), 64 * width)}
    with quiet(), seeded(0, torch.device("cpu")):
        BertTokenizer(vocab).save_pretrained(folder)
        BertModel(BertConfig.from_dict(shape | {"initializer_range": 0.6 / width**0.5})).save_pretrained(folder)
    return folder
