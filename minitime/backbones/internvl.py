"""InternVL2.5 (Chen et al., 2024), in the layout that transformers loads: InternViT on a Llama or a Qwen2.

A frame is one tile of the tower's native size, so its tokens are compressed, as SmolVLM2's are.
"""

from collections.abc import Collection
from typing import Any

import torch
from einops import rearrange
from torch import Tensor, nn

from minitime.backbones import qwen2_vl
from minitime.backbones.config import require
from minitime.backbones.family import Family
from minitime.backbones.vision import VisionEncoder, merge_patches
from minitime.layers.encoder import Block, EncoderConfig
from minitime.layers.rope import Rotation
from minitime.layers.weights import Renames

DEFAULTS: dict[str, Any] = {
    "hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096,
    "hidden_act": "gelu", "layer_norm_eps": 1e-6, "image_size": [448, 448], "patch_size": [14, 14],
}  # fmt: skip
TEMPLATE = qwen2_vl.TEMPLATE._replace(opening="<|im_start|>user\n", before_vision="<img>", after_vision="</img>")
TEMPLATE = TEMPLATE._replace(after_embedding="\nSum this up in a word.<|im_end|>\n<|im_start|>assistant\n")


class ScaledBlock(Block):
    """Each branch has a learned gain for each channel."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        self.lambda_1, self.lambda_2 = (nn.Parameter(torch.ones(config.width)) for _ in range(2))

    def forward(self, x: Tensor, rotation: Rotation | None = None) -> Tensor:
        x = x + self.lambda_1 * self.attend(self.norm1(x), rotation)
        return x + self.lambda_2 * self.mlp(self.norm2(x))


class Vision(VisionEncoder):
    def __init__(self, config: dict[str, Any], images: dict[str, Any], width: int) -> None:
        super().__init__()
        c = DEFAULTS | config["vision_config"]
        require(c, norm_type="layer_norm", use_qk_norm=False, use_mean_pooling=True, attention_bias=True)
        require(config, vision_feature_layer=-1, vision_feature_select_strategy="default", projector_hidden_act="gelu")
        block, patch = EncoderConfig.of(c), c["patch_size"][0]
        self.merge, self.rows = round(1 / config.get("downsample_ratio", 0.5)), c["image_size"][0] // patch
        self.frames, self.cell, self.native = 1, patch * self.merge, (self.rows // self.merge,) * 2
        self.mean, self.std = images["image_mean"], images["image_std"]
        self.patches = nn.Conv2d(3, block.width, patch, stride=patch)
        self.cls_token = nn.Parameter(torch.zeros(1, 1, block.width))
        self.position_embeddings = nn.Parameter(torch.zeros(1, 1 + self.rows**2, block.width))
        self.blocks = nn.Sequential(*(ScaledBlock(block) for _ in range(block.depth)))
        merged = block.width * self.merge**2
        self.merger = nn.Sequential(nn.LayerNorm(merged), nn.Linear(merged, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, pixels: Tensor) -> Tensor:
        x = torch.cat([self.cls_token, rearrange(self.patches(pixels), "1 d h w -> 1 (h w) d")], 1)
        return self.merger(merge_patches(self.blocks(x + self.position_embeddings)[0, 1:], self.rows, self.merge))


def names(stored: Collection[str]) -> Renames:
    """transformers has moved every part but the output layer under `model`."""
    old = any(name.removeprefix("base_model.model.").startswith("language_model.") for name in stored)
    model = "" if old else "model."
    return [
        (r"^decoder\.lm_head\.", "language_model.lm_head." if old else "lm_head."),
        (r"^decoder\.", "language_model.model." if old else "model.language_model."),
        (r"^vision\.merger\.0\.", f"{model}multi_modal_projector.layer_norm."),
        (r"^vision\.merger\.1\.", f"{model}multi_modal_projector.linear_1."),
        (r"^vision\.merger\.3\.", f"{model}multi_modal_projector.linear_2."),
        (r"^vision\.patches\.", "vision.embeddings.patch_embeddings.projection."),
        (r"^vision\.(cls_token|position_embeddings)", r"vision.embeddings.\1"),
        (r"^vision\.blocks\.", "vision.encoder.layer."),
        (r"\.norm1\.", ".layernorm_before."),
        (r"\.norm2\.", ".layernorm_after."),
        (r"\.qkv\.", ".attention.{qkv}_proj."),
        (r"\.out\.", ".attention.projection_layer."),
        (r"\.mlp\.0\.", ".mlp.fc1."),
        (r"\.mlp\.2\.", ".mlp.fc2."),
        (r"^vision\.", f"{model}vision_tower."),
    ]


FAMILY = Family(Vision, names, TEMPLATE, {}, frame_label="Frame{number}: ")
