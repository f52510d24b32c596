"""Score predictions against annotations, and account for every query on both sides."""

import logging
import math
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path

from minitime import metrics
from minitime.evaluation.product_metrics import score_retrieval, score_understanding
from minitime.files.annotations import Annotation
from minitime.files.predictions import Row, to_products, to_result
from minitime.types import InputError, Window

log = logging.getLogger("minitime")


def report(annotations: list[Annotation], rows: dict[str, Row], path: Path, products: bool = False) -> dict[str, float]:
    """The scores in percent, and the counts `queries` and `failed`. The rows are from the file at `path`.

    With `products`, the annotations that name one are also scored on UniPro's product tasks.
    """
    failed = report_failures(annotations, rows, path)
    if extra := sorted(rows.keys() - {annotation.key for annotation in annotations}):
        log.warning(f"{path}: not annotated, so not scored: qid {listing(extra)}")
    return score(annotations, rows, products) | {"failed": failed}


def report_failures(annotations: list[Annotation], rows: dict[str, Row], path: Path | str) -> int:
    failures: dict[str, list[str]] = {}
    for annotation in annotations:
        row = rows.get(annotation.key)
        if row and (vid := str(row.get("vid", annotation.vid)).strip()) != annotation.vid:
            cause = f"qid {annotation.qid!r} is predicted for video {vid!r} but annotated for {annotation.vid!r}"
            raise InputError(f"{path}: {cause}; give the annotations that these predictions were made for")
        if not row or row.get("error"):
            failures.setdefault(str(row["error"]) if row else f"no row in {path}", []).append(annotation.key)
    for cause, qids in failures.items():
        log.warning(f"counted as a miss: qid {listing(qids)}: {cause}")
    return sum(map(len, failures.values()))


def score(annotations: list[Annotation], rows: dict[str, Row], products: bool = False) -> dict[str, float]:
    pairs = [(annotation, rows.get(annotation.key, {})) for annotation in annotations]
    asked = [(to_result(row) if row else None, each.windows) for each, row in pairs if each.grounds]
    scores = metrics.score(*zip(*asked)) if asked else {}
    tasks = [answer_scores, *[product_scores] * products]
    if any("pred_segments" in row for _, row in pairs):
        tasks.append(segment_scores)
    return (
        scores
        | metrics.percentages(s for task in tasks for pair in pairs for s in task(*pair))
        | {"queries": len(pairs)}
    )


def answer_scores(annotation: Annotation, row: Row) -> Iterator[dict[str, float]]:
    """Table 9, beside frames that are taken evenly from the whole video."""
    if annotation.options:
        yield {"accuracy": row.get("pred_answer") == annotation.answer}
        yield {"uniform_accuracy": row.get("uniform_answer") == annotation.answer}
        if annotation.windows and row.get("duration"):
            yield {"uniform_IoP": max(metrics.share(window, (0, row["duration"])) for window in annotation.windows)}


def segment_scores(annotation: Annotation, row: Row) -> Iterator[dict[str, float]]:
    """Whether any retrieved segment is a true one (appendix A.2.2), and the likeliest alone, each beside chance."""
    if annotation.windows and (segments := row.get("pred_segments")):
        true, picked = true_segments(annotation, row), [(start, end) for start, end, weight in segments if weight]
        misses = math.comb(len(segments) - len(true), len(picked)) / math.comb(len(segments), len(picked))
        yield {"segment_accuracy": bool({*true} & {*picked}), "segment_chance": 1 - misses}
        likeliest = tuple(max(segments, key=lambda segment: segment[2])[:2])
        yield {"segment_R1": likeliest in true and likeliest in picked, "segment_R1_chance": len(true) / len(segments)}
    elif annotation.windows and (not row or row.get("error")):
        yield {"segment_accuracy": 0, "segment_R1": 0}


def true_segments(annotation: Annotation, row: Row) -> list[Window]:
    segments = ((start, end) for start, end, _ in row.get("pred_segments", []))
    return [segment for segment in segments if metrics.inside(annotation.windows, segment)]


def product_scores(annotation: Annotation, row: Row) -> Iterator[dict[str, float]]:
    if annotation.product and annotation.windows:
        ranks = chain(row.get("pred_clip_ranks", []), repeat(math.inf))
        yield from (score_retrieval(rank) for rank, _ in zip(ranks, annotation.windows))
        yield score_understanding(to_products(row), annotation.product, annotation.windows)


def listing(qids: list[str]) -> str:
    return ", ".join(qids[:10]) + (f" and {len(qids) - 10} more" if len(qids) > 10 else "")
