"""Examples to records: token ids in the form of upstream's JSON lines."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TypeVar

from data_utils.errors import Errors, InputError
from data_utils.rows.examples import Example
from data_utils.tasks import task_type
from data_utils.tasks.base import Record
from data_utils.tasks.definition import TaskDef
from data_utils.tasks.tagging import SequenceLabeling
from data_utils.text.marks import EVENT_SIGNS, Span, declared, second_comes_first, swap_events, unmark
from data_utils.tokens.span_rows import span_record
from data_utils.tokens.tokenizer import Tokenizer
from data_utils.tokens.truncation import Tokens, set_windows, truncate

ROWS_AT_ONCE = 1024

T = TypeVar("T")


def chunks(items: Iterable[T], size: int, weight: Callable[[T], int] = lambda _: 1) -> Iterator[list[T]]:
    """Lists of `size` items. A long item counts as `weight` of them, so that memory does not grow with the rows."""
    chunk, total = list[T](), 0
    for item in items:
        chunk.append(item)
        if (total := total + max(weight(item), 1)) >= size:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def record_weight(record: Record) -> int:
    return len(record["token_id"]) // 64 if "body" in record else 1


def _example_weight(example: Example) -> int:
    return len(example.parts.premise) // 1024 + len(example.parts.words) // 128


class RowEncoder:
    """Tokenises a task's examples in batches, and counts the rows that had to be cut."""

    def __init__(self, task: TaskDef, tokenizer: Tokenizer, max_seq_len: int, *, with_labels: bool = True) -> None:
        self.task, self.tokenizer, self.with_labels = task, tokenizer, with_labels
        self.limit = min(max_seq_len, tokenizer.max_length)
        self.marks = declared(task.events, task.has_question)
        self.kind = task_type(task)
        self.tagging = self.kind if isinstance(self.kind, SequenceLabeling) else None
        self.cut = 0

    def encode(
        self, examples: Iterable[Example], source: Path | str, errors: Errors
    ) -> Iterator[tuple[Example, Record]]:
        for chunk in chunks(examples, ROWS_AT_ONCE, _example_weight):
            inputs = [self._inputs(example) for example in chunk]
            texts = iter(self._tokenise([text for row in inputs for text in row]))
            for example, row in zip(chunk, inputs, strict=True):
                own = list(islice(texts, len(row)))
                try:
                    record = self._record(example, own)
                    if example.group is not None:
                        record["group"] = example.group
                    if example.parts.fold:
                        record["fold"] = example.parts.fold
                    if example.parts.softlabel:
                        record["softlabel"] = _numbers(example.parts.softlabel)
                except InputError as error:
                    errors.add(source, example.line, str(error))
                    continue
                yield example, record

    def _record(self, example: Example, texts: list[Tokens]) -> Record:
        if self.task.data_format == "CLUE_SPAN":
            record = span_record(example, self.tokenizer)
        else:
            record = self._words(example, texts, self.tagging) if self.tagging else self._texts(example, texts)
        return set_windows(record, self.limit, self.kind, self.tokenizer, example.parts.words)

    def _swaps_signs(self, example: Example) -> bool:
        """Under `inverse_labels` the signs follow the text's order, so a pair and its reverse have the same tokens."""
        if self.task.inverse_labels is None or self.task.shared_context:
            return False
        return second_comes_first(" ".join([example.parts.premise, *example.parts.hypotheses]))

    def _inputs(self, example: Example) -> list[str]:
        if self.task.data_format == "CLUE_SPAN":
            return []
        texts = [example.parts.premise, *example.parts.hypotheses]
        if self._swaps_signs(example):
            texts = list(map(swap_events, texts))
        if self.task.prompt:
            texts = [self.task.prompt + text for text in texts]
        if self.tagging:  # the space is part of a word's first token in byte-level vocabularies
            texts = [f" {word}" if n or self.task.prefix_space else word for n, word in enumerate(example.parts.words)]
        return [unicodedata.normalize("NFC", text) for text in texts]  # macOS may store é as e and an accent

    def _tokenise(self, texts: list[str]) -> list[Tokens]:
        backend = self.tokenizer.backend
        if not self.marks:
            return [Tokens(x.ids) for x in backend.encode_batch_fast(texts, add_special_tokens=False)]
        signs = not self.task.shared_context
        marked, margin = [unmark(text, self.marks, signs=signs) for text in texts], 2 * signs  # a sign and a space
        out = []
        for text, tokens in zip(
            marked, backend.encode_batch([x.text for x in marked], add_special_tokens=False), strict=True
        ):
            offsets = tokens.offsets
            spans = {name: _tokens_in(offsets, *span) for name, span in text.spans.items()}
            guarded = [
                _tokens_in(offsets, a - margin, b + margin) for x, (a, b) in text.spans.items() if x in EVENT_SIGNS
            ]
            out.append(Tokens(tokens.ids, spans, guarded))
        return out

    def _texts(self, example: Example, texts: list[Tokens]) -> Record:
        premise, *hypotheses = texts
        template = self.tokenizer.templates[min(len(texts), 2)]
        room = self.limit - template.size
        longest = max((len(text.ids) for text in hypotheses), default=0)
        windowed = self.task.truncate == "windows"
        if len(premise.ids) + longest > room and not windowed:
            self.cut += 1
            premise, *hypotheses = truncate(texts, room, self.task.truncate)
        ids, types, events = [], [], []
        for pair in [[premise, hypothesis] for hypothesis in hypotheses] or [[premise]]:
            sequence, sequence_types, starts = template.fill([text.ids for text in pair])
            if not sequence:
                raise InputError("the text has no tokens. Fill it in or remove the row.")
            ids.append(sequence)
            types.append(sequence_types)
            at = {
                name: start + span[0]
                for text, start in zip(pair, starts, strict=True)
                for name, span in text.spans.items()
            }
            events.append([at[name] for name in self.marks[: self.task.events]])

        label, parts = example.label if self.with_labels else None, example.parts
        if parts.candidate_ids:
            record = {"uid": parts.uid, "label": label and label.index(max(label)), "token_id": ids, "type_id": types}
            record |= {
                "ruid": list(parts.candidate_ids),
                "olabel": label,
                "attention_mask": [[1] * len(x) for x in ids],
            }
            return record | {self.task.events_key: events} if self.task.events else record
        record = {"uid": parts.uid, "label": label, "token_id": ids[0], "type_id": types[0]}
        record["attention_mask"] = [1] * len(ids[0])
        if windowed:
            record["body"] = [starts[0], starts[0] + len(premise.ids)]
        if self._swaps_signs(example):
            return record | {"events": events[0][::-1], "swapped_signs": True}
        return record | {self.task.events_key: events[0]} if self.task.events else record

    def _words(self, example: Example, words: list[Tokens], kind: SequenceLabeling) -> Record:
        template = self.tokenizer.templates[1]
        unknown = [self.tokenizer.special_id("unk_token", "[UNK]", "<unk>") or 0]
        pieces: list[int] = []
        starts = []
        for word in words:
            starts.append(len(template.gaps[0]) + len(pieces))
            pieces += word.ids or unknown
        ids, types, _ = template.fill([pieces])
        record: Record = {"uid": example.parts.uid, "label": None, "token_id": ids, "type_id": types}
        if example.label is not None:
            tags = (
                [kind.first] * len(template.gaps[0]) + [kind.piece] * len(pieces) + [kind.last] * len(template.gaps[1])
            )
            for start, tag in zip(starts, example.label, strict=True):
                tags[start] = tag
            record["label"] = tags
        if kind.word_starts(record) != starts:
            record["word_starts"] = starts
        return record


def _tokens_in(offsets: list[Span], start: int, end: int) -> Span:
    inside = [n for n, (a, b) in enumerate(offsets) if a < end and b > start]
    first = inside[0] if inside else sum(b <= start for _, b in offsets)
    return first, inside[-1] + 1 if inside else first


def _numbers(cell: str) -> object:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        raise InputError(f"the soft label {cell!r:.80} is not a list of numbers. Write it like [0.9, 0.1].") from None
