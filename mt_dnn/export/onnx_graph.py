"""An ONNX graph for any batch size and length, and a note of what its outputs mean."""

import io
import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.fx import config as fx_config

from data_utils.errors import InputError
from data_utils.text.marks import EVENT_SIGNS
from mt_dnn.console.logs import silenced
from mt_dnn.export.check import random_records, tensor_inputs
from mt_dnn.export.cutting import KeepingEnds, cutting_of
from mt_dnn.export.graphs import AXES, PackedGraph, PaddedGraph
from mt_dnn.export.part import Loaded, Part
from mt_dnn.modeling.checkpoint import write_description
from mt_dnn.modeling.onnx_folder import ABOUT, FORMAT_VERSION, GRAPH, OWN_FOLDER, OWN_GRAPH, WEIGHTS

if TYPE_CHECKING:  # it is an extra, which the other formats do without
    from onnxscript import ir

OPSET = 18


@contextmanager
def _without_stack_traces() -> Iterator[None]:
    """Noting one for each node is a fifth of an export's time."""
    before = getattr(fx_config, "do_not_emit_stack_traces", False)
    fx_config.do_not_emit_stack_traces = True
    try:
        yield
    finally:
        fx_config.do_not_emit_stack_traces = before


def _trace(part: Part) -> "ir.Model":
    inputs = tensor_inputs(part, random_records(part, [19, 8, 10]))
    rows = {name: {0: "batch"} if name == "event_positions" else {0: "batch", 1: "length"} for name in inputs}
    graph: nn.Module = PackedGraph(part) if part.packs else PaddedGraph(part)
    if ends := cutting_of(part).ends:
        graph = KeepingEnds(graph, *ends)
    try:
        # The exporter's remarks are about its own insides. The check of the outputs says whether it worked.
        with (
            silenced(),
            warnings.catch_warnings(action="ignore"),
            redirect_stderr(io.StringIO()),
            _without_stack_traces(),
        ):
            program = torch.onnx.export(
                graph.eval(),
                kwargs={"inputs": inputs},
                input_names=list(inputs),
                output_names=["logits" if part.output else "last_hidden_state", "vectors"],
                dynamic_shapes={"inputs": {name: AXES[name] for name in inputs} if part.packs else rows},
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"torch cannot turn a {part.model.encoder.hf.config.model_type} encoder into ONNX "
            f"({str(error.__cause__ or error).strip().splitlines()[0]:.200}). Use --format hf."
        ) from None
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # the exporter's notes, which may hold the paths of the user's files
    return program.model


def _save(model: "ir.Model", folder: Path) -> None:
    """The weights have a file of their own, which both graphs share and ONNX Runtime can map."""
    from onnxscript import ir

    ir.save(model, folder / OWN_GRAPH, external_data=WEIGHTS)
    stored = ir.load(folder / OWN_GRAPH)
    stored.graph.outputs.pop()
    ir.save(stored, folder / GRAPH)


def quantise_onnx(folder: Path) -> None:
    """Replace the folder's graphs, which have passed the checks in fp32."""
    import onnx
    from onnxscript import ir

    from mt_dnn.modeling.int8 import quantise

    model = onnx.load(folder / OWN_GRAPH)
    quantise(model)
    onnx.helper.set_model_props(model, {"precision": "int8"})
    _save(ir.from_proto(model), folder)


def write_onnx(part: Part, folder: Path) -> Loaded:
    from mt_dnn.inference.onnx_backend import open_session

    _save(_trace(part), folder)
    (own := folder / OWN_FOLDER).mkdir()
    write_description(part.model, part.metadata, own)
    about = {
        "format_version": FORMAT_VERSION,
        "task": part.task,
        "task_type": part.task_type,
        "labels": part.labels,
        "event_signs": list(EVENT_SIGNS.values())[: 0 if part.packs else part.events],
        "shared_context": part.packs is not None,
        "max_length": part.max_length,
        **part.decoding,
    }
    (folder / ABOUT).write_text(json.dumps(about, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    session = open_session(folder / GRAPH)

    def run(inputs: Mapping[str, Tensor]) -> Tensor:
        return torch.from_numpy(session.run(None, {name: value.numpy() for name, value in inputs.items()})[0])

    return run
