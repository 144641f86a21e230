"""`python -m experiments.timelines`: a timeline model on TempEval-3's documents, from their raw text."""

import sys
from collections import Counter
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Literal

import mt_dnn
from data_utils.corpora.corpus import overlap
from data_utils.corpora.events import matres, tempeval
from data_utils.corpora.reading import read_table
from data_utils.corpora.sources import Sources
from data_utils.settings import Settings
from data_utils.text.marks import Span
from mt_dnn.cli.flags import parse
from mt_dnn.cli.guard import guarded

CONFIDENCES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class TimelinesConfig(Settings):
    """Score the times, events and relations that `mt-dnn timeline` finds."""

    checkpoint: str
    """A model of the bundled tasks `timeline`."""
    source: Path | None = None
    """A folder that holds the published files. Unset, they are downloaded."""
    split: Literal["dev", "test"] = "test"
    """MATRES's documents to read. Those of test are TempEval-3's."""


class Scores:
    def __init__(self) -> None:
        self.right, self.found, self.gold = Counter[str](), Counter[str](), Counter[str]()

    def add(self, name: str, right: int, found: int, gold: int) -> None:
        self.right[name] += right
        self.found[name] += found
        self.gold[name] += gold

    def lines(self) -> Iterator[str]:
        for name, right in self.right.items():
            found, gold = self.found[name], self.gold[name]
            yield f"{name}: F1 {200 * right / (found + gold):.1f}; {right:,} right of {found:,} found and {gold:,} true"


def _score_times(found: mt_dnn.Timeline, document: tempeval.Document, scores: Scores) -> None:
    """As in TempEval-3, a relaxed match overlaps, and a value counts on such a match. Each time is matched once."""
    values = {tag.get("tid"): tag.get("value") for tag in document.root.iter("TIMEX3")}
    free, matches = list(found.times), []
    for key, span in document.times.items():
        if time := next((time for time in free if overlap(span, (time.start, time.end))), None):
            free.remove(time)
            matches.append(((time.start, time.end) == span, time.value == values[key]))
    sizes = len(found.times), len(document.times)
    scores.add("Times, relaxed", len(matches), *sizes)
    scores.add("Times, strict", sum(strict for strict, _ in matches), *sizes)
    scores.add("Values", sum(value for _, value in matches), *sizes)


def _score_relations(found: mt_dnn.Timeline, gold: dict[tuple[Span, Span], str], scores: Scores) -> None:
    """Only the pairs that MATRES labels count. VAGUE is no relation."""
    answers: dict[tuple[Span, Span], tuple[str, float]] = {}
    for first, second, label, probability in found.relations:
        a, b = found.events[first][1:3], found.events[second][1:3]
        answers |= {(a, b): (label, probability), (b, a): ("AFTER" if label == "BEFORE" else label, probability)}
    related = sum(label != "VAGUE" for label in gold.values())
    for least in (0, *CONFIDENCES):
        right = [answers[pair][0] == gold[pair] for pair in gold if pair in answers and answers[pair][1] >= least]
        scores.add(f"Relations from {least}" if least else "Relations", sum(right), len(right), related)


def score(argv: list[str]) -> None:
    config = parse(TimelinesConfig, "python -m experiments.timelines", argv)
    sources, predictor, scores = Sources(config.source), mt_dnn.Predictor.load(config.checkpoint), Scores()
    documents = tempeval.Documents(sources)
    pairs = [cells for file in (*matres.TRAIN, matres.PLATINUM) for _, cells in read_table(sources.get(file), 6)]
    for name in sorted({row.uid.split("#")[0] for row in matres.convert(sources).splits[config.split]}):
        document = documents[name]
        found = mt_dnn.timeline(predictor, document.text, date.fromisoformat(document.written[:10]))
        _score_times(found, document, scores)
        spans, events = {event[1:3] for event in found.events}, set(document.spans.values())
        scores.add("Events", len(spans & events), len(spans), len(events))
        places = {key: document.spans.get(event) for key, event in document.instances.items()}
        own = ((places.get(f"ei{a}"), places.get(f"ei{b}"), label) for x, _, _, a, b, label in pairs if x == name)
        _score_relations(found, {(a, b): label for a, b, label in own if a and b}, scores)
    print("\n".join(scores.lines()))


if __name__ == "__main__":
    sys.exit(guarded(partial(score, sys.argv[1:])))
