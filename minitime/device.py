"""Where and in which precision a model runs. Chosen when it is loaded, never at import."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from minitime.types import InputError

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str | None = None) -> torch.device:
    """The named device, checked; by default CUDA, then MPS, then the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "mps" if counts["mps"] else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or (device.index or 0) >= counts.get(device.type, 0):
        here = ", ".join(kind for kind, count in counts.items() if count)
        raise InputError(f"device {name!r} is not available; this machine has: {here}")
    return device


def has_native_bfloat16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_dtype(device: torch.device, name: str | None = None) -> torch.dtype:
    """The named precision; by default bfloat16 where it is native, else float16 on CUDA, else float32."""
    if name is None:
        return torch.bfloat16 if has_native_bfloat16(device) else torch.half if device.type == "cuda" else torch.float32
    if name not in DTYPES:
        raise InputError(f"dtype {name!r} is unknown; use one of {', '.join(DTYPES)}")
    return DTYPES[name]


@contextmanager
def enough_memory() -> Iterator[None]:
    """Turns running out of memory, on any device, into a message that says what to lower."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        lower = "lower --budget (UniTime) or --frame-tokens and --window (UniPro)"
        raise InputError(f"out of memory; {lower}, or add --int8 to infer and --recompute to train") from error
