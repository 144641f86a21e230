"""What a task is: its definition, and a file for each task type."""

from data_utils.tasks.base import TaskType
from data_utils.tasks.classification import Classification
from data_utils.tasks.definition import TaskDef
from data_utils.tasks.masked_lm import MaskLM
from data_utils.tasks.multi_label import MultiLabel
from data_utils.tasks.ranking import Ranking
from data_utils.tasks.regression import Regression
from data_utils.tasks.spans import Span, SpanYN
from data_utils.tasks.tagging import SequenceLabeling

TASK_TYPES: dict[str, type[TaskType]] = {
    kind.__name__: kind
    for kind in (Classification, MultiLabel, Regression, Ranking, SequenceLabeling, Span, SpanYN, MaskLM)
}


def task_type(task: TaskDef) -> TaskType:
    return TASK_TYPES[task.task_type](task)
