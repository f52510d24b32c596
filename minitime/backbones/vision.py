"""The vision encoder wrapper: frames go in, and a grid of tokens as wide as the language model comes out.

A family's tower sees one *step* at a time: the one or two frames that become one grid.
"""

import math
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
    pace = 1  # under M-RoPE, how far time moves with each step
    mean: Sequence[float]
    std: Sequence[float]

    @abstractmethod
    def forward(self, pixels: Tensor) -> Tensor:
        """One step's pixels (frames, 3, H, W) to its tokens (H / cell, W / cell, D)."""

    def grid(self, height: int, width: int, least: float, most: float) -> Grid:
        """Qwen's rule: keep a frame's own size if it has between `least` and `most` tokens, else scale it to fit."""
        sides, cell = (height, width), self.cell
        rows, columns = (max(1, round(side / cell)) for side in sides)
        if rows * columns > most:
            shrink = math.sqrt(height * width / (most * cell**2))
            rows, columns = (min(max(1, math.floor(side / shrink / cell)), int(most)) for side in sides)
        elif rows * columns < least:
            grow = math.sqrt(least * cell**2 / (height * width))
            rows, columns = (math.ceil(side * grow / cell) for side in sides)
        return rows, columns

    def grids(self, height: int, width: int, tokens: int) -> tuple[Grid, Grid]:
        """For a frame of at most that many tokens: the grid to encode it at, and the grid to compress that to."""
        if self.native:
            side = min(math.isqrt(tokens), *self.native)
            return self.native, (side, side)
        grid = self.grid(height, width, min(4, tokens), tokens)
        return grid, grid

    @torch.no_grad()
    def encode(self, frames: Sequence[Tensor], grid: Grid) -> Tensor:
        """One step's uint8 frames, each (3, H, W) at any size, to (*grid, D)."""
        weight, size = next(self.parameters()), (grid[0] * self.cell, grid[1] * self.cell)
        resized = torch.stack([resize(frame.float(), size, "bicubic") for frame in frames]).to(weight.device)
        return self(normalise(resized.clamp(0, 255).round(), self.mean, self.std).to(weight.dtype))


def merge_patches(patches: Tensor, rows: int, side: int) -> Tensor:
    """Patches (rows * columns, D) to tokens (rows / side, columns / side, side * side * D)."""
    return rearrange(patches, "(h a w b) d -> h w (a b d)", h=rows // side, a=side, b=side)
