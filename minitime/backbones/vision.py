"""The vision encoder wrapper: frames go in, and a grid of tokens as wide as the language model comes out.

A family's tower sees one *step* at a time: the one or two frames that become one grid.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from einops import rearrange
from torch import Tensor, nn

from minitime.layers.pixels import normalise, resize
from minitime.types import Grid


class VisionEncoder(nn.Module, ABC):
    frames: int  # to a step
    cell: int  # the side of a token, in pixels
    native: Grid | None  # the only grid that the tower understands; None if it takes any
    mean: Sequence[float]
    std: Sequence[float]

    @abstractmethod
    def forward(self, pixels: Tensor) -> Tensor:
        """One step's pixels (frames, 3, H, W) to its tokens (H / cell, W / cell, D)."""

    @torch.no_grad()
    def encode(self, frames: Sequence[Tensor], grid: Grid) -> Tensor:
        """One step's uint8 frames, each (3, H, W) at any size, to (*grid, D)."""
        weight, size = next(self.parameters()), (grid[0] * self.cell, grid[1] * self.cell)
        resized = torch.stack([resize(frame.to(weight.device).float(), size, "bicubic") for frame in frames])
        return self(normalise(resized.clamp(0, 255).round(), self.mean, self.std).to(weight.dtype))


def merge_patches(patches: Tensor, rows: int, side: int) -> Tensor:
    """Patches (rows * columns, D) to tokens (rows / side, columns / side, side * side * D)."""
    return rearrange(patches, "(h a w b) d -> h w (a b d)", h=rows // side, a=side, b=side)
