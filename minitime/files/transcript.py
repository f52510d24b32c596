"""Speech with its times, from SRT, WebVTT, Whisper's JSON or a video's own subtitle track. FFmpeg parses the cues."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from minitime.files.disk import parse_object, read_user_text
from minitime.files.folder import VIDEO_SUFFIXES
from minitime.files.packets import open_video
from minitime.files.rows import numbers
from minitime.queries import even_out
from minitime.types import InputError

TIMING = re.compile(r"^[ \t]*[\d:.,]+[ \t]*-->", re.MULTILINE)


class Utterance(NamedTuple):
    start: float
    end: float
    text: str


def read_transcript(path: str | Path) -> list[Utterance]:
    """In the order of time. An empty file is silence."""
    path = Path(path).expanduser()
    if path.suffix.lower() in VIDEO_SUFFIXES:
        if (track := subtitle_track(path)) is None:
            raise InputError(f"{path}: has no subtitle track of text; give an SRT, WebVTT or Whisper JSON file")
        return track
    text = read_user_text(path).strip()
    if text.startswith("{"):
        return tidy(whisper(parse_object(text, str(path)), str(path)))
    if not text or (text.startswith("WEBVTT") and "-->" not in text):
        return []
    if not TIMING.search(text):
        raise InputError(f"{path}: has no times; give SRT, WebVTT or Whisper JSON")
    if kind := text.startswith("WEBVTT") and "webvtt":
        text = re.sub(r"<rt\b[^>]*>[^<]*", "", text)  # a reading aid above a word
        text = re.sub(rf"(?m)(?<=\n\n).+\n(?={TIMING.pattern})", "", text)  # a cue's name
        text = TIMING.sub(lambda timing: "\n" + timing[0], text)  # FFmpeg needs a blank line before a cue
    try:
        with av.open(io.BytesIO(text.encode() + b"\n"), "r", format=kind or "srt") as container:
            found = list(cues(container, container.streams.subtitles[0], 0))
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as subtitles ({error.strerror}); save it as SRT or WebVTT") from error
    if len(found) < len(set(re.findall(rf"(?m){TIMING.pattern}.*\n.*\S", text))):  # FFmpeg skips what it cannot read
        raise InputError(f"{path}: a cue's times cannot be read; write times like 00:01:02,500 --> 00:01:04,000")
    return tidy(found)


def subtitle_track(path: Path) -> list[Utterance] | None:
    """The default track of text in a video, or else the first; None if it has none."""
    with open_video(path)[0] as container:
        tracks = [s for s in container.streams.subtitles if s.cctx and s.cctx.codec.text_sub]
        if not tracks:
            return None
        track = max(tracks, key=lambda s: bool(s.disposition & av.stream.Disposition.default))
        return tidy(cues(container, track, (container.start_time or 0) / av.time_base))


def cues(container: InputContainer, stream: Any, zero: float) -> Iterator[Utterance]:
    for packet in container.demux(stream):
        if packet.size and packet.pts is not None:
            start, length = (float(ticks * stream.time_base) for ticks in (packet.pts, packet.duration or 0))
            text = b"\n".join(cue.dialogue for cue in stream.cctx.decode(packet)).decode(errors="replace")
            yield Utterance(round(start - zero, 3), round(start - zero + max(length, 0), 3), text)


def whisper(data: dict[str, Any], where: str) -> Iterator[Utterance]:
    """openai-whisper has `segments` in seconds; whisper.cpp has `transcription` in milliseconds."""
    try:
        if "segments" in data:
            rows = [(row["start"], row["end"], row["text"]) for row in data["segments"]]
        else:
            rows = [(r["offsets"]["from"] / 1000, r["offsets"]["to"] / 1000, r["text"]) for r in data["transcription"]]
    except (KeyError, TypeError) as error:
        raise InputError(f'{where}: not Whisper JSON; it needs "segments", each with start, end and text') from error
    for number, (*times, text) in enumerate(rows, 1):
        start, end = numbers(times, "[start, end]", f"{where}, segment {number}")
        yield Utterance(start, end, " ".join(str(text or "").split()))


def tidy(utterances: Iterable[Utterance]) -> list[Utterance]:
    """One line each. Rolling captions show the line before again, above the new one; it was only said once."""
    kept, shown, shown_until = list[Utterance](), list[str](), 0.0
    for start, end, text in sorted(utterances, key=lambda each: each[:2]):
        now = [line for line in map(even_out, text.splitlines()) if line]
        rolled = now[:1] == shown[-1:] and start - shown_until < 0.05 and (len(now) > 1 or end - start < 0.05)
        if new := now[rolled:]:
            kept.append(Utterance(start, end, " ".join(new)))
        shown, shown_until = now, end
    return kept
