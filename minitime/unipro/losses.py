"""UniPro's losses: InfoNCE (equation 2), and stage III's (equation 4) with its two schedules (appendix B.4).

The paper does not give the ranking margin, the heat maps' width or the foreground's weights; these are ours.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from minitime.types import Window
from minitime.unipro.matching import hungarian, ious, matching_cost
from minitime.unipro.moments import Prediction

MARGIN = 0.2  # of confidence, between two proposals whose quality differs by more than...
QUALITY_GAP = 0.1
HEAT_WIDTH = 1.0  # the Gaussian's sigma, in slots


def info_nce(videos: Tensor, products: Tensor, same: Tensor, temperature: float) -> Tensor:
    """(B,) for unit vectors (B, D) that match row by row. `same` (B, B) marks equal products: no negatives."""
    twins = same & ~torch.eye(len(same), dtype=torch.bool)
    return -(videos @ products.T / temperature).masked_fill(twins, -torch.inf).log_softmax(1).diagonal()


def quality_share(step: int) -> float:
    """How far the confidence targets have moved from matched-or-not to IoU."""
    return min(1.0, step / 500)


def dense_weight(step: int) -> float:
    return 0.5 - 0.3 * min(1.0, step / 1000)


def total(terms: dict[str, Tensor], step: int) -> Tensor:
    main = 3 * terms["confidence"] + 5 * terms["l1"] + 2 * terms["giou"] + 0.3 * terms["ranking"]
    return main + dense_weight(step) * (terms["foreground"] + 0.1 * (terms["start"] + terms["end"]))


def moment_terms(prediction: Prediction, truths: Sequence[Sequence[Window]], step: int) -> dict[str, Tensor]:
    """Each term of equation 4, (Q,), for each condition's true windows from 0 to 1. An absent event has none."""
    windows, logits, dense, slots = prediction
    most = max(1, *map(len, truths))
    truth = torch.tensor([[*each, *[(-9.0, -9.0)] * (most - len(each))] for each in truths], device=windows.device)

    costs = matching_cost(windows, logits, truth).nan_to_num().tolist()
    partner = torch.full(logits.shape, -1)
    for number, (cost, each) in enumerate(zip(costs, truths)):
        for row, column in hungarian([line[: len(each)] for line in cost]):
            partner[number, row] = column
    partner = partner.to(windows.device)
    matched, targets = (partner >= 0).float(), truth.gather(1, partner.clamp(min=0)[..., None].expand(-1, -1, 2))

    quality = ious(windows.detach()[:, :, None], truth[:, None])[0].amax(2)
    confidence = torch.lerp(matched, quality, quality_share(step))
    better = (quality[:, :, None] - quality[:, None, :] > QUALITY_GAP).float()
    shortfall = (MARGIN - logits.sigmoid()[:, :, None] + logits.sigmoid()[:, None, :]).relu()

    # The dense head. The padding of `truth` is too far from every slot to count.
    length, inside = slots.diff()[:, 0].clamp(min=1e-6), slots[:, None]
    covered = torch.minimum(inside[..., 1], truth[:, None, :, 1]) - torch.maximum(inside[..., 0], truth[:, None, :, 0])
    foreground = (covered.clamp(min=0).sum(2) / length).clamp(max=1)
    share = foreground.mean(1, keepdim=True)
    weight = ((1 - share) / share.clamp(min=1e-6)).clamp(1, 10)  # the foreground counts as much as the background
    away = (slots.mean(1)[:, None, None] - truth[:, None]).abs().amin(2) / length.median()  # (Q, K, start or end)
    heat = F.binary_cross_entropy_with_logits(dense[..., 1:], (-((away / HEAT_WIDTH) ** 2) / 2).exp(), reduction="none")
    return {
        "confidence": F.binary_cross_entropy_with_logits(logits, confidence, reduction="none").mean(1),
        "l1": mean((windows - targets).abs().sum(2), matched),
        "giou": mean(1 - ious(windows, targets)[1], matched),
        "ranking": mean(shortfall.flatten(1), better.flatten(1)),
        "foreground": F.binary_cross_entropy_with_logits(
            dense[..., 0], foreground, None, reduction="none", pos_weight=weight
        ).mean(1),
        "start": heat[..., 0].mean(1),
        "end": heat[..., 1].mean(1),
    }


def mean(values: Tensor, counted: Tensor) -> Tensor:
    """Over each row's counted entries; 0 if it has none."""
    return (values * counted).sum(1) / counted.sum(1).clamp(min=1)
