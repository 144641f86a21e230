"""Which of a row's tokens are a context that other rows may share, and which rows share one in a pack."""

from collections.abc import Hashable, Iterable, Sequence

from data_utils.tasks.base import Record, sequences
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.tokenizer import Tokenizer

MOST_OWN_TOKENS = 256  # in a pack. Further rows start another, as attention's cost grows with the square


def group_in_packs(keys: Iterable[Hashable], sizes: Iterable[int], most_rows: int | None = None) -> list[list[int]]:
    """The numbers of the items in each pack."""
    packs: list[list[int]] = []
    filling: dict[Hashable, tuple[list[int], int]] = {}
    for n, (key, size) in enumerate(zip(keys, sizes, strict=True)):
        pack, tokens = filling.get(key, ([], MOST_OWN_TOKENS))
        if tokens + size > MOST_OWN_TOKENS or len(pack) == most_rows:
            pack, tokens = [], 0
            packs.append(pack)
        pack.append(n)
        filling[key] = pack, tokens + size
    return packs


class Contexts:
    def __init__(self, task: TaskDef, tokenizer: Tokenizer) -> None:
        self._task, self._tokenizer = task, tokenizer
        self.ways = 1 if task.inverse_labels is None else 2  # a pack holds a row's reverse too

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

    def packs(self, records: Sequence[Record], most_rows: int | None = None) -> list[list[int]]:
        """The numbers of the records in each pack."""
        return group_in_packs(map(self.of, records), (self.ways * self.own_tokens(x) for x in records), most_rows)
