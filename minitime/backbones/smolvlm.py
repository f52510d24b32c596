"""SmolVLM2 (Marafioti et al., 2025), small enough for a CPU: a SigLIP tower on a Llama with plain RoPE.

The tower only understands frames of its native size; at half that it describes nonsense. So frames
are never made smaller to save tokens. Their tokens are compressed.
"""

from typing import Any

from torch import Tensor, nn

from minitime.backbones import siglip
from minitime.backbones.family import Family, Template
from minitime.backbones.vision import VisionEncoder, merge_patches
from minitime.layers.encoder import EncoderConfig, VisionTransformer

DEFAULTS = siglip.DEFAULTS | {"hidden_size": 1152, "num_attention_heads": 16, "patch_size": 32}
NAMES = [
    (r"^decoder\.lm_head\.", "lm_head."),
    (r"^decoder\.", "model.text_model."),
    (r"^vision\.projection\.", "model.connector.modality_projection.proj."),
    (r"^vision\.tower\.", "model.vision_model."),
    *siglip.TOWER_NAMES,
]
TEMPLATE = Template(
    opening="<|im_start|>User: ",
    user="User: ",
    assistant="Assistant:",
    lead=" ",
    stop="<end_of_utterance>",
    before_vision="<fake_token_around_image><global-img>",
    after_vision="<fake_token_around_image>",
    before_embedding="<|im_start|>User: ",
    after_embedding="\nSum this up in a word.<end_of_utterance>\nAssistant:",
)


class Vision(VisionEncoder):
    def __init__(self, config: dict[str, Any], images: dict[str, Any], width: int) -> None:
        super().__init__()
        c = DEFAULTS | config["vision_config"]
        self.merge, self.rows = config.get("scale_factor", 2), c["image_size"] // c["patch_size"]
        self.frames, self.cell, self.native = 1, c["patch_size"] * self.merge, (self.rows // self.merge,) * 2
        self.mean, self.std = images["image_mean"], images["image_std"]
        self.tower = VisionTransformer(EncoderConfig.of(c), c["image_size"], c["patch_size"])
        self.projection = nn.Linear(c["hidden_size"] * self.merge**2, width, bias=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.projection(merge_patches(self.tower(pixels)[0], self.rows, self.merge))


FAMILY = Family(Vision, lambda stored: NAMES, TEMPLATE, {}, frame_label="\nFrame from {clock}:", small=True)
