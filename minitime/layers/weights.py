"""Strict loading: a checkpoint must hold each tensor of a model, in its shape, and no other."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from minitime.types import InputError

# Patterns to replace, in turn, to get from our name for a tensor to the checkpoint's.
# "{qkv}" in the result stands for three tensors that we keep as one.
Renames = Sequence[tuple[str, str]]


def stored_names(name: str, renames: Renames) -> list[str]:
    for ours, theirs in renames:
        name = re.sub(ours, theirs, name)
    return [name.format(qkv=part) for part in "qkv"] if "{qkv}" in name else [name]


def stored_shapes(model: nn.Module, renames: Renames) -> dict[str, tuple[int, ...]]:
    """The names and shapes that a checkpoint of `model` has."""
    shapes: dict[str, tuple[int, ...]] = {}
    for name, tensor in model.state_dict().items():
        parts = stored_names(name, renames)
        shapes |= dict.fromkeys(parts, (*(rows // len(parts) for rows in tensor.shape[:1]), *tensor.shape[1:]))
    return shapes


def check_tensors(tensors: Mapping[str, Tensor], shapes: Mapping[str, tuple[int, ...]], origin: str) -> None:
    problems = [f"{name} is missing" for name in shapes if name not in tensors]
    for name, tensor in tensors.items():
        if name not in shapes:
            problems.append(f"{name} is not expected")
        elif not tensor.is_floating_point():
            problems.append(f"{name} is quantised ({tensor.dtype})")
        elif tensor.shape != shapes[name]:
            problems.append(f"{name} has shape {tuple(tensor.shape)}, not {shapes[name]}")
    if problems:
        more = f" and {len(problems) - 4} more" if len(problems) > 4 else ""
        raise InputError(f"{origin}: does not fit the model: {', '.join(problems[:4])}{more}; use matching files")


def load_weights(model: nn.Module, tensors: Mapping[str, Tensor], renames: Renames, origin: str) -> None:
    """Give a model that was built `hollow` its weights, frozen, and still mapped from disk."""
    check_tensors(tensors, stored_shapes(model, renames), origin)
    state = {}
    for name in model.state_dict():
        parts = [tensors[part] for part in stored_names(name, renames)]
        state[name] = torch.cat(parts) if len(parts) > 1 else parts[0]
    model.requires_grad_(False).eval().load_state_dict(state, assign=True)


class Undrawn(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: tuple = (), kwargs: Any = None) -> Any:
        return None if function.__name__.endswith(("uniform_", "normal_")) else function(*args, **kwargs or {})


@contextmanager
def hollow() -> Iterator[None]:
    """Layers that are built here have shapes and no values. Drawing none saves torch's slow imports for that."""
    with torch.device("meta"), Undrawn():
        yield
