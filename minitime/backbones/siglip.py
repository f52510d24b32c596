"""SigLIP 2 (Tschannen et al., 2025), at fixed resolution: two towers that embed images and texts in one space."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minitime.backbones.config import building, read_config, require
from minitime.files.cache import digest, fingerprint
from minitime.files.hub import Source
from minitime.files.safetensors import read_model
from minitime.files.tokenizer import Tokenizer
from minitime.layers.encoder import Encoder, EncoderConfig, VisionTransformer, mlp
from minitime.layers.kernels import prepack
from minitime.layers.pixels import normalise, resize
from minitime.layers.weights import hollow, load_weights

log = logging.getLogger("minitime")

DEFAULTS: dict[str, Any] = {  # a config leaves out what is as in the base model
    "hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "intermediate_size": 3072,
    "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6, "image_size": 224, "patch_size": 16,
    "vocab_size": 32000, "max_position_embeddings": 64,
}  # fmt: skip
TOWER_NAMES = [
    (r"\.blocks\.", ".encoder.layers."),
    (r"\.norm([12])\.", r".layer_norm\1."),
    (r"\.qkv\.", ".self_attn.{qkv}_proj."),
    (r"\.out\.", ".self_attn.out_proj."),
    (r"\.mlp\.0\.", ".mlp.fc1."),
    (r"\.mlp\.2\.", ".mlp.fc2."),
    (r"\.positions\.", ".embeddings.position_embedding."),
    (r"\.patches\.", ".embeddings.patch_embedding."),
    (r"vision_model\.norm\.", "vision_model.post_layernorm."),
]
NAMES = [
    *TOWER_NAMES,
    (r"^pool\.", "vision_model.head."),
    (r"^words\.", "text_model.embeddings.token_embedding."),
    (r"^text_model\.norm\.", "text_model.final_layer_norm."),
    (r"^text_head\.", "text_model.head."),
]
RESAMPLING = {2: "bilinear", 3: "bicubic"}  # Pillow's numbers


class AttentionPool(nn.Module):
    """One learned query gathers an image's tokens into its embedding."""

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.zeros(1, 1, config.width))
        self.attention = nn.MultiheadAttention(config.width, config.heads, batch_first=True)
        self.layernorm = nn.LayerNorm(config.width, config.eps)
        self.mlp = mlp(config)

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, L, D) to (B, D)."""
        x = self.attention(self.probe.expand(len(tokens), -1, -1), tokens, tokens, need_weights=False)[0][:, 0]
        return x + self.mlp(self.layernorm(x))


class Towers(nn.Module):
    """The weights of a checkpoint."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        vision, text = (DEFAULTS | config.get(part, {}) for part in ("vision_config", "text_config"))
        self.vision_model = VisionTransformer(EncoderConfig.of(vision), vision["image_size"], vision["patch_size"])
        self.pool = AttentionPool(EncoderConfig.of(vision))
        self.words = nn.Embedding(text["vocab_size"], text["hidden_size"])
        self.text_model = Encoder(EncoderConfig.of(text), text["max_position_embeddings"])
        self.text_head = nn.Linear(text["hidden_size"], text.get("projection_size") or text["hidden_size"])
        self.logit_scale, self.logit_bias = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))


class Siglip:
    """Embeds frames and texts as unit vectors, in float32 on the CPU. Each part is made ready at its first use."""

    def __init__(self, source: Source, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype, self.name = device, dtype, source.address
        config, images = read_config(source), source.json("preprocessor_config.json")
        with building(source), hollow():
            require(config, model_type="siglip")
            require(images, do_resize=True, do_rescale=True, do_normalize=True)
            self.mode, self.mean, self.std = RESAMPLING[images["resample"]], images["image_mean"], images["image_std"]
            self.towers = Towers(config)
        self.tokenizer_path = source.file("tokenizer.json")
        tensors, paths = read_model(source)
        load_weights(self.towers, tensors, NAMES, source.name)
        self.width = self.towers.text_head.out_features
        self.weights = fingerprint([digest(path) for path in paths])
        self.fingerprint = fingerprint(self.weights, digest(self.tokenizer_path), config, images, device.type, dtype)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.tokenizer_path)

    @cached_property
    def vision(self) -> nn.Module:
        tower = nn.Sequential(self.towers.vision_model, self.towers.pool).to(self.device, self.dtype)
        prepack(tower)
        return tower

    @cached_property
    def text(self) -> nn.Module:
        return nn.Sequential(self.towers.text_model, self.towers.text_head).to(self.device, self.dtype)

    def resize(self, frame: Tensor) -> Tensor:
        """A uint8 frame (3, H, W), squeezed into the model's square."""
        return resize(frame, (self.towers.vision_model.image_size,) * 2, self.mode)

    @torch.no_grad()
    def embed_frames(self, frames: Tensor) -> Tensor:
        """Resized frames (B, 3, H, W) to (B, D)."""
        pixels = normalise(frames.to(self.device), self.mean, self.std).to(self.dtype)
        return F.normalize(self.vision(pixels).float(), dim=-1).cpu()

    def token_ids(self, text: str) -> list[int]:
        """As in training: lower case, an end token, and padding to the full length."""
        length = self.towers.text_model.positions.num_embeddings
        ids = self.tokenizer.encode(text.lower())
        if len(ids) >= length:
            log.warning(f"the model reads only the first {length - 1} of the {len(ids)} tokens of {text[:40]!r}...")
        return [*ids[: length - 1], self.tokenizer.id("<eos>"), *[self.tokenizer.id("<pad>")] * length][:length]

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Texts to (B, D). The table of words is half of the model, so it stays on disk."""
        words = self.towers.words(torch.tensor([self.token_ids(text) for text in texts]))
        return F.normalize(self.text(words.to(self.device, self.dtype))[:, -1].float(), dim=-1).cpu()
