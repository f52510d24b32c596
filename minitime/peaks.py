"""From a score for each frame to ranked moments.

A moment grows from a peak of the score. Frames join it for two reasons in equal parts: they score
well, and they look like the frames around the peak. Both are measured from the video's background
(0) to the peak (1), so the same rule finds a scene among other scenes and a change inside one take.
It does not look for cuts.

Lengths are in steps: the seconds between frames where they are sampled most densely.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SMOOTH_STEPS = 2.5  # a frame shares its score with frames about this near...
SMOOTH_LIKENESS = 0.2  # ...whose cosine to it is within about this of 1
OWN_WEIGHT = 0.3  # its own score counts this much, where an identical neighbour counts about 1
NEAR_STEPS = 8  # the frames this near to a peak show what the moment looks like
LEVEL = 0.5  # a frame above this speaks for the moment, one below it against
PATIENCE = 2.0  # growth stops after this much evidence against: 4 steps of plain background
SCORE_NOISE, LIKENESS_NOISE = 0.5, 0.01  # a smaller difference between peak and background means nothing


class Peak(NamedTuple):
    first: int  # frame
    last: int  # frame, included
    height: float  # in the unit of the scores


class Timeline:
    """Frames as unit vectors (T, D), and the (T + 1,) edges, in steps, of the time that each stands for."""

    def __init__(self, frames: NDArray, edges: NDArray) -> None:
        self.frames, self.lengths, self.centres = frames, np.diff(edges), (edges[1:] + edges[:-1]) / 2
        around = np.arange(len(frames))[:, None] + np.arange(-NEAR_STEPS, NEAR_STEPS + 1)
        self.neighbours = around.clip(0, len(frames) - 1)
        likeness = np.stack([np.einsum("td,td->t", frames, frames[column]) for column in self.neighbours.T], 1)
        distance = (self.centres[self.neighbours] - self.centres[:, None]) / SMOOTH_STEPS
        weights = np.exp((likeness - 1) / SMOOTH_LIKENESS - distance**2 / 2) * (around == self.neighbours)
        weights[:, NEAR_STEPS] = OWN_WEIGHT
        self.weights = weights / weights.sum(1, keepdims=True)

    def smooth(self, values: NDArray) -> NDArray:
        """Average (T,) values over near frames that look alike."""
        return (values[self.neighbours] * self.weights).sum(1)

    def peaks(self, scores: NDArray, count: int) -> list[Peak]:
        """Up to `count` moments that do not overlap, highest first, for (T,) scores in logits."""
        smooth = self.smooth(scores)
        heights = 0.7 * smooth + 0.3 * scores
        padded = np.pad(heights, 1, constant_values=-np.inf)
        summits = np.flatnonzero((heights >= padded[:-2]) & (heights >= padded[2:]))
        free, peaks = np.ones(len(scores), bool), list[Peak]()
        for summit in summits[np.argsort(-heights[summits], kind="stable")].tolist():
            if not free[summit] or len(peaks) == count:
                continue
            near = free & (abs(self.centres - self.centres[summit]) <= NEAR_STEPS)
            vote = np.exp(scores[near] - scores[near].max())
            likeness = self.smooth(self.frames @ (vote / vote.sum() @ self.frames[near]).astype(self.frames.dtype))
            belonging = relative(smooth, near, SCORE_NOISE) + relative(likeness, near, LIKENESS_NOISE)
            evidence = np.where(free, (belonging / belonging[near].max() - LEVEL) * self.lengths, -np.inf)
            first, last = summit - reach(evidence[:summit][::-1]), summit + reach(evidence[summit + 1 :])
            free[first : last + 1] = False
            peaks.append(Peak(first, last, float(heights[summit])))
        return peaks


def relative(values: NDArray, near: NDArray, noise: float) -> NDArray:
    """Rescale so that the best of the `near` values is 1 and the background is 0.

    The background is the median of the lower half of the range, so a moment may fill most of a video.
    """
    top = values[near].max()
    background = np.median(values[values <= (values.min() + top) / 2])
    return np.clip(1 - (top - values) / max(top - background, noise), -1, 1)


def reach(evidence: NDArray) -> int:
    """How many frames to take: those with the greatest sum, unless the way there leads too far downhill."""
    total = np.concatenate([[0], np.cumsum(evidence)])
    gave_up = np.maximum.accumulate(np.maximum.accumulate(total) - total > PATIENCE)
    return int(total[~gave_up].argmax())
