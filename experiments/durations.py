"""`python -m experiments.durations`: the files that the recipe `durations` needs."""

import sys
from functools import partial
from pathlib import Path

from data_utils.corpora.commonsense.durations import normalize
from data_utils.corpora.commonsense.mctaco import LABELS
from data_utils.corpora.corpus import Row, with_question
from data_utils.corpora.reading import known_label, read_table
from data_utils.errors import InputError
from data_utils.files import write_text
from data_utils.settings import Settings
from experiments.general_data import found
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded

UDST = {"train": "dev.tsv", "dev": "test.tsv"}  # its training file is not used


class DurationsConfig(Settings):
    """Write MC-TACO and UDST-DurationQA, with each answer's durations in the largest unit that they fill."""

    source: Path
    """A folder with udst_durationqa/dev.tsv and test.tsv, at any depth."""
    root_dir: Path = Path("data")
    """Holds the files of `mt-dnn corpus mctaco`, and gets the new ones."""


def _mctaco(path: Path) -> list[Row]:
    if not path.is_file():
        raise InputError(f"{path} is missing. Write it with `mt-dnn corpus mctaco --root_dir {path.parent}`.")
    cells = (own for _, own in read_table(path, 4))
    return [Row(uid, label, (premise, normalize(answer)), premise) for uid, label, premise, answer in cells]


def _udst(path: Path) -> list[Row]:
    return [
        Row(
            f"{path.stem}-{line}",
            known_label(path, line, label, LABELS),
            (with_question(sentence, question), normalize(answer)),
            sentence,
        )
        for line, (sentence, question, answer, label) in read_table(path, 4)
    ]


def write(argv: list[str]) -> None:
    config = parse(DurationsConfig, "python -m experiments.durations", argv)
    tables = {f"mctaco_units_{x}": _mctaco(config.root_dir / f"mctaco_{x}.tsv") for x in ("train", "dev", "test")}
    tables |= {f"udst_{split}": _udst(found(config.source, f"udst_durationqa/{name}")) for split, name in UDST.items()}
    for stem, table in tables.items():
        write_text(config.root_dir / f"{stem}.tsv", "".join(row.line() for row in table))
    print(f"Wrote {', '.join(tables)} to {config.root_dir}")


if __name__ == "__main__":
    sys.exit(guarded(partial(write, sys.argv[1:])))
