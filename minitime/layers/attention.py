"""Causal self-attention with grouped heads (Ainslie et al., 2023), and the cache of its keys and values."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from minitime.layers.kernels import attention


class Visibility(NamedTuple):
    """Which keys each of L tokens sees.

    The first `causal` tokens open the sequence, and each sees those up to itself. Every mask,
    (rows, keys) and True where visible, then covers the next `rows` tokens and the first `keys` keys.
    """

    causal: int
    masks: Sequence[Tensor] = ()

    def tail(self, device: torch.device) -> "Visibility":
        """Only the tokens after the opening or, if there are none, the last one."""
        return Visibility(0, self.masks or [torch.ones(1, self.causal, dtype=torch.bool, device=device)])


def attend(q: Tensor, k: Tensor, v: Tensor, visibility: Visibility) -> Tensor:
    """Queries (N, L, E), keys and values (G, S, E), to (N, L, E). N / G heads share each key head.

    A `visibility` of fewer than L tokens is that of the last ones, and only their rows are given.
    """
    causal, masks = visibility
    sizes = [causal, *map(len, masks)]
    _, opening, *rest = q[None].split([q.shape[1] - sum(sizes), *sizes], 2)
    k, v = k[None], v[None]
    parts = [attention(opening, k[:, :, :causal], v[:, :, :causal], causal=True)] if causal else []
    for rows, mask in zip(rest, masks):
        parts.append(attention(rows, k[:, :, : mask.shape[1]], v[:, :, : mask.shape[1]], mask))
    return (parts[0] if len(parts) == 1 else torch.cat(parts, 2))[0]


class KVCache:
    """One layer's keys and values so far. Lower `length` to forget the later ones."""

    SPARE = 512  # tokens; with room left, a decoding step copies nothing

    def __init__(self) -> None:
        self.length = 0
        self.store = torch.empty(2, 0, 0, 0)  # (keys or values, G, room, E)

    def append(self, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Add (G, L, E) of each, and give all (G, S, E)."""
        start, self.length = self.length, self.length + k.shape[1]
        if self.length > self.store.shape[2]:
            old, self.store = self.store, k.new_empty(2, len(k), self.length + self.SPARE, k.shape[2])
            if start:
                self.store[:, :, :start] = old[:, :, :start]
        self.store[0, :, start : self.length], self.store[1, :, start : self.length] = k, v
        return self.store[0, :, : self.length], self.store[1, :, : self.length]
