"""A timeline as a table, and in one line."""

from collections.abc import Iterator

from mt_dnn.timelines.reading import Timeline

_FIRST = ["text", "start", "end", "probability", "over_a_day", "step"]
_LAST = ["sentence", "date", "date_uncertain", "status", "clause"]
COLUMNS = ["event", *_FIRST, "before", "equal", *_LAST]


def rows(found: Timeline) -> Iterator[list[object]]:
    """`before` lists the events that this one starts before."""
    related: dict[tuple[int, str], list[int]] = {}
    for first, second, label, _ in found.relations:
        related.setdefault((first, label), []).append(second)
        if label == "EQUAL":
            related.setdefault((second, label), []).append(first)
    for n, event in enumerate(found.events):
        cells = event._asdict() | {"event": n, "clause": " ".join(event.clause.split())}
        for label in ("BEFORE", "EQUAL"):
            cells[label.lower()] = " ".join(map(str, sorted(related.get((n, label), ()))))
        yield [cells[column] for column in COLUMNS]


def summary(found: Timeline) -> str:
    if not found.events:
        return "no event was found"
    dated = sum(event.date is not None for event in found.events)
    said = f"{len(found.events):,} events and {len(found.relations):,} relations; {dated:,} events have a date"
    if found.dropped:
        said += f"; {len(found.dropped):,} more relations were dropped as contradictions"
    if unresolved := [time.text for time in found.times if time.value is None]:
        said += f". Times left unresolved: {len(unresolved):,}, such as {unresolved[0]!r}. A relative one needs --date"
    return said
