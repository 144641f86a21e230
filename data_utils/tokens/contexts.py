"""Which of a row's tokens are a context that other rows may share."""

from data_utils.tasks.base import Record, sequences
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import Tokenizer


class Contexts:
    def __init__(self, task: TaskDef, tokenizer: Tokenizer) -> None:
        self._task, self._tokenizer = task, tokenizer

    def length(self, ids: list[int]) -> int:
        """A pair's context ends with the separator after its premise, which no text can spell. Otherwise it is all."""
        if not self._task.has_hypothesis:
            return len(ids)
        opening, between, _ = self._tokenizer.templates[2].gaps
        try:
            return min(ids.index(between[0], len(opening)) + len(between), len(ids))
        except (ValueError, IndexError):
            return len(ids)

    def of(self, record: Record) -> tuple[int, ...]:
        """The token ids of a record's context."""
        ids = sequences(record)[0]
        return tuple(ids[: self.length(ids)])

    def own_tokens(self, record: Record) -> int:
        """What a record adds to its context: each hypothesis with its separator, and a marker for each event."""
        return sum(len(ids) - self.length(ids) + self._task.events for ids in sequences(record))
