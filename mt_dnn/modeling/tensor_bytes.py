"""Named tensors as bytes: their checksum, and a safetensors file that is written one tensor at a time."""

import json
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor

CHECKSUM = "crc32"  # its key in the metadata of a safetensors file
_DTYPES = {torch.float32: "F32", torch.int64: "I64", torch.int32: "I32", torch.uint8: "U8", torch.bool: "BOOL"}


def _bytes(tensor: Tensor) -> memoryview:
    return tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data


def _extend(crc: int, name: str, tensor: Tensor) -> int:
    return zlib.crc32(_bytes(tensor), zlib.crc32(name.encode(), crc))


def checksum(tensors: Mapping[str, Tensor]) -> str:
    crc = 0
    for name in sorted(tensors):
        crc = _extend(crc, name, tensors[name])
    return f"{crc:08x}"


def stream_tensors(makers: Mapping[str, Callable[[], Tensor]], path: Path) -> None:
    """For tensors that would not fit in memory together, as safetensors' own writer needs them. Each is made twice."""
    header: dict[str, object] = {}
    crc = end = 0
    for name in sorted(makers):
        tensor = makers[name]()
        crc, start, end = _extend(crc, name, tensor), end, end + tensor.nbytes
        header[name] = {"dtype": _DTYPES[tensor.dtype], "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps({"__metadata__": {CHECKSUM: f"{crc:08x}"}} | header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in sorted(makers):
            file.write(_bytes(makers[name]()))
