"""Generated sections of a page that is otherwise written by hand."""

import re
from collections.abc import Mapping
from pathlib import Path

from data_utils.files import write_text

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
RESULTS = ROOT / "experiments/results"

_SECTION = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- /\2 -->)", re.DOTALL)


def write_sections(page: Path, sections: Mapping[str, str], folder: Path) -> None:
    """Write `page` to `folder`, with new text between each `<!-- name -->` and `<!-- /name -->`."""
    text = page.read_text(encoding="utf-8")
    write_text(folder / page.name, _SECTION.sub(lambda found: found[1] + sections[found[2]] + found[3], text))
