"""Tensors that are slow to compute, through the cache: each is stored within seconds, so that work resumes."""

import io
import time
from collections.abc import Callable, Hashable, Iterable, Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from minitime.files.cache import Cache, fingerprint
from minitime.types import NOT_FINITE, InputError

PATIENCE = 2.0  # seconds between writes; each waits for the disk, longer than a GPU takes for a frame


def features[Item: Hashable](
    cache: Cache | None,
    items: Sequence[Item],
    compute: Callable[[list[Item]], Iterable[Tensor]],
    dtype: torch.dtype,
    unit: str,
) -> Tensor:
    """A flat row for each item, (len(items), size), on the CPU. `compute` gets the missing items, in order."""
    names = {item: fingerprint(item) for item in items}
    stored = cache.get(names.values()) if cache else {}
    if missing := [item for item, name in names.items() if name not in stored]:
        rows = tqdm(compute(missing), "encoding", len(missing), leave=False, unit=unit, disable=None)
        waiting, written = dict[str, bytes](), time.monotonic()
        try:
            for name, row in zip(map(names.__getitem__, missing), rows, strict=True):
                if not row.isfinite().all():
                    raise InputError(NOT_FINITE)
                stored[name] = waiting[name] = row.to("cpu", dtype).flatten().view(torch.uint8).numpy().tobytes()
                if cache and time.monotonic() - written >= PATIENCE:
                    cache.put(waiting)
                    waiting, written = {}, time.monotonic()
        finally:
            if cache and waiting:
                cache.put(waiting)
    return torch.frombuffer(bytearray().join(stored[names[item]] for item in items), dtype=dtype).view(len(items), -1)


def remembered(cache: Cache, key: object, compute: Callable[[], Iterable[Tensor]]) -> list[Tensor]:
    """Tensors of any shapes, which `compute` gives on the CPU."""
    name = fingerprint(key)
    if stored := cache.get([name]):
        return torch.load(io.BytesIO(stored[name]), weights_only=True)
    with torch.no_grad():
        tensors = [tensor.clone() for tensor in compute()]
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise InputError(NOT_FINITE)
    torch.save(tensors, file := io.BytesIO())
    cache.put({name: file.getvalue()})
    return tensors
