"""A video as if it had been cut and joined again. No file is written."""

import copy
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from minitime.files.cache import fingerprint
from minitime.files.video import Video
from minitime.types import Window


def edited(video: Video, pieces: Sequence[Window]) -> Video:
    """These stretches of the video, one after the other, from time 0."""
    if len(pieces) != 1:
        return Joined(video, pieces) if pieces else video
    # One stretch is the same frames under another clock, so it shares the video's cached features.
    (start, end), part = pieces[0], copy.copy(video)
    vars(part).update(fps=video.fps, pieces=tuple(pieces), times=video.times - start)
    part.start, part.duration = max(video.start - start, 0), round(min(end, video.duration) - start, 3)
    part.keys = video.keys[(part.times[video.keys] >= 0) & (part.times[video.keys] < part.duration)]
    return part


class Joined(Video):
    def __init__(self, source: Video, pieces: Sequence[Window]) -> None:
        vars(self).update(vars(source), fps=source.fps, digest=fingerprint(source.digest, pieces), pieces=tuple(pieces))
        offsets = list(accumulate((end - start for start, end in pieces), initial=0.0))
        runs = [source.during(piece) for piece in pieces]
        since = [np.maximum(source.times[run] - start, 0) for run, (start, _) in zip(runs, pieces)]
        self.source, self.origins = source, np.concatenate(runs)
        self.times = np.concatenate([times + offset for times, offset in zip(since, offsets)])
        self.keys = np.flatnonzero(np.isin(self.origins, source.keys))
        self.start, self.duration = 0.0, round(offsets[-1], 3)

    def frames(self, times: ArrayLike) -> Iterator[Tensor]:
        origins = self.origins[self.index_at(times)]
        for rising in np.split(origins, np.flatnonzero(np.diff(origins) < 0) + 1):
            yield from self.source.frames(self.source.times[rising])
