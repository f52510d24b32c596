"""A look at a video: which frames the model is shown in one sequence, at what size, and under which timestamps."""

from typing import NamedTuple

from minitime.types import Grid, Window


class Step(NamedTuple):
    """The frame, or pair of frames, that becomes one grid of tokens."""

    times: tuple[float, ...]
    encoded: Grid  # as it leaves the vision encoder
    grid: Grid  # as the language model gets it

    @property
    def time(self) -> float:
        return sum(self.times) / len(self.times)


class Block(NamedTuple):
    """The steps under one timestamp: one in a fine look, a segment in a coarse one."""

    steps: tuple[Step, ...]
    time: float
    window: Window  # what an answer means by that timestamp: a stretch of time, or just the instant

    @property
    def tokens(self) -> int:
        return sum(step.grid[0] * step.grid[1] for step in self.steps)


class Look(NamedTuple):
    blocks: tuple[Block, ...]
    coarse: bool

    @property
    def steps(self) -> list[Step]:
        return [step for block in self.blocks for step in block.steps]
