"""Device-specific speed. Nothing here changes a result beyond rounding, and model code never sees it."""

import ctypes
import platform
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange, repeat
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts, noop_context_fn

from minitime.device import has_native_bfloat16

BLOCK, SCORES = 128, 2**21  # queries at a time, and about how many scores, so that they stay in a CPU's cache
ROWS, GPU_ROWS = 1024, 3072  # of a part; with smaller ones a GPU waits for Python
LONG = 8192  # tokens from which training computes each part again, rather than keep its inner values
CPU_ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default
UNPLANNED = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
    """softmax(q k / sqrt(E)) v for q (B, N, L, E) and k, v (B, G, S, E). `causal` needs L = S.

    `mask` is (L, S) and True where visible or, with N = G, a bias (..., N, L, S) in float32.
    """
    if mask is not None and mask.is_floating_point():
        return fused_attention(q, k, v, mask, False)
    if q.is_cpu and q.dtype == torch.bfloat16 and k.shape[2] >= BLOCK // 4 and has_native_bfloat16(q.device):
        return blocked_attention(q, k, v, mask, causal)
    groups = k.shape[1]  # as a batch: not every fused kernel knows grouped heads
    q = rearrange(q, "b (g r) l e -> (b g) r l e", g=groups)
    k, v = (repeat(x, "b g s e -> (b g) r s e", r=q.shape[1]) for x in (k, v))
    return rearrange(fused_attention(q, k, v, mask, causal), "(b g) r l e -> b (g r) l e", g=groups)


def fused_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    """torch's own. Its cuDNN kernel makes a plan for each new shape, which only a long sequence pays back."""
    with sdpa_kernel(UNPLANNED) if q.is_cuda and q.shape[2] < LONG else nullcontext():
        return F.scaled_dot_product_attention(q, k, v, mask, is_causal=causal)


def blocked_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
    """The same in plain matrix products, which on a CPU in bfloat16 are faster than torch's fused kernel."""
    groups, length = k.shape[1], q.shape[2]
    q = rearrange(q * q.shape[3] ** -0.5, "b (g r) l e -> (b g) l r e", g=groups)
    k = k - k.detach().mean(2, keepdim=True)  # the softmax ignores this shift, and small scores round less
    k, v = k.flatten(0, 1).contiguous(), v.flatten(0, 1).contiguous()
    future = torch.full((BLOCK, BLOCK), -torch.inf, dtype=q.dtype).triu(1)[:, None]
    bias = None if mask is None else torch.where(mask, 0, -torch.inf).to(q.dtype)[:, None]
    size = BLOCK if causal or mask is not None else max(BLOCK, min(length, SCORES // k.shape[1]))
    heads = max(1, SCORES // (min(size, length) * q.shape[2] * k.shape[1]))

    def some_heads(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        parts = []
        for first, rows in reversed(
            list(zip(range(0, length, size), q.split(size, 1)))
        ):  # large first, to reuse memory
            count = rows.shape[1]
            keys, values = (k[:, : first + count], v[:, : first + count]) if causal else (k, v)
            scores = rows.flatten(1, 2) @ keys.mT
            by_row = scores.detach().unflatten(1, (count, -1))  # adding a constant leaves the gradient as it is
            if causal:
                by_row[..., first:] += future[:count, :, :count]
            elif bias is not None:
                by_row += bias[first : first + count]
            parts.append(torch.softmax(scores, -1, out=None if scores.requires_grad else scores) @ values)
        return torch.cat(parts[::-1], 1)

    out = torch.cat(list(map(some_heads, q.split(heads), k.split(heads), v.split(heads))))
    return rearrange(out, "(b g) (l r) e -> b (g r) l e", g=groups, l=length)


def dropout(x: Tensor, rate: float) -> tuple[Tensor, float]:
    """x with values dropped at that rate, and the factor that restores its mean.

    A CPU draws slowly, so there one draw gives a byte for each of eight values, and the rate goes in steps of 1 / 256.
    """
    if not x.is_cpu or rate < 1 / 64:
        return F.dropout(x, rate), 1
    draws, dropped = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None), round(256 * rate)
    kept = draws.view(torch.uint8)[: x.numel()].view(x.shape).ge_(dropped)
    return x * kept.to(x.dtype), 256 / (256 - dropped)


def recomputed(work: Callable[..., Tensor], x: Tensor, *more: Any) -> Tensor:
    """work(x, *more), whose inner values are computed again for the backward pass (gradient checkpointing).

    On a CPU a long sequence keeps fused attention's output, which is small and slow to compute. A GPU has no room.
    """
    large = x.is_cpu and len(x) > ROWS

    def tidily(x: Tensor, *more: Any) -> Tensor:
        if large and platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)  # else freed values stay resident, as holes between autograd's nodes
        return work(x, *more)

    keep = partial(create_selective_checkpoint_contexts, [CPU_ATTENTION]) if large else noop_context_fn
    return checkpoint(tidily, x, *more, use_reentrant=False, context_fn=keep)


def by_rows(work: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """work(x), for work that treats each row alone. A part at a time needs less memory, and stays in a CPU's cache."""
    rows = ROWS if x.is_cpu else GPU_ROWS
    if torch.is_grad_enabled() and len(x) > LONG:
        return torch.cat([recomputed(work, part) for part in x.split(rows)])
    if torch.is_grad_enabled() or len(x) <= rows:
        return work(x)
    return torch.cat([work(part) for part in x.split(rows)])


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
    """Swap the linear layers of a model that will never be trained or moved for faster ones.

    Only with AVX-512: with AVX2, torch's own products are faster than oneDNN's, and its GELU three times as fast.
    """
    weight = next(model.parameters())
    wide = (
        weight.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
    )
    native = weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and has_native_bfloat16(weight.device))
    if not (wide and native):
        return
    for parent in list(model.modules()):
        for (name, layer), (next_name, following) in pairwise([*parent.named_children(), ("", None)]):
            if type(layer) is nn.Linear:
                gelu = following if isinstance(parent, nn.Sequential) and isinstance(following, nn.GELU) else None
                setattr(parent, name, PackedLinear(layer, gelu))
                if gelu:
                    setattr(parent, next_name, nn.Identity())
