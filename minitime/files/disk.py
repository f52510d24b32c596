"""Reading and writing whole files, with errors that a user can act on."""

import glob
import json
import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO

from minitime.files.limits import MAX_TEXT
from minitime.types import InputError

USER_ENCODING = ContextVar("encoding", default="utf-8")
ABANDONED = 600  # seconds without a write, after which a partial file's process is taken for dead


def cache_folder() -> Path:
    """`MINITIME_CACHE`, or the platform's place for caches."""
    if chosen := os.environ.get("MINITIME_CACHE"):
        return Path(chosen).expanduser()
    usual = {"darwin": Path.home() / "Library/Caches", "win32": os.environ.get("LOCALAPPDATA")}
    return Path(usual.get(sys.platform, os.environ.get("XDG_CACHE_HOME")) or Path.home() / ".cache") / "minitime"


def read_text(path: Path, encoding: str = "utf-8", fix: str = "save it as UTF-8") -> str:
    try:
        if path.stat().st_size > MAX_TEXT:
            raise InputError(f"{path}: is larger than the limit of {MAX_TEXT >> 30} GiB for a text file; split it")
        text = path.read_text(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from error
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a text encoding; use a name like cp1252, utf-16 or gb18030") from error
    except UnicodeError as error:
        line = getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n") + 1
        raise InputError(f"{path}, line {line}: is not {encoding.upper()}; {fix}") from error
    if "\0" in text:
        raise InputError(f"{path}: is not {encoding.upper()} text, and may be UTF-16; {fix}")
    return text


def read_user_text(path: Path) -> str:
    """Annotations, a catalog or a transcript."""
    return read_text(path, USER_ENCODING.get(), "save it as UTF-8, or name its encoding with --encoding")


@contextmanager
def user_encoding(name: str | None) -> Iterator[None]:
    """Within the block, that is the encoding of users' files."""
    before = USER_ENCODING.set(name or USER_ENCODING.get())
    try:
        yield
    finally:
        USER_ENCODING.reset(before)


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
    for left in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 32}.part"):  # by a process that was killed
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED:
                left.unlink()
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or (str(path) if error.errno else None)  # a full disk names no file
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=2).encode() + b"\n")
