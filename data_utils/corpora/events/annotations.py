"""Sentences with their events and times, and the rows that they give: tags, dates of events, and their status."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from data_utils.corpora.corpus import Row, mark_events, overlap
from data_utils.corpora.events.tempeval import Document, Documents
from data_utils.text.marks import Span
from data_utils.text.words import sentences, word_spans

# The links by which an event starts within a time, from the event's side and from the time's.
_EVENT_TO_TIME = {"IS_INCLUDED", "DURING", "SIMULTANEOUS", "IDENTITY", "BEGINS", "BEGUN_BY", "ENDS"}
_TIME_TO_EVENT = {"INCLUDES", "DURING", "SIMULTANEOUS", "IDENTITY", "BEGINS"}


@dataclass(frozen=True)
class Sentence:
    uid: str
    text: str
    events: dict[Span, str | None]  # with their status, if it is known
    times: list[Span]
    links: dict[Span, set[Span]]  # the events that start within a time, for each time of which that is known

    def row(self, number: int, label: str, *marked: Span) -> Row:
        return Row(f"{self.uid}-{number}", label, (mark_events(self.text, *marked),), self.uid.split("#")[0])


def _links(document: Document) -> Iterator[tuple[str, str, bool]]:
    """The ids of each event and time that are linked, and whether the event starts within the time."""
    for link in document.root.iter("TLINK"):
        for event, time, within in (
            ("eventInstanceID", "relatedToTime", _EVENT_TO_TIME),
            ("relatedToEventInstance", "timeID", _TIME_TO_EVENT),
        ):
            if link.get(event) in document.instances and time in link.attrib:
                yield document.instances[link.get(event)], link.attrib[time], link.get("relType") in within


def _status(instance: dict[str, str], governed_by: set[str | None]) -> str | None:
    """`governed_by` has the types of the links from verbs such as "deny", "hope" and "begin" to the event."""
    infinitive = instance.get("tense") == "INFINITIVE"
    if instance.get("polarity") == "NEG" or governed_by & {"COUNTER_FACTIVE", "NEG_EVIDENTIAL"}:
        return "denied"
    if instance.get("modality", "none").lower() not in ("none", "will") or "CONDITIONAL" in governed_by:
        return "possible"
    if instance.get("tense") == "FUTURE":
        return "planned"
    if "MODAL" in governed_by:
        return "planned" if infinitive else "possible"
    if infinitive and not governed_by:
        return None  # a purpose or a result, which the corpus does not tell apart
    return "fact"


def _statuses(document: Document) -> dict[str, str | None]:
    instances = [tag.attrib for tag in document.root.iter("MAKEINSTANCE")]
    governed_by = defaultdict[str | None, set[str | None]](set)
    for link in (*document.root.iter("SLINK"), *document.root.iter("ALINK")):
        governed_by[link.get("subordinatedEventInstance", link.get("relatedToEventInstance"))].add(link.get("relType"))
    return {instance.get("eventID", ""): _status(instance, governed_by[instance.get("eiid")]) for instance in instances}


def _within(spans: dict[str, Span], start: int, end: int) -> dict[str, Span]:
    return {key: (max(a, start) - start, min(b, end) - start) for key, (a, b) in spans.items() if a < end and start < b}


def read_sentences(name: str, documents: Documents) -> list[Sentence]:
    """Only TimeBank gives statuses: AQUAINT calls half of its events negative, and Platinum links no verbs."""
    document = documents[name]
    statuses = _statuses(document) if "/TimeBank/" in documents.files[name].path else {}
    links, found = list(_links(document)), []
    for number, words in enumerate(sentences(document.text)):
        start, end = words[0][0], words[-1][1]
        events, times = _within(document.spans, start, end), _within(document.times, start, end)
        linked: dict[Span, set[Span]] = {}  # a time without any link was passed over by the annotators
        for event, time, within in links:
            if event in events and time in times:
                linked.setdefault(times[time], set()).update([events[event]] if within else [])
        with_status = {span: statuses.get(event) for event, span in events.items()}
        found.append(Sentence(f"{name}#{number}", document.text[start:end], with_status, list(times.values()), linked))
    return found


def tag_rows(sentence: Sentence) -> Iterator[Row]:
    words = word_spans(sentence.text)
    tags = ["O"] * len(words)
    for name, spans in (("TIME", sentence.times), ("EVENT", list(sentence.events))):
        for span in spans:
            for place, word in enumerate(n for n, word in enumerate(words) if overlap(span, word)):
                tags[word] = f"I-{name}" if place else f"B-{name}"
    listed = json.dumps([sentence.text[start:end] for start, end in words], ensure_ascii=False)
    yield Row(sentence.uid, json.dumps(tags), (listed,), sentence.uid.split("#")[0], tagged=True)


def without_times(row: Row) -> Row:
    return replace(row, label=json.dumps(["O" if tag.endswith("TIME") else tag for tag in json.loads(row.label)]))


def dating_rows(sentence: Sentence) -> Iterator[Row]:
    for number, (event, time) in enumerate(product(sentence.events, sentence.links)):
        if not overlap(event, time):
            yield sentence.row(number, "WITHIN" if event in sentence.links[time] else "NONE", event, time)


def status_rows(sentence: Sentence) -> Iterator[Row]:
    for number, (span, status) in enumerate(sentence.events.items()):
        if status:
            yield sentence.row(number, status, span)


TASKS = {"events": tag_rows, "dating": dating_rows, "status": status_rows}
