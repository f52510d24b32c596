"""The words around timestamps, queries and answers. An adapter only knows the wording that it was trained with."""

from typing import NamedTuple


class Wording(NamedTuple):
    stamp: str  # before a block; {} is the number
    fine_task: str
    coarse_task: str
    question: str  # {} is the query
    unit: str  # after each number of an answer
    first: str  # before the first window's start
    further: str  # before a later window's start
    restarts: bool  # whether each look has its own clock, which starts at 0 and moves 1 / fps a frame


SEQUENCE = "This is a sequence interleaved with timestamps and frames. Your task is to identify the "
PAPER = Wording(  # appendix B.1
    stamp="timestamp: {} seconds; feature: ",
    fine_task=SEQUENCE + "temporal window (start and end timestamps) when the given query appears.",
    coarse_task=SEQUENCE + "specific timestamp(s) when the given query appears.",
    question="Query:{}\nAnswer: ",
    unit=" seconds",
    first="From ",
    further=", from ",
    restarts=False,
)
BRIEF = Wording(  # for a small model on a CPU: fewer tokens, and no number that it has not seen in training
    stamp="{}s",
    fine_task="When is this shown?",
    coarse_task="Which parts show this?",
    question="{}",
    unit="s",
    first="",
    further=", ",
    restarts=True,
)
WORDINGS = {"paper": PAPER, "brief": BRIEF}
ABSENT = "Not in this video."
