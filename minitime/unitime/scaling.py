"""Adaptive frame scaling (section 2.2): a stretch of video shares one budget of tokens between its frames.

A short stretch gets a fine look: its frames are resized, and each has a timestamp. A longer one
gets a coarse look: frames are encoded at full size, their tokens are compressed, and a whole
segment has one timestamp. Beyond that a video is split into clips.
"""

import math
from abc import ABC, abstractmethod
from itertools import pairwise

import torch

from minitime import slots
from minitime.backbones.vision import VisionEncoder
from minitime.files.video import Footage
from minitime.types import Grid, Window
from minitime.unitime.look import Block, Look, Step
from minitime.unitime.settings import Settings

FINE_FLOOR, COARSE_FLOOR = 128, 16  # tokens for a pair of frames, in the official code
FEWEST_STEPS = 8


class Scaler(ABC):
    def __init__(self, footage: Footage, vision: VisionEncoder, settings: Settings) -> None:
        self.footage, self.vision, self.settings = footage, vision, settings
        self.whole = footage.start, footage.duration
        self.is_short = footage.duration - footage.start <= settings.short
        self.retrieves = not self.is_short and settings.stages == "segments"  # else the first look is fine

    def clips(self) -> list[Window]:
        """The video in parts of at most `long` seconds. They are equal, so that none is a sliver."""
        start, end = self.whole
        count = math.ceil((end - start) / self.settings.long)
        return list(pairwise([*(start + (end - start) * number / count for number in range(count)), end]))

    @abstractmethod
    def fine(self, window: Window) -> Look: ...

    @abstractmethod
    def coarse(self, window: Window) -> Look: ...


class Resizing(Scaler):
    """For a tower that takes any size. It follows the official code, down to its rounding."""

    def fine(self, window: Window) -> Look:
        crowded = self.settings.stages != "segments" and window[1] - window[0] > self.settings.short
        (encoded, grid, spread), blocks = self.sizes(window, crowded), []
        for indices in spread:
            times = tuple(map(self.time, indices))
            time = round(sum(round(each, 1) for each in times) / len(times), 1)
            blocks.append(Block((Step(times, encoded, grid),), time, (time, time)))
        if blocks[0].time == blocks[-1].time:  # too short to tell a start from an end
            blocks = [block._replace(window=window) for block in blocks]
        return Look(tuple(blocks), coarse=False)

    def coarse(self, window: Window) -> Look:
        encoded, grid, indices = self.sizes(window, crowded=True)
        first, last = self.frames(window)
        sampled_fps = len(indices) * self.vision.frames / (last - first + 1) * self.footage.fps
        length = max(1, int(self.settings.segment * sampled_fps / self.vision.frames))
        steps = [Step(tuple(map(self.time, each)), encoded, grid) for each in indices]
        times = [round(self.time(sum(each) // len(each)), 1) for each in indices[::length]]
        return Look(blocks(steps, length, times, [window[0], *times[1:], window[1]]), coarse=True)

    def sizes(self, window: Window, crowded: bool) -> tuple[Grid, Grid, list[list[int]]]:
        """The grid to encode at, the grid to compress that to, and each step's frames. A long window is `crowded`."""
        most, share, shrink = self.settings.max_tokens, self.share(window), self.settings.shrink
        floor = min(COARSE_FLOOR if crowded else FINE_FLOOR, most, self.settings.budget // 4)
        grid = self.grid(floor, max(share, floor if crowded else floor * 1.05))
        compressed = shrink == "compress" or (shrink == "both" and crowded)
        encoded = self.grid(min(FINE_FLOOR, most), most) if compressed else grid
        return encoded, grid, self.spread(window, floor if crowded and share <= floor else math.prod(grid))

    def time(self, index: int) -> float:
        return self.footage.start + index / self.footage.fps

    def frames(self, window: Window) -> tuple[int, int]:
        """The indices of the first and the last frame, as if the frame rate were constant."""
        start, duration, fps = self.footage[:3]
        first, last = (min(int((edge - start) * fps), round((duration - start) * fps) - 1) for edge in window)
        return max(first, 0), max(last, 0)

    def share(self, window: Window) -> float:
        """N_res: the tokens that a step may take if the window is sampled at `fps`."""
        first, last = self.frames(window)
        sampled = self.settings.frames or int((last - first + 1) / self.footage.fps * self.settings.fps)
        return min(self.settings.max_tokens, self.settings.budget / max(round(sampled / self.vision.frames), 1))

    def grid(self, least: float, most: float) -> Grid:
        return self.vision.grid(self.footage.height, self.footage.width, least, most)

    def spread(self, window: Window, tokens: int) -> list[list[int]]:
        """The frame indices of as many steps of that size as fill the budget. `fps` only chose the size."""
        steps = min(self.settings.budget // tokens, self.settings.frames // self.vision.frames or self.settings.budget)
        count = max(1, steps) * self.vision.frames
        return torch.linspace(*self.frames(window), count).round().long().view(-1, self.vision.frames).tolist()


class Compressing(Scaler):
    """For a tower with one native size, whose frames are always compressed.

    Time is cut into slots of 1 / fps, the same for every look, so a frame is encoded once for all of them.
    """

    def fine(self, window: Window) -> Look:
        interval = 1 / self.settings.fps
        while window[1] - window[0] < FEWEST_STEPS * interval and interval / 2 >= max(0.1, 1 / self.footage.fps):
            interval /= 2
        steps, edges = self.sample(window, interval, math.ceil(self.settings.short * self.settings.fps) + FEWEST_STEPS)
        return Look(blocks(steps, 1, [round(step.times[0], 1) for step in steps], edges), coarse=False)

    def coarse(self, window: Window) -> Look:
        steps, edges = self.sample(window, 1 / self.settings.fps, self.settings.budget)
        length = max(1, round(self.settings.segment * len(steps) / (window[1] - window[0])))
        times = [round(step.times[0], 1) for step in steps[::length]]
        return Look(blocks(steps, length, times, [*edges[:-1:length], window[1]]), coarse=True)

    def sample(self, window: Window, interval: float, most: int) -> tuple[list[Step], list[float]]:
        """A step for each slot whose middle is in the window, thinned to `most`, and the edges between them."""
        times = slots.evenly(window, min(n, most)) if (n := self.settings.frames) else slots.middles(window, interval)
        times = times[:: math.ceil(len(times) / min(most, self.settings.budget))]
        encoded, grid = self.vision.grids(
            *self.footage[3:], min(self.settings.max_tokens, self.settings.budget // len(times))
        )
        return [Step((time,) * self.vision.frames, encoded, grid) for time in times], slots.edges(times, window)


def blocks(steps: list[Step], length: int, times: list[float], edges: list[float]) -> tuple[Block, ...]:
    runs = (tuple(steps[first : first + length]) for first in range(0, len(steps), length))
    return tuple(map(Block, runs, times, pairwise(edges)))


def scaler_for(footage: Footage, vision: VisionEncoder, settings: Settings) -> Scaler:
    return (Compressing if vision.native else Resizing)(footage, vision, settings)
