"""The answers that a look allows: timestamps that the model was shown, in order.

    fine      From 24.1 seconds to 30.5 seconds, from 40.0 seconds to 41.3 seconds.
    coarse    0.2 seconds, 31.9 seconds.
    absent    Not in this video.

An answer is kept as its picks: the numbers of the timestamps that it names. The paper decodes
freely; decoding within this grammar is our addition.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from minitime.backbones.chat import Chat
from minitime.layers.generation import Option
from minitime.metrics import nearest, overlap
from minitime.types import MAX_MOMENTS, Window
from minitime.unitime.interleave import stamps
from minitime.unitime.look import Look
from minitime.unitime.settings import Settings
from minitime.unitime.wording import ABSENT, WORDINGS

Picks = tuple[int, ...]


class State(NamedTuple):
    picks: Picks
    whole: bool = False


START, NOTHING = State(()), State((), whole=True)


class Answers:
    def __init__(self, chat: Chat, look: Look, settings: Settings) -> None:
        self.chat, self.coarse, self.absent, self.wording = (
            chat,
            look.coarse,
            settings.absent,
            WORDINGS[settings.wording],
        )
        self.encode = cache(lambda text: tuple(chat.tokenizer.encode(text)))
        meanings: dict[str, Window] = {}  # in a very short video, several blocks have the same stamp
        for stamp, block in zip(stamps(look, settings), look.blocks):
            meanings[stamp] = meanings.get(stamp, block.window)[0], block.window[1]
        self.stamps, self.spans = list(meanings), list(meanings.values())
        self.instants = self.spans[0][0] == self.spans[0][1]  # then a window needs two different stamps

    def following(self, picks: Picks) -> range:
        """The picks that may come next."""
        after = picks[-1] + 1 if picks else 0
        if self.coarse:
            return range(after, len(self.stamps))
        if len(picks) % 2:
            return range(picks[-1] + self.instants, len(self.stamps))
        return range(after, len(self.stamps) - self.instants if len(picks) < 2 * MAX_MOMENTS else 0)

    def complete(self, picks: Picks) -> bool:
        return bool(picks) and (self.coarse or len(picks) % 2 == 0)

    def phrase(self, count: int, pick: int) -> str:
        """The words that add a pick to `count` earlier ones."""
        if self.coarse:
            before = ", " if count else ""
        else:
            before = " to " if count % 2 else self.wording.further if count else self.wording.first
        return before + self.stamps[pick] + self.wording.unit

    def options(self, state: State) -> list[Option]:
        """The grammar, in tokens."""
        picks, count = state.picks, len(state.picks)
        if state.whole:
            return []
        lead = "" if picks else self.chat.template.lead
        options: list[Option] = [
            (self.encode(lead + self.phrase(count, pick)), State((*picks, pick))) for pick in self.following(picks)
        ]
        if self.complete(picks):
            options.append(((*self.encode("."), self.chat.stop), State(picks, whole=True)))
        if self.absent and not picks:
            options.append((tuple(self.chat.answer(ABSENT)), NOTHING))
        return options

    def text(self, picks: Picks) -> str:
        return "".join(map(self.phrase, range(len(picks)), picks)) + "." if picks else ABSENT

    def windows(self, picks: Picks) -> list[Window]:
        pairs = zip(picks, picks) if self.coarse else zip(picks[::2], picks[1::2])
        return [(self.spans[first][0], self.spans[last][1]) for first, last in pairs]

    def parse(self, text: str) -> Picks | None:
        """The picks of a free answer, each number taken as the nearest stamp; None if it is no answer."""
        if text.strip() == ABSENT:
            return ()
        times = [float(stamp) for stamp in self.stamps]
        numbers = [float(number) for number in re.findall(rf"(\d+(?:\.\d+)?){self.wording.unit}\b", text)]
        slack = max((b - a for a, b in pairwise(times)), default=1)
        if not self.complete((0,) * len(numbers)) or not all(
            times[0] - slack <= n <= times[-1] + slack for n in numbers
        ):
            return None
        picks = tuple(nearest(times, number) for number in numbers)
        return picks if all(start < end for start, end in self.windows(picks)) else None

    def target(self, windows: Sequence[Window]) -> Picks:
        """The right answer for these true windows, for training."""
        starts, ends = zip(*self.spans)
        if self.coarse:  # every segment that is touched
            touched = (pick for pick, span in enumerate(self.spans) if any(overlap(span, w) for w in windows))
            return tuple(sorted({*touched, *(floor(starts, sum(window) / 2) for window in windows)}))
        picks: list[int] = []
        for start, end in sorted(windows):
            if self.instants:  # the start snaps down and the end snaps up
                first = min(floor(starts, start), len(starts) - 2)
                last = max(first + 1, next((pick for pick, time in enumerate(ends) if time >= end), len(ends) - 1))
            elif (first := nearest(starts, start)) > (last := nearest(ends, end)):  # it falls between two frames
                first = last = floor(starts, (start + end) / 2)
            if picks and first <= picks[-1]:
                picks[-1] = max(picks[-1], last)
            else:
                picks += [first, last]
        return tuple(picks[: 2 * MAX_MOMENTS])


def floor(times: Sequence[float], time: float) -> int:
    """The last of the rising `times` that is not after `time`, or else the first."""
    return max(0, sum(each <= time for each in times) - 1)
