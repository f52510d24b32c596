"""The training-free grounder: a query happens where SigLIP finds the frames most like it.

Some frames are like any sentence, so each frame's score is lowered by its soft maximum over a bank
of everyday captions. A long video is searched coarse to fine: first every few seconds, then
by bisection at the edges of each query's own best moments.

The constants here and in `peaks.py` were set on the validation split of Spliced (docs/siglip2.md).
"""

import math
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from minitime import sampling
from minitime.backbones.siglip import Siglip
from minitime.embeddings import frame_embeddings, text_embeddings
from minitime.files import safetensors
from minitime.files.cache import fingerprint
from minitime.files.video import Video
from minitime.grounder import Grounder
from minitime.peaks import Timeline
from minitime.types import MAX_MOMENTS, Moment, Result, Stage

STEP = 1.0  # seconds between frames, at their densest...
FEWEST_FRAMES = 16  # ...unless a video is so short that this would give fewer frames
COARSE_STEPS = {128: 3, 1800: 4}  # in a video of more seconds than this, the first look takes one frame in so many
SHARP_STEPS = 0.6  # an edge with a seen frame this near needs no closer look
ROUNDS = 6  # of closer looks, at most; two are enough unless the best moment changes
SCALE = 100  # from a cosine to about the logit that SigLIP was trained with
BANK_WEIGHT = 0.6
BANK_TEXTS, BANK_VECTORS = (Path(__file__).parent / "data" / name for name in ("bank.txt", "bank.safetensors"))


def confidence(height: float, median: float, duration: float) -> float:
    """The chance that a peak is the event. A longer video has more room for a chance likeness."""
    logit = 0.79 * height - 0.22 * median - 0.8 * math.log(min(max(duration, 10), 600) / 60) - 2.12
    return (1 + math.tanh(logit / 2)) / 2


class Look(NamedTuple):
    """Some frames of a video, ready for any query."""

    edges: NDArray  # (T + 1,) seconds
    timeline: Timeline
    commonness: NDArray  # (T,) logits

    def scores(self, text: NDArray) -> NDArray:
        """(T,) logits for a query whose embedding is `text` (D,)."""
        return SCALE * (self.timeline.frames @ text) - self.commonness


class Similarity(Grounder):
    def __init__(self, model: Siglip) -> None:
        self.model = model
        self.fingerprint = fingerprint("similarity", model.fingerprint)

    @cached_property
    def bank(self) -> NDArray:
        """(captions, D). The default model's come with the package; another's are computed once."""
        captions = BANK_TEXTS.read_text(encoding="utf-8").splitlines()
        tensors, metadata = safetensors.read(BANK_VECTORS)
        shipped = metadata["made_from"] == fingerprint(self.model.weights, captions)
        return (tensors["bank"] if shipped else text_embeddings(self.model, captions)).float().numpy()

    def search(self, video: Video, queries: list[str]) -> list[Result]:
        step = min(STEP, (video.duration - video.start) / FEWEST_FRAMES)
        texts = text_embeddings(self.model, queries).numpy()
        first = sampling.every(video, step)
        if strides := [stride for seconds, stride in COARSE_STEPS.items() if video.duration > seconds]:
            first = sampling.prefer_keys(video, sampling.every(video, max(strides) * step), step)
        frames = frame_embeddings(self.model, video, first).numpy()
        look, known = self.look(video, first, frames, step), dict(zip(first, frames))
        results, seen = [answer(look, *each) for each in zip(queries, texts)], [first] * len(queries)

        for _ in range(ROUNDS if strides else 0):  # all queries' frames are encoded together, but each sees its own
            wanted = [blurred_edges(video, own, result.moments, step) for own, result in zip(seen, results)]
            if not len(shared := np.unique(np.concatenate(wanted))):
                break
            known.update(zip(shared, frame_embeddings(self.model, video, shared, few=True).numpy()))
            for number in np.flatnonzero(list(map(len, wanted))):
                own = seen[number] = np.union1d(seen[number], wanted[number])
                look = self.look(video, own, np.stack([known[index] for index in own]), step)
                results[number] = answer(look, queries[number], texts[number])
        return results

    def look(self, video: Video, indices: NDArray, frames: NDArray, step: float) -> Look:
        edges = sampling.edges(video, indices)
        return Look(edges, Timeline(frames, edges / step), self.commonness(frames))

    def commonness(self, frames: NDArray) -> NDArray:
        """(T,) logits: what to take off each frame's score, since it would match any sentence that much."""
        return BANK_WEIGHT * torch.from_numpy(SCALE * frames @ self.bank.T).logsumexp(1).numpy()


def answer(look: Look, query: str, text: NDArray) -> Result:
    """The ranked moments of one query, and its curve of scores."""
    scores = look.scores(text)
    median, edges = float(np.median(scores)), look.edges.round(3).tolist()
    found = [
        Moment(edges[peak.first], edges[peak.last + 1], confidence(peak.height, median, edges[-1]))
        for peak in look.timeline.peaks(scores, MAX_MOMENTS)
    ]
    curve = Stage("curve", list(pairwise(look.edges.tolist())), scores.tolist())
    return Result(query, found[0].score >= 0.5, found, [curve])


def blurred_edges(video: Video, seen: NDArray, found: list[Moment], step: float) -> NDArray:
    """The frames at those edges of the best moment, and of other likely ones, that are far from all `seen` frames.

    An edge lies midway between two seen frames, so each such look halves its error.
    """
    edges = np.array([edge for m in found if m is found[0] or m.score >= 0.5 for edge in (m.start, m.end)])
    far = abs(video.times[seen, None] - edges).min(0) > SHARP_STEPS * step
    return np.setdiff1d(video.index_at(edges[far]), seen)
