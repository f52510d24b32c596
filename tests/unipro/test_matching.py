import random
from itertools import permutations

import pytest
import torch

from minitime.unipro.matching import hungarian, ious, matching_cost


def problems(count, largest):
    """Rectangular, often with ties, sometimes with an empty side."""
    rng = random.Random(0)
    for _ in range(count):
        rows, columns, draw = rng.randint(0, largest), rng.randint(0, largest), rng.choice([3, 10**6])
        yield [[rng.randint(-draw, draw) / 8 for _ in range(columns)] for _ in range(rows)], rows, columns


def total(cost, rows, columns):
    pairs = hungarian(cost)
    assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == len(pairs) == min(rows, columns)
    return sum(cost[row][column] for row, column in pairs)


def test_against_trying_everything():
    for cost, rows, columns in problems(200, 5):
        lines = cost if rows <= columns else list(zip(*cost))
        choices = permutations(range(max(rows, columns)), len(lines))
        assert total(cost, rows, columns) == min(sum(line[at] for line, at in zip(lines, each)) for each in choices)


@pytest.mark.oracle
def test_against_scipy():
    from scipy.optimize import linear_sum_assignment

    for cost, rows, columns in problems(500, 14):
        matrix = torch.tensor(cost, dtype=torch.float64).view(rows, columns).numpy()
        assert total(cost, rows, columns) == matrix[linear_sum_assignment(matrix)].sum()


def test_ious_and_equation_3_by_hand():
    own, truth = torch.tensor([[0.0, 0.4], [0.8, 1.0]]), torch.tensor([[0.2, 0.6]])
    assert torch.stack(ious(own, truth)).flatten().tolist() == pytest.approx([1 / 3, 0, 1 / 3, -0.25])
    cost = matching_cost(own, torch.zeros(2), truth)
    assert cost.flatten().tolist() == pytest.approx([-0.25 + 5 * 0.4 - 2 / 3, -0.25 + 5 * 1.0 + 0.5])
