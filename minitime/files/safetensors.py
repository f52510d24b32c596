"""The safetensors format: 8 bytes of header length, a JSON header, then the tensors' raw bytes.

Reading maps the file into memory, so a tensor costs nothing until it is used, and runs no code.
A large model is several such files and an index that says which tensor is in which.
"""

import json
import math
import mmap
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from minitime.files.disk import atomic_write, read_json, write_json
from minitime.files.hub import Source
from minitime.files.limits import MAX_HEADER
from minitime.types import InputError

DTYPES = {
    "F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16,
    "I64": torch.int64, "I32": torch.int32, "I16": torch.int16, "I8": torch.int8, "U8": torch.uint8, "BOOL": torch.bool,
}  # fmt: skip
SINGLE, INDEX = "model.safetensors", "model.safetensors.index.json"


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """A file's tensors and metadata. Changing a tensor does not change the file."""
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        start = 8 + int.from_bytes(data[:8], "little")
        if start > min(len(data), MAX_HEADER):
            raise ValueError("no header")
        header = json.loads(data[8:start])
        metadata = dict(header.pop("__metadata__", None) or {})
        return {name: view(data, start, name, entry) for name, entry in header.items()}, metadata
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path}: not a whole safetensors file ({error}); delete it and fetch it again") from error


def view(data: mmap.mmap, start: int, name: str, entry: dict) -> Tensor:
    if entry["dtype"] not in DTYPES:
        raise ValueError(f"{name} has the unsupported type {entry['dtype']}")
    dtype, shape, (first, last) = DTYPES[entry["dtype"]], entry["shape"], entry["data_offsets"]
    count = math.prod(shape)
    if not 0 <= first <= last <= len(data) - start or last - first != count * dtype.itemsize:
        raise ValueError(f"the bytes of {name} are missing or do not fit its shape")
    if not count:
        return torch.empty(shape, dtype=dtype)
    return torch.frombuffer(data, dtype=dtype, count=count, offset=start + first).view(shape)


def write(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None) -> None:
    codes = {dtype: code for code, dtype in DTYPES.items()}
    header: dict[str, dict] = {"__metadata__": {"format": "pt", **(metadata or {})}}
    names = sorted(tensors, key=lambda name: (-tensors[name].itemsize, name))  # widest first keeps all aligned
    offset = 0
    for name in names:
        tensor = tensors[name]
        span = [offset, offset := offset + tensor.nbytes]
        header[name] = {"dtype": codes[tensor.dtype], "shape": list(tensor.shape), "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with atomic_write(path) as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            if tensors[name].numel():
                flat = tensors[name].detach().cpu().clone(memory_format=torch.contiguous_format).view(-1)
                file.write(flat.view(torch.uint8).numpy().data)


def read_model(source: Source) -> tuple[dict[str, Tensor], list[Path]]:
    """All tensors of a model, in one file or sharded, and the files that they are in."""
    paths = [source.file(SINGLE, INDEX)]
    if paths[0].name == INDEX:
        places = read_json(paths[0]).get("weight_map")
        if not isinstance(places, dict):
            raise InputError(f"{paths[0]}: has no weight_map; fetch it again")
        paths = [source.file(name) for name in sorted(set(map(str, places.values())))]
    tensors: dict[str, Tensor] = {}
    for path in paths:
        shard = read(path)[0]
        if twice := shard.keys() & tensors.keys():
            raise InputError(f"{path}: {min(twice)} is in another shard too; fetch the model again")
        tensors |= shard
    return tensors, paths


def write_model(folder: Path, tensors: Mapping[str, Tensor], shard_bytes: int = 4 << 30) -> None:
    """Write a model's tensors in shards of about `shard_bytes`, under the names that the hub uses."""
    if (folder / SINGLE).exists() or (folder / INDEX).exists():
        raise InputError(f"{folder}: holds a model already; choose another folder")
    shards: list[dict[str, Tensor]] = []
    room = -1
    for name, tensor in tensors.items():
        if tensor.nbytes > room:
            shards.append({})
            room = shard_bytes
        shards[-1][name] = tensor
        room -= tensor.nbytes
    if len(shards) <= 1:
        return write(folder / SINGLE, tensors)
    places: dict[str, str] = {}
    for number, shard in enumerate(shards, 1):
        write(path := folder / f"model-{number:05d}-of-{len(shards):05d}.safetensors", shard)
        places |= dict.fromkeys(shard, path.name)
    index = {"metadata": {"total_size": sum(tensor.nbytes for tensor in tensors.values())}, "weight_map": places}
    write_json(folder / INDEX, index)  # last, so that a model with an index is whole
