"""Which prediction answers for which true moment: the Hungarian algorithm (Kuhn, 1955), on the cost of equation 3."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def hungarian(cost: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """(row, column) pairs of the least total cost, as many as the shorter side has, by rising row.

    Rows join one at a time. Each takes the cheapest path to a free column, along which earlier rows
    move over. Prices on rows and columns keep every cost on the way at or above 0, so that the path
    can be found as Dijkstra would.
    """
    if not cost or not cost[0]:
        return []
    if len(cost) > len(cost[0]):
        return sorted((row, column) for column, row in hungarian(list(zip(*cost))))
    columns = range(len(cost[0]))
    row_price, column_price = [0.0] * len(cost), [0.0] * len(columns)
    owner: dict[int, int] = {}  # column to row; column -1 holds the row that is joining
    for joining in range(len(cost)):
        owner[-1], column, visited = joining, -1, list[int]()
        gap, came_from = dict.fromkeys(columns, math.inf), dict.fromkeys(columns, -1)
        while column in owner:
            visited.append(column)
            row = owner[column]
            for other in gap:
                if (reduced := cost[row][other] - row_price[row] - column_price[other]) < gap[other]:
                    gap[other], came_from[other] = reduced, column
            least = gap.pop(column := min(gap, key=gap.__getitem__))
            for each in visited:
                row_price[owner[each]] += least
                if each >= 0:
                    column_price[each] -= least
            gap = {other: value - least for other, value in gap.items()}
        while column >= 0:
            owner[column] = owner[came_from[column]]
            column = came_from[column]
    return sorted((row, column) for column, row in owner.items() if column >= 0)


def ious(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of windows (..., 2), which broadcast."""
    common = (torch.minimum(a[..., 1], b[..., 1]) - torch.maximum(a[..., 0], b[..., 0])).clamp(min=0)
    hull = (torch.maximum(a[..., 1], b[..., 1]) - torch.minimum(a[..., 0], b[..., 0])).clamp(min=1e-6)
    union = (a.diff()[..., 0] + b.diff()[..., 0] - common).clamp(min=1e-6)
    return common / union, common / union - (hull - union) / hull


@torch.no_grad()
def matching_cost(windows: Tensor, logits: Tensor, truth: Tensor) -> Tensor:
    """Equation 3: (..., N, M) for predictions (..., N, 2) with logits (..., N), and true windows (..., M, 2)."""
    a, b = windows[..., :, None, :], truth[..., None, :, :]
    return -0.5 * logits.sigmoid()[..., None] + 5 * (a - b).abs().sum(-1) - 2 * ious(a, b)[1]
