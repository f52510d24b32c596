"""What every part of minitime passes around. Times are seconds as a player shows them."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Result:
    """The answer to one query. When `found` is false, `moments` holds the closest guesses."""

    query: str
    found: bool
    moments: list[Moment]  # best first


@dataclass(frozen=True)
class Product:
    """A product of a catalog. The scores of all its products add up to 1."""

    id: str
    title: str
    score: float
    moments: list[Moment]  # best first
