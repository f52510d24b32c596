"""Moments cut out of a video, with their sound. Frames are encoded again, so a cut need not wait for a key frame."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.filter import Graph
from tqdm import tqdm

from minitime.files.disk import atomic_write
from minitime.files.encode import SAMPLE_RATE, fitted, write_mp4
from minitime.files.limits import MAX_SIDE
from minitime.files.packets import open_video
from minitime.files.video import Video
from minitime.types import InputError, Window

QUALITY = 18  # hard to tell from the source


def slug(text: str) -> str:
    """Only letters and digits are kept, so that no text can name another folder."""
    return re.sub(r"[\W_]+", "-", text).encode()[:60].decode(errors="ignore").strip("-")


def write_clips(video: Video, named: Sequence[tuple[str, Window]], folder: Path, overwrite: bool) -> list[Path]:
    """A file for each name and window. Without `overwrite`, nothing is written if any of them exists."""
    clips = {folder / f"{slug(video.path.stem)}_{slug(name)}_{a:.2f}-{b:.2f}.mp4": (a, b) for name, (a, b) in named}
    if taken := [path for path in clips if path.exists() and (not overwrite or path.samefile(video.path))]:
        raise InputError(f"{taken[0]}: exists already; choose another --clips, or add --overwrite")
    for path, window in tqdm(clips.items(), "cutting", leave=False, unit="clip", disable=None):
        write_clip(video, window, path)
    return list(clips)


def write_clip(video: Video, window: Window, path: Path) -> None:
    """Every frame that is on screen during the window, and no other."""
    (start, end), times = window, video.times[video.during(window)]
    edges, size = [0, *(times[1:] - start), end - start], fitted(video.height, video.width, MAX_SIDE)
    with open_video(video.path)[0] as container, atomic_write(path) as file:
        tracks = [track for track in container.streams.audio if track.cctx]
        track = max(tracks, key=lambda each: bool(each.disposition & av.stream.Disposition.default), default=None)
        write_mp4(file, video.frames(times), edges, size, QUALITY, track and sound(container, track, window))


def sound(container: InputContainer, track: Any, window: Window) -> Iterator[av.AudioFrame]:
    """The window's samples in stereo, from time 0, with silence where the track has a gap."""
    zero, length = (container.start_time or 0) / av.time_base + window[0], window[1] - window[0]
    if window[0] > 5:
        with suppress(av.FFmpegError):
            container.seek(int((zero - 5) * av.time_base))
    graph = None
    for frame in decoded(container, track, zero, length):
        if graph is None:
            graph = Graph()
            form: Any = {"format": frame.format, "layout": frame.layout, "sample_rate": frame.sample_rate}
            graph.link_nodes(
                graph.add_abuffer(**form, time_base=frame.time_base),
                graph.add("atrim", "start=0"),
                graph.add("aresample", f"{SAMPLE_RATE}:async=1:min_hard_comp=0.01:first_pts=0"),
                graph.add("atrim", f"end={length:.6f}"),
                graph.add("aformat", "sample_fmts=fltp:channel_layouts=stereo"),
                graph.add("abuffersink"),
            ).configure()
        yield from filtered(graph, frame)
    if graph:
        yield from filtered(graph, None)


def decoded(container: InputContainer, track: Any, zero: float, length: float) -> Iterator[av.AudioFrame]:
    """The frames around the stretch that starts at `zero`, with times from there."""
    for packet in container.demux(track):
        with suppress(av.FFmpegError):  # a damaged packet is a gap
            for frame in track.decode(packet):
                if frame.pts is not None:
                    frame.pts -= round(zero / frame.time_base)
                    if frame.time > length:
                        return
                    if frame.time > -1:
                        yield frame


def filtered(graph: Any, frame: av.AudioFrame | None) -> Iterator[av.AudioFrame]:
    with suppress(BlockingIOError, EOFError):  # it needs more, or has given all
        graph.push(frame)
        while True:
            yield graph.pull()
