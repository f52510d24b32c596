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
from minitime.types import InputError

log = logging.getLogger("minitime")


def report(annotations: list[Annotation], rows: dict[str, Row], path: Path, products: bool = False) -> dict[str, float]:
    """The scores in percent, and the counts `queries` and `failed`. The rows are from the file at `path`.

    With `products`, the annotations that name one are also scored on UniPro's product tasks.
    """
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
    asked = [(result, annotation.windows) for result, annotation in zip(results, annotations) if annotation.asks]
    scores = metrics.score(*zip(*asked)) if asked else {}
    if products:
        scores |= metrics.percentages(s for each in annotations for s in product_scores(each, rows.get(each.key, {})))
    return scores | {"queries": len(annotations), "failed": results.count(None)}


def product_scores(annotation: Annotation, row: Row) -> Iterator[dict[str, float]]:
    if annotation.product and annotation.windows:
        ranks = chain(row.get("pred_clip_ranks", []), repeat(math.inf))
        yield from (score_retrieval(rank) for rank, _ in zip(ranks, annotation.windows))
        yield score_understanding(to_products(row), annotation.product, annotation.windows)


def listing(qids: list[str]) -> str:
    return ", ".join(qids[:10]) + (f" and {len(qids) - 10} more" if len(qids) > 10 else "")
