"""Making a product benchmark as GPUB was made (UniPro, section 3.2 and appendix B.3)."""

import random
from collections.abc import Collection, Hashable, Sequence


def candidate_set(ranking: Sequence[str], target: str, size: int, rng: random.Random) -> list[str]:
    """The target at a random place among the best-ranked other products, which are its hard negatives."""
    others = [each for each in ranking if each != target][: size - 1]
    others.insert(rng.randint(0, len(others)), target)
    return others


def split(keys: Sequence[Collection[Hashable]], shares: Sequence[float], rng: random.Random) -> list[int]:
    """For each row, the number of its part. Rows linked by a key (a stream, a product) stay together."""
    leader: dict[Hashable, Hashable] = {}

    def group_of(key: Hashable) -> Hashable:
        while leader.setdefault(key, key) != key:
            leader[key] = leader[leader[key]]
            key = leader[key]
        return key

    for first, *others in keys:
        for other in others:
            leader[group_of(other)] = group_of(first)
    groups: dict[Hashable, list[int]] = {}
    for row, (first, *_) in enumerate(keys):
        groups.setdefault(group_of(first), []).append(row)
    parts, room = [0] * len(keys), [share / sum(shares) * len(keys) for share in shares]
    for rows in sorted(rng.sample(list(groups.values()), len(groups)), key=len, reverse=True):
        part = max(range(len(room)), key=lambda part: room[part] / shares[part])  # the emptiest, for its size
        room[part] -= len(rows)
        for row in rows:
            parts[row] = part
    return parts
