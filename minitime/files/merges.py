"""Byte-pair encoding (Sennrich et al., 2016): again and again, merge the neighbours that were learnt earliest."""

import heapq
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

GONE = -1  # in place of an id that was merged into the one before it


def pack(vocab: Mapping[str, int], pairs: Iterable[Sequence[str]]) -> bytes:
    """Pairs in the order that they were learnt, as a sorted table that needs no parsing: pair, rank and merged id."""
    rows = {vocab[left] << 32 | vocab[right]: (rank, vocab[left + right]) for rank, (left, right) in enumerate(pairs)}
    return array("q", chain.from_iterable((pair, *rows[pair]) for pair in sorted(rows))).tobytes()


class Merges:
    def __init__(self, packed: bytes) -> None:
        self.pairs, self.ranks, self.ids = (memoryview(packed).cast("q")[column::3] for column in range(3))

    def find(self, left: int, right: int) -> tuple[int, int] | None:
        """The rank of a pair, and the id that it becomes."""
        row = bisect_left(self.pairs, pair := left << 32 | right)
        return (self.ranks[row], self.ids[row]) if row < len(self.pairs) and self.pairs[row] == pair else None

    def apply(self, word: Sequence[int]) -> list[int]:
        """Pairs wait in a heap, since for SigLIP a whole text is one word."""
        ids, heap = [GONE, *word, GONE], list[tuple[int, ...]]()
        before, after = list(range(-1, len(ids))), list(range(1, len(ids) + 1))

        def queue(at: int) -> None:
            if found := self.find(ids[at], ids[after[at]]):
                heapq.heappush(heap, (found[0], at, ids[at], ids[after[at]], found[1]))

        for at in range(1, len(word)):
            queue(at)
        while heap:
            _, at, left, right, merged = heapq.heappop(heap)
            if (ids[at], ids[gone := after[at]]) == (left, right):  # else one of them has been merged since
                ids[at], ids[gone] = merged, GONE
                after[at], before[after[gone]] = after[gone], at
                queue(before[at])
                queue(at)
        return [each for each in ids if each != GONE]
