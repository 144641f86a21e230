"""A tagger's baselines: a logistic regression for each word, on the frozen encoder's vector or on TF-IDF."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from data_utils.tasks.base import Outputs, Record
from data_utils.tokens.row_encoder import chunks
from mt_dnn.modeling.heads.tagging import TaggingHead
from mt_dnn.modeling.linear_fit import LinearFit
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.runtime import Runtime
from mt_dnn.training.head_init import MOST_FITTED_WORDS, sample_by_words, word_features

Tagger = Callable[[Sequence[Record]], list[Outputs]]


def _terms(context: tuple[str, str, str]) -> list[str]:
    """A word, its shape, its runs of letters, and its two neighbours."""
    before, word, after = context
    padded, shape = f" {word.lower()} ", f"{word[:1].isupper()} {word.isupper()} {word.isdigit()}"
    runs = [padded[at : at + size] for size in (2, 3, 4) for at in range(len(padded) - size + 1)]
    return [f"word={padded}", f"shape={shape}", f"before={before.lower()}", f"after={after.lower()}", *runs]


def _contexts(records: Sequence[Record]) -> list[tuple[str, str, str]]:
    texts = (record["text"] for record in records)
    return [context for x in texts for context in zip(["", *x[:-1]], x, [*x[1:], ""], strict=True)]


def _tag(
    head: TaggingHead, fitted: LinearFit, features: Callable[[list[Record]], Any], records: Sequence[Record]
) -> list[Outputs]:
    """Outputs for each token, as the head gives them. Only those of a word's first token are read."""
    found = []
    for chunk in chunks(records, MOST_FITTED_WORDS, lambda record: len(record["text"])):
        ends = np.cumsum([len(record["text"]) for record in chunk])
        for record, logits in zip(chunk, np.split(fitted(features(chunk)), ends[:-1]), strict=True):
            found.append(np.zeros((len(record["token_id"]), logits.shape[1]), np.float32))
            found[-1][head.tagging.word_starts(record)] = logits
    return found


def linear_taggers(
    model: MultiTaskModel, task: str, records: Sequence[Record], runtime: Runtime, most_terms: int
) -> tuple[Tagger, Tagger]:
    """Those on the frozen encoder and on TF-IDF, fitted to these records."""
    head = model.heads[task]
    assert isinstance(head, TaggingHead)
    learnt = sample_by_words(head, records)
    tfidf = TfidfVectorizer(analyzer=_terms, max_features=most_terms).fit(_contexts(learnt))

    def tagger(features: Callable[[list[Record]], Any]) -> Tagger:
        return partial(_tag, head, head.linear_fit(features(learnt), learnt), features)

    return (
        tagger(lambda own: word_features(model, task, own, runtime)),
        tagger(lambda own: tfidf.transform(_contexts(own))),
    )
