"""What every part of minitime passes around. Times are seconds as a player shows them."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

Window = tuple[float, float]  # start, end
Grid = tuple[int, int]  # rows and columns of tokens
MAX_MOMENTS = 10  # that a model gives for one query
MAX_PRODUCTS = 30  # that are given by default
NOT_FINITE = "the model gave values that are not finite; use dtype float32, or check its weights"


class InputError(Exception):
    """A mistake that the user can mend. The message names the file, the cause and the fix.

    Where a whole data set is checked at once, each of `args` is one problem.
    """

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


@dataclass(frozen=True)
class Moment:
    start: float
    end: float
    score: float  # 0 to 1


class Stage(NamedTuple):
    """One step on the way to an answer, for drawing it: a score for each of some stretches of time."""

    kind: str  # "curve" for frames and their logits; else "segments" or "windows", with weights from 0 to 1
    windows: list[Window]
    scores: list[float]


@dataclass(frozen=True)
class Result:
    """The answer to one query. When `found` is false, `moments` holds the closest guesses."""

    query: str
    found: bool
    moments: list[Moment]  # best first
    trail: list[Stage] = field(default_factory=list, compare=False, repr=False)


@dataclass(frozen=True)
class Product:
    """A product of a catalog. The scores of all its products add up to 1."""

    id: str
    title: str
    score: float
    moments: list[Moment]  # best first
    trail: list[Stage] = field(default_factory=list, compare=False, repr=False)


@dataclass(frozen=True)
class Answer:
    """The answer to a question about a video."""

    question: str
    text: str  # the chosen option, or the model's own words
    choice: int | None  # the option's number, from 0
    evidence: Window  # the stretch of video that was read
    grounding: Result  # which chose that stretch


def to_json(value: Result | Product) -> dict[str, Any]:
    return {name: each for name, each in asdict(replace(value, trail=[])).items() if name != "trail"}
