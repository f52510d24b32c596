"""Score predictions against annotations, and account for every query on both sides."""

import logging
from pathlib import Path

from minitime import metrics
from minitime.files.annotations import Annotation
from minitime.files.predictions import Row, to_result
from minitime.types import InputError

log = logging.getLogger("minitime")


def report(annotations: list[Annotation], rows: dict[str, Row], path: Path) -> dict[str, float]:
    """The scores in percent, and the counts `queries` and `failed`. The rows are from the file at `path`."""
    failures: dict[str, list[str]] = {}
    results = []
    for annotation in annotations:
        row = rows.get(annotation.key)
        if row and (vid := str(row.get("vid", annotation.vid)).strip()) != annotation.vid:
            cause = f"qid {annotation.qid!r} is predicted for video {vid!r} but annotated for {annotation.vid!r}"
            raise InputError(f"{path}: {cause}; give the annotations that these predictions were made for")
        results.append(to_result(row) if row else None)
        if results[-1] is None:
            failures.setdefault(str(row["error"]) if row else f"no row in {path}", []).append(annotation.key)
    for cause, qids in failures.items():
        log.warning(f"counted as a miss: qid {listing(qids)}: {cause}")
    if extra := sorted(rows.keys() - {annotation.key for annotation in annotations}):
        log.warning(f"{path}: not annotated, so not scored: qid {listing(extra)}")
    scores = metrics.score(results, [annotation.windows for annotation in annotations])
    return scores | {"queries": len(annotations), "failed": results.count(None)}


def listing(qids: list[str]) -> str:
    return ", ".join(qids[:10]) + (f" and {len(qids) - 10} more" if len(qids) > 10 else "")
