"""What a page shows of a video, as data URLs: thumbnails, and a small silent copy for its player."""

import base64
import io
from collections.abc import Iterable

import numpy as np

from minitime.files.encode import fitted, jpeg, write_mp4
from minitime.files.video import Video
from minitime.types import Window

THUMBNAIL, PREVIEW = 200, 480  # pixels on the longer side
WHOLE = 90  # seconds up to which all of a video is copied; of a longer one, only the moments
RATE, QUALITY = 10, 30  # frames a second at most; x264's CRF


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def thumbnails(video: Video, windows: Iterable[Window]) -> dict[Window, str]:
    """The frame in the middle of each window."""
    ordered = sorted(set(windows), key=sum)
    frames = video.frames([sum(window) / 2 for window in ordered])
    return {window: data_url("image/jpeg", jpeg(frame, THUMBNAIL)) for window, frame in zip(ordered, frames)}


def preview(video: Video, windows: list[Window], frames: int) -> str:
    """About that many frames, at their true times, so that the copy keeps the video's clock."""
    windows = [(0, video.duration)] if video.duration <= WHOLE else windows
    step = max(1 / RATE, sum(end - start for start, end in windows) / frames)
    times = np.concatenate([[0], *(np.arange(start, end, step) for start, end in windows)])
    times = video.times[np.unique(video.index_at(times))]
    edges, size = [0, *times[1:], video.duration], fitted(video.height, video.width, PREVIEW)
    write_mp4(file := io.BytesIO(), video.frames(times), edges, size, QUALITY)
    return data_url("video/mp4", file.getvalue())
