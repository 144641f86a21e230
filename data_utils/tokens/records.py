"""Reading preprocessed JSON lines, each row checked."""

import json
import weakref
from collections.abc import Iterator
from pathlib import Path

from data_utils.errors import Errors, InputError, located
from data_utils.tasks import task_type
from data_utils.tasks.base import Record, sequences
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.contexts import Contexts
from data_utils.tokens.tokenizer import Tokenizer
from data_utils.tokens.truncation import Tokens, set_windows, truncate

MAX_LINE_BYTES = 16_000_000
_REMEDY = "Run prepro_std.py again, with this task definition and model."


def is_preprocessed(path: Path) -> bool:
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return False
    with path.open("rb") as file:
        return b'"token_id"' in next(filter(bytes.strip, iter(lambda: file.readline(MAX_LINE_BYTES), b"")), b"")


def _loaded(line: bytes) -> Record:
    record: Record = json.loads(line)
    record["uid"] = str(record["uid"])
    record.setdefault("label", None)
    if not (isinstance(text := record.get("text"), list) and text and all(isinstance(x, str) for x in text)):
        record.pop("text", None)  # another program's key
    return record


class RecordFile:
    """A file of records, each checked against the task and the tokenizer as it is read."""

    def __init__(self, path: Path, task: TaskDef, tokenizer: Tokenizer, max_seq_len: int) -> None:
        self.path, self.task, self.tokenizer = path, task, tokenizer
        self.kind = task_type(task)
        self.limit = min(max_seq_len, tokenizer.max_length)
        self.contexts = Contexts(task, tokenizer)
        self.rows = self.cut = 0  # known once it has been read through
        self._file = path.open("rb")  # the content stays the same if prepro_std.py replaces the file meanwhile
        weakref.finalize(self, self._file.close)

    def __iter__(self) -> Iterator[Record]:
        return (record for _, record in self.scan(need_labels=False))

    def scan(self, *, need_labels: bool) -> Iterator[tuple[int, Record]]:
        """Each record with its offset in the file. Errors are raised together at the end."""
        errors, offset, self.rows, self.cut = Errors(), 0, 0, 0
        self._file.seek(0)
        for number, line in enumerate(iter(lambda: self._file.readline(MAX_LINE_BYTES), b""), 1):
            start, offset = offset, offset + len(line)
            if len(line) == MAX_LINE_BYTES:
                raise InputError(located(self.path, number, f"over {MAX_LINE_BYTES:,} bytes long. {_REMEDY}"))
            if not line.strip():
                continue
            try:
                record = self._checked(line)
                if record["label"] is None and need_labels and self.kind.needs_label:
                    raise InputError("the row has no label")
            except InputError as error:
                errors.add(self.path, number, f"{str(error).removesuffix('.')}. {_REMEDY}")
                continue
            self.rows += 1
            if not errors.count:
                yield start, record
        errors.check()
        if not self.rows:
            raise InputError(located(self.path, None, f"there are no rows in it. {_REMEDY}"))

    def line_at(self, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.readline()

    def at(self, offset: int) -> Record:
        """A record that `scan` has checked."""
        return self._within_limit(_loaded(self.line_at(offset)))

    def texts(self, record: Record) -> list[str]:
        """A record's premise and hypotheses. JSON lines without text, such as upstream's, give it by their tokens."""
        if "text" in record:
            return [" ".join(record["text"])] if self.task.data_format == "Sequence" else list(record["text"])
        rows, cut = sequences(record), len(self.contexts.of(record))
        parts = [rows[0][:cut], *(ids[cut:] for ids in rows if ids[cut:])]
        return [self.tokenizer.backend.decode(ids) or str(ids) for ids in parts]

    def _checked(self, line: bytes) -> Record:
        try:
            record = _loaded(line)
            error = self._token_error(record) or (record["label"] is not None and self.kind.record_error(record))
        except (ValueError, TypeError, LookupError, RecursionError):
            error = "not a JSON object with uid, label, token_id and type_id"
        if error:
            raise InputError(error)
        self.cut += "body" not in record and self.task.data_format != "Sequence" and self._is_long(record)
        return self._within_limit(record)

    def _is_long(self, record: Record) -> bool:
        return any(len(ids) > self.limit for ids in sequences(record))

    def _within_limit(self, record: Record) -> Record:
        set_windows(record, self.limit, self.kind, self.tokenizer, record.get("text", ()))
        if "body" not in record and self._is_long(record):
            self._shorten(record)
        return record

    def _token_error(self, record: Record) -> str | None:
        rows, opening = sequences(record), self.tokenizer.templates[1].gaps[0]
        multiple = isinstance(record["token_id"][0], list)
        if multiple != (self.task.data_format == "PremiseAndMultiHypothesis") or (
            multiple and len(record["ruid"]) != len(rows)
        ):
            return f"the row is not in the format {self.task.data_format}"
        for ids, types in zip(rows, sequences(record, "type_id"), strict=True):
            if not isinstance(sum(ids) + sum(types), int) or len(ids) != len(types) or min(types) < 0 or max(types) > 1:
                return "token_id and type_id are not lists of ids of one length"
            if min(ids) < 0 or max(ids) >= self.tokenizer.vocab_size or ids[: len(opening)] != opening:
                return "the token ids come from another tokenizer than the model's"
            if self.task.shared_context and self.task.has_hypothesis and self.contexts.length(ids) == len(ids):
                return "the row has no separator between its premise and its hypothesis"
        if "body" in record or self.task.data_format == "CLUE_SPAN" or self.task.truncate == "windows":
            first, last = record.get("body", (0, -1))
            if multiple or not (isinstance(first + last, int) and 0 <= first <= last <= len(rows[0])):
                return "the row does not say which of its tokens are its `body`"
            if self.task.data_format == "CLUE_SPAN" and not (
                len(record["offsets"]) == last - first > 0 and record["context"]
            ):
                return "the row lacks its context or its tokens' offsets"
        if self.task.events:
            key = self.task.events_key
            if key not in record and ("events" in record or "markers" in record):
                return f"the row was preprocessed {'without' if self.task.shared_context else 'with'} `shared_context`"
            marked = sequences(record, key) if record.get(key) else [[]] * len(rows)
            for ids, events in zip(rows, marked, strict=True):
                if len(events) != self.task.events or not all(at in range(len(ids)) for at in events):
                    return f"the row does not give the positions of {self.task.events} event(s)"
            if self.task.events == 2 and not (self.task.shared_context or multiple):
                (first, second), swapped = marked[0], bool(record.get("swapped_signs"))
                if second < first and swapped != (self.task.inverse_labels is not None):
                    return f"the row was preprocessed {'with' if swapped else 'without'} `inverse_labels`"
        return None

    def _shorten(self, record: Record) -> None:
        """Cut a row that was preprocessed for a longer limit. Without the text, only unmarked rows can be cut."""
        if self.task.events or self.task.has_question:
            raise InputError(
                f"the row is over {self.limit} tokens long, so prepro_std.py needs --max_seq_len {self.limit}"
            )
        template, rows = self.tokenizer.templates[1 + self.task.has_hypothesis], sequences(record)
        texts = [ids[len(template.gaps[0]) : len(ids) - len(template.gaps[-1])] for ids in rows]
        if self.task.has_hypothesis:
            start = self.contexts.length(rows[0]) - len(template.gaps[0])
            texts = [texts[0][: start - len(template.gaps[1])], *(ids[start:] for ids in texts)]
        premise, *others = truncate(list(map(Tokens, texts)), self.limit - template.size, self.task.truncate)
        filled = [template.fill([premise.ids, x.ids]) for x in others] or [template.fill([premise.ids])]
        multiple = isinstance(record["token_id"][0], list)
        for n, key in enumerate(("token_id", "type_id")):
            record[key] = [row[n] for row in filled] if multiple else filled[0][n]
