"""An ONNX graph with 8-bit weights, which multiplies integers.

Each output's weights and each token's activations have a scale of their own. So a token's outliers spoil no other
token, and a row's answer does not depend on its batch.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

WEIGHT_LEVELS = 63  # without VNNI, x86 adds pairs of products in 16 bits, which an eighth bit could overflow
LEVELS = 127

_CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.tiny": np.array(1e-12, np.float32),
    "int8.levels": np.array(LEVELS, np.float32),
    "int8.one": np.array(1, np.float32),
    "int8.zero": np.array(128, np.uint8),
}


def _round(weight: NDArray[Any], axis: int, levels: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Whole numbers, and the scale of each line along `axis`."""
    scales = np.maximum(np.abs(weight).max(axis, keepdims=True), 1e-12) / levels
    return np.round(weight / scales).astype(np.int8), scales


def _bytes_of(x: str) -> list[onnx.NodeProto]:
    """Each token's activations as `x.bytes`, in units of `x.step`."""
    return [
        helper.make_node("ReduceMax", [x, "int8.last_axis"], [f"{x}.high"]),
        helper.make_node("ReduceMin", [x, "int8.last_axis"], [f"{x}.low"]),
        helper.make_node("Neg", [f"{x}.low"], [f"{x}.depth"]),
        helper.make_node("Max", [f"{x}.high", f"{x}.depth", "int8.tiny"], [f"{x}.size"]),
        helper.make_node("Div", [f"{x}.size", "int8.levels"], [f"{x}.step"]),
        # QuantizeLinear takes a scale and a zero for each line of one axis, so the tokens are first laid along one.
        helper.make_node("Flatten", [x], [f"{x}.lines"], axis=-1),
        helper.make_node("Reshape", [f"{x}.step", "int8.last_axis"], [f"{x}.steps"]),
        helper.make_node("Shape", [f"{x}.steps"], [f"{x}.tokens"]),
        helper.make_node("Expand", ["int8.zero", f"{x}.tokens"], [f"{x}.zeros"]),
        helper.make_node("QuantizeLinear", [f"{x}.lines", f"{x}.steps", f"{x}.zeros"], [f"{x}.whole"], axis=0),
        helper.make_node("Shape", [x], [f"{x}.shape"]),
        helper.make_node("Reshape", [f"{x}.whole", f"{x}.shape"], [f"{x}.bytes"]),
    ]


def _product(x: str, weight: str, y: str) -> list[onnx.NodeProto]:
    inputs = [f"{x}.bytes", f"{weight}.int8", "int8.one", f"{weight}.scales", "int8.zero"]
    return [
        helper.make_node("MatMulIntegerToFloat", inputs, [f"{y}.unscaled"], domain="com.microsoft"),
        helper.make_node("Mul", [f"{y}.unscaled", f"{x}.step"], [y]),
    ]


def _lookup(table: str, ids: str, y: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Gather", [f"{table}.int8", ids], [f"{y}.int8"]),
        helper.make_node("Cast", [f"{y}.int8"], [f"{y}.unscaled"], to=TensorProto.FLOAT),
        helper.make_node("Gather", [f"{table}.scales", ids], [f"{y}.scale"]),
        helper.make_node("Mul", [f"{y}.unscaled", f"{y}.scale"], [y]),
    ]


def quantise(model: onnx.ModelProto) -> None:
    """Change each MatMul with a weight, and the largest table of embeddings. A head's layers are Gemms, and stay."""
    graph = model.graph
    weights = {x.name: x for x in graph.initializer if x.data_type == TensorProto.FLOAT and len(x.dims) == 2}
    tables = [node.input[0] for node in graph.node if node.op_type == "Gather" and node.input[0] in weights]
    words = max(tables, key=lambda name: weights[name].dims[0], default=None)
    nodes, added, in_bytes = list[onnx.NodeProto](), dict[str, NDArray[Any]](_CONSTANTS), set[str]()
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            x, weight = node.input
            whole, scales = _round(numpy_helper.to_array(weights[weight]), 0, WEIGHT_LEVELS)
            added |= {f"{weight}.int8": whole, f"{weight}.scales": scales[0]}
            if x not in in_bytes:  # queries, keys and values share theirs
                nodes += _bytes_of(x)
                in_bytes.add(x)
            nodes += _product(x, weight, node.output[0])
        elif node.op_type == "Gather" and node.input[0] == words:
            added[f"{words}.int8"], added[f"{words}.scales"] = _round(numpy_helper.to_array(weights[words]), 1, LEVELS)
            nodes += _lookup(words, node.input[1], node.output[0])
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [x for x in graph.initializer if x.name in used]
    kept += [numpy_helper.from_array(values, name) for name, values in added.items()]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept, value_info=graph.value_info))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
