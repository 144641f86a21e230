"""The plain-text account of a conversion."""

import json
import textwrap
from collections import Counter
from collections.abc import Sequence

from data_utils.corpora.corpus import Conversion, Corpus, Row

ITEMS_SHOWN = 10


def shortened(items: Sequence[str]) -> list[str]:
    rest = len(items) - ITEMS_SHOWN
    return [*items[:ITEMS_SHOWN], *([f"... and {rest:,} more"] if rest > 0 else [])]


def counts(rows: Sequence[Row]) -> str:
    labels = Counter(x for row in rows for x in (json.loads(row.label) if row.tagged else [row.label or "unlabelled"]))
    prefix = "answer " if rows and rows[0].multiple_choice else ""
    shares = ", ".join(f"{prefix}{label}: {count:,}" for label, count in sorted(labels.items()))
    return f"{len(rows):,} rows" + (f" ({shares})" if shares else "")


def wrapped(text: str) -> str:
    return textwrap.fill(text, 118, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def report(corpus: Corpus, conversion: Conversion, written: str) -> str:
    lines = [corpus.title, wrapped(f"Credit: {corpus.credit}"), wrapped(f"Terms: {corpus.terms}"), ""]
    sums = [name for name in corpus.published if name not in conversion.splits]
    width = max(map(len, [*conversion.splits, *sums, "  papers"]))
    for name in [*conversion.splits, *sums]:
        rows = [row for split in name.split(" + ") for row in conversion.splits[split]]
        lines.append(f"{name:<{width}}  {counts(rows)}")
        if name in corpus.published:
            lines.append(f"{'  papers':<{width}}  {corpus.published[name]}")
    lines += ["", f"Unresolved rows, left out: {len(conversion.unresolved):,}"]
    lines += [f"  {item}" for item in shortened(conversion.unresolved)]
    lines += [wrapped(f"Note: {note}") for note in conversion.notes]
    return "\n".join([*lines, f"Wrote {written}"])
