"""Annotations: what is asked of which video, and the right answer. The form is QVHighlights' (Lei et al., 2021)."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minitime.files.disk import parse_object, read_user_text
from minitime.files.published import read_rows
from minitime.files.rows import field, numbers, qid_key, seconds
from minitime.queries import LETTERS
from minitime.types import InputError, Window

# For these, null is as good as leaving them out.
OPTIONAL = ("product", "candidates", "transcript", "options", "answer", "query_type", "paraphrases")


@dataclass(frozen=True)
class Annotation:
    qid: int | str
    query: str
    vid: str
    windows: list[Window]  # empty for an event that is not in the video
    product: str | None = None  # the id of the product that the windows show; `query` may then be empty
    candidates: tuple[str, ...] = ()  # the ids to choose it from; by default the whole catalog
    transcript: str | None = None  # a path; if it is not beside the annotations, it is sought among the videos
    options: tuple[str, ...] = ()  # of a multiple-choice question, which is the query; its windows may be unknown
    answer: int | None = None  # the number of the right option, from 0
    query_type: str = ""
    paraphrases: tuple[str, ...] = ()
    pieces: tuple[Window, ...] = ()  # a probe's edit: the video is these stretches of the file, in this order

    @property
    def asks(self) -> bool:
        """Whether it has a text query to ground."""
        return not self.product or bool(self.query.strip())

    @property
    def grounds(self) -> bool:
        """Whether its windows are the truth for a text query."""
        return self.asks and bool(self.windows or not self.options)

    @property
    def key(self) -> str:
        return qid_key(self.qid)


def texts(row: dict[str, Any], name: str, where: str) -> tuple[str, ...]:
    return tuple(map(qid_key, field({name: []} | row, name, (list,), where)))


def parse_window(window: Any, where: str) -> Window:
    if isinstance(window, list):
        window = [seconds(time, where) if isinstance(time, str) else time for time in window]
    start, end = numbers(window, "[start, end]", where)
    return start, end


def parse_answer(row: dict[str, Any], options: tuple[str, ...], where: str) -> int:
    """A number from 0, a letter, or the option itself."""
    if not 2 <= len(options) <= len(LETTERS):
        raise InputError(f"{where}: has {len(options)} options; give 2 to {len(LETTERS)}")
    answer = field(row, "answer", (int, str), where)
    names: list[Any] = [range(len(options)), options, list(LETTERS[: len(options)])]
    given = answer.strip() if isinstance(answer, str) else answer
    if len(meant := {each.index(given) for each in names if given in each}) != 1:
        cause = "could be two" if meant else "is none"
        raise InputError(f"{where}: the answer {answer!r:.40} {cause} of the options; give its number, from 0")
    return meant.pop()


def parse_annotation(row: dict[str, Any], where: str, folder: Path) -> Annotation:
    row = {name: value for name, value in row.items() if value is not None or name not in OPTIONAL}
    product = qid_key(field(row, "product", (str, int), where)) if "product" in row else None
    if (candidates := texts(row, "candidates", where)) and product not in candidates:
        raise InputError(f'{where}: "candidates" lacks the row\'s product; add it')
    if (transcript := field({"transcript": ""} | row, "transcript", (str,), where)) and (folder / transcript).is_file():
        transcript = os.path.abspath(folder / transcript)
    if options := texts(row, "options", where):
        row = {"query": row.get("question"), "relevant_windows": []} | row
    return Annotation(
        windows=[parse_window(window, where) for window in field(row, "relevant_windows", (list,), where)],
        qid=field(row, "qid", (int, str), where),
        query=field({"query": row.get("query") or ""} if product else row, "query", (str,), where),
        vid=str(field(row, "vid", (str, int), where)).strip(),
        product=product,
        candidates=candidates,
        transcript=transcript or None,
        options=options,
        answer=parse_answer(row, options, where) if options else None,
        query_type=str(row.get("query_type", "")).strip(),
        paraphrases=texts(row, "paraphrases", where),
    )


def read_annotations(path: Path, problems: list[str] | None = None) -> list[Annotation]:
    """In any format of `published`. A bad row is an error, unless there is a list of `problems` to add it to."""
    annotations, found, text = dict[str, Annotation](), list[str](), read_user_text(path)
    for where, row in read_rows(text, path, found) if text.strip() else ():
        try:
            annotation = parse_annotation(parse_object(row, where) if isinstance(row, str) else row, where, path.parent)
            if annotations.setdefault(annotation.key, annotation) is not annotation:
                raise InputError(f"{where}: qid {annotation.qid!r} is used twice; give each query its own")
        except InputError as error:
            found.append(str(error))
    if problems is not None:
        problems += found
    elif found:
        raise InputError(found[0])
    if not annotations and not found:
        raise InputError(f"{path}: holds no annotations; add a row for each query")
    return list(annotations.values())
