"""Annotations in QVHighlights' JSON Lines (Lei et al., 2021), and the videos that they name."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minitime.files.disk import lines, parse_object, read_text
from minitime.types import InputError, Window

VIDEO_SUFFIXES = {
    ".3gp", ".asf", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".ogv", ".ts", ".webm", ".wmv",
}  # fmt: skip
OPTIONAL = ("product", "candidates", "transcript")  # null is as good as leaving them out


@dataclass(frozen=True)
class Annotation:
    qid: int | str
    query: str
    vid: str
    windows: list[Window]  # empty for an event that is not in the video
    product: str | None = None  # the id of the product that the windows show; `query` may then be empty
    candidates: tuple[str, ...] = ()  # the ids to choose it from; by default the whole catalog
    transcript: str | None = None  # a path; if it is not beside the annotations, it is sought among the videos

    @property
    def asks(self) -> bool:
        """Whether it has a text query to ground."""
        return not self.product or bool(self.query.strip())

    @property
    def key(self) -> str:
        return qid_key(self.qid)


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
        or not all(type(value) in (int, float) and abs(value) < math.inf for value in values)
    ):
        raise InputError(f"{where}: {values!r:.40} is not a window; write a list of {form}, as numbers of seconds")
    if values[1] < values[0]:
        raise InputError(f"{where}: the window {values} ends before it starts; write it as {form}")
    return [float(value) for value in values]


def parse_annotation(row: dict[str, Any], where: str, folder: Path) -> Annotation:
    row = {name: value for name, value in row.items() if value is not None or name not in OPTIONAL}
    product = qid_key(field(row, "product", (str, int), where)) if "product" in row else None
    candidates = tuple(map(qid_key, field({"candidates": []} | row, "candidates", (list,), where)))
    if candidates and product not in candidates:
        raise InputError(f'{where}: "candidates" lacks the row\'s product; add it')
    if (transcript := field({"transcript": ""} | row, "transcript", (str,), where)) and (folder / transcript).is_file():
        transcript = os.path.abspath(folder / transcript)
    windows = [numbers(window, "[start, end]", where) for window in field(row, "relevant_windows", (list,), where)]
    return Annotation(
        qid=field(row, "qid", (int, str), where),
        query=field({"query": row.get("query") or ""} if product else row, "query", (str,), where),
        vid=str(field(row, "vid", (str, int), where)).strip(),
        windows=[(start, end) for start, end in windows],
        product=product,
        candidates=candidates,
        transcript=transcript or None,
    )


def read_annotations(path: Path, problems: list[str] | None = None) -> list[Annotation]:
    """A bad row is an error, unless there is a list of `problems` to add it to."""
    annotations: dict[str, Annotation] = {}
    if not (text := read_text(path)).strip():
        raise InputError(f"{path}: holds no annotations; write one JSON object to a line")
    for where, line in lines(text, path):
        try:
            annotation = parse_annotation(parse_object(line, where), where, path.parent)
            if annotations.setdefault(annotation.key, annotation) is not annotation:
                raise InputError(f"{where}: qid {annotation.qid!r} is used twice; give each query its own")
        except InputError as error:
            if problems is None:
                raise
            problems.append(str(error))
    return list(annotations.values())


class VideoFolder:
    """Finds a video by its path inside a folder, with or without the suffix."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder; give the folder that holds the videos")
        self.folder = folder
        self.listings: dict[Path, dict[str, list[Path]]] = {}

    def transcript(self, annotation: Annotation) -> Path | None:
        return self.folder / annotation.transcript if annotation.transcript else None

    def find(self, vid: str) -> Path:
        if os.path.isabs(vid) or ".." in Path(vid).parts:
            raise InputError(f"vid {vid!r} points outside {self.folder}; name a file inside it")
        path = self.folder / vid
        if path.is_file():
            return path
        if path.parent not in self.listings:
            listing = self.listings[path.parent] = {}
            for file in sorted(path.parent.glob("*")):
                if file.suffix.lower() in VIDEO_SUFFIXES:
                    listing.setdefault(file.stem, []).append(file)
        match self.listings[path.parent].get(path.name, []):
            case [file]:
                return file
            case []:
                raise InputError(f"{self.folder}: has no video named {vid!r}; add it, or mend the vid")
            case files:
                raise InputError(f"{self.folder}: {vid!r} could be {' or '.join(f.name for f in files)}; keep one")
