"""Frames of a video by presentation time, upright and with square pixels, as a player shows them.

Frames are streamed, one at a time. A frame can only be decoded from the key frame before it, so
we seek to that, skip frames on the way that no other frame refers to, and stop at the one wanted.
"""

import logging
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from minitime.files.images import Turn
from minitime.files.limits import MAX_HOURS, check_size, too_long
from minitime.files.packets import PacketReader, PacketTable
from minitime.types import InputError, Window

log = logging.getLogger("minitime")
CAN_SKIP = {"h264", "mpeg2video", "mpeg4"}  # codecs whose frames say truly whether others refer to them


class Footage(NamedTuple):
    """A video's measures, which are enough to plan what to read of it."""

    start: float
    duration: float
    fps: float
    height: int
    width: int


class Video:
    """An indexed video file.

    `times` holds the second at which each frame appears and `keys` the indices of the key frames.
    The picture lasts from `start` (not always 0) to `duration`, and is `height` by `width` on screen.
    """

    pieces: tuple[Window, ...] = ()  # the stretches of the file that it is made of, if it was edited

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._table = table = PacketTable(self.path)
        self.digest = table.digest
        starts = np.flatnonzero(table.key) if table.key.any() and table.timed else np.array([0])
        starts = starts[table.times[starts] >= np.maximum.accumulate(table.times[starts])]
        order = np.argsort(table.times, kind="stable")
        # Each frame's packet, and the key packet to decode it from. What precedes every key is lost.
        self._packets = order[table.shown[order] & (table.times[order] >= table.times[starts[0]])]
        self._starts = starts[np.searchsorted(table.times[starts], table.times[self._packets], "right") - 1]
        self._starts = np.minimum(self._starts, starts[np.searchsorted(starts, self._packets, "right") - 1])

        first = next(self._decode([0]), None) if len(self._packets) else None
        if first is None:
            raise InputError(f"{self.path}: no frame of it can be decoded; copy or download it again")
        self._measure(first[1])
        frames = len(self._packets)
        if not self._decodes(frames - 1):
            frames = bisect_left(range(frames), True, lo=1, key=lambda index: not self._decodes(index))
        self.times = np.maximum(table.times[self._packets[:frames]], 0)
        self.keys = np.flatnonzero(table.key[self._packets[:frames]])
        usual = float(np.median(np.diff(self.times))) if frames > 1 else 0.04
        self.start = float(self.times[0])
        self.duration = round(float(self.times[-1] + max(table.lengths[self._packets[frames - 1]], usual, 1e-3)), 3)
        if self.duration > MAX_HOURS * 3600:
            raise too_long(self.path)
        self.cut_off = table.incomplete or frames < len(self._packets)
        if self.cut_off:
            log.warning(f"{self.path}: the file is cut off; using the first {self.duration:.1f} s, which decode")

    @cached_property
    def fps(self) -> float:
        """The mean frame rate, as the nearest rate of the usual kind, such as 30000/1001."""
        span = self.times[-1] - self.start
        rate = (len(self.times) - 1) / span if span else 1 / (self.duration - self.start)
        return float(Fraction(rate).limit_denominator(1001) or rate)

    @property
    def footage(self) -> Footage:
        return Footage(self.start, self.duration, self.fps, self.height, self.width)

    def index_at(self, times: ArrayLike) -> NDArray[np.intp]:
        """The indices of the frames that are on screen at `times`."""
        slack = 6e-4  # some containers round times to milliseconds
        return np.maximum(np.searchsorted(self.times, np.asarray(times) + slack, "right") - 1, 0)

    def during(self, window: Window) -> NDArray[np.intp]:
        """The indices of all frames that are on screen at some time in the window."""
        first, last = self.index_at([window[0], max(window[0], window[1] - 2e-3)])
        return np.arange(first, last + 1)

    def frames(self, times: ArrayLike) -> Iterator[Tensor]:
        """The frames on screen at `times`, which must not fall: each (3, height, width), RGB, uint8."""
        indices = self.index_at(times).tolist()
        if indices != sorted(indices):
            raise ValueError("frames are read in the order of time")
        decoded = self._decode(sorted(set(indices)))
        at, picture, warned = -1, None, False
        for index in indices:
            if at < index:  # where a frame is damaged the next one stands in, or failing that the last
                at, frame = next(((i, frame) for i, frame in decoded if i >= index), (len(self._packets), None))
                picture = self._picture(frame) if frame else picture
            if at > index + 1 and not warned:
                log.warning(f"{self.path}: damaged near {self.times[index]:.1f} s; using the nearest good frames")
                warned = True
            yield picture if picture is not None else next(self.frames(self.times[-1:]))

    def _decodes(self, index: int) -> bool:
        return any(at == index for at, _ in self._decode([index]))

    def _decode(self, indices: Sequence[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """The wanted frames with their indices, among those that must be decoded on the way."""
        table = self._table
        runs: list[list[int]] = []  # first and last packet of each stretch to decode
        for index in indices:
            first, last = self._starts[index], self._packets[index] if table.timed else len(table.times) - 1
            if runs and first <= runs[-1][1] + 1:
                runs[-1][1] = max(runs[-1][1], last)
            else:
                runs.append([first, last])
        wanted = set(self._packets[list(indices)].tolist())
        index_of = np.full(len(table.times), -1)
        index_of[self._packets] = np.arange(len(self._packets))
        reader, counter = PacketReader(table), count()
        try:
            for first, last in runs:
                reader.go_to(first)
                for frame in self._decode_run(reader, last, wanted):
                    yield (int(index_of[frame.pts or 0]) if table.timed else next(counter)), frame
        finally:
            reader.container.close()

    def _decode_run(self, reader: PacketReader, last: int, wanted: set[int]) -> Iterator[av.VideoFrame]:
        codec = reader.stream.cctx
        can_skip = self._table.timed and codec.name in CAN_SKIP
        for number, packet in reader.read(last):
            packet.pts = number  # the decoder hands this on to the frame; true times can repeat
            codec.skip_frame = "NONREF" if can_skip and number not in wanted else "DEFAULT"
            with suppress(av.FFmpegError):
                yield from codec.decode(packet)
        with suppress(av.FFmpegError):
            yield from codec.decode(None)  # the frames that it still holds
        codec.flush_buffers()

    def _measure(self, frame: av.VideoFrame) -> None:
        """Find the size on screen, and how stored frames must be turned."""
        self._size = (max(1, round(frame.width * self._table.pixel_aspect)), frame.height)
        check_size(*self._size, str(self.path))
        self._turn = Turn(frame)
        self.width, self.height = self._size[::-1] if self._turn.sideways else self._size

    def _picture(self, frame: av.VideoFrame) -> Tensor:
        return self._turn(frame.reformat(*self._size, "rgb24"))
