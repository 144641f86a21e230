"""The keys of a task that follow from its tokenised training rows. None of them changes a row's tokens."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from pydantic import JsonValue

from data_utils.tables import casefold
from data_utils.tasks.definition import TaskDef
from data_utils.tokens.report import SplitStats, is_imbalanced

USUAL_WINDOW = 384  # tokens. Models that answer questions have learnt no longer ones, and fail beyond
WINDOWS_PER_ANSWER = 4  # so that neighbouring windows share more than an answer
ANSWER_HEADROOM = 1.5
SENTENCE_SHARE = 0.9  # of a tagger's rows that are one sentence, from which it has learnt to read sentences
_NO_AND_YES = (["0", "1"], ["false", "true"], ["no", "yes"])


def label_keys(task: TaskDef, counts: Mapping[int, int], *, listed: bool) -> dict[str, JsonValue]:
    """`counts` are by class id, and `listed` is whether the user gave the labels their order."""
    keys: dict[str, JsonValue] = {}
    if task.task_type != "Classification":
        return keys
    if is_imbalanced(counts):
        keys["metric_meta"] = ["F1MAC", "ACC"]
    names = task.label_names
    if not listed and len(names) == 2 and list(map(casefold, names)) not in _NO_AND_YES:
        keys["positive_label"] = names[0] if counts.get(0, 0) < counts.get(1, 0) else names[1]
    return keys


def _quantile(counts: Counter[int], share: float) -> int:
    return int(np.quantile(list(counts), share, weights=list(counts.values()), method="inverted_cdf")) if counts else 0


def inferred_keys(task: TaskDef, trained: Sequence[SplitStats], limit: int, *, listed: bool) -> dict[str, JsonValue]:
    if task.data_format == "CLUE_SPAN":
        lengths = sum((split.lengths for split in trained), Counter[int]())
        answer = _quantile(sum((split.answer_lengths for split in trained), Counter[int]()), 0.99)
        return {
            "max_answer_len": max(TaskDef.model_fields["max_answer_len"].default, int(ANSWER_HEADROOM * answer)),
            "window": min(limit, max(USUAL_WINDOW, _quantile(lengths, 0.95), WINDOWS_PER_ANSWER * answer)),
        }
    if task.data_format == "Sequence":
        are_sentences = [x for split in trained for x in split.are_sentences]
        if sum(are_sentences) >= SENTENCE_SHARE * len(are_sentences):
            return {"sentence_words": max(split.most_words for split in trained)}
    return label_keys(task, sum((split.counts for split in trained), Counter[int]()), listed=listed)


def describe_keys(task: TaskDef, inferred: Collection[str]) -> list[str]:
    """A line for each inferred key that bears on the results. `task` has them all."""
    lines = {
        "metric_meta": "As the classes are imbalanced, macro F1 picks the best model. `metric_meta` changes that.",
        "window": f"Texts are read in windows of up to {task.window} tokens. `window` changes that.",
        "max_answer_len": f"An answer has up to {task.max_answer_len} tokens. `max_answer_len` changes that.",
        "sentence_words": f"As the rows are sentences, texts over {task.sentence_words} words are read by sentences.",
    }
    if {"F1", "GroupF1"} & set(task.metric_meta or ()):
        lines["positive_label"] = (
            f"F1 is that of {task.positive_label!r}, the rarer class. `positive_label` changes that."
        )
    return [line for key, line in lines.items() if key in inferred]
