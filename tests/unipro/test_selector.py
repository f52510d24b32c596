from collections import Counter

import pytest
import torch

from minitime.unipro.selector import log_probability, perturb, pick


def test_whole_utterances_within_both_budgets():
    scores, lengths = torch.tensor([1.0, 5, 4, 3, 2]), [1, 6, 5, 3, 1]
    assert pick(scores, lengths, tokens=10, count=9) == [1, 3, 4]
    assert pick(scores, lengths, tokens=10, count=2) == [1, 3]
    assert pick(scores[:0], [], tokens=10, count=2) == []


def test_the_log_probability_is_that_of_the_draws():
    scores, lengths, noise = torch.tensor([0.0, 1, -0.5, 0.3]), [2, 3, 4, 1], torch.Generator().manual_seed(0)
    draws = Counter(tuple(pick(perturb(scores, noise), lengths, 5, 2)) for _ in range(6000))
    chances = {picked: float(log_probability(scores, lengths, 5, picked).exp()) for picked in draws}
    assert sum(chances.values()) == pytest.approx(1)
    assert {picked: count / 6000 for picked, count in draws.items()} == pytest.approx(chances, abs=0.02)
