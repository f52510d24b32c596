"""Which frames of a video to look at, and which stretch of time each one stands for."""

import numpy as np
from numpy.typing import NDArray

from minitime.files.video import Video


def every(video: Video, step: float) -> NDArray:
    """The indices of the frames in the middle of each `step` seconds. A picture that stays is taken once."""
    starts = np.arange(video.start, video.duration, step)
    return np.unique(video.index_at((starts + np.minimum(starts + step, video.duration)) / 2))


def prefer_keys(video: Video, indices: NDArray, reach: float) -> NDArray:
    """Swap each frame for a key frame within `reach` seconds of it, which decodes with no other frame."""
    if not len(video.keys):
        return indices
    key_times, times = video.times[video.keys], video.times[indices]
    nearest = np.searchsorted((key_times[1:] + key_times[:-1]) / 2, times)
    return np.unique(np.where(abs(key_times[nearest] - times) <= reach, video.keys[nearest], indices))


def edges(video: Video, indices: NDArray) -> NDArray:
    """(T + 1,) seconds: frame i stands for edges[i] to edges[i + 1]. Unseen time is shared between neighbours."""
    between = (video.times[indices[:-1] + 1] + video.times[indices[1:]]) / 2
    return np.concatenate([[video.start], between, [video.duration]])
