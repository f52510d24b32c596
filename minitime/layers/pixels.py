"""From a decoded frame to the numbers that a vision transformer takes."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def resize(frame: Tensor, size: tuple[int, int], mode: str) -> Tensor:
    """A frame (3, H, W) at another (height, width), antialiased, as image libraries do it.

    It is done on the CPU: CUDA's kernel refuses to shrink a frame many times over.
    """
    return F.interpolate(frame.cpu()[None], size, mode=mode, antialias=True)[0]


def normalise(frames: Tensor, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    """uint8 (..., 3, H, W) to float32, standardised by channel."""
    shift, scale = torch.tensor([mean, std], device=frames.device)[..., None, None]
    return (frames / 255 - shift) / scale
