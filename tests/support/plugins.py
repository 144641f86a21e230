"""The worked example of docs/extending.md, and undoing what a test registers."""

import random
import re

from mt_dnn.plugins import REGISTRIES
from tests.support.helpers import ROOT, task_row


def forget():
    """As in a new process."""
    for registry in REGISTRIES:
        for name in registry.added:
            del registry[name]


def write_how_to(folder, model):
    """Write the page's files and some rows, and return its commands, made to use a tiny model."""
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S))
    (folder / "mine.py").write_text(blocks["python"])
    (folder / "tickets.yml").write_text(blocks["yaml"])
    rng = random.Random(0)
    rows = [",".join(task_row("lasts", "", rng)[1:]) for _ in range(24)]
    (folder / "tickets.csv").write_text("\n".join(["label,text", *rows]))
    first, *others = (line.split()[1:] for line in blocks["sh"].splitlines())
    return [[*first, "--model", str(model), "--epochs", "1", "--learning_rate", "0.003"], *others]
