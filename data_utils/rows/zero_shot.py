"""Turning a task's rows into multiple-choice questions, for a model that never trained on the task."""

import re
from collections.abc import Iterator
from dataclasses import replace

from data_utils.errors import InputError
from data_utils.rows.examples import Example
from data_utils.tasks import TASK_TYPES
from data_utils.tasks.definition import TaskDef
from data_utils.text.marks import declared, unmark

FEWEST_FOR_BIAS = 20  # rows

_FIELD = re.compile(r"\{(\w*)\}")


def _fields(task: TaskDef) -> list[str]:
    hypothesis = ["hypothesis"] if task.data_format == "PremiseAndOneHypothesis" else []
    return ["premise", "context", "question", *hypothesis, *declared(task.events, question=False)]


def template_errors(task: TaskDef) -> Iterator[str]:
    block = task.zero_shot
    if block is None:
        return
    if error := TASK_TYPES[task.task_type].zero_shot_error(task, block):
        yield error
    for template in (block.context, block.question, *(block.candidates or {}).values()):
        for field in _FIELD.findall(template):
            if field not in _fields(task):
                yield f"uses {{{field}}}, which this task's rows lack. Use: {', '.join(_fields(task))}."


def can_be_asked(task: TaskDef) -> bool:
    """Whether a head that was trained on this task can answer others zero-shot."""
    return TASK_TYPES[task.task_type].has_candidates and not task.events


def too_few_to_debias(rows: int) -> str | None:
    cause = f"debias needs {FEWEST_FOR_BIAS} rows, and this has {rows}. Add rows, or leave it out."
    return cause if rows < FEWEST_FOR_BIAS else None


class ZeroShotTask:
    def __init__(self, name: str, task: TaskDef, head: TaskDef | None = None) -> None:
        """A long question is cut as the rows of `head` were, the task whose head answers it."""
        if task.zero_shot is None:
            raise InputError(
                f"the model was not trained on {name!r}, and the task has no `zero_shot` block to put it as "
                "multiple choice. Add one (docs/zero-shot.md), or train on the task."
            )
        self.block = task.zero_shot
        self.target = task if task.label_names else task.with_labels(list(self.block.candidates or []))
        self.asked = TaskDef(data_format="PremiseAndMultiHypothesis", task_type="Ranking", question=True)
        if head and head.truncate != self.asked.truncate:
            self.asked = self.asked.model_copy(update={"truncate": "premise"})

    def ask(self, example: Example) -> Example:
        """The row as a question whose candidates are in the order of the task's labels."""
        parts, marks = example.parts, declared(self.target.events, self.target.has_question)
        premise = unmark(parts.premise, marks, signs=False)
        hypotheses = [unmark(text, marks, signs=False) for text in parts.hypotheses]
        start, end = premise.spans.get("q", (0, 0))
        values = {name: text.part(name) for text in (premise, *hypotheses) for name in text.spans}
        values |= {"premise": premise.text, "context": premise.text[:start] + premise.text[end:]}
        values |= {"question": premise.part("q"), "hypothesis": hypotheses[0].text if hypotheses else ""}

        def fill(template: str) -> str:
            return re.sub("</?q>", "", _FIELD.sub(lambda match: values[match[1]].strip(), template)).strip()

        context, question = fill(self.block.context), fill(self.block.question)
        asked = replace(parts, premise=f"{context} <q>{question}</q>".strip() if question else context, softlabel="")
        if self.block.candidates:
            asked.candidate_ids = self.target.label_names
            asked.hypotheses = [fill(self.block.candidates[name]) for name in asked.candidate_ids]
        else:
            asked.hypotheses = [re.sub("</?q>", "", text.text) for text in hypotheses]
        return replace(example, parts=asked)
