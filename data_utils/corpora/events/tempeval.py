"""The TempEval-3 news documents, which hold the text of MATRES and TB-Dense."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element

from data_utils.corpora.corpus import mark_events, overlap
from data_utils.corpora.reading import damaged, read_table, read_xml
from data_utils.corpora.sources import Pinned, Sources

REVISION = "qiangning/StructTempRel-EMNLP17/d6518a5a79d940d749c95ee5b72830714b132238"
TRAINING, EVALUATION = "data/TempEval3/Training/TBAQ-cleaned", "data/TempEval3/Evaluation"
CREDIT = (
    "The documents are from TempEval-3, by Naushad UzZaman, Hector Llorens, Leon Derczynski, James Allen, "
    "Marc Verhagen and James Pustejovsky (SemEval 2013)."
)
TERMS = "The articles are third-party copyright, for research use only. Do not redistribute them."


class UnresolvedError(LookupError):
    """An annotation that does not lead to two words of a document."""


class Document:
    def __init__(self, path: Path) -> None:
        self.root = root = read_xml(path)
        body = root.find("TEXT")
        if body is None:
            raise damaged(path, None, "there is no <TEXT> element")
        self.text = ""
        self.written = next((tag.get("value", "") for tag in root.iterfind("DCT/TIMEX3")), "")
        self.spans: dict[str, tuple[int, int]] = {}  # of the events
        self.times: dict[str, tuple[int, int]] = {}
        self.append(body)
        self.instances = {tag.get("eiid"): tag.get("eventID", "") for tag in root.iter("MAKEINSTANCE")}

    def append(self, element: Element) -> None:
        start = len(self.text)
        self.text += element.text or ""
        for child in element:
            self.append(child)
            self.text += child.tail or ""
        if element.tag in ("EVENT", "TIMEX3") and (words := self.text[start:].strip()):
            start = self.text.index(words, start)
            spans, key = (self.spans, "eid") if element.tag == "EVENT" else (self.times, "tid")
            spans[element.get(key, "")] = (start, start + len(words))

    @cached_property
    def boundaries(self) -> list[int]:
        """Where each sentence starts, and where the last one ends."""
        from sentencex import get_sentence_boundaries

        starts = {sentence["start_index"] for sentence in get_sentence_boundaries("en", self.text)}
        return sorted(starts | {0, len(self.text)})

    def event_of(self, instance: str) -> str:
        if instance not in self.instances:
            raise UnresolvedError(f"has no event instance {instance}")
        return self.instances[instance]

    def span(self, event: str) -> tuple[int, int]:
        if event not in self.spans:
            raise UnresolvedError(f"has no event {event} in its text")
        return self.spans[event]

    def word(self, event: str) -> str:
        return self.text[slice(*self.span(event))]

    def passage(self, first: str, second: str) -> str:
        """The sentences from one event's to the other's, with both events marked."""
        spans = self.span(first), self.span(second)
        if overlap(*spans):
            raise UnresolvedError(f"has {first} and {second} on the same word")
        start = self.boundaries[bisect_right(self.boundaries, min(spans)[0]) - 1]
        end = self.boundaries[bisect_right(self.boundaries, max(spans)[1] - 1)]
        return " ".join(mark_events(self.text[start:end], *((a - start, b - start) for a, b in spans)).split())


def pinned_documents() -> Iterator[Pinned]:
    for _, (checksum, path) in read_table(Path(__file__).with_name("tempeval3.sha256"), 2, separator="  "):
        yield Pinned(REVISION, f"{EVALUATION if path.startswith('te3-platinum') else TRAINING}/{path}", checksum)


class Documents:
    """The documents by name, each fetched and parsed when it is first needed."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.files = {file.name.removesuffix(".tml"): file for file in pinned_documents()}
        self.parsed: dict[str, Document] = {}

    def __getitem__(self, name: str) -> Document:
        if name not in self.files:
            raise UnresolvedError("is not a TimeBank, AQUAINT or Platinum document")
        if name not in self.parsed:
            self.parsed[name] = Document(self.sources.get(self.files[name]))
        return self.parsed[name]
