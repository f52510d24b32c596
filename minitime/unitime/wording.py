"""The words around timestamps, queries and answers. An adapter only knows the wording that it was trained with."""

from typing import NamedTuple


class Wording(NamedTuple):
    stamp: str  # beside a block; {} is the number
    fine_task: str
    coarse_task: str
    question: str  # {} is the query
    unit: str  # after each number of an answer
    first: str  # before the first window's start
    further: str  # before a later window's start
    restarts: bool  # whether each look has its own clock, which starts at 0 and moves 1 / fps a frame
    trails: bool = False  # whether a stamp comes after its block, and not before it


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
# A stamp that comes after its frame has seen it. Copying the words after what matches is a skill that a language
# model has already, so a small one learns this order in far fewer steps.
TRAILING = BRIEF._replace(
    stamp=" {}s", fine_task=f"\n{BRIEF.fine_task}", coarse_task=f"\n{BRIEF.coarse_task}", trails=True
)
WORDINGS = {"paper": PAPER, "brief": BRIEF, "trailing": TRAILING}
ABSENT = "Not in this video."
