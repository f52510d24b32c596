"""A video file as a table of compressed packets, one to a frame, in the order that they are stored.

The table is made by reading every packet once without decoding it, and a long one is cached. It says
when each frame is shown and where decoding can start, whatever the file's header claims.
"""

import io
from array import array
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from minitime.files.cache import Cache, digest
from minitime.files.limits import MAX_FRAMES, check_size, too_long
from minitime.types import InputError

# FFmpeg also "plays" text, single pictures, and playlists that point to other files.
NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "image2", "hls", "dash", "concat", "imf"}
SEEK_BEYOND = 100  # packets; a shorter gap is quicker to read through
WORTH_KEEPING = 5000  # packets; a shorter table is made again about as quickly as it is stored
NO_TIME = -(2**63)


def open_video(path: Path) -> tuple[InputContainer, VideoStream]:
    """The opened file and its main video stream."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}; give the path of a video")
    if not path.stat().st_size:
        raise InputError(f"{path}: the file is empty; copy or download it again")
    try:
        container = av.open(f"file:{path}", container_options={"protocol_whitelist": "file"})
    except (av.FFmpegError, OSError) as error:
        cause = f"not a video, or cut off before its index ({error.strerror})"
        raise InputError(f"{path}: {cause}; give a file that a player can open") from error
    streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
    if container.format.name in NOT_VIDEO or container.format.name.endswith("_pipe"):
        cause = "a picture, text or playlist, not a video"
    elif not streams:
        cause = "has sound but no video" if container.streams.audio else "not a video: it has no picture stream"
    elif streams[0].cctx is None:
        cause = "its video codec is unknown"
    else:
        stream = max(streams, key=lambda s: bool(s.disposition & av.stream.Disposition.default))
        try:
            check_size(stream.cctx.width, stream.cctx.height, str(path))
        except InputError:
            container.close()
            raise
        return container, stream
    container.close()
    raise InputError(f"{path}: {cause}; give a video file")


class PacketTable:
    """Arrays with one entry a packet: `times` (seconds), `lengths` (seconds), `key` and `shown`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        container, stream = open_video(path)
        with container:
            cache, self.digest = Cache("packets", 1, av.__version__), digest(path)
            if stored := cache.get([self.digest]).get(self.digest):
                vars(self).update({k: v if v.ndim else v.item() for k, v in np.load(io.BytesIO(stored)).items()})
                return
            self._scan(container, stream)
        if len(self.times) >= WORTH_KEEPING:
            np.savez_compressed(file := io.BytesIO(), **{k: v for k, v in vars(self).items() if k != "path"})
            cache.put({self.digest: file.getvalue()})

    def _scan(self, container: InputContainer, stream: VideoStream) -> None:
        self.incomplete = False  # the file ends before its header says that it does
        rows, reach = array("q"), dict[int, int]()
        try:
            for packet in container.demux():
                pts = NO_TIME if packet.pts is None else packet.pts
                length = packet.duration or 0
                reach[packet.stream_index] = max(pts + length, reach.get(packet.stream_index, 0))
                if packet.size and packet.stream_index == stream.index:
                    rows.extend((pts, packet.size, length, packet.is_keyframe, packet.is_discard))
                    if len(rows) > 5 * MAX_FRAMES:
                        raise too_long(self.path)
        except (av.FFmpegError, IndexError):  # PyAV trips over a stream that only appears mid-file
            self.incomplete = True
        if not rows:
            raise InputError(f"{self.path}: holds no video frames; copy or download it again")
        self.pts, self.sizes, lengths, key, discard = np.array(rows).reshape(-1, 5).T
        self.key, self.shown = key > 0, discard == 0  # an edit list can hide frames that others need
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        tick = float(stream.time_base or 0)
        self.lengths = lengths * tick
        self.times = self.pts * tick - (container.start_time or 0) / av.time_base
        self._mend_times(container, stream)
        end = max(ticks * float(container.streams[index].time_base or 0) for index, ticks in reach.items())
        self.incomplete |= self.timed and end < (container.duration or 0) / av.time_base - 1

    def _mend_times(self, container: InputContainer, stream: VideoStream) -> None:
        steps = np.diff(self.times)
        # A bare stream has no times. AVI has those of storage, which differ when frames are reordered.
        stored_order = container.format.name == "avi" and stream.cctx.has_b_frames and (steps >= 0).all()
        self.timed = not stored_order and bool((self.pts != NO_TIME).all())
        if not self.timed:
            self.lengths[:] = 1 / float(stream.guessed_rate or 25)
            self.times = np.cumsum(self.lengths) - self.lengths
        elif container.format.flags & av.format.Flags.ts_discont.value:
            # Broadcast recordings restart their clock where they were joined; a player plays on.
            for at in np.flatnonzero((steps < -1) | (steps > 10)) + 1:
                self.times[at:] += self.times[:at].max() + self.lengths[at - 1] - self.times[at]


def demux(container: InputContainer, stream: VideoStream) -> Iterator[av.Packet]:
    """As a method it would hold the reader that holds it, and that cycle would keep the decoder's frames in memory."""
    with suppress(av.FFmpegError, IndexError):  # the table ends here too
        yield from (packet for packet in container.demux(stream) if packet.size)


class PacketReader:
    """Reads ranges of a table's packets, in rising order, seeking over long gaps."""

    def __init__(self, table: PacketTable) -> None:
        self.table = table
        self._open()

    def _open(self) -> None:
        self.container, self.stream = open_video(self.table.path)
        self.stream.cctx.thread_type = "AUTO"
        self.packets, self.position = demux(self.container, self.stream), 0

    def go_to(self, first: int) -> None:
        """Make key packet number `first` the next one."""
        if self.table.timed and first - self.position > SEEK_BEYOND and not self._seek(first):
            self.container.close()
            self._open()
        for _ in self.read(first - 1):
            pass

    def _seek(self, first: int) -> bool:
        pts, size = int(self.table.pts[first]), self.table.sizes[first]
        for early in (0, 2, 20):  # seconds; some containers land after the time that is asked for
            with suppress(av.FFmpegError):
                self.container.seek(pts - int(early / (self.stream.time_base or 1)), stream=self.stream)
                for packet in (packets := demux(self.container, self.stream)):
                    if (packet.pts, packet.size) == (pts, size):
                        self.packets, self.position = chain([packet], packets), first
                        return True
                    if packet.is_keyframe and (packet.pts or 0) > pts:
                        break
        return False

    def read(self, last: int) -> Iterator[tuple[int, av.Packet]]:
        """The next packets with their numbers, up to and including number `last`."""
        for packet in islice(self.packets, max(0, last + 1 - self.position)):
            self.position += 1
            yield self.position - 1, packet
