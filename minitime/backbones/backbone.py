"""A chat model that sees: a family's vision encoder in front of the shared decoder."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from minitime.backbones import internvl, qwen2_5_vl, qwen2_vl, qwen3_vl, smolvlm
from minitime.backbones.chat import Chat, Token
from minitime.backbones.config import building, decoder_config, read_config
from minitime.backbones.vision import VisionEncoder
from minitime.files.cache import digest, fingerprint
from minitime.files.hub import Source
from minitime.files.safetensors import read_model
from minitime.files.tokenizer import Tokenizer
from minitime.layers import rope
from minitime.layers.adapter import Adapter
from minitime.layers.decoder import Decoder, join
from minitime.layers.int8 import quantise
from minitime.layers.kernels import prepack
from minitime.layers.lora import add_lora, lora_layers, merge_lora
from minitime.layers.weights import hollow, load_weights
from minitime.types import InputError

FAMILIES = {  # by model_type
    "internvl": internvl.FAMILY,
    "qwen2_vl": qwen2_vl.FAMILY,
    "qwen2_5_vl": qwen2_5_vl.FAMILY,
    "qwen3_vl": qwen3_vl.FAMILY,
    "smolvlm": smolvlm.FAMILY,
}


class Network(nn.Module):
    """The weights of a checkpoint, whose tensors have the names `stored`."""

    def __init__(self, config: dict[str, Any], images: dict[str, Any], stored: Collection[str]) -> None:
        super().__init__()
        family = FAMILIES[config["model_type"]]
        self.decoder = Decoder(decoder_config(config, "lm_head.weight" in stored, **family.decoder))
        self.vision = family.vision(config, images, self.decoder.config.width)


class Backbone:
    """Frozen when loaded. An adapter's layers in the decoder stay unmerged, and trainable, until `freeze`."""

    def __init__(
        self,
        source: Source,
        device: torch.device,
        dtype: torch.dtype,
        adapter: Source | None = None,
        int8: bool = False,
    ) -> None:
        self.device, self.dtype = device, dtype
        self.name = source.address
        config = read_config(source)
        if (kind := str(config.get("model_type"))) not in FAMILIES:
            raise InputError(f"{source.name}: a model of type {kind!r} cannot do this; use {' or '.join(FAMILIES)}")
        self.family, images = FAMILIES[kind], source.json("preprocessor_config.json")
        with building(source), hollow():
            self.network = Network(config, images, ["lm_head.weight"])
        if lora := adapter and Adapter(adapter):  # refused before the large download
            lora.check(self.network, self.family.names(lora.tensors))
        self.chat = Chat(self.family.template, Tokenizer(vocabulary := source.file("tokenizer.json")))
        tensors, paths = read_model(source)
        if "lm_head.weight" not in tensors:
            with hollow():
                self.network = Network(config, images, tensors)
        load_weights(self.network, tensors, self.family.names(tensors), source.name)
        if not int8:
            self.network.to(device, dtype)
        self.decoder, self.native = self.network.decoder, bool(self.network.vision.native)
        if lora:
            lora.apply(self.network, self.family.names(lora.tensors))
        self.adapted_vision = bool(lora_layers(self.network.vision))
        merge_lora(self.network.vision)
        if int8:
            for layer in self.decoder.layers:  # one at a time, so that the device never holds them all in full
                merge_lora(layer.to(device))
                quantise(layer, dtype)
            merge_lora(self.decoder)
            self.network.to(device, dtype)
            if self.decoder.lm_head:
                self.decoder.embed_tokens.cpu()  # only a few of its rows are ever read

        self.weights = fingerprint([digest(path) for path in paths])
        self.change = lora and lora.fingerprint
        base = fingerprint(self.weights, config, images, device.type, dtype)
        self.vision_fingerprint = fingerprint(base, self.adapted_vision and self.change)
        self.fingerprint = fingerprint(base, digest(vocabulary), self.change, *["int8"] * int8)

    @cached_property
    def vision(self) -> VisionEncoder:
        prepack(self.network.vision)
        return self.network.vision

    def trainable(self, targets: str, rank: int, alpha: float, dropout: float = 0) -> list[Tensor]:
        """The parameters of the adapter that it came with, or else of a new one on `targets`, like "q,v,down"."""
        layers = self.decoder.layers
        if self.adapted_vision or len(lora_layers(self.decoder)) > len(lora_layers(layers)):
            raise InputError("the adapter changes more than the decoder's layers; merge it into its base with peft")
        if not lora_layers(layers):
            names = [f"{target.strip().removesuffix('_proj')}_proj" for target in targets.split(",")]
            if unknown := set(names) - {path.rpartition(".")[2] for path, _ in layers.named_modules()}:
                raise InputError(f"the decoder has no layer {min(unknown)}; choose among q,k,v,o,gate,up,down")
            add_lora(layers, names, rank, alpha)
        for layer in lora_layers(layers).values():
            layer.dropout = dropout
        return [parameter for parameter in layers.parameters() if parameter.requires_grad]

    def freeze(self) -> None:
        """Make the decoder fast, for good."""
        merge_lora(self.decoder)
        prepack(self.decoder.layers)

    def embed(self, tokens: Sequence[Token]) -> tuple[Tensor, Tensor]:
        """Embeddings (L, D) and positions (3, L). Under M-RoPE text goes on from a picture's largest position."""
        embeddings, positions, start = list[Tensor](), list[Tensor](), 0
        run: Any
        for is_text, run in groupby(tokens, lambda token: isinstance(token, int)):
            for part in [self.decoder.embed(list(run))] if is_text else run:
                embeddings.append(part.flatten(0, -2).to(self.device, self.dtype))
                if part.ndim == 2 or not any(self.decoder.config.axes):
                    positions.append(rope.text_positions(start, len(embeddings[-1])))
                else:
                    positions.append(rope.grid_positions(start, part.shape[:3], self.network.vision.pace))
                start = int(positions[-1].max()) + 1
        return join(embeddings), torch.cat(positions, 1)
