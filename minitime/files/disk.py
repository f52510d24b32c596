"""Reading and writing whole files, with errors that a user can act on."""

import json
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from minitime.types import InputError


def cache_folder() -> Path:
    """`MINITIME_CACHE`, or the platform's place for caches."""
    if chosen := os.environ.get("MINITIME_CACHE"):
        return Path(chosen).expanduser()
    usual = {"darwin": Path.home() / "Library/Caches", "win32": os.environ.get("LOCALAPPDATA")}
    return Path(usual.get(sys.platform, os.environ.get("XDG_CACHE_HOME")) or Path.home() / ".cache") / "minitime"


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from error
    return text


def parse_object(text: str, where: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid JSON ({error}); mend or replace it") from error
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected a JSON object, {{...}}")
    return value


def read_json(path: Path) -> dict[str, Any]:
    return parse_object(read_text(path), str(path))


def lines(text: str, path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place for use in messages."""
    for number, line in enumerate(text.split("\n"), 1):  # splitlines() would also split inside strings
        if line.strip():
            yield f"{path}, line {number}", line


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that appears at `path` whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=2).encode() + b"\n")
