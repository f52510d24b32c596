"""New videos from the frames of old ones: an augmentation that is in neither paper. No frame is encoded again."""

import math
import random
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from minitime.metrics import nearest
from minitime.types import Window


class Shot(NamedTuple):
    frame: Any  # whatever the recipe needs to find its features
    labels: frozenset  # the queries that are true of it


Scene = list[Shot]


def cut(frames: Iterable[Any], times: Sequence[float], windows: Mapping[Any, Sequence[Window]]) -> list[Scene]:
    """The frames at these times, cut wherever an event starts or ends and no other goes on."""
    true: list[set] = [set() for _ in times]
    for label, each in windows.items():
        for start, end in each:
            inside = [number for number, time in enumerate(times) if start <= time < end]
            for number in inside or [nearest(times, (start + end) / 2)]:
                true[number].add(label)
    scenes: list[Scene] = []
    for frame, labels in zip(frames, map(frozenset, true), strict=True):
        if not scenes or (labels != scenes[-1][-1].labels and not labels & scenes[-1][-1].labels):
            scenes.append([])
        scenes[-1].append(Shot(frame, labels))
    return scenes


def thinned(scene: Scene, count: int) -> Scene:
    """As long, but of `count` shots at most: each from the middle of an equal part, which it fills. 0 keeps all."""
    length, count = len(scene), min(count or len(scene), len(scene))
    return [scene[(2 * (number * count // length) + 1) * length // (2 * count)] for number in range(length)]


def events(scenes: Iterable[tuple[Hashable, Scene]]) -> list[list[Scene]]:
    """Scenes, each after the name of its video; those of one video with the same labels are put together."""
    groups: dict[Hashable, list[Scene]] = {}
    for video, scene in scenes:
        groups.setdefault((video, scene[0].labels or len(groups)), []).append(scene)
    return list(groups.values())


def splice(pool: Sequence[list[Scene]], count: int, rng: random.Random, pace: int = 1) -> list[Shot]:
    """`count` shots, some with a label: events from anywhere, each with all its scenes, trimmed and in any order.

    At a `pace` of n, a scene keeps every nth shot.
    """
    while True:
        scenes: list[Scene] = []
        while (room := count - sum(map(len, scenes))) > 0:
            for scene in rng.choice(pool):
                scene = scene[rng.randrange(min(pace, len(scene))) :: pace] if pace > 1 else scene
                length = min(rng.randint(math.ceil(0.75 * len(scene)), len(scene)), room, max(1, count // 2))
                first = rng.randint(0, len(scene) - length)
                scenes.append(scene[first : first + length])
                room -= length
        rng.shuffle(scenes)
        if any(shot.labels for scene in scenes for shot in scene):
            return [shot for scene in scenes for shot in scene]


def windows_of(shots: Sequence[Shot], edges: Sequence[float]) -> dict[Any, list[Window]]:
    """Where each label is true, if shot i lasts from edges[i] to edges[i + 1]."""
    windows: dict[Any, list[Window]] = {}
    for label in sorted({label for shot in shots for label in shot.labels}, key=str):
        first = 0
        for true, run in groupby(label in shot.labels for shot in shots):
            last = first + len(list(run))
            if true:
                windows.setdefault(label, []).append((edges[first], edges[last]))
            first = last
    return windows
