"""A picture as a viewer shows it: upright, and on white where it is transparent."""

import io
from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor

from minitime.files.limits import check_size
from minitime.types import InputError

FORMATS = "jpeg_pipe,mjpeg,png_pipe,apng,webp_pipe,gif,bmp_pipe,tiff_pipe,mov"  # the last is for AVIF


class Turn:
    """How a stored frame must be turned and flipped, by its display matrix."""

    def __init__(self, frame: av.VideoFrame) -> None:
        matrix = frame.side_data.get("DISPLAYMATRIX")  # it sends (x, y) to (ax + cy, bx + dy)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.sideways = abs(b) > abs(a)
        self.flips = [axis for axis, sign in enumerate((b, c) if self.sideways else (d, a)) if sign < 0]

    def __call__(self, frame: av.VideoFrame) -> Tensor:
        """A frame of packed channels to (channels, H, W)."""
        pixels = torch.from_numpy(frame.to_ndarray())
        pixels = pixels.transpose(0, 1) if self.sideways else pixels
        pixels = pixels.flip(self.flips) if self.flips else pixels
        return pixels.contiguous().permute(2, 0, 1)


def read_image(path: Path, where: str) -> Tensor:
    """(3, H, W), RGB, uint8. `where` says what refers to the file."""
    try:
        with av.open(io.BytesIO(path.read_bytes()), "r", container_options={"format_whitelist": FORMATS}) as container:
            codec = container.streams.video[0].cctx
            check_size(codec.width, codec.height, f"{where}: {path}")
            frame = next(container.decode(video=0))
            pixels = Turn(frame)(frame.reformat(format="rgba"))
    except (OSError, av.FFmpegError, IndexError, StopIteration) as error:
        raise InputError(f"{where}: {path} cannot be read as a picture; save it as JPEG, PNG or WebP") from error
    if pixels[3].min() == 255:
        return pixels[:3]
    return (255 - (255 - pixels[:3]) * (pixels[3] / 255)).round().to(torch.uint8)
