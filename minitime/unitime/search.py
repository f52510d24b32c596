"""Multi-stage inference (section 2.2): retrieve segments in each clip, again among those, then ground within them.

The search knows no model. It hands looks and queries to a function `ask`, once for each distinct
look, so queries that arrive at the same look share its prefill.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from tqdm import tqdm

from minitime.metrics import iou, overlap
from minitime.types import MAX_MOMENTS, Moment, Result, Stage, Window
from minitime.unitime.look import Block, Look
from minitime.unitime.scaling import Scaler

SAME = 0.5  # two windows with this IoU are one moment
RETRIEVED = 0.5  # a segment goes on if it is at least this likely, relative to the likeliest


class Reply(NamedTuple):
    answers: list[tuple[list[Window], float]]  # each with its probability; none if a free answer did not parse
    absent: float = 0  # the probability of "not in this video"


Ask = Callable[[Look, list[str]], list[Reply]]


def search(scaler: Scaler, ask: Ask, queries: list[str]) -> list[Result]:
    windows, trails = {query: {scaler.whole: 1.0} for query in queries}, {query: list[Stage]() for query in queries}
    if scaler.retrieves:
        every = [block.window for clip in scaler.clips() for block in scaler.coarse(clip).blocks]
        for query, kept in retrieve(scaler, ask, queries):
            weights = {block.window: weight for block, weight in kept.items()}
            windows[query] = join(weights, scaler)
            trails[query].append(Stage("segments", every, [weights.get(window, 0) for window in every]))
    elif not scaler.is_short and scaler.settings.stages == "refine":  # table 7, rows 3 and 4
        for first in ground(scaler, ask, windows, trails):
            windows[first.query] = join({(m.start, m.end): 1 for m in first.moments[:1]}, scaler)
    return ground(scaler, ask, windows, trails)


def ground(
    scaler: Scaler, ask: Ask, windows: Mapping[str, Mapping[Window, float]], trails: Mapping[str, list[Stage]]
) -> list[Result]:
    """A fine look at each of each query's windows, which have weights."""
    looks = {window: scaler.fine(window) for each in windows.values() for window in each}
    replies = ask_all(ask, {query: [looks[window] for window in each] for query, each in windows.items()})
    results = []
    for query, weights in windows.items():
        own = [(replies[looks[window], query], weight) for window, weight in weights.items()]
        found = any(reply.answers and reply.absent < 0.5 for reply, _ in own)
        ranked = sorted((m for reply, weight in own for m in moments(reply, weight)), key=lambda m: -m.score)
        trails[query].append(Stage("windows", list(weights), list(weights.values())))
        results.append(Result(query, found, ranked[:MAX_MOMENTS], trails[query]))
    return results


def retrieve(scaler: Scaler, ask: Ask, queries: list[str]) -> Iterator[tuple[str, dict[Block, float]]]:
    """Round after round, a query and the segments that are left to it, in order of time, with weights up to 1."""
    todo = dict.fromkeys(queries, [scaler.coarse(clip) for clip in scaler.clips()])
    while todo:
        replies, asked, todo = ask_all(ask, todo), todo, {}
        for query, looks in asked.items():
            kept = {b: w for look in looks for b, w in segments(look, replies[look, query]).items()}
            yield query, kept
            if len(looks) > 1 and 1 < len(kept) < sum(len(look.blocks) for look in looks):
                todo[query] = gather(kept, scaler.settings.budget)


def ask_all(ask: Ask, looks: Mapping[str, list[Look]]) -> dict[tuple[Look, str], Reply]:
    askers: dict[Look, list[str]] = {}
    for query, each in looks.items():
        for look in each:
            askers.setdefault(look, []).append(query)
    bar = tqdm(askers.items(), "reading", leave=False, unit="look", disable=None)
    return {(look, q): reply for look, queries in bar for q, reply in zip(queries, ask(look, queries))}


def chance(reply: Reply, window: Window) -> float:
    """The probability of the answers that name this window, or nearly."""
    return sum(probability for windows, probability in reply.answers if any(iou(window, w) >= SAME for w in windows))


def segments(look: Look, reply: Reply) -> dict[Block, float]:
    chances = {
        block: sum(p for windows, p in reply.answers if any(overlap(block.window, w) for w in windows))
        for block in look.blocks
    }
    best = max(chances.values())
    return {block: each / best for block, each in chances.items() if each and each >= RETRIEVED * best}


def gather(blocks: Iterable[Block], budget: int) -> list[Look]:
    """Segments from anywhere in the video, side by side in as few coarse looks as the budget allows."""
    groups: list[list[Block]] = []
    for block in blocks:
        if not groups or sum(each.tokens for each in [*groups[-1], block]) > budget:
            groups.append([])
        groups[-1].append(block)
    return [Look(tuple(group), coarse=True) for group in groups]


def join(segments: Mapping[Window, float], scaler: Scaler) -> dict[Window, float]:
    """The windows to look at closely. Segments that touch make one; those far apart stay apart."""
    windows: list[tuple[Window, float]] = []
    margin, (first, last) = scaler.settings.margin, scaler.whole
    for segment, weight in segments.items():
        start, end = max(segment[0] - margin, first), min(segment[1] + margin, last)
        if windows and start <= windows[-1][0][1]:
            (start, _), earlier = windows.pop()
            weight = max(weight, earlier)
        windows.append(((start, end), weight))
    return dict(sorted(windows, key=lambda pair: -pair[1])[:MAX_MOMENTS])


def moments(reply: Reply, weight: float) -> list[Moment]:
    """Answers that differ by a frame or two are one moment, with the edges that agree best with all answers."""

    def expected_iou(window: Window) -> float:
        return sum(probability * max(iou(window, w) for w in windows) for windows, probability in reply.answers)

    kept: list[Window] = []
    for window in sorted({w for windows, _ in reply.answers for w in windows}, key=lambda w: (-expected_iou(w), w)):
        if all(iou(window, other) < SAME for other in kept):
            kept.append(window)
    return [Moment(round(w[0], 3), round(w[1], 3), min(1.0, weight * chance(reply, w))) for w in kept]
