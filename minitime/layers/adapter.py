"""LoRA adapters as the peft library stores them: `adapter_config.json` and `adapter_model.safetensors`.

Ranks and targets are read from the tensors, since a config may not match them. The scale is the config's.
"""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from minitime.files import safetensors
from minitime.files.cache import digest, fingerprint
from minitime.files.disk import write_json
from minitime.files.hub import Source
from minitime.layers.lora import LoRALinear, lora_layers
from minitime.layers.weights import Renames, check_tensors, stored_names
from minitime.types import InputError

CONFIG, TENSORS = "adapter_config.json", "adapter_model.safetensors"
OURS = "minitime."  # starts the names of a recipe's other weights, so that one file is the whole checkpoint
UNSUPPORTED = ("use_dora", "fan_in_fan_out", "lora_bias", "layer_replication", "alora_invocation_tokens", "use_qalora")


def key(layer: str, matrix: str) -> str:
    return f"base_model.model.{layer}.lora_{matrix}.weight"


def stored_layers(path: str, renames: Renames) -> list[str]:
    return [name.removesuffix(".weight") for name in stored_names(f"{path}.weight", renames)]


class Adapter:
    def __init__(self, source: Source) -> None:
        self.name, self.config = source.name, source.json(CONFIG)
        start = str(self.config.get("init_lora_weights"))  # some starts change the base weights too
        if self.config.get("peft_type", "LORA") != "LORA" or start.startswith(("pissa", "olora", "corda", "loftq")):
            raise InputError(f"{self.name}: is not a plain LoRA adapter; merge it into its base with peft")
        if used := [option for option in UNSUPPORTED if self.config.get(option)]:
            raise InputError(f"{self.name}: {used[0]} is not supported; merge the adapter into its base with peft")
        stored = safetensors.read(path := source.file(TENSORS))[0]
        self.tensors = {name: tensor for name, tensor in stored.items() if not name.startswith(OURS)}
        if not self.tensors:
            raise InputError(f"{path}: holds no tensors; save the adapter again")
        self.fingerprint = fingerprint(digest(path), self.config)

    def scale(self, layer: str, rank: int) -> float:
        try:
            patterns = (self.config.get("alpha_pattern") or {}).items()
            alpha = next((a for p, a in patterns if re.fullmatch(rf"(.*\.)?({p})", layer)), self.config["lora_alpha"])
            return alpha / (math.sqrt(rank) if self.config.get("use_rslora") else rank)
        except (KeyError, TypeError, AttributeError, ZeroDivisionError, re.error) as error:
            raise InputError(f"{self.name}: {CONFIG} has no usable lora_alpha; save the adapter again") from error

    def check(self, model: nn.Module, renames: Renames) -> None:
        """Every tensor must be one half of a pair that fits a linear layer of `model`."""
        shapes: dict[str, tuple[int, ...]] = {}
        for path, layer in model.named_modules():
            if isinstance(layer, nn.Linear):
                for name in (names := stored_layers(path, renames)):
                    if key(name, "A") in self.tensors or key(name, "B") in self.tensors:
                        rank = (*self.tensors.get(key(name, "A"), torch.empty(1)).shape, 1)[0]
                        shapes[key(name, "A")] = (rank, layer.in_features)
                        shapes[key(name, "B")] = (layer.out_features // len(names), rank)
        check_tensors(self.tensors, shapes, self.name)

    def apply(self, model: nn.Module, renames: Renames, dropout: float = 0) -> None:
        """Put the adapter's layers into `model`, unmerged."""
        self.check(model, renames)
        for path, layer in list(model.named_modules()):
            names = stored_layers(path, renames) if isinstance(layer, nn.Linear) else []
            if not any(key(name, "A") in self.tensors for name in names):
                continue
            # Where we keep q, k and v as one layer, their adapters stand side by side; a missing one has rank 0.
            a = [self.tensors.get(key(name, "A"), torch.empty(0, layer.in_features)).float() for name in names]
            b = [self.tensors.get(key(name, "B"), torch.empty(layer.out_features // len(names), 0)) for name in names]
            scales = [self.scale(name, len(each) or 1) for name, each in zip(names, a)]
            common = max(scales) or 1
            joined = torch.block_diag(*(each.float() * (scale / common) for each, scale in zip(b, scales)))
            model.set_submodule(path, LoRALinear(layer, torch.cat(a), joined, common, dropout))


def save_adapter(
    folder: Path,
    model: nn.Module,
    renames: Renames,
    base: str,
    metadata: Mapping[str, str],
    others: Mapping[str, Tensor] | None = None,
) -> None:
    """Write the adapter of `model`, in the precision that it computes in, and any `others` beside it."""
    layers = {stored_layers(path, renames)[0]: layer for path, layer in lora_layers(model).items()}
    ranks = {name: len(layer.a) for name, layer in layers.items()}
    alphas = {name: layer.scale * ranks[name] for name, layer in layers.items()}
    first = next(iter(layers))
    config = {"peft_type": "LORA", "base_model_name_or_path": base, "r": ranks[first], "lora_alpha": alphas[first]}
    config["rank_pattern"] = {name: rank for name, rank in ranks.items() if rank != ranks[first]}
    config["alpha_pattern"] = {name: alpha for name, alpha in alphas.items() if alpha != alphas[first]}
    write_json(folder / CONFIG, config | {"lora_dropout": layers[first].dropout, "target_modules": list(layers)})
    tensors = {
        key(name, matrix): tensor.to(layer.weight.dtype)
        for name, layer in layers.items()
        for matrix, tensor in (("A", layer.a), ("B", layer.b))
    }
    safetensors.write(folder / TENSORS, tensors | dict(others or {}), metadata)
