"""The model's tasks that a timeline needs, and the questions that they are asked."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from data_utils.errors import InputError
from data_utils.tables import casefold
from data_utils.text.marks import Span
from data_utils.tokens.row_encoder import chunks
from mt_dnn.console.progress import ProgressBar
from mt_dnn.hardware import Device, PredictionPrecision
from mt_dnn.inference.entities import Entity, entities_in
from mt_dnn.inference.predictor import Predictor, definitions

log = logging.getLogger(__name__)

ROWS_AT_ONCE = 2048
LONGEST_ENTITY = 100  # characters. Anything longer, such as an address, is the tagger's mistake
HOW_TO_TRAIN = """These lines train a timeline model, in about half an hour on one CPU core with bf16:

  mt-dnn corpus events
  mt-dnn train --task_def timeline --model FacebookAI/roberta-base --lora_rank 16 \\
      --learning_rate 3e-4 --epochs 2 --batch_size 16 --output_dir runs/timeline

Then pass --checkpoint runs/timeline. They download about 500 MB. The training texts are news articles under
third-party copyright, for research use only: do not redistribute them."""

FIND, ORDER, LAST, DATE, STATUS = "find events", "order events", "say how long events last", "date", "status"
_NEEDS = {  # each job's number of events, and labels that its task must have
    FIND: (0, {"b-event"}),
    ORDER: (2, {"before", "after"}),
    LAST: (1, {"no", "yes"}),
    DATE: (2, {"none", "within"}),
    STATUS: (1, {"fact", "denied", "planned", "possible"}),
}
_LIKE_A_MARK = re.compile(r"<(?=/?(?:e1|e2|q)>)")

Question = tuple[Span, list[Span]]  # a passage of whole sentences, and what to mark in it


def load_model(checkpoint: str, device: Device, precision: PredictionPrecision) -> Predictor:
    try:
        return Predictor.load(checkpoint, device=device, precision=precision)
    except InputError as error:
        if Path(checkpoint).exists():
            raise
        raise InputError(f"{error}\n\n{HOW_TO_TRAIN}") from None


class Heads:
    """A model's tasks by their jobs, whatever they are called."""

    def __init__(self, predictor: Predictor, text: str) -> None:
        self.predictor, self.text, self.tasks = predictor, text, dict[str, str]()
        for name, task in definitions(predictor).items():
            for job, (events, labels) in _NEEDS.items():
                if task.events == events and labels <= set(map(casefold, task.label_names)) and not task.has_hypothesis:
                    self.tasks.setdefault(job, name)
        for job in (FIND, ORDER, LAST):
            if job not in self.tasks:
                raise InputError(f"the model has no task that can {job}. {HOW_TO_TRAIN}")
        for job in (DATE, STATUS):
            if job not in self.tasks:
                log.warning("This model gives events no %s. For that, train one with --task_def timeline again.", job)

    def tag(self, sentences: list[list[Span]]) -> Iterator[list[Entity]]:
        for chunk in chunks(sentences, ROWS_AT_ONCE):
            rows = [[self.text[start:end] for start, end in words] for words in chunk]
            for words, answer in zip(chunk, self.predictor.predict(self.tasks[FIND], rows), strict=True):
                yield [entity for entity in entities_in(self.text, words, answer) if len(entity.text) <= LONGEST_ENTITY]

    def _marked(self, question: Question) -> str:
        """As in the corpora: on one line, with <e1> and <e2>."""
        (start, end), marked = question
        edges = [start, *(at for span in sorted(marked) for at in span), end]
        pieces = [_LIKE_A_MARK.sub("< ", self.text[a:b]) for a, b in pairwise(edges)]
        numbers = [marked.index(span) + 1 for span in sorted(marked)]
        pieces[1::2] = [f"<e{n}>{piece}</e{n}>" for n, piece in zip(numbers, pieces[1::2], strict=True)]
        return " ".join("".join(pieces).split())

    def ask(self, job: str, questions: Iterable[Question], bar: ProgressBar) -> Iterator[dict[str, float]]:
        """Each answer's probabilities. They are empty if the model has no such task."""
        for chunk in chunks(questions, ROWS_AT_ONCE):
            if job in self.tasks:
                for answer in self.predictor.predict(self.tasks[job], [self._marked(x) for x in chunk]):
                    assert isinstance(answer.probabilities, dict)
                    yield {casefold(label): round(share, 6) for label, share in answer.probabilities.items()}
            else:
                yield from ({} for _ in chunk)
            bar.advance(len(chunk))
