"""The moment decoder (section 4.3), after DETR: ten queries, each told what to look for, read Z and name a window.

The queries of all conditions read the same Z, so thirty products cost one encoding of the video.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from minitime.types import MAX_MOMENTS
from minitime.unipro.anchors import CrossAttention, feed_forward, time_code

LAYERS = 3


class Prediction(NamedTuple):
    windows: Tensor  # (Q, 10, 2), from 0 to 1
    logits: Tensor  # (Q, 10), of the confidence
    dense: Tensor  # (Q, K, 3), logits of foreground, start and end for each slot of Z
    slots: Tensor  # (K, 2), the spans of those


class DecoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.among, self.across = nn.LayerNorm(width), CrossAttention(width), CrossAttention(width)
        self.mlp = feed_forward(width)

    def forward(self, x: Tensor, memory: Tensor, bias: Tensor | None) -> Tensor:
        x = x + self.among(x, others := self.norm(x), others)
        x = x + self.across(x, memory, memory, bias)
        return x + self.mlp(x)


class MomentDecoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(MAX_MOMENTS, width))
        self.layers = nn.ModuleList(DecoderLayer(width) for _ in range(LAYERS))
        self.norm, self.confidence = nn.LayerNorm(width), nn.Linear(width, 1)

    def forward(
        self, z: Tensor, slots: Tensor, conditions: Tensor, bias: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Z (1 or Q, K, D) at slots (K, 2) and conditions (Q, 1 or 10, D), to states (Q, 10, D) and logits (Q, 10)."""
        x, memory = self.queries + conditions, z + time_code(slots, z.shape[-1])
        for layer in self.layers:
            x = layer(x, memory, bias)
        return (x := self.norm(x)), self.confidence(x)[..., 0]
