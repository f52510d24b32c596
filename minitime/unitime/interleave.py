"""Timestamp interleaving (equations 1 and 2): S = [T1; V1; T2; V2; ...; Q].

Time is plain text in front of each frame, or of each segment in a coarse look. To answer, the
model has only to find the right frames and read out the text beside them. One of our
own wordings puts that text behind the frames.
"""

from collections.abc import Sequence
from itertools import accumulate

from torch import Tensor

from minitime.backbones.chat import Chat, Piece, Token
from minitime.unitime.look import Look
from minitime.unitime.settings import Settings
from minitime.unitime.wording import WORDINGS


def stamps(look: Look, settings: Settings) -> list[str]:
    """The number of each block."""
    if not WORDINGS[settings.wording].restarts:
        return [f"{block.time:.1f}" for block in look.blocks]
    before = accumulate((len(block.steps) for block in look.blocks[:-1]), initial=0)
    return [f"{count / settings.fps:.{0 if settings.fps <= 1 else 1}f}" for count in before]


def interleave(chat: Chat, look: Look, tokens: Sequence[Tensor], settings: Settings) -> list[Token]:
    """All that comes before the query. `tokens` holds (T, H, W, D) for each block."""
    wording = WORDINGS[settings.wording]
    numbers = stamps(look, settings)
    content: list[Piece] = [] if settings.stamps else [f"{numbers[0]} to {numbers[-1]}{wording.unit}: "]  # table 12
    for stamp, visual in zip(numbers, tokens, strict=True):
        text = wording.stamp.format(stamp) * settings.stamps
        content += [*chat.picture(visual), text] if wording.trails else [text, *chat.picture(visual)]
    return chat.opening([*content, wording.coarse_task if look.coarse else wording.fine_task])


def question(chat: Chat, query: str, settings: Settings) -> list[int]:
    return chat.question(WORDINGS[settings.wording].question.format(query))
