"""`python -m experiments.timelines`: a timeline model on MATRES's test documents, from their raw text."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path

import mt_dnn
from data_utils.corpora.events import matres, tempeval
from data_utils.corpora.reading import read_table
from data_utils.corpora.sources import Sources
from data_utils.settings import Settings
from data_utils.text.marks import Span
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded
from mt_dnn.timelines.order import Relation, cycles


class TimelinesConfig(Settings):
    """Score the events and relations that `mt-dnn timeline` finds."""

    checkpoint: str
    """A model of the bundled tasks `timeline`."""
    source: Path | None = None
    """A folder that holds the published files. Unset, they are downloaded."""


def _labels(found: mt_dnn.Timeline, relations: list[Relation]) -> dict[tuple[Span, Span], str]:
    """Each relation in both directions, by its events' characters."""
    labels: dict[tuple[Span, Span], str] = {}
    for first, second, label, _ in relations:
        a, b = found.events[first][1:3], found.events[second][1:3]
        labels |= {(a, b): label, (b, a): "AFTER" if label == "BEFORE" else label}
    return labels


def score(argv: list[str]) -> None:
    config = parse(TimelinesConfig, "python -m experiments.timelines", argv)
    sources, predictor, counts = Sources(config.source), mt_dnn.Predictor.load(config.checkpoint), Counter[str]()
    documents, pairs = tempeval.Documents(sources), [cells for _, cells in read_table(sources.get(matres.PLATINUM), 6)]
    for name in sorted({cells[0] for cells in pairs}):
        document = documents[name]
        found = mt_dnn.timeline(predictor, document.text)
        spans, gold = {event[1:3] for event in found.events}, set(document.spans.values())
        counts.update({"events right": len(spans & gold), "events": len(spans) + len(gold)})
        for stage, relations in (("before", found.relations + found.dropped), ("after", found.relations)):
            counts.update({f"cycles {stage}": cycles(relations), f"relations {stage}": len(relations)})
            labels = _labels(found, relations)
            for *_, first, second, label in (cells for cells in pairs if cells[0] == name):
                a, b = (document.span(document.event_of(f"ei{number}")) for number in (first, second))
                counts[f"{stage} right"] += labels.get((a, b)) == label
                counts[stage] += ((a, b) in labels) + (label != "VAGUE")
    print(f"Event F1: {200 * counts['events right'] / counts['events']:.1f}")
    for stage in ("before", "after"):
        print(
            f"{stage.title()} decoding: relation F1 {200 * counts[f'{stage} right'] / counts[stage]:.1f} on "
            f"{len(pairs)} pairs, {counts[f'relations {stage}']:,} relations, {counts[f'cycles {stage}']} cycles"
        )


if __name__ == "__main__":
    sys.exit(guarded(partial(score, sys.argv[1:])))
