"""The scores of UniPro's product tasks (section 3.4, table 2), for one target product an instance."""

import math
from collections.abc import Sequence

from minitime.metrics import average_precision, iou
from minitime.types import Product, Window

RANKS = (1, 10, 30, 50)
THRESHOLDS = (0.3, 0.5)


def score_retrieval(rank: float) -> dict[str, float]:
    """Product retrieval, from the target's rank in the whole catalog: 1 is first, and inf is a miss."""
    scores = {f"retrieval_R@{k}": float(rank <= k) for k in RANKS} | {"retrieval_MRR": 1 / rank}
    return scores | {f"retrieval_nDCG@{k}": (rank <= k) / math.log2(1 + rank) for k in RANKS[1:]}


def score_understanding(products: Sequence[Product], target: str, truth: Sequence[Window]) -> dict[str, float]:
    """Grounded product understanding, from ranked products with ranked moments.

    A pair's confidence is its product's score times its moment's; the paper does not say how they combine.
    """
    rank = next((rank for rank, product in enumerate(products, 1) if product.id == target), math.inf)
    pairs = sorted(((p.score * m.score, p.id, m) for p in products for m in p.moments), key=lambda pair: -pair[0])
    ious = [[iou((m.start, m.end), true) * (id_ == target) for true in truth] for _, id_, m in pairs]
    own = [row for row, (_, id_, _) in zip(ious, pairs) if id_ == target]
    scores = {"Ret_R@1": float(rank == 1), "Ret_mAP": 1 / rank}
    scores["GT-Recall@10"] = sum(any(row[n] >= 0.3 for row in own[:10]) for n in range(len(truth))) / len(truth)
    for threshold in THRESHOLDS:
        hits = [max(row) >= threshold for row in own]
        scores[f"Pair_mAP@{threshold}"] = average_precision(ious, len(truth), threshold)
        scores |= {f"Joint_R@{k}@{threshold}": float(rank <= k and any(hits)) for k in (1, 5)}
        scores[f"Loc_R@1@{threshold}"] = float(any(hits[:1]))
        scores[f"Loc_mAP@{threshold}"] = average_precision(own, len(truth), threshold)
    return scores
