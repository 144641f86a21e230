"""A document of headings, paragraphs, tables and plots, as Markdown and as one HTML page."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path

from data_utils.files import write_text
from data_utils.tables import printable

_CODE = re.compile(r"(?<!`)`(?!\s)([^`]+)(?<!\s)`(?!`)")  # so a lone backtick does not pair with later code
_INLINE_MARKUP = re.compile(r"[][\\`|*<~$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|#(?=#*$)")
_BLOCK_MARKUP = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+>#]))")


def _plain(text: str, *, in_table: bool = False) -> str:
    """Markdown on one line that shows the text as it is. Pairs of backticks stay, to mark code."""
    parts = _CODE.split(" ".join(printable(text).splitlines()).strip())
    parts[::2] = [_INLINE_MARKUP.sub(r"\\\g<0>", part) for part in parts[::2]]
    parts[1::2] = [part.replace("|", r"\|") if in_table else part for part in parts[1::2]]
    return "`".join(parts)


def _html(text: str, literal: bool = False) -> str:
    """In `literal` text, such as a user's own, backticks mark nothing."""
    return escape(printable(text)) if literal else _CODE.sub(r"<code>\1</code>", escape(printable(text)))


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    literal: bool = False

    def markdown(self) -> str:
        return f"{'#' * self.level} {_plain(self.text)}"

    def html(self) -> str:
        return f"<h{self.level}>{_html(self.text, self.literal)}</h{self.level}>"


@dataclass(frozen=True)
class Paragraph:
    text: str

    def markdown(self) -> str:
        return _BLOCK_MARKUP.sub(r"\1\\", _plain(self.text))

    def html(self) -> str:
        return f"<p>{_html(self.text)}</p>"


@dataclass(frozen=True)
class Table:
    rows: list[list[str]]  # the first is the header
    text_columns: int = 1  # the others hold figures
    own_rows: int | None = None  # those after them are for reference
    literal: bool = False

    def markdown(self) -> str:
        header, *rows = (f"| {' | '.join(_plain(cell, in_table=True) for cell in row)} |" for row in self.rows)
        sides = ("---" if n < self.text_columns else "--:" for n in range(len(self.rows[0])))
        return "\n".join([header, f"|{'|'.join(sides)}|", *rows])

    def html(self) -> str:
        lines = []
        for number, row in enumerate(self.rows):
            tag, texts = "td" if number else "th", [_html(cell, self.literal) for cell in row]
            if self.literal:  # a long label may wrap
                texts = [text.replace("_", "_<wbr>") for text in texts]
            cells = [f"<{tag}>{text}</{tag}>" for text in texts[: self.text_columns]]
            cells += [f'<{tag} class="figure">{text}</{tag}>' for text in texts[self.text_columns :]]
            quiet = ' class="reference"' if self.own_rows is not None and number > self.own_rows else ""
            lines.append(f"<tr{quiet}>{''.join(cells)}</tr>")
        return f'<div class="wide"><table>{"".join(lines)}</table></div>'


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    svg: str

    @property
    def path(self) -> str:
        return f"plots/{re.sub(r'[^0-9A-Za-z_-]+', '-', self.name).strip('-')}.svg"

    def markdown(self) -> str:
        return f"![{_plain(self.caption)}]({self.path})"

    def html(self) -> str:
        source = f"data:image/svg+xml;base64,{base64.b64encode(self.svg.encode()).decode()}"
        return f'<figure><img src="{source}" alt="{escape(printable(self.caption))}"></figure>'


Block = Heading | Paragraph | Table | Plot


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(block.markdown() for block in blocks) + "\n"


def write_markdown(blocks: list[Block], path: Path) -> None:
    for plot in (block for block in blocks if isinstance(block, Plot)):
        write_text(path.parent / plot.path, plot.svg)
    write_text(path, as_markdown(blocks))


def write_html(blocks: list[Block], title: str, path: Path) -> None:
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    body = "\n".join(block.html() for block in blocks)
    page = (
        f"<head>{head}<title>{escape(printable(title))}</title><style>\n{style}</style></head>\n<body>\n{body}\n</body>"
    )
    write_text(path, f'<!doctype html>\n<html lang="en">{page}</html>\n')
