"""Qwen2.5-VL (Bai et al., 2025): Qwen2-VL with a tower whose blocks mostly attend within small windows.

Its M-RoPE counts time in fractions of a second. We always count one second to a step, as
transformers does when it is given no frame rate; the true times are in the timestamps.
"""

from typing import Any

import torch
from torch import Tensor, nn

from minitime.backbones import qwen2_vl
from minitime.backbones.vision import merge_patches
from minitime.layers.decoder import GatedMLP
from minitime.layers.encoder import Block, EncoderConfig

DEFAULTS = qwen2_vl.DEFAULTS | {
    "hidden_size": 1280, "intermediate_size": 3420, "window_size": 112, "fullatt_block_indexes": [7, 15, 23, 31],
    "tokens_per_second": 2,
}  # fmt: skip


class GatedBlock(Block):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        self.norm1, self.norm2 = (nn.RMSNorm(config.width, config.eps) for _ in range(2))
        self.mlp = GatedMLP(config.width, config.hidden, bias=True)


def windows(rows: int, columns: int, side: int) -> list[Tensor]:
    """The patches of each window, as (windows, patches) for each size. Those at the edges are smaller."""
    by_size: dict[int, list[Tensor]] = {}
    for band in torch.arange(rows * columns).view(rows, columns).split(side):
        for window in band.split(side, 1):
            by_size.setdefault(window.numel(), []).append(window.flatten())
    return [torch.stack(each) for each in by_size.values()]


class Vision(qwen2_vl.Tower):
    def __init__(self, config: dict[str, Any], images: dict[str, Any], width: int) -> None:
        c = DEFAULTS | config["vision_config"]
        block = EncoderConfig(c["hidden_size"], c["depth"], c["num_heads"], c["intermediate_size"], "gelu")
        super().__init__(c, images, block, bias=False, kind=GatedBlock)
        self.side, self.whole = c["window_size"] // self.cell * self.merge, c["fullatt_block_indexes"]
        self.pace = int(c["tokens_per_second"])
        self.norm = nn.RMSNorm(block.width, 1e-6)
        self.merger = qwen2_vl.merger(block.width * self.merge**2, width)

    def forward(self, pixels: Tensor) -> Tensor:
        x, (cos, sin), (rows, columns) = self.embed(pixels)
        groups = [group.to(x.device) for group in windows(rows, columns, self.side)]
        for number, block in enumerate(self.blocks):
            if number in self.whole:
                x = block(x, (cos, sin))
            else:  # each window is a sequence of its own
                for group in groups:
                    x[0, group] = block(x[0, group], (cos[group][:, None], sin[group][:, None]))
        return self.merger(merge_patches(self.norm(x[0]), rows, self.merge))


FAMILY = qwen2_vl.FAMILY._replace(vision=Vision)
