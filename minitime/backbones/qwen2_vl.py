"""Qwen2-VL (Wang et al., 2024), the base model of UniTime: any size of frame, in pairs, with M-RoPE."""

from collections.abc import Collection
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from minitime.backbones.family import Family, Template
from minitime.backbones.vision import VisionEncoder, merge_patches
from minitime.layers import rope
from minitime.layers.encoder import Block, EncoderConfig
from minitime.layers.weights import Renames
from minitime.types import Grid

DEFAULTS: dict[str, Any] = {  # a re-saved config leaves out what is as in the 7B
    "depth": 32, "embed_dim": 1280, "num_heads": 16, "mlp_ratio": 4, "hidden_act": "quick_gelu",
    "patch_size": 14, "spatial_merge_size": 2, "temporal_patch_size": 2,
}  # fmt: skip
TEMPLATE = Template(
    opening="<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n",
    user="<|im_start|>user\n",
    assistant="<|im_start|>assistant\n",
    lead="",
    stop="<|im_end|>",
    before_vision="<|vision_start|>",
    after_vision="<|vision_end|>",
    before_embedding="<|im_start|>system\nRepresent the user's input.<|im_end|>\n<|im_start|>user\n",
    after_embedding="<|im_end|>\n<|im_start|>assistant\n<|endoftext|>",
)
TOWER_NAMES = [
    (r"^vision\.patches\.", "vision.patch_embed.proj."),
    (r"\.qkv\.", ".attn.qkv."),
    (r"\.out\.", ".attn.proj."),
]


class Tower(VisionEncoder):
    """What the Qwen towers share: patches that span a step's frames, and blocks with rotary rows and columns."""

    def __init__(
        self,
        config: dict[str, Any],
        images: dict[str, Any],
        block: EncoderConfig,
        bias: bool,
        kind: type[Block] = Block,
    ) -> None:
        super().__init__()
        self.patch, self.merge = config["patch_size"], config["spatial_merge_size"]
        self.frames, self.cell, self.native = config["temporal_patch_size"], self.patch * self.merge, None
        self.mean, self.std = images["image_mean"], images["image_std"]
        self.pairs = block.width // block.heads // 4  # of a head's channels, for the row; as many for the column
        self.patches = nn.Conv3d(3, block.width, (self.frames, self.patch, self.patch), bias=bias)
        self.blocks = nn.ModuleList(kind(block) for _ in range(block.depth))

    def embed(self, pixels: Tensor) -> tuple[Tensor, rope.Rotation, Grid]:
        """The patches (1, L, D), row by row, their rotation, and their rows and columns."""
        rows, columns = (side // self.patch for side in pixels.shape[2:])
        x = rearrange(pixels, "t c (h p) (w q) -> 1 (h w) (c t p q)", h=rows, w=columns)
        x = F.linear(x, self.patches.weight.flatten(1), self.patches.bias)  # a convolution whose stride is its size
        positions = rope.grid_positions(0, (1, rows, columns)).to(x.device)
        speeds = torch.cat([rope.frequencies(self.pairs, 10_000)] * 2)
        return x, rope.rotation(positions, [1] * self.pairs + [2] * self.pairs, speeds), (rows, columns)


def merger(merged: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(merged, merged), nn.GELU(), nn.Linear(merged, width))


class Vision(Tower):
    def __init__(self, config: dict[str, Any], images: dict[str, Any], width: int) -> None:
        c = DEFAULTS | config["vision_config"]
        inner = c["embed_dim"]
        block = EncoderConfig(inner, c["depth"], c["num_heads"], int(inner * c["mlp_ratio"]), c["hidden_act"])
        super().__init__(c, images, block, bias=False)
        self.norm = nn.LayerNorm(inner, 1e-6)
        self.merger = merger(inner * self.merge**2, width)

    def forward(self, pixels: Tensor) -> Tensor:
        x, rotation, (rows, _) = self.embed(pixels)
        for block in self.blocks:
            x = block(x, rotation)
        return self.merger(merge_patches(self.norm(x[0]), rows, self.merge))


def names(stored: Collection[str]) -> Renames:
    """transformers has moved the towers from `visual` and `model` to `model.visual` and `model.language_model`."""
    old = any(name.removeprefix("base_model.model.").startswith(("visual.", "model.layers.")) for name in stored)
    return [
        (r"^decoder\.lm_head\.", "lm_head."),
        (r"^decoder\.", "model." if old else "model.language_model."),
        *TOWER_NAMES,
        (r"^vision\.merger\.", "vision.merger.mlp."),
        (r"^vision\.norm\.", "vision.merger.ln_q."),
        (r"(\d)\.mlp\.0\.", r"\1.mlp.fc1."),
        (r"(\d)\.mlp\.2\.", r"\1.mlp.fc2."),
        (r"^vision\.", "visual." if old else "model.visual."),
    ]


FAMILY = Family(Vision, names, TEMPLATE, {"qkv_bias": True})
