"""The values in a row of a user's file, checked, with messages that say where and why."""

import math
import re
from typing import Any

from minitime.types import InputError

CLOCK = re.compile(
    r"(?:(?:(\d+):)?(\d+):(?=[0-5]?\d(?!\d)))?(\d+(?:\.\d*)?(?:e[-+]?\d+)?|\.\d+) ?(?:s|sec|seconds)?", re.ASCII
)
GROUPED = re.compile(r"[1-9]\d{0,2}([,.' ])\d{3}(?:\1\d{3})*(?!\1)([.,]\d+)?")  # like 1,234.5 or 1.234,5


def qid_key(qid: int | str) -> str:
    """A qid of 7 and one of "7" are the same."""
    return str(qid).strip()


def field(row: dict[str, Any], name: str, kinds: tuple[type, ...], where: str) -> Any:
    if name not in row:
        raise InputError(f'{where}: has no "{name}"; add it')
    if type(row[name]) not in kinds:
        expected = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(f'{where}: "{name}" is {row[name]!r:.40}; it must be of type {expected}')
    return row[name]


def numbers(values: object, form: str, where: str) -> list[float]:
    """A list like [start, end], checked against that `form`."""
    if (
        not isinstance(values, list)
        or len(values) != form.count(",") + 1
        or not all(type(value) in (int, float) and abs(value) < 1e300 for value in values)
    ):
        raise InputError(f"{where}: {values!r:.40} is not a window; write a list of {form}, as numbers of seconds")
    if values[1] < values[0]:
        raise InputError(f"{where}: the window {values} ends before it starts; write it as {form}")
    return [float(value) for value in values]


def seconds(text: str, where: str, decimal: str = ".") -> float:
    """A time as people type it: 83.5, 83,5, 1:23.5 or 0:01:23. `decimal` is the file's usual mark, if it has one."""
    plain = " ".join(text.lower().split())
    if grouped := GROUPED.fullmatch(plain):
        if grouped[2] or grouped[1] in "' ":
            plain = plain.replace(grouped[1], "")
        elif grouped[1] != (decimal or "."):
            raise InputError(f"{where}: {text!r} may be decimal or in thousands; write it like 1234.5 or 20:34.5")
    clock = CLOCK.fullmatch(plain.replace(",", "."))
    parts = [float(part or 0) for part in clock.groups()] if clock else [math.inf] * 3
    if (total := 3600 * parts[0] + 60 * parts[1] + parts[2]) == math.inf or (clock and clock[1] and parts[1] >= 60):
        raise InputError(f"{where}: {text!r:.40} is not a time; write seconds, like 83.5, or a clock time, like 1:23.5")
    return round(total, 9)


def decimal_mark(times: list[str]) -> str:
    """The one mark that these times use where it cannot mean thousands; else none."""
    marks = {mark for text in times if not GROUPED.fullmatch(text.strip()) for mark in ".," if mark in text}
    return marks.pop() if len(marks) == 1 else ""
