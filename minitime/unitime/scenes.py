"""New videos from old steps, as an augmentation that is not in the paper. No frame is encoded again."""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from minitime.types import Window
from minitime.unitime.grammar import nearest
from minitime.unitime.look import Look, Step


class Shot(NamedTuple):
    path: Path
    step: Step
    queries: frozenset[str]  # that are true of it


Scene = list[Shot]


def cut(path: Path, look: Look, windows: Mapping[str, Sequence[Window]]) -> list[Scene]:
    """The steps of a look, cut wherever an event starts or ends and no other goes on."""
    times = [sum(step.times) / len(step.times) for step in look.steps]
    true: list[set[str]] = [set() for _ in times]
    for query, each in windows.items():
        for start, end in each:
            inside = [number for number, time in enumerate(times) if start <= time < end]
            for number in inside or [nearest(times, (start + end) / 2)]:
                true[number].add(query)
    scenes: list[Scene] = []
    for step, queries in zip(look.steps, map(frozenset, true)):
        if not scenes or (queries != scenes[-1][-1].queries and not queries & scenes[-1][-1].queries):
            scenes.append([])
        scenes[-1].append(Shot(path, step, queries))
    return scenes


def refill(look: Look, shots: Sequence[Shot], window: Window) -> tuple[Look, dict[str, list[Window]]]:
    """A look at `window` with other frames under its timestamps, and where each query is now true."""
    steps = iter(shot.step._replace(grid=own.grid) for shot, own in zip(shots, look.steps, strict=True))
    filled = look._replace(blocks=tuple(b._replace(steps=tuple(islice(steps, len(b.steps)))) for b in look.blocks))
    times = [sum(step.times) / len(step.times) for step in look.steps]
    edges = [window[0], *((a + b) / 2 for a, b in zip(times, times[1:])), window[1]]
    windows: dict[str, list[Window]] = {}
    for query in sorted({query for shot in shots for query in shot.queries}):
        first = 0
        for true, run in groupby(query in shot.queries for shot in shots):
            last = first + len(list(run))
            if true:
                windows.setdefault(query, []).append((edges[first], edges[last]))
            first = last
    return filled, windows


def splice(events: Sequence[list[Scene]], count: int, rng: random.Random) -> list[Shot]:
    """`count` shots: events drawn from anywhere, each with all its scenes, trimmed and in any order."""
    scenes: list[Scene] = []
    while (room := count - sum(map(len, scenes))) > 0:
        for scene in rng.choice(events):
            length = min(rng.randint(math.ceil(0.75 * len(scene)), len(scene)), room, max(1, count // 2))
            first = rng.randint(0, len(scene) - length)
            scenes.append(scene[first : first + length])
            room -= length
    rng.shuffle(scenes)
    return [shot for scene in scenes for shot in scene]
