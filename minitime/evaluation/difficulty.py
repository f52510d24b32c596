"""Scores split by what makes a row hard (UniPro, appendix A.3)."""

from minitime.evaluation.report import score
from minitime.files.annotations import Annotation
from minitime.files.predictions import Row

SHOWN = ["queries", "R1@0.5", "mIoU", "mAP@0.3", "accuracy", "Ret_R@1", "Joint_R@1@0.3", "Pair_mAP@0.3", "GT-Recall@10"]
THIRDS = ("low", "medium", "high")


def groups(annotations: list[Annotation], rows: dict[str, Row]) -> dict[str, list[Annotation]]:
    """By query type, by number of true moments, and in thirds by the product's likeness to its hardest negative."""
    named = [(f"type={each.query_type}", each) for each in annotations if each.query_type]
    named += [(f"moments={n if n < 3 else '3+'}", each) for each in annotations if (n := len(each.windows))]
    named.sort(key=lambda pair: pair[0])
    known = [each for each in annotations if "hardest_negative" in rows.get(each.key, {})]
    known.sort(key=lambda each: rows[each.key]["hardest_negative"])
    named += [(f"similarity={THIRDS[3 * rank // len(known)]}", each) for rank, each in enumerate(known)]
    found: dict[str, list[Annotation]] = {}
    for name, annotation in named:
        found.setdefault(name, []).append(annotation)
    return found


def breakdown(annotations: list[Annotation], rows: dict[str, Row], products: bool) -> dict[str, float]:
    """Keys are like "moments=2/Pair_mAP@0.3"."""
    scores = {name: score(group, rows, products) for name, group in groups(annotations, rows).items()}
    return {f"{name}/{key}": own[key] for name, own in scores.items() for key in SHOWN if key in own}
