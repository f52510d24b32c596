"""Many queries after one video: the block-diagonal mask with shared RoPE offsets (UniTime, appendix B.2).

        video   Q1  Q2        Every query sees the video and itself, never another query,
video   x . .   . . . .       and its positions go on from the video's as if it were alone.
        x x .   . . . .       So the video is computed once, and each query gets the same
        x x x   . . . .       result as in a sequence of its own.
Q1      x x x   x . . .
        x x x   x x . .       `dense` is that definition. `Tree` is the form that runs: it
Q2      x x x   . . x .       builds no square mask, and a query can branch again, as the
        x x x   . . x x       beams of a search do.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from minitime.layers.attention import Visibility
from minitime.layers.rope import text_positions

ROOT = 0  # the branch that is the video itself
MASK_ROWS = 128


def dense(prefix: Tensor, lengths: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Positions (3, L) and mask (L, L) for a prefix at positions (3, P), followed by queries of these lengths."""
    start = int(prefix.max()) + 1  # under M-RoPE this is far less than P
    positions = torch.cat([prefix, *(text_positions(start, length) for length in lengths)], 1)
    mask = torch.block_diag(*(torch.ones(n, n, dtype=torch.bool) for n in (prefix.shape[1], *lengths)))
    mask[:, : prefix.shape[1]] = True
    return positions, mask.tril()


class Tree:
    """A sequence that is stored flat, in which every run of tokens continues one earlier run."""

    def __init__(self, prefix: Tensor) -> None:
        """`prefix` holds the positions (3, P) of the root."""
        self.lineages = [[ROOT]]  # for each branch, its ancestors and itself
        self.next_positions = [int(prefix.max()) + 1]
        self.owners = torch.full((prefix.shape[1],), ROOT)  # for each token, its branch

    def grow(
        self, parents: Sequence[int], lengths: Sequence[int], device: torch.device
    ) -> tuple[range, Tensor, list[Tensor]]:
        """Add a branch to each parent. Gives their numbers, their tokens' positions (3, L), and those tokens' masks."""
        branches, positions = range(len(self.lineages), len(self.lineages) + len(parents)), []
        for branch, parent, length in zip(branches, parents, lengths, strict=True):
            positions.append(text_positions(self.next_positions[parent], length))
            self.lineages.append([*self.lineages[parent], branch])
            self.next_positions.append(self.next_positions[parent] + length)
        start = len(self.owners)
        self.owners = torch.cat([self.owners, torch.tensor(branches).repeat_interleave(torch.tensor(lengths))])
        blocks = torch.arange(start, len(self.owners)).split(MASK_ROWS)
        return branches, torch.cat(positions, 1), [self.mask(rows).to(device) for rows in blocks]

    def mask(self, rows: Tensor) -> Tensor:
        """(rows, keys up to the last row): a token sees the earlier tokens of its own lineage."""
        branches, which = self.owners[rows].unique(return_inverse=True)
        related = torch.zeros(len(branches), len(self.lineages), dtype=torch.bool)
        for row, branch in zip(related, branches.tolist()):
            row[self.lineages[branch]] = True
        return related[:, self.owners[: int(rows[-1]) + 1]][which].tril(int(rows[0]))


def pack(prefix: Tensor, lengths: Sequence[int], device: torch.device) -> tuple[Tensor, Visibility]:
    """The same as `dense`, in the form that runs."""
    _, positions, masks = Tree(prefix).grow([ROOT] * len(lengths), lengths, device)
    return torch.cat([prefix, positions], 1), Visibility(prefix.shape[1], masks)
