"""Work that is shared between the processes that `torchrun` starts. Alone, a process is number 0 of 1."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from minitime.types import InputError


@contextmanager
def joined() -> Iterator[None]:
    """Connect to the other processes for the length of the block. They take the GPUs in turn."""
    if gpus := torch.cuda.device_count():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % gpus)
    own = gpus >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # NCCL refuses processes that share a GPU
    backend = "cpu:gloo,cuda:nccl" if own and dist.is_nccl_available() else "gloo"
    dist.init_process_group(backend, timeout=timedelta(hours=24))  # one may wait while another encodes
    try:
        yield
    finally:
        dist.destroy_process_group()


def count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def number() -> int:
    return dist.get_rank() if count() > 1 else 0


def quiet() -> bool | None:
    """For tqdm's `disable`: only the first process draws a bar, and only on a terminal."""
    return number() > 0 or None


def share[T](items: Sequence[T]) -> Sequence[T]:
    """This process's part. The parts are not padded, so each item is in exactly one."""
    return items[number() :: count()]


def gather[T](items: Sequence[T]) -> list[T]:
    """The items of all processes, for all of them."""
    parts: list[Any] = [items] * count()
    if count() > 1:
        dist.all_gather_object(parts, items)
    return [item for part in parts for item in part]


def once[T](work: Callable[[], T]) -> T:
    """Do something, such as writing a file, in process 0 alone. All get its result, or its complaint."""
    if count() == 1:
        return work()
    outcome: list[Any] = [None]
    if number() == 0:
        try:
            outcome = [work()]
        except (InputError, OSError) as error:
            outcome = [error]
    dist.broadcast_object_list(outcome)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]
