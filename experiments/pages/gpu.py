"""The section of docs/performance.md that shows what `make gpu-check` found."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from experiments.pages.sections import DOCS, RESULTS, write_sections
from experiments.speed.meters import Figure, table

FIGURES = RESULTS / "gpu.json"


def section(figures: dict[str, Any] | None) -> str:
    if figures is None:
        return "**The GPU path has not been run on a GPU.** The check has been run only with `DEVICE=cpu`.\n"
    steps = defaultdict(list)
    for found in figures["figures"]:
        steps[found["step"], found.get("layout"), found.get("precision")].append(found)
    speeds = [x for x in steps.pop(("speed", None, None), []) if x["ok"]]
    ended = "took" if figures["finished"] else "stopped after"
    lines = [
        f"{figures['hardware']}. The check {ended} {figures['minutes']} minutes.",
        "",
        "| Step | Passed | Worst difference |\n|---|---|--:|",
    ]
    for names, own in steps.items():
        differences = [x[key] for x in own for key in ("loss", "gradient", "difference") if key in x]
        passed = "yes" if all(x["ok"] for x in own) else "**no**"
        lines.append(f"| {', '.join(filter(None, names))} | {passed} | {max(differences, default='')} |")
    return "\n".join([*lines, "", table([Figure(*(x[key] for key in Figure._fields)) for x in speeds]), ""])


def write_page(folder: Path, figures: Path = FIGURES) -> None:
    text = section(json.loads(figures.read_bytes()) if figures.is_file() else None)
    write_sections(DOCS / "performance.md", {"gpu-check": text}, folder)
