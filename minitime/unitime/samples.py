"""Video-centric samples (section 2.3): a look at one video, with all the queries that concern it.

A short video is one fine sample. A long one gives coarse samples, which are replicated, and a fine
crop around each group of true moments. A sample is a function of its number alone.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from minitime import scenes, slots
from minitime.files.dataset import Labelled
from minitime.files.video import Footage
from minitime.metrics import inside
from minitime.types import Window
from minitime.unitime.look import Look
from minitime.unitime.options import Options
from minitime.unitime.scaling import Scaler

LONG_SPLICES = 0.2  # the share of spliced videos that are long, once the curriculum is over
CURRICULUM = 0.6  # the share of training over which spliced videos grow from one segment to their full length


@dataclass(frozen=True)
class Sample:
    name: str
    look: Look
    paths: list[Path]  # the video of each step
    queries: list[tuple[str, list[Window]]]

    def __str__(self) -> str:
        return self.name


class Entry(NamedTuple):
    """One sample of every epoch."""

    video: Labelled
    window: Window
    kind: str  # "whole", "coarse", or "crop" for somewhere around the window


class Samples:
    def __init__(self, videos: Sequence[Labelled], scaler: Callable[[Footage], Scaler], options: Options, seed: int):
        self.videos, self.scaler, self.options, self.seed = videos, scaler, options, seed
        self.settings = scaler(videos[0].footage).settings
        self.entries = [entry for video in videos for entry in self.entries_of(video)]
        self.all_queries = sorted({query for video in videos for query in video.windows})
        self.order = lru_cache(2)(lambda epoch: self.rng("epoch", epoch).sample(self.entries, len(self.entries)))

    def rng(self, *key: object) -> random.Random:
        return random.Random(repr((self.seed, *key)))

    def entries_of(self, video: Labelled) -> list[Entry]:
        scaler = self.scaler(video.footage)
        entries = [Entry(video, scaler.whole, "whole")]
        if scaler.retrieves:
            entries = [Entry(video, clip, "coarse") for clip in scaler.clips()]
        if not scaler.is_short and self.settings.stages != "single":
            entries *= self.options.replicas
            crops: list[Window] = []
            for start, end in sorted(window for windows in video.windows.values() for window in windows):
                if crops and end <= max(crops[-1][0] + self.settings.segment, crops[-1][1]):
                    crops[-1] = crops[-1][0], max(crops[-1][1], end)
                else:
                    crops.append((start, end))
            entries += [Entry(video, crop, "crop") for crop in crops]
        counts = (len(self.within(video, entry.window, entry.kind != "crop")) for entry in entries)
        return [entry for entry, n in zip(entries, counts) for _ in range(math.ceil(n / self.options.queries))]

    def within(self, video: Labelled, window: Window, absent: bool = True) -> dict[str, list[Window]]:
        """The queries that are true somewhere in a window, with those parts, and the video's absent ones."""
        absent &= self.settings.absent
        parts = ((query, each, inside(each, window)) for query, each in video.windows.items())
        return {query: part for query, each, part in parts if part or (absent and not each)}

    def sample(self, number: int, progress: float) -> Sample:
        """`progress` is the share of training that is done."""
        rng = self.rng("sample", number)
        if rng.random() < self.options.splice:
            return self.spliced(number, progress, rng)
        epoch, index = divmod(number, len(self.entries))
        video, window, kind = self.order(epoch)[index]
        scaler = self.scaler(video.footage)
        if kind == "crop":
            window = self.crop(window, scaler.whole, rng)
        look = scaler.coarse(window) if kind == "coarse" else scaler.fine(window)
        truth = self.within(video, window)
        if rng.random() < self.options.shuffle:
            pieces = cut(video.path, look, truth)
            look, moved = refill(look, [s for piece in rng.sample(pieces, len(pieces)) for s in piece], window)
            truth |= moved
        name = f"{video.vid} from {window[0]:.1f} to {window[1]:.1f} s"
        return Sample(name, look, [video.path] * len(look.steps), self.choose(truth, list(video.windows), rng))

    def crop(self, around: Window, whole: Window, rng: random.Random) -> Window:
        """A window like those that the search looks at closely: one to three segments, with `around` in it."""
        length = min(rng.uniform(1, 3) * self.settings.segment, self.settings.short)
        length = min(max(length, around[1] - around[0]), whole[1] - whole[0])
        start = rng.uniform(max(whole[0], around[1] - length), min(around[0], whole[1] - length))
        return start, start + length

    def looks(self, video: Labelled) -> list[tuple[Look, Window]]:
        """The first looks of a search, which cover the video. Their tokens serve every later sample."""
        scaler = self.scaler(video.footage)
        if not scaler.retrieves:
            return [(scaler.fine(scaler.whole), scaler.whole)]
        return [(scaler.coarse(clip), clip) for clip in scaler.clips()]

    @cached_property
    def events(self) -> list[list[scenes.Scene]]:
        return scenes.events(
            (video.vid, scenes.thinned(scene, self.options.scene_frames))
            for video in self.videos
            for look, window in self.looks(video)
            for scene in cut(video.path, look, self.within(video, window))
        )

    def spliced(self, number: int, progress: float, rng: random.Random) -> Sample:
        """At first videos are short and their scenes quick, which gives the most queries for their tokens."""
        grown, pace = min(1.0, progress / CURRICULUM), 1 + sum(rng.random() > n * progress for n in (1, 2))
        segment, short, long = self.settings.segment, self.settings.short, self.settings.long
        if rng.random() < LONG_SPLICES * grown:
            duration = rng.uniform(short, short + (long - short) * grown)
        else:
            duration = rng.uniform(segment, segment + (short - segment) * grown)
        scaler = self.scaler(self.videos[0].footage._replace(start=0.0, duration=duration))
        look = scaler.coarse(scaler.whole) if scaler.retrieves else scaler.fine(scaler.whole)
        shots = scenes.splice(self.events, len(look.steps), rng, pace)
        look, truth = refill(look, shots, scaler.whole)
        paths = [shot.frame[0] for shot in shots]
        name = f"splice {number} of {', '.join(dict.fromkeys(path.name for path in paths))}"
        return Sample(name, look, paths, self.choose(truth, [], rng))

    def choose(self, truth: dict[str, list[Window]], own: list[str], rng: random.Random) -> list[tuple[str, list]]:
        """Add absent queries, the video's `own` others first, and keep as many as a sample may have."""
        odds = self.options.negatives / (1 - self.options.negatives)
        count = int(odds * sum(map(bool, truth.values())) + rng.random())
        pool = rng.sample(own, len(own)) + rng.choices(self.all_queries, k=2 * count)
        queries = [*truth.items(), *[(query, []) for query in dict.fromkeys(pool) if query not in truth][:count]]
        chosen = rng.sample(queries, min(len(queries), self.options.queries))
        return [(drop_words(query, self.options.drop_words, rng), windows) for query, windows in chosen]


def cut(path: Path, look: Look, windows: dict[str, list[Window]]) -> list[scenes.Scene]:
    return scenes.cut([(path, step) for step in look.steps], [step.time for step in look.steps], windows)


def refill(look: Look, shots: Sequence[scenes.Shot], window: Window) -> tuple[Look, dict[str, list[Window]]]:
    """A look at `window` with other frames under its timestamps, and where each query is now true."""
    steps = iter(shot.frame[1]._replace(grid=own.grid) for shot, own in zip(shots, look.steps, strict=True))
    blocks = tuple(block._replace(steps=tuple(islice(steps, len(block.steps)))) for block in look.blocks)
    return Look(blocks, look.coarse), scenes.windows_of(shots, slots.edges([step.time for step in look.steps], window))


def drop_words(query: str, chance: float, rng: random.Random) -> str:
    return " ".join(word for word in query.split() if rng.random() >= chance) or query
