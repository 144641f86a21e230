"""Masked language modelling."""

from collections.abc import Iterator

from data_utils.tasks.base import Decoded, Label, Outputs, Record, TaskType
from data_utils.tasks.definition import TaskDef
from data_utils.yaml_file import KeyPath


class MaskLM(TaskType):
    """Plain text whose own tokens are the labels. It helps other tasks in training, and answers nothing itself."""

    formats = ("MLM",)
    metrics = ()
    refused_keys = TaskType.refused_keys | {"labels", "events", "question", "zero_shot"}
    needs_label = False
    per_token = True
    upstream_loss = "MlmCriterion"

    @classmethod
    def label_errors(cls, task: TaskDef) -> Iterator[tuple[KeyPath, str]]:
        return iter(())  # upstream sets n_class to the size of the vocabulary

    def parse(self, text: str, parts: int) -> Label:
        return None

    def record_error(self, record: Record) -> str | None:
        return None

    def decode(self, record: Record, outputs: Outputs) -> Decoded:
        raise TypeError("a MaskLM task has nothing to decode")
