"""Qwen3-VL (Bai et al., 2025), whose embedding model is the base of UniPro.

It differs from Qwen2-VL in learned patch positions, normed queries and keys, an M-RoPE whose axes
take turns, and DeepStack: some vision layers give tokens of their own, which are added to the first
decoder layers. Those ride along as further channels of each visual token.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from minitime.backbones import qwen2_vl
from minitime.backbones.family import Family
from minitime.backbones.vision import merge_patches
from minitime.layers.encoder import EncoderConfig

NAMES = [
    (r"^decoder\.lm_head\.", "lm_head."),
    (r"^decoder\.", "model.language_model."),
    (r"^vision\.positions\.", "vision.pos_embed."),
    (r"^vision\.deep\.", "vision.deepstack_merger_list."),
    (r"^(vision\.(merger|deepstack_merger_list\.\d+))\.mlp\.0\.", r"\1.linear_fc1."),
    (r"^(vision\.(merger|deepstack_merger_list\.\d+))\.mlp\.2\.", r"\1.linear_fc2."),
    (r"\.mlp\.0\.", ".mlp.linear_fc1."),
    (r"\.mlp\.2\.", ".mlp.linear_fc2."),
    *qwen2_vl.TOWER_NAMES,
    (r"^vision\.", "model.visual."),
]
TEMPLATE = qwen2_vl.TEMPLATE._replace(opening="<|im_start|>user\n")


class Merger(nn.Module):
    def __init__(self, inner: int, side: int, width: int, norm_merged: bool) -> None:
        super().__init__()
        self.side, self.norm_merged = side, norm_merged
        self.norm = nn.LayerNorm(inner * side**2 if norm_merged else inner, 1e-6)
        self.mlp = qwen2_vl.merger(inner * side**2, width)

    def forward(self, patches: Tensor, rows: int) -> Tensor:
        if self.norm_merged:
            return self.mlp(self.norm(merge_patches(patches, rows, self.side)))
        return self.mlp(merge_patches(self.norm(patches), rows, self.side))


class Vision(qwen2_vl.Tower):
    def __init__(self, config: dict[str, Any], images: dict[str, Any], width: int) -> None:
        c = config["vision_config"]
        block = EncoderConfig(c["hidden_size"], c["depth"], c["num_heads"], c["intermediate_size"], c["hidden_act"])
        super().__init__(c, images, block, bias=True)
        self.taps = list(c["deepstack_visual_indexes"])
        self.positions = nn.Embedding(c["num_position_embeddings"], block.width)
        self.merger = Merger(block.width, self.merge, width, norm_merged=False)
        self.deep = nn.ModuleList(Merger(block.width, self.merge, width, norm_merged=True) for _ in self.taps)

    def forward(self, pixels: Tensor) -> Tensor:
        x, rotation, (rows, columns) = self.embed(pixels)
        table = rearrange(self.positions.weight, "(h w) d -> 1 d h w", h=math.isqrt(self.positions.num_embeddings))
        stretched = F.interpolate(table.float(), (rows, columns), mode="bilinear", align_corners=True)
        x, deep = x + rearrange(stretched, "1 d h w -> 1 (h w) d").to(x.dtype), []
        for number, block in enumerate(self.blocks):
            x = block(x, rotation)
            if number in self.taps:
                deep.append(self.deep[self.taps.index(number)](x[0], rows))
        return torch.cat([self.merger(x[0], rows), *deep], -1)


FAMILY = Family(Vision, lambda stored: NAMES, TEMPLATE, {"qk_norm": True, "interleaved": True}, "<{time:.1f} seconds>")
