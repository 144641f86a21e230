"""An ONNX graph for any batch size and length, and a note of what its outputs mean."""

import io
import json
import warnings
from collections.abc import Mapping
from contextlib import redirect_stderr
from pathlib import Path

import torch
from torch import Tensor, nn

from data_utils.errors import InputError
from data_utils.text.marks import EVENT_SIGNS
from mt_dnn.console.logs import silenced
from mt_dnn.export.check import padded_inputs, random_batch
from mt_dnn.export.cutting import KeepingEnds, cutting_of
from mt_dnn.export.packs import AXES, Packed
from mt_dnn.export.part import Loaded, Part
from mt_dnn.modeling.encoder.pretrained_heads import ACTIVATIONS
from mt_dnn.modeling.heads.classification import join_ways
from mt_dnn.modeling.pooling import both_ways, normalised_mean

GRAPH = "model.onnx"
ABOUT = "task.json"
OPSET = 18
FORMAT_VERSION = 1


class _Padded(nn.Module):
    """The part on padded batches, through the encoder's stock forward pass."""

    def __init__(self, part: Part) -> None:
        super().__init__()
        self.encoder, self.pooler, self.output = part.model.encoder.hf, part.pooler, part.output
        self.activation, self.mean = ACTIVATIONS[part.activation], part.mean
        self.inverse = part.inverse

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        event_positions = inputs.get("event_positions")
        hidden: Tensor = self.encoder(**{name: x for name, x in inputs.items() if name != "event_positions"})[0]
        if self.mean:
            hidden = normalised_mean(hidden, inputs["attention_mask"])
        elif self.pooler:
            read = hidden[:, 0]
            if event_positions is not None:
                events = hidden.gather(1, event_positions[..., None].expand(-1, -1, hidden.shape[-1]))
                read = torch.cat([read, events.flatten(1)], 1)
            if self.inverse and self.output:
                logits = self.output(self.activation(self.pooler(both_ways(read))))
                return join_ways(logits, torch.tensor(self.inverse))
            hidden = self.activation(self.pooler(read))
        return self.output(hidden) if self.output else hidden


def _trace(part: Part, path: Path) -> None:
    inputs = padded_inputs(part, random_batch(part, [19, 8, 10] if part.packs else [11, 8, 10]))
    rows = {name: {0: "batch"} if name == "event_positions" else {0: "batch", 1: "length"} for name in inputs}
    graph: nn.Module = Packed(part) if part.packs else _Padded(part)
    if ends := cutting_of(part).ends:
        graph = KeepingEnds(graph, *ends)
    try:
        # The exporter's remarks are about its own insides. The check of the outputs says whether it worked.
        with silenced(), warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            program = torch.onnx.export(
                graph.eval(),
                kwargs={"inputs": inputs},
                input_names=list(inputs),
                output_names=["logits" if part.output else "last_hidden_state"],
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
        node.metadata_props.clear()  # stack traces, with the paths of the exporting user's files
    program.save(path)


def write_onnx(part: Part, folder: Path) -> Loaded:
    _trace(part, folder / GRAPH)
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
    return loaded_graph(folder)


def loaded_graph(folder: Path) -> Loaded:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(folder / GRAPH, options, providers=["CPUExecutionProvider"])

    def run(inputs: Mapping[str, Tensor]) -> Tensor:
        return torch.from_numpy(session.run(None, {name: value.numpy() for name, value in inputs.items()})[0])

    return run
