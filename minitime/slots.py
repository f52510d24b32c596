"""Cutting time into even parts."""

import math
from itertools import pairwise

from minitime.types import Window


def middles(window: Window, interval: float) -> list[float]:
    """The middles, inside `window`, of slots that run from time 0. Every window of a video gets the same frames."""
    numbers = range(*(math.ceil(edge / interval - 0.5) for edge in window))
    return [(number + 0.5) * interval for number in numbers] or [sum(window) / 2]


def evenly(window: Window, count: int) -> list[float]:
    """The middles of `count` equal parts of the window."""
    return [window[0] + (number + 0.5) * (window[1] - window[0]) / count for number in range(count)]


def edges(times: list[float], window: Window) -> list[float]:
    """Frame i stands for the time from edges[i] to edges[i + 1]."""
    return [window[0], *((a + b) / 2 for a, b in pairwise(times)), window[1]]


def covering(whole: Window, length: float) -> list[Window]:
    """Windows of that length, each overlapping the next by at least half, or just `whole` if it is no longer."""
    start, end = whole
    if (spare := end - start - length) <= 0:
        return [whole]
    count = math.ceil(2 * spare / length)
    return [(first, min(first + length, end)) for first in (start + spare * n / count for n in range(count + 1))]
