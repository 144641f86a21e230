"""The section of docs/performance.md that shows what `make gpu-check` found."""

import json
from pathlib import Path
from typing import Any

from experiments.bench import HEADER, Result
from experiments.pages.sections import DOCS, RESULTS, write_sections

FIGURES = RESULTS / "gpu.json"


def section(figures: dict[str, Any] | None) -> str:
    if figures is None:
        return "**The GPU path has not been run on a GPU.** The check has been run only with `DEVICE=cpu`.\n"
    tests, comparisons = figures["tests"], figures["comparisons"]
    lines = [
        f"{figures['hardware']}. The check took {figures['minutes']} minutes.",
        "",
        "| Step | Passed | Figures |\n|---|---|---|",
        f"| GPU tests | {_yes(tests)} | {tests['passed']} passed, {len(tests['others'])} did not |",
    ]
    for precision in dict.fromkeys(x["precision"] for x in comparisons):
        own = [x for x in comparisons if x["precision"] == precision]
        worst = ", ".join(f"{key} within {max(x[key] for x in own):.2g}" for key in ("loss", "gradient"))
        lines.append(f"| Each method in {precision}, against the CPU | {_yes(*own)} | {worst} |")
    lines.append(f"| Kill and resume | {_yes(figures['resuming'])} | within {figures['resuming']['difference']} |")
    return "\n".join([*lines, "", HEADER, *(Result(**result).line() for result in figures["benchmark"]), ""])


def _yes(*steps: dict[str, Any]) -> str:
    return "yes" if all(step["ok"] for step in steps) else "**no**"


def write_page(folder: Path, figures: Path = FIGURES) -> None:
    text = section(json.loads(figures.read_bytes()) if figures.is_file() else None)
    write_sections(DOCS / "performance.md", {"gpu-check": text}, folder)
