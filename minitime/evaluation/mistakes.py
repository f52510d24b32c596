"""An evaluation as the entries of a page: truth against prediction, worst first."""

from collections.abc import Callable
from pathlib import Path

from minitime import metrics
from minitime.display.page import Entry
from minitime.files.annotations import Annotation
from minitime.files.predictions import Row, to_products, to_result
from minitime.types import Stage

SHOWN = 5  # moments of a row


def worst_first(annotations: list[Annotation], rows: dict[str, Row], find: Callable[[str], Path | None]) -> list[Entry]:
    """`find` gives a vid's file, if it is at hand."""
    judged = [judge(annotation, rows.get(annotation.key), find(annotation.vid)) for annotation in annotations]
    return [entry for _, entry in sorted(judged, key=lambda pair: pair[0])]


def judge(annotation: Annotation, row: Row | None, video: Path | None) -> tuple[float, Entry]:
    """How good a row is, from -1 for a failure to 1, and its entry."""
    heading, notes = annotation.query or f"product {annotation.product}", [f"qid {annotation.qid}", annotation.vid]
    result, row = to_result(row) if row else None, row or {}
    moments, marks = result.moments if result else [], [1.0 if result else -1.0]
    if result is None:
        notes.append("failed")  # its message may hold a path
    elif ranked := to_products(row):
        marks.append(ranked[0].id == annotation.product)
        notes.append(
            f"{annotation.product} is first" if marks[-1] else f"{ranked[0].id} is before {annotation.product}"
        )
        moments = moments if annotation.asks else next((p.moments for p in ranked if p.id == annotation.product), [])
    if result and annotation.options:
        chosen = dict(enumerate(annotation.options)).get(row.get("pred_answer", -1))
        marks.append(row.get("pred_answer") == annotation.answer)
        notes.append(
            f"answered {chosen}" + ("" if marks[-1] else f", not {annotation.options[annotation.answer or 0]}")
        )
    if result and annotation.windows:
        marks.append(metrics.score_query(moments, annotation.windows)["mIoU"])
        notes.append(f"IoU {marks[-1]:.2f}" + ", but called absent" * (annotation.asks and not result.found))
    elif result and annotation.grounds:
        marks.append(not result.found)
        notes.append("absent, and rejected" if marks[-1] else "absent, but found")
    segments = row.get("pred_segments")
    trail = [Stage("segments", [(a, b) for a, b, _ in segments], [each[2] for each in segments])] if segments else []
    duration = row.get("duration") or max([1, *(m.end for m in moments), *(end for _, end in annotation.windows)])
    return min(marks), Entry(heading, " · ".join(notes), video, duration, moments[:SHOWN], trail, annotation.windows)
