"""Rotary positions (RoPE; Su et al., 2021) and their form for video, M-RoPE (Wang et al., 2024, Qwen2-VL).

Each pair of a head's channels is turned by an angle that grows with the token's position, so the
product of a query and a key depends on how far apart they are. Under M-RoPE a position has three
axes (time, row, column), and each pair of channels listens to one. Text has the same number on all
three, which makes it plain RoPE.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

Rotation = tuple[Tensor, Tensor]  # cosines and signed sines, each (L, E)


def frequencies(pairs: int, theta: float) -> Tensor:
    """(pairs,) radians a position, from 1 down to about 1 / theta."""
    return 1 / theta ** (torch.arange(pairs, dtype=torch.float32) / pairs)


def rotation(positions: Tensor, axes: Sequence[int], speeds: Tensor) -> Rotation:
    """For positions (any axes, L). Pair i turns by speeds[i] for each step along axes[i]."""
    angles = positions[list(axes)].T * speeds.to(positions.device)
    return torch.cat([angles.cos()] * 2, -1), torch.cat([-angles.sin(), angles.sin()], -1)


def rotate(x: Tensor, by: Rotation) -> Tensor:
    """Turn (..., L, E), in the precision of the rotation. Channel i is paired with channel i + E / 2."""
    cos, sin = by
    return (x * cos).addcmul_(x.roll(x.shape[-1] // 2, -1), sin).to(x.dtype)


def text_positions(start: int, length: int) -> Tensor:
    """(3, length)."""
    return torch.arange(start, start + length).expand(3, -1)


def grid_positions(start: int, shape: Sequence[int], pace: int = 1) -> Tensor:
    """(3, T * H * W) for a block of visual tokens of that shape, frame by frame and row by row."""
    return start + (torch.cartesian_prod(*map(torch.arange, shape)) * torch.tensor([pace, 1, 1])).T
