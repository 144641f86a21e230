"""The part of a model that is exported, as plain layers."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from data_utils.errors import InputError
from data_utils.task_loading import pick_task
from data_utils.tasks import task_type
from data_utils.tasks.inverse_labels import inverse_ids
from mt_dnn.modeling.metadata import Activation
from mt_dnn.modeling.model import MultiTaskModel
from mt_dnn.modeling.packs import PackedPooling

Loaded = Callable[[Mapping[str, Tensor]], Tensor]  # an export: from padded inputs, by name, to its output


@dataclass(frozen=True)
class Part:
    """The encoder, and on it a task's layers unless `task` is None."""

    model: MultiTaskModel
    max_length: int
    task: str | None = None
    task_type: str | None = None
    labels: list[str] = field(default_factory=list)
    events: int = 0
    pooler: nn.Linear | None = None  # reads the first token and the events
    mean: bool = False  # the output layer reads the normalised mean. With neither, each token has an output
    activation: Activation = "tanh"  # follows the pooler
    output: nn.Linear | None = None  # with the calibration and a regression's units folded in
    stock_model: tuple[str, str | None] = ("AutoModel", None)
    packs: PackedPooling | None = None  # set if the task shares contexts
    inverse: list[int] | None = None  # each label's opposite, if pairs of events are asked both ways

    @property
    def per_row(self) -> bool:
        return self.mean or self.pooler is not None

    @property
    def per_token(self) -> bool:
        return self.task is not None and not self.per_row

    @property
    def prompt(self) -> str | None:
        return self.model.heads[self.task].task.prompt if self.task else None

    @property
    def decision_offsets(self) -> list[float]:
        """What to take from the logits before the answer is picked, if it is not simply the likeliest."""
        if self.task is None:
            return []
        head = self.model.heads[self.task]
        if head.metadata.offsets is None:
            return []
        offsets = np.array(head.metadata.offsets)
        differences = offsets - head.metadata.calibrated(np.zeros_like(offsets))
        return [round(float(offset), 6) for offset in differences[head.kind.answers]]

    @property
    def decoding(self) -> dict[str, object]:
        """What a user of the export must know to answer as the model does."""
        if self.task is None:
            return {}
        head = self.model.heads[self.task]
        known = {
            "decision_offsets": self.decision_offsets,
            "scheme": head.task.scheme,
            "signs_in_text_order": self.inverse is not None and self.packs is None,
            "truncate": head.task.truncate in ("ends", "premise_ends", "windows") and head.task.truncate,
        }
        unanswerable = head.kind.has_thresholds and self.per_token
        return {key: x for key, x in known.items() if x} | (
            {"no_answer_threshold": sum(head.metadata.thresholds)} if unanswerable else {}
        )

    @property
    def title(self) -> str:
        return "the encoder" if self.task is None else f"the task {self.task!r}"

    @property
    def token_inputs(self) -> list[str]:
        """The inputs that come from the tokenizer."""
        pair = self.model.tokenizer.templates[2]
        has_types = any(pair.text_types) or any(map(any, pair.gap_types))
        return ["input_ids", "attention_mask", *(["token_type_ids"] if has_types else [])]


def pick_part(model: MultiTaskModel, task: str | None, checkpoint: str) -> Part:
    if task is None:
        return Part(model, model.tokenizer.max_length)
    head = model.heads[pick_task(task, model.heads, checkpoint)]
    if head.stock_model is None:
        raise InputError(
            f"the task {task!r} has a {head.task.task_type} head, which cannot be exported. "
            "Leave out --task to export the encoder."
        )
    kind, temperature = task_type(head.task), head.metadata.temperature
    columns = kind.answers or list(
        range(head.output.out_features)
    )  # without the tags for word pieces, which are never an answer
    output = copy.deepcopy(head.output)
    output.out_features = len(columns)
    for weight in output.parameters():
        weight.data = weight.data[columns] / temperature * head.metadata.target_scale
    output.bias.data += head.metadata.target_mean / temperature
    if head.metadata.offsets is not None:
        output.bias.data += torch.tensor(head.metadata.offsets)[columns]
    elif kind.several_labels and head.metadata.thresholds:
        output.bias.data -= torch.tensor(head.metadata.thresholds)
    return Part(
        model,
        min(model.metadata.max_seq_len, model.tokenizer.max_length),
        task,
        head.task.task_type,
        kind.answer_names,
        head.task.events,
        head.pooler,
        head.task.pooling == "mean",
        head.metadata.pooler_activation,
        output,
        head.stock_model,
        head.pooling if isinstance(head.pooling, PackedPooling) else None,
        inverse_ids(head.task),
    )
