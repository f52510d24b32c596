"""Rows with named columns, from JSON Lines or from CSV as spreadsheets save it."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from minitime.files.disk import lines, parse_object, read_user_text
from minitime.types import InputError

HEADER_WITHIN = 20  # rows; a title and notes may stand above it


def read_table(path: Path, columns: Collection[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row that is not blank, after its place for use in messages. Column names are trimmed and in lower case."""
    text = read_user_text(path)
    if text.lstrip().startswith(("{", "[")):
        for where, line in lines(text, path):
            yield where, {name.strip().lower(): value for name, value in parse_object(line, where).items()}
        return
    yield from read_csv(text, path, columns)


def read_csv(text: str, path: Path, columns: Collection[str]) -> Iterator[tuple[str, dict[str, str]]]:
    try:
        yield from cells_by_name(text, path, columns)
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV ({error}); look for a quote that is not closed") from error


def cells_by_name(text: str, path: Path, columns: Collection[str]) -> Iterator[tuple[str, dict[str, str]]]:
    headers = (
        (separator, number, [name.strip().lower() for name in cells])
        for number, line in enumerate(islice(io.StringIO(text), HEADER_WITHIN))
        for separator in ",;\t"
        for cells in csv.reader([line], delimiter=separator, skipinitialspace=True)
    )
    separator, above, names = next((header for header in headers if set(columns) <= set(header[2])), ("", 0, []))
    if not names:
        raise InputError(f"{path}: has no header row with the columns {', '.join(columns)}; add one")
    if twice := [name for name in columns if names.count(name) > 1]:
        raise InputError(f"{path}, line {above + 1}: has two columns named {twice[0]}; rename one")
    body = islice(io.StringIO(text), above + 1, None)
    reader, done = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True), 0
    for cells in reader:
        where, done = f"{path}, line {above + 2 + done}", reader.line_num
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{where}: has more cells than the header; put quotes around a cell with {separator!r} in it"
            )
        if any(cell.strip() for cell in cells):
            yield where, dict(zip(names, cells))
