"""Weights in 8 bits, to fit a large decoder on a small GPU. It halves their memory, and saves no time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Int8Linear(nn.Module):
    """Each row of W is kept as whole numbers from -127 to 127 and one scale. It is restored for every product."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        scale = (layer.weight.abs().amax(1, keepdim=True).float() / 127).to(dtype).clamp(min=torch.finfo(dtype).tiny)
        self.whole = nn.Buffer((layer.weight / scale.float()).round_().clamp_(-127, 127).to(torch.int8))
        self.scale, self.bias = nn.Buffer(scale), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.whole * self.scale, self.bias)


def quantise(model: nn.Module, dtype: torch.dtype) -> None:
    for path in [path for path, layer in model.named_modules() if isinstance(layer, nn.Linear)]:
        model.set_submodule(path, Int8Linear(model.get_submodule(path), dtype))  # type: ignore[arg-type]
