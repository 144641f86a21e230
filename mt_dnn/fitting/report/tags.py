"""The parts of the report that differ for a tagger."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from data_utils.metrics.answers import Array
from data_utils.text.schemes import entities
from mt_dnn.fitting.report.findings import Suspect, likelier_labels
from mt_dnn.fitting.report.page import CONFUSIONS_SHOWN, TaskReport
from mt_dnn.study.report.document import Block, Heading, Paragraph, Table

EXAMPLES_SHOWN, WORDS_AROUND = 4, 8
LEAST_RECALL, LEAST_PRECISION = 0.8, 0.5
NOTHING, OTHER_EDGES = "no entity", "other edges"

Marked = dict[tuple[int, int], str]  # a row's entities, by their first and last word


def likelier_tags(shares: Array, gold: Array) -> Array:
    """Each word's tag, or the one that it seems to have.

    A tagger of few rows misses many entities, and is sure of it. So a tag is doubted only if the model mostly finds it,
    and only for one that the model is mostly right about.
    """
    guess, seeming = shares.argmax(1), likelier_labels(shares, gold)
    right, marked, guessed = (np.bincount(x, minlength=shares.shape[1]) for x in (gold[gold == guess], gold, guess))
    trusted = (right >= LEAST_RECALL * marked)[gold] & (right >= LEAST_PRECISION * guessed)[seeming]
    return np.where(trusted, seeming, gold)


class TagReport(TaskReport):
    def find_suspects(self) -> list[Suspect]:
        """Each word is judged as a row of a classifier is, and a text is as doubtful as its least likely word."""
        held_out, ids = self.held_out, self.kind.answers
        by_row = (answer.prediction.probabilities for answer in held_out.answers)
        shares = np.array([list(word.values()) for own in by_row for word in own if isinstance(word, dict)])
        gold = np.searchsorted(ids, np.concatenate(held_out.gold))
        seeming, doubts = likelier_tags(shares, gold), shares[np.arange(len(gold)), gold]
        self._doubted: dict[int, tuple[int, str]] = {}  # in each suspect row, that word and its tag
        suspects, start = [], 0
        for uid, tags in zip(held_out.uids, held_out.gold, strict=True):
            own = slice(start, start + len(tags))
            if len(doubted := np.flatnonzero(seeming[own] != gold[own])):
                word = int(doubted[doubts[own][doubted].argmin()])
                self._doubted[int(uid)] = word, self.kind.names[tags[word]]
                prediction = f"{self.dataset.inputs(int(uid))[word]}: {self.kind.names[ids[seeming[own][word]]]}"
                suspects.append(Suspect(int(uid), prediction, float(doubts[own][word])))
            start = own.stop
        return sorted(suspects, key=lambda suspect: suspect.doubt)

    def _suspect_row(self, suspect: Suspect, labels: list[str]) -> list[str]:
        (word, tag), words = self._doubted[suspect.row], self.dataset.inputs(suspect.row)
        text = " ".join(words[max(word - WORDS_AROUND, 0) : word + WORDS_AROUND + 1])
        place = str(self.dataset.places[suspect.row])
        return [place, text, f"{words[word]}: {tag}", str(suspect.prediction), f"{suspect.doubt:.1%}"]

    def _marked(self, ids: Sequence[int]) -> Marked:
        """Without a scheme for entities, each word stands alone."""
        tags = [self.kind.names[n] for n in ids]
        if "EntityF1" not in self.held_out.scores.metrics:
            return {(n, n): tag for n, tag in enumerate(tags)}
        return {(first, last): name for name, first, last in entities(tags)}

    def _classes(self) -> Iterator[Block]:
        marked, predicted, right = Counter[str](), Counter[str](), Counter[str]()
        confused = defaultdict[tuple[str, str], list[str]](list)
        for uid, tags, answer in zip(self.held_out.uids, self.held_out.gold, self.held_out.answers, strict=True):
            gold, guess, words = self._marked(tags), self._marked(answer.guess), self.dataset.inputs(int(uid))
            marked.update(gold.values())
            predicted.update(guess.values())
            right.update(name for _, name in gold.items() & guess.items())
            for pair, (first, last) in _mistakes(gold, guess):
                confused[pair].append(" ".join(words[first : last + 1]))
        f1 = {name: 2 * right[name] / (marked[name] + predicted[name]) for name in marked}
        rows = []
        for name in sorted(marked, key=f1.__getitem__):
            shares = right[name] / max(predicted[name], 1), right[name] / marked[name], f1[name]
            rows.append([name, f"{marked[name]:,}", *(f"{100 * share:.0f}" for share in shares)])
        yield Heading(3, "Each label")
        yield Paragraph(
            "Precision is how often this answer is right. Recall is how many of the marked ones are found. F1 joins "
            "the two. An entity counts only with the right label and both its edges. The weakest label comes first."
        )
        yield Table([["label", "marked", "precision", "recall", "F1"], *rows], literal=True)
        commonest = sorted(confused.items(), key=lambda item: -len(item[1]))[:CONFUSIONS_SHOWN]
        rows = [
            [*pair, "; ".join(list(dict.fromkeys(own))[:EXAMPLES_SHOWN]), f"{len(own):,}"] for pair, own in commonest
        ]
        if rows:
            yield Heading(3, "The commonest confusions")
            yield Table([["label", "taken for", "examples", "times"], *rows], 3, literal=True)


def _mistakes(gold: Marked, guess: Marked) -> Iterator[tuple[tuple[str, str], tuple[int, int]]]:
    """What was marked and what it was taken for, with its words."""
    marked, guessed = ({n for first, last in side for n in range(first, last + 1)} for side in (gold, guess))
    for (first, last), name in gold.items():
        touched = not guessed.isdisjoint(range(first, last + 1))
        if (taken_for := guess.get((first, last), OTHER_EDGES if touched else NOTHING)) != name:
            yield (name, taken_for), (first, last)
    for (first, last), name in guess.items():
        if marked.isdisjoint(range(first, last + 1)):
            yield (NOTHING, name), (first, last)
