"""Predictions in Moment-DETR's JSON Lines: `qid`, `query`, `vid` and ranked [start, end, score] windows.

Our rows add `format`, `found`, what made them, and what the other tasks need; docs/evaluation.md lists the fields.
"""

import json
from pathlib import Path
from typing import Any

from minitime.files.annotations import Annotation
from minitime.files.disk import lines, parse_object
from minitime.files.rows import field, numbers, qid_key
from minitime.types import InputError, Moment, Product, Result, Window

FORMAT = 1
Row = dict[str, Any]
KINDS: dict[str, tuple[type, ...]] = {
    "found": (bool,), "duration": (int, float), "hardest_negative": (int, float), "pred_segments": (list,),
    "pred_answer": (int,), "uniform_answer": (int,),
}  # fmt: skip


def to_row(annotation: Annotation, answer: Result | str, more: Row) -> Row:
    """The row of a result, or of an error message."""
    row: Row = {"qid": annotation.qid, "query": annotation.query, "vid": annotation.vid}
    windows = [[m.start, m.end, m.score] for m in answer.moments] if isinstance(answer, Result) else []
    row["pred_relevant_windows"] = windows or [[0.0, 0.0, 0.0]]  # Moment-DETR's scorer needs a first window
    row |= {"found": answer.found} if isinstance(answer, Result) else {"found": False, "error": answer}
    return row | {"format": FORMAT, **more}


def to_line(row: Row) -> bytes:
    return json.dumps(row).encode() + b"\n"


def to_result(row: Row) -> Result | None:
    """None for a query that failed. A row that does not say `found` has found the event if it has a window."""
    moments = [Moment(*window) for window in row["pred_relevant_windows"]]
    return None if row.get("error") else Result(row.get("query", ""), row.get("found", bool(moments)), moments)


def best_window(row: Row) -> Window:
    start, end, _ = (row["pred_relevant_windows"] or [[0, 0, 0]])[0]
    return start, end


def to_products(row: Row) -> list[Product]:
    return [
        Product(qid_key(each["id"]), each.get("title", ""), each["score"], [Moment(**m) for m in each["moments"]])
        for each in row.get("pred_products", [])
    ]


def check_products(row: Row, where: str) -> None:
    try:
        for product in to_products(row):
            numbers([0, 0, product.score], "[start, end, score]", where)
            for moment in product.moments:
                numbers([moment.start, moment.end, moment.score], "[start, end, score]", where)
        if not all(type(rank) is int and rank > 0 for rank in row.get("pred_clip_ranks", [])):
            raise TypeError("a rank is a whole number from 1")
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{where}: its products are not as `infer --json` prints them ({error}); mend them") from error


def parse_predictions(text: str, path: Path) -> dict[str, Row]:
    """Checked rows by the key of their qid."""
    rows: dict[str, Row] = {}
    for where, line in lines(text, path):
        row = parse_object(line, where)
        if "format" in row and field(row, "format", (int,), where) > FORMAT:
            raise InputError(f"{where}: has format {row['format']}, from a newer minitime; upgrade to read it")
        for window in field(row, "pred_relevant_windows", (list,), where):
            numbers(window, "[start, end, score]", where)
        check_products(row, where)
        for name in KINDS.keys() & row.keys():
            field(row, name, KINDS[name], where)
        for segment in row.get("pred_segments", []):
            numbers(segment, "[start, end, score]", where)
        if rows.setdefault(qid_key(field(row, "qid", (int, str), where)), row) is not row:
            raise InputError(f"{where}: qid {row['qid']!r} is predicted twice; keep one of the rows")
    return rows
