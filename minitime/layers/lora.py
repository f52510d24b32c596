"""LoRA (Hu et al., 2022): a frozen linear layer W learns a change of low rank, W x + scale B A x."""

import math
from collections.abc import Collection

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minitime.layers.kernels import dropout
from minitime.layers.weights import hollow


class LoRALinear(nn.Module):
    """A (rank, in) and B (out, rank) stay in float32 for the optimiser, and compute in the layer's precision."""

    def __init__(self, base: nn.Linear, a: Tensor, b: Tensor, scale: float, dropout: float = 0) -> None:
        super().__init__()
        self.weight, self.bias, self.scale, self.dropout = base.weight, base.bias, scale, dropout
        self.a, self.b = (nn.Parameter(each.to(base.weight.device, torch.float32, copy=True)) for each in (a, b))
        self.train(base.training)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        kept, gain = dropout(rows, self.dropout * self.training)
        low = F.linear(kept, self.a.to(x.dtype))
        change = F.linear(low, (self.scale * gain * self.b).to(x.dtype), self.bias)
        # W x comes last, so that gradient checkpointing need not compute it again where it ends a layer.
        return change.addmm_(rows, self.weight.T).unflatten(0, x.shape[:-1])

    @torch.no_grad()
    def merged(self) -> nn.Linear:
        """A plain layer that computes the same, with no extra cost."""
        with hollow():
            layer = nn.Linear(1, 1, bias=False)
        weight = torch.addmm(self.weight.float(), self.b, self.a, alpha=self.scale).to(self.weight.dtype)
        layer.out_features, layer.in_features = weight.shape
        layer.weight, layer.bias = nn.Parameter(weight, requires_grad=False), self.bias
        return layer


def add_lora(model: nn.Module, targets: Collection[str], rank: int, alpha: float, dropout: float = 0) -> None:
    """Give each linear layer with one of these names a new adapter. B starts at 0, so the model is unchanged."""
    for path, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and path.rpartition(".")[2] in targets:
            a = (2 * torch.rand(rank, layer.in_features) - 1) / math.sqrt(layer.in_features)
            model.set_submodule(
                path, LoRALinear(layer, a, torch.zeros(layer.out_features, rank), alpha / rank, dropout)
            )


def lora_layers(model: nn.Module) -> dict[str, LoRALinear]:
    return {path: layer for path, layer in model.named_modules() if isinstance(layer, LoRALinear)}


def merge_lora(model: nn.Module) -> None:
    layers = lora_layers(model)
    while layers:  # one at a time, so that the old weights are freed as we go
        path, layer = layers.popitem()
        model.set_submodule(path, layer.merged())
