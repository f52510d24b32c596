"""The language model of every family: a Llama-style decoder (Touvron et al., 2023).

It takes embeddings, so it does not know words from pictures, and it takes positions and visibility
as arguments, so it does not know one sequence from many packed ones. Layers keep their checkpoint
names, which are also the names that LoRA targets go by.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from minitime.layers import rope
from minitime.layers.attention import KVCache, Visibility, attend
from minitime.layers.kernels import by_rows, recomputed


@dataclass(frozen=True)
class DecoderConfig:
    vocabulary: int
    width: int
    depth: int
    hidden: int  # of the MLP
    heads: int
    kv_heads: int
    head_width: int
    eps: float
    context: int  # positions that it was trained on
    theta: float
    axes: tuple[int, ...]  # the position axis of each pair of a head's channels; all 0 for plain RoPE
    qkv_bias: bool
    tied: bool  # the table of words is the output layer too
    qk_norm: bool = False


def join(parts: Sequence[Tensor]) -> Tensor:
    """Runs of embeddings as one sequence. Text has no DeepStack channels, and gets zeros there."""
    width = max(part.shape[1] for part in parts)
    return torch.cat([F.pad(part, (0, width - part.shape[1])) if part.shape[1] < width else part for part in parts])


class SelfAttention(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.head_width = config.head_width
        self.q_proj = nn.Linear(config.width, config.heads * config.head_width, config.qkv_bias)
        self.k_proj = nn.Linear(config.width, config.kv_heads * config.head_width, config.qkv_bias)
        self.v_proj = nn.Linear(config.width, config.kv_heads * config.head_width, config.qkv_bias)
        self.o_proj = nn.Linear(config.heads * config.head_width, config.width, bias=False)
        self.q_norm, self.k_norm = (
            nn.RMSNorm(config.head_width, config.eps) if config.qk_norm else nn.Identity() for _ in "qk"
        )

    def forward(self, x: Tensor, rotation: rope.Rotation, visibility: Visibility, cache: KVCache | None) -> Tensor:
        projections = self.q_proj, self.k_proj, self.v_proj
        q, k, v = (rearrange(project(x), "l (n e) -> n l e", e=self.head_width) for project in projections)
        q, k = rope.rotate(self.q_norm(q), rotation), rope.rotate(self.k_norm(k), rotation)
        if cache:
            k, v = cache.append(k, v)
        return self.o_proj(rearrange(attend(q, k, v, visibility), "n l e -> l (n e)"))


class GatedMLP(nn.Module):
    def __init__(self, width: int, hidden: int, bias: bool = False) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(width, hidden, bias)
        self.up_proj = nn.Linear(width, hidden, bias)
        self.down_proj = nn.Linear(hidden, width, bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class Layer(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.input_layernorm = nn.RMSNorm(config.width, config.eps)
        self.self_attn = SelfAttention(config)
        self.post_attention_layernorm = nn.RMSNorm(config.width, config.eps)
        self.mlp = GatedMLP(config.width, config.hidden)

    def forward(self, x: Tensor, rotation: rope.Rotation, visibility: Visibility, cache: KVCache | None) -> Tensor:
        attended = self.self_attn(self.input_layernorm(x), rotation, visibility, cache)
        x = x[-len(attended) :] + attended
        return by_rows(lambda rows: rows + self.mlp(self.post_attention_layernorm(rows)), x)


class Decoder(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.config = config
        self.embed_tokens = nn.Embedding(config.vocabulary, config.width)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.depth))
        self.norm = nn.RMSNorm(config.width, config.eps)
        self.lm_head = None if config.tied else nn.Linear(config.width, config.vocabulary, bias=False)

    def forward(
        self,
        x: Tensor,
        positions: Tensor,
        visibility: Visibility,
        caches: Sequence[KVCache] | None = None,
        recompute: bool = False,
        tail: bool = False,
    ) -> Tensor:
        """Embeddings (L, D) at positions (3, L) to hidden states (L, D).

        `caches`, one to a layer, hold the tokens before these and take these in. With `recompute`
        (gradient checkpointing) little but each layer's input is kept for the backward pass.
        With `tail`, only the states of `visibility.tail` are given, which saves most of the last layer.
        Embeddings that are wider than D carry additions to the first layers' outputs (DeepStack).
        """
        x, *deep = x.split(self.config.width, -1)
        speeds = rope.frequencies(len(self.config.axes), self.config.theta)
        cos, sin = rope.rotation(positions.to(x.device), self.config.axes, speeds)
        rotation = cos.to(x.dtype), sin.to(x.dtype)
        for number, layer in enumerate(self.layers):
            if tail and layer is self.layers[-1]:
                visibility = visibility.tail(x.device)
            if recompute:
                x = recomputed(layer, x, rotation, visibility, None)
            else:
                x = layer(x, rotation, visibility, caches[number] if caches else None)
            x = x + deep[number][-len(x) :] if number < len(deep) else x
        return self.norm(x)

    def embed(self, ids: Sequence[int]) -> Tensor:
        """(len(ids), D)."""
        return self.embed_tokens.weight[list(ids)].to(self.norm.weight.device)

    def logits(self, hidden: Tensor, among: Sequence[int] | None = None) -> Tensor:
        """(..., D) to (..., V) in float32, or only the columns of the ids `among`."""
        table = (self.lm_head or self.embed_tokens).weight
        if among is None:
            return F.linear(hidden, table).float()
        return F.linear(hidden.float(), table[list(among)].float())
