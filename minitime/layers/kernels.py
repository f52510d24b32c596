"""Device-specific speed. Nothing here changes a result beyond rounding, and model code never sees it."""

import platform
from itertools import pairwise

import torch
from torch import Tensor, nn

from minitime.device import has_native_bfloat16


class PackedLinear(nn.Module):
    """A frozen linear layer in oneDNN's own layout, with the GELU that follows it fused in."""

    def __init__(self, layer: nn.Linear, gelu: nn.GELU | None = None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, 256)  # for about this many rows
        self.bias = layer.bias
        self.after: tuple[str, list, str] = ("gelu", [], gelu.approximate) if gelu else ("none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, *self.after)


def prepack(model: nn.Module) -> None:
    """On an x86 CPU, swap the linear layers of a model that will never be trained or moved for faster ones."""
    weight = next(model.parameters())
    on_x86 = weight.is_cpu and platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()
    native = weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and has_native_bfloat16(weight.device))
    if not (on_x86 and native):
        return
    for parent in list(model.modules()):
        for (name, layer), (next_name, following) in pairwise([*parent.named_children(), ("", None)]):
            if type(layer) is nn.Linear:
                gelu = following if isinstance(parent, nn.Sequential) and isinstance(following, nn.GELU) else None
                setattr(parent, name, PackedLinear(layer, gelu))
                if gelu:
                    setattr(parent, next_name, nn.Identity())
