"""The data report: what preprocessing saw in each split."""

from array import array
from collections import Counter
from collections.abc import Mapping

import numpy as np

from data_utils.errors import InputError
from data_utils.rows.examples import Example, text_hash
from data_utils.tables import printable
from data_utils.tasks.base import Record, TaskType, sequences
from data_utils.tasks.definition import TaskDef, split_role
from data_utils.text.marks import declared, unmark
from data_utils.text.words import sentence_starts
from data_utils.tokens.contexts import Contexts
from data_utils.tokens.tokenizer import Tokenizer

LABELS_SHOWN = 12
IMBALANCE = 5  # the ratio of the largest class to the smallest from which a task counts as imbalanced
UNREADABLE_SHARE = 0.05  # of a split's rows, from which the report warns of unknown tokens
REFUSED_SHARE = 0.25  # of the training rows, from which unknown tokens are refused
ROWS_FOR_SENTENCES = 1000
MOST_SENTENCE_WORDS = 300


def is_imbalanced(counts: Mapping[int, int]) -> bool:
    seen = [count for count in counts.values() if count]
    return bool(seen) and max(seen) >= IMBALANCE * min(seen)


class Sharing:
    """How many of a split's tokens are left if each context is read once."""

    def __init__(self, task: TaskDef, contexts: Contexts) -> None:
        self._task, self._contexts, self._marks = task, contexts, declared(task.events, question=False)
        self._keys, self._lengths = array("Q"), array("i")
        self.tokens = self._own = 0

    def add(self, example: Example, record: Record, *, cut: bool) -> None:
        context, signs = self._contexts.of(record), 2 * self._task.events
        text = unmark(example.parts.premise, self._marks, signs=False).text  # the ids hold this row's signs
        self._keys.append(text_hash(str(context) if cut else text))
        self._lengths.append(len(context) - signs)
        self.tokens += sum(map(len, sequences(record)))
        self._own += self._contexts.own_tokens(record)

    def shared_tokens(self) -> int:
        return self._own + int(np.asarray(self._lengths)[np.unique(self._keys, return_index=True)[1]].sum())


class SplitStats:
    def __init__(self, kind: TaskType, tokenizer: Tokenizer, sharing: Sharing | None) -> None:
        self.kind, self.sharing = kind, sharing
        self.keys = array("Q")
        self._unknown = tokenizer.roles.get("unk_token", -1)
        self._frame = tokenizer.templates[1 + kind.task.has_hypothesis].size
        self.lengths: Counter[int] = Counter()
        self.counts: Counter[int] = Counter()
        self.cut = self.windowed = self.unlabelled = self.unreadable = self.most_words = 0
        self.answer_lengths: Counter[int] = Counter()
        self.are_sentences: list[bool] = []  # whether each of a tagger's first rows is one sentence

    def add(self, example: Example, record: Record, *, cut: bool) -> None:
        self.keys.append(example.text_key())
        ids = max(sequences(record), key=len)
        self.lengths[len(ids)] += 1
        self.unreadable += 2 * ids.count(self._unknown) > len(ids) - self._frame
        self.cut += cut
        self.windowed += "window" in record
        if record.get("answers"):
            self.answer_lengths[record["label"][1] - record["label"][0] + 1] += 1
        if words := example.parts.words:
            self.most_words = max(self.most_words, len(words))
            if len(self.are_sentences) < ROWS_FOR_SENTENCES:
                self.are_sentences.append(len(words) <= MOST_SENTENCE_WORDS and len(sentence_starts(words)) == 1)
        if self.sharing:
            self.sharing.add(example, record, cut=cut)
        if example.label is None:
            self.unlabelled += self.kind.needs_label
        else:
            self.counts.update(self.kind.classes(example.label))

    @property
    def rows(self) -> int:
        return len(self.keys)

    def describe(self) -> str:
        lengths = sorted(self.lengths)
        reached = np.cumsum([self.lengths[length] for length in lengths])
        median, high = (lengths[int(np.searchsorted(reached, share * self.rows))] for share in (0.5, 0.95))
        repeats = self.rows - len(np.unique(self.keys))
        text = f"{self.rows:,} rows, {self.cut:,} cut, {repeats:,} duplicates"
        text += f", {self.windowed:,} read in windows" if self.windowed else ""
        text += f", {self.unlabelled:,} unlabelled" if self.unlabelled else ""
        text += f"; tokens: median {median}, 95% {high}, longest {lengths[-1]}"
        total = self.counts.total()
        shares = [f"{self.kind.names[n]} {count:,} ({count / total:.0%})" for n, count in self.counts.most_common()]
        if len(shares) > LABELS_SHOWN:
            shares[LABELS_SHOWN - 2 : -1] = [f"... {len(shares) - LABELS_SHOWN + 1} more"]
        return f"{text}\n      labels: {printable(', '.join(shares), one_line=True)}" if shares else text


def report(name: str, splits: dict[str, SplitStats]) -> tuple[str, list[str]]:
    """A task's report, and the warnings that go with it."""
    text = "\n".join([f"{name}", *(f"  {split}: {stats.describe()}" for split, stats in splits.items())])
    warnings = []
    for split, stats in splits.items():
        unreadable = (
            f"{name}: {stats.unreadable:,} of the {stats.rows:,} rows of {split} are mostly unknown tokens. Check the "
            "file's encoding, or use a --model that knows its language, such as FacebookAI/xlm-roberta-base."
        )
        if split_role(split) == "train" and stats.unreadable >= REFUSED_SHARE * stats.rows:
            raise InputError(unreadable)
        if stats.unreadable >= max(1, UNREADABLE_SHARE * stats.rows):
            warnings.append(unreadable)
    if trained := [stats for split, stats in splits.items() if split_role(split) == "train"]:
        train, counts = trained[0], sum((stats.counts for stats in trained), Counter[int]())
        task = train.kind.task
        absent = [train.kind.names[n] for n in train.kind.answers if not counts[n]]
        if task.ranges:  # each kind of entity has an I- tag, whether or not one has several words
            absent = [name for name in absent if not name.startswith("I-")]
        if absent:
            warnings.append(f"{name}: no training row has the label {', '.join(absent[:LABELS_SHOWN])}.")
        if is_imbalanced(counts) and not (task.class_weights or task.logit_adjustment):
            text += "\n  The classes are imbalanced: `class_weights: balanced` in the task favours the rare ones."
        if train.sharing and 2 * (left := train.sharing.shared_tokens()) < (tokens := train.sharing.tokens):
            text += (
                f"\n  Rows repeat their contexts: `shared_context: true` in the task would save about "
                f"{tokens - left:,} of the {tokens:,} training tokens ({1 - left / tokens:.0%})."
            )
    return text, warnings
