"""Temporally anchored cross-attention (section 4.3, appendix B.1): tokens in any order become a timeline Z.

K anchors stand evenly along the window, and each gathers the tokens near it. The paper leaves the
bias open: ours falls linearly with the distance to a token's span, at a learned slope for each head.
"""

import torch
from einops import rearrange
from torch import Tensor, nn

from minitime.layers.encoder import EncoderConfig, mlp
from minitime.layers.kernels import attention

HEADS = 4


def time_code(spans: Tensor, width: int) -> Tensor:
    """(..., width): sines and cosines of the centre and the length of spans (..., 2), which run from 0 to 1."""
    speeds = torch.pi * 128 ** torch.linspace(0, 1, width // 4, device=spans.device)
    angles = torch.cat([spans.mean(-1, keepdim=True) * speeds, spans.diff() * speeds], -1)
    return torch.cat([angles.sin(), angles.cos()], -1)


def slots(count: int, device: torch.device) -> Tensor:
    """(count, 2): the spans of the anchors."""
    return torch.linspace(0, 1, count + 1, device=device).unfold(0, 2, 1)


def distance(times: Tensor, spans: Tensor) -> Tensor:
    """(K, L) from times (K,) to spans (L, 2); 0 inside one."""
    return torch.maximum(spans[:, 0] - times[:, None], times[:, None] - spans[:, 1]).clamp(min=0)


def feed_forward(width: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(width), mlp(EncoderConfig(width, 1, HEADS, 2 * width, "gelu")))


class CrossAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.q, self.k, self.v, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> Tensor:
        """What (B, L, D) gathers from (B or 1, S, D). `bias` (..., HEADS, L, S) is added to the logits."""
        parts = self.q(self.norm(x)), self.k(keys).expand(len(x), -1, -1), self.v(values).expand(len(x), -1, -1)
        q, k, v = (rearrange(part, "b l (n e) -> b n l e", n=HEADS) for part in parts)
        return self.out(rearrange(attention(q, k, v, bias), "b n l e -> b l (n e)"))


class Anchors(nn.Module):
    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.queries = nn.Parameter(0.02 * torch.randn(count, width))
        self.log_slopes = nn.Parameter(
            torch.tensor([8, 2, 0.5, 0.125]).log()
        )  # logits lost for each anchor of distance
        self.attention, self.mlp = CrossAttention(width), feed_forward(width)

    def forward(self, tokens: Tensor, spans: Tensor) -> Tensor:
        """Tokens (B, L, D) with spans (L, 2) from 0 to 1, to Z (B, K, D)."""
        count, width = self.queries.shape
        own = slots(count, tokens.device)
        bias = -self.log_slopes.exp()[:, None, None] * count * distance(own.mean(1), spans)
        x = (self.queries + time_code(own, width)).expand(len(tokens), -1, -1)
        z = self.queries + self.attention(x, tokens + time_code(spans, width), tokens, bias)
        return z + self.mlp(z)
