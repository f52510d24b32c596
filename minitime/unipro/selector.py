"""The visual-conditioned utterance selector (section 4.2, appendix B.1): which speech is worth its tokens.

The paper does not say how a gradient passes the hard choice. We treat the choice as a sample
(Plackett-Luce) and use the score-function gradient, which needs nothing from the encoder.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH = 128


class Selector(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.words, self.times, self.video = nn.Linear(width, WIDTH), nn.Linear(4, WIDTH), nn.Linear(width, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(4 * WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 1))

    def forward(self, words: Tensor, spans: Tensor, video: Tensor) -> Tensor:
        """(U,) scores for utterances (U, D) with spans (U, 2) from 0 to 1, given the mean visual token (D,)."""
        start, end = spans.T
        u = self.words(F.layer_norm(words, words.shape[1:]))
        u = u + self.times(torch.stack([start, end, (start + end) / 2, end - start], 1))
        v = self.video(F.layer_norm(video, video.shape)).expand_as(u)
        return self.mlp(torch.cat([u, v, u * v, (u - v).abs()], 1))[:, 0]


def pick(scores: Tensor, lengths: Sequence[int], tokens: int, count: int) -> list[int]:
    """Whole utterances, best first, while they fit both budgets. Sort the result to restore the order of time."""
    picked: list[int] = []
    for index in scores.argsort(descending=True, stable=True).tolist():
        if lengths[index] <= tokens and len(picked) < count:
            picked.append(index)
            tokens -= lengths[index]
    return picked


def perturb(scores: Tensor, generator: torch.Generator) -> Tensor:
    """With Gumbel noise, picking the best is drawing from the softmax, again and again."""
    return scores - torch.empty(len(scores)).exponential_(generator=generator).log()


def log_probability(scores: Tensor, lengths: Sequence[int], tokens: int, picked: Sequence[int]) -> Tensor:
    """That `pick` gives this very list for the perturbed scores."""
    total, left = scores[:0].sum(), set(range(len(scores)))
    for index in picked:
        total = total + scores[index] - scores[[each for each in left if lengths[each] <= tokens]].logsumexp(0)
        left, tokens = left - {index}, tokens - lengths[index]
    return total
