"""What every part of minitime passes around. Times are seconds as a player shows them."""

from dataclasses import dataclass

Window = tuple[float, float]  # start, end
MAX_MOMENTS = 10  # that a model gives for one query


class InputError(Exception):
    """A mistake that the user can mend. The message names the file, the cause and the fix."""


@dataclass(frozen=True)
class Moment:
    start: float
    end: float
    score: float  # 0 to 1


@dataclass(frozen=True)
class Result:
    """The answer to one query. When `found` is false, `moments` holds the closest guesses."""

    query: str
    found: bool
    moments: list[Moment]  # best first
