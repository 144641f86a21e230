"""An ONNX export with 8-bit weights, and what that does to its answers."""

import logging
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from data_utils.errors import Errors
from data_utils.rows.examples import ExampleFile
from data_utils.tasks.base import Record, sequences
from data_utils.tokens.row_encoder import RowEncoder
from mt_dnn.console.logs import silenced
from mt_dnn.export.check import padded_inputs, random_batch
from mt_dnn.export.onnx_graph import GRAPH, loaded_graph
from mt_dnn.export.part import Loaded, Part

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200
MOST_CHANGED = 0.02
SAME_VALUE = 0.1  # in regression, as a share of the targets' deviation


def sample_records(part: Part, path: Path | None) -> list[Record]:
    """The first rows of a file, or without one rows of random tokens."""
    head = part.model.heads[part.task or ""]
    if path is None:
        lengths = np.random.default_rng(0).integers(12, 60, SAMPLE_ROWS).tolist()
        return [
            random_batch(part, [length] * (1 + head.kind.has_candidates), seed) for seed, length in enumerate(lengths)
        ]
    errors, task = Errors(), head.task.model_copy(update={"encoding": None, "sheet": None})
    examples = islice(ExampleFile(path, task, errors, need_labels=False, to_predict=True), SAMPLE_ROWS)
    encoded = RowEncoder(task, part.model.tokenizer, part.max_length).encode(examples, path, errors)
    records = [head.kind.in_windows(record)[0] for _, record in encoded]
    errors.check()
    keys = ["token_id", "type_id"]
    if task.events:
        keys.append(task.events_key)
    return [{key: sequences(record, key) for key in keys} for record in records]


def _changes(part: Part, before: Tensor, after: Tensor) -> Iterator[bool]:
    """Whether each answer of a row has changed. In tagging, each token has one."""
    head = part.model.heads[part.task or ""]
    if offsets := part.decision_offsets:
        before, after = before - torch.tensor(offsets), after - torch.tensor(offsets)
    if head.kind.continuous:
        yield bool((before - after).abs().max() > SAME_VALUE * head.metadata.target_scale)
    elif head.kind.several_labels:
        yield bool(((before > 0) != (after > 0)).any())
    elif part.labels:
        yield from (before.argmax(-1) != after.argmax(-1)).flatten().tolist()
    else:  # a candidate, or a start and an end
        yield not torch.equal(before.flatten(0, -2).argmax(0), after.flatten(0, -2).argmax(0))


def quantise_graph(part: Part, folder: Path, exact: Loaded, records: list[Record], *, real: bool) -> str:
    """Replace the folder's graph, which has passed the checks in fp32. Return a sentence on what that changed."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    graph = onnx.load(folder / GRAPH)
    del graph.graph.value_info[:]  # the quantiser infers the shapes again, and trips over the exporter's
    inputs = [padded_inputs(part, record) for record in records]
    expected = list(map(exact, inputs))
    for path in folder.glob(f"{GRAPH}*"):
        path.unlink()
    with silenced(), warnings.catch_warnings(action="ignore"):
        layers = [node.name for node in graph.graph.node if node.op_type == "Gemm"]  # the head's stay exact
        # With weights of 7 bits, no sum overflows on a CPU without VNNI, so every CPU gives the same answers.
        quantize_dynamic(
            graph, folder / GRAPH, ["MatMul", "Gather"], per_channel=True, reduce_range=True, nodes_to_exclude=layers
        )
    quantised = loaded_graph(folder)
    changes = [x for own, before in zip(inputs, expected, strict=True) for x in _changes(part, before, quantised(own))]
    said = f"With int8, {sum(changes):,} of {len(changes):,} answers changed ({np.mean(changes):.1%})"
    said += " on the sample." if real else " on random tokens."
    if np.mean(changes) > MOST_CHANGED:
        log.warning("%s That is over %.0f%%, so score it before you rely on it.", said, 100 * MOST_CHANGED)
    else:
        log.info("%s", said)
    if not real:
        log.info("To try your own rows, pass --sample FILE.")
    return said
