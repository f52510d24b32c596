"""Interval arithmetic and the scores of moment retrieval.

R1 and mAP follow Moment-DETR's scorer (Lei et al., 2021): the top window is judged against the
true window that suits it best, and a threshold is met by `>=`. IoP and IoG are those of UniTime,
appendix A.1, against that same true window.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean

from minitime.types import Moment, Result, Window

RECALL_RANKS = (1, 5, 10)
RECALL_THRESHOLDS = (0.3, 0.5, 0.7)
AP_THRESHOLDS = tuple(percent / 100 for percent in range(50, 100, 5))
AP_RANKS = 10


def overlap(a: Window, b: Window) -> float:
    return max(0.0, min(a[1], b[1]) - max(a[0], b[0]))


def share(part: Window, whole: Window) -> float:
    """How much of `whole` lies in `part`: IoG if it is the truth, IoP if it is the prediction."""
    common = overlap(part, whole)
    return common / (whole[1] - whole[0]) if common else 0.0


def iou(a: Window, b: Window) -> float:
    common = overlap(a, b)
    return common / (max(a[1], b[1]) - min(a[0], b[0])) if common else 0.0


def inside(moments: Sequence[Window], window: Window) -> list[Window]:
    """The parts of these moments that lie in the window. A moment may be a single instant."""
    parts = ((max(start, window[0]), min(end, window[1]), start == end) for start, end in moments)
    return [(start, end) for start, end, instant in parts if start < end or (instant and start == end)]


def moved(moments: Sequence[Window], pieces: Sequence[Window]) -> list[Window]:
    """Where these moments are in a video that is made of those pieces, one after the other."""
    windows, at = list[Window](), 0.0
    for first, last in pieces:
        windows += [(at + start - first, at + end - first) for start, end in inside(moments, (first, last))]
        at += last - first
    return windows


def set_iou(predicted: Sequence[Window], truth: Sequence[Window]) -> float:
    """UniTime's own IoU, between two sets of windows: all pairs' overlaps are summed, and nothing is merged.

    Windows that overlap within a set count twice, so it is held to 1.
    """
    common = sum(overlap(a, b) for a in predicted for b in truth)
    union = sum(end - start for start, end in (*predicted, *truth)) - common
    return common / max(union, common) if common else 0.0


def nearest(times: Sequence[float], time: float) -> int:
    return min(range(len(times)), key=lambda index: abs(times[index] - time))


def average_precision(ious: Sequence[Sequence[float]], truths: int, threshold: float) -> float:
    """Area under the interpolated precision-recall curve. `ious` is (ranked predictions, truths)."""
    free = list(range(truths))[::-1]  # of two equal matches Moment-DETR takes the later
    precisions = []  # at each hit
    for rank, row in enumerate(ious, 1):
        if free and row[best := max(free, key=row.__getitem__)] >= threshold:
            free.remove(best)
            precisions.append((truths - len(free)) / rank)
    return sum(max(precisions[hit:]) for hit in range(len(precisions))) / truths


def score_query(moments: Sequence[Moment], truth: Sequence[Window]) -> dict[str, float]:
    """The scores, from 0 to 1, of ranked moments for an event that is in the video."""
    windows = [(moment.start, moment.end) for moment in moments[: max(*RECALL_RANKS, AP_RANKS)]] or [(0.0, 0.0)]
    ious = [[iou(window, true) for true in truth] for window in windows]
    scores = {
        f"R{rank}@{threshold}": float(max(map(max, ious[:rank])) >= threshold)
        for rank in RECALL_RANKS
        for threshold in RECALL_THRESHOLDS
    }
    nearest = max(truth, key=lambda true: iou(windows[0], true))
    scores |= {"mIoU": max(ious[0]), "mIoP": share(nearest, windows[0]), "mIoG": share(windows[0], nearest)}
    # Recall takes the moments in the order given, precision in the order of their scores.
    by_score = [row for _, row in sorted(zip(moments[:AP_RANKS], ious), key=lambda pair: -pair[0].score)]
    ap = {threshold: average_precision(by_score, len(truth), threshold) for threshold in AP_THRESHOLDS}
    scores |= {"mAP": fmean(ap.values()), "mAP@0.3": average_precision(by_score, len(truth), 0.3)}
    scores |= {"mAP@0.5": ap[0.5], "mAP@0.75": ap[0.75]}
    scores["R@IoU"] = sum(max(ious[0]) >= tenths / 10 for tenths in range(1, 6)) / 5
    # The predicted set is the first moment and all that are as likely, or likelier than not. Its thresholds are strict.
    of_set = set_iou([w for w, m in zip(windows, moments) if m.score >= min(0.5, moments[0].score)], truth)
    return scores | {"set_mIoU": of_set} | {f"set_R1@{each}": float(of_set > each) for each in RECALL_THRESHOLDS}


def score(results: Sequence[Result | None], truths: Sequence[Sequence[Window]]) -> dict[str, float]:
    """Means over a benchmark, in percent.

    None is a query that failed: it is wrong on every count. A query without true windows is an
    absent event, and counts only towards the rates of `found`.
    """
    rows = []
    for result, truth in zip(results, truths, strict=True):
        right = float(result is not None and result.found == bool(truth))
        row = score_query(result.moments if result else [], truth) if truth else {}
        rows.append(row | {"present_found" if truth else "absent_rejected": right, "found_accuracy": right})
    return percentages(rows)


def percentages(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    """The mean of each score, over the rows that have it."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return {name: round(100 * fmean(values), 2) for name, values in columns.items()}
