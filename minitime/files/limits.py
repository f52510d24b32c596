"""Sizes well above real use. Past them a file is refused at once, before it can use up memory or time."""

from pathlib import Path

from minitime.types import InputError

MAX_HOURS, MAX_FRAMES = 48, 20_000_000  # of a video
MAX_SIDE = 16384  # pixels, of a frame or an image
MAX_TEXT = 2 << 30  # bytes, of a text file
MAX_HEADER = 100_000_000  # bytes, of a safetensors header; the format's own limit
MAX_DEPTH = 1000  # layers that a config may ask for


def too_long(path: Path) -> InputError:
    return InputError(f"{path}: is longer than the limit of {MAX_HOURS} hours or {MAX_FRAMES:,} frames; split it")


def check_size(width: int, height: int, where: str) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(f"{where}: is {width} by {height} pixels, above the limit of {MAX_SIDE} a side; scale it down")
