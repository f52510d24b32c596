"""Token compression (UniTime, section 2.2): a frame is encoded at full size, and its grid of tokens is then shrunk."""

import torch.nn.functional as F
from einops import rearrange
from torch import Tensor

from minitime.types import Grid


def compress(tokens: Tensor, grid: Grid) -> Tensor:
    """(T, H, W, D) to (T, *grid, D), by bilinear interpolation. As in the official code, there is no antialiasing."""
    if tokens.shape[1:3] == grid:
        return tokens
    shrunk = F.interpolate(rearrange(tokens, "t h w d -> t d h w"), grid, mode="bilinear", align_corners=False)
    return rearrange(shrunk, "t d h w -> t h w d")
