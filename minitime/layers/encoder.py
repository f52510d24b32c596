"""The transformer in which every token sees every other (Dosovitskiy et al., 2021).

It is the vision tower of every family, and SigLIP's text tower too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from einops import rearrange
from torch import Tensor, nn

from minitime.layers.kernels import attention
from minitime.layers.rope import Rotation, rotate


class QuickGELU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(1.702 * x)


ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "gelu": nn.GELU,
    "gelu_pytorch_tanh": lambda: nn.GELU("tanh"),
    "quick_gelu": QuickGELU,
}


@dataclass(frozen=True)
class EncoderConfig:
    width: int
    depth: int
    heads: int
    hidden: int  # of the MLP
    activation: str
    eps: float = 1e-6

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Self:
        """From a config.json, under its usual names."""
        names = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size", "hidden_act")
        return cls(*(settings[name] for name in (*names, "layer_norm_eps")))


def mlp(config: EncoderConfig) -> nn.Sequential:
    activation = ACTIVATIONS[config.activation]()
    return nn.Sequential(nn.Linear(config.width, config.hidden), activation, nn.Linear(config.hidden, config.width))


class Block(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.norm1: nn.Module = nn.LayerNorm(config.width, config.eps)
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.out = nn.Linear(config.width, config.width)
        self.norm2: nn.Module = nn.LayerNorm(config.width, config.eps)
        self.mlp: nn.Module = mlp(config)

    def forward(self, x: Tensor, rotation: Rotation | None = None) -> Tensor:
        """(B, L, D) to (B, L, D). Towers that take any size of image give their positions as a rotation."""
        x = x + self.attend(self.norm1(x), rotation)
        return x + self.mlp(self.norm2(x))

    def attend(self, x: Tensor, rotation: Rotation | None) -> Tensor:
        q, k, v = rearrange(self.qkv(x), "b l (three n e) -> three b n l e", three=3, n=self.heads)
        if rotation:
            q, k = rotate(q, rotation), rotate(k, rotation)
        return self.out(rearrange(attention(q, k, v), "b n l e -> b l (n e)"))


class Encoder(nn.Module):
    """Learned positions, the blocks and a last norm."""

    def __init__(self, config: EncoderConfig, length: int) -> None:
        super().__init__()
        self.positions = nn.Embedding(length, config.width)
        self.blocks = nn.Sequential(*(Block(config) for _ in range(config.depth)))
        self.norm = nn.LayerNorm(config.width, config.eps)

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, L, D) to (B, L, D)."""
        return self.norm(self.blocks(tokens + self.positions.weight))


class VisionTransformer(Encoder):
    """An encoder of square images of one size, with a token for each patch."""

    def __init__(self, config: EncoderConfig, image_size: int, patch_size: int) -> None:
        super().__init__(config, (image_size // patch_size) ** 2)
        self.image_size = image_size
        self.patches = nn.Conv2d(3, config.width, patch_size, stride=patch_size)

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 3, H, W) to (B, patches, D), row by row."""
        return super().forward(rearrange(self.patches(pixels), "b d h w -> b (h w) d"))
