"""One self-contained HTML page of results. It loads nothing, names no path, and all text in it is escaped."""

import base64
import hashlib
import logging
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from minitime.display.terminal import clock
from minitime.files.disk import atomic_write
from minitime.types import InputError, Moment, Stage, Window

log = logging.getLogger("minitime")
OPENING = '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="generator" content="minitime">'
PICTURED, FRAMES = 30, 1500  # entries that get thumbnails and a player; frames for all players together
LABELS = {"curve": "score", "segments": "coarse", "windows": "fine"}


class Entry(NamedTuple):
    heading: str
    note: str
    video: Path | None
    duration: float
    moments: Sequence[Moment]
    trail: Sequence[Stage] = ()
    truth: Sequence[Window] | None = None

    @property
    def cards(self) -> list[tuple[Window, str]]:
        """The windows that can be played, each with a caption."""
        found = [((m.start, m.end), f"score {m.score:.2f}") for m in self.moments if m.end > m.start]
        return [(window, "truth") for window in self.truth or ()][:5] + found


def check_target(path: Path, overwrite: bool) -> None:
    """Unasked, a report only replaces another report."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give --report the name of a file, like report.html")
    if path.exists() and not (overwrite and path.suffix.lower() in (".html", ".htm")):
        with path.open("rb") as file:
            if file.read(len(OPENING)) != OPENING.encode():
                raise InputError(f"{path}: exists, and is no report of minitime; choose another --report")


def write_page(path: Path, title: str, scores: Mapping[str, float], entries: Sequence[Entry]) -> None:
    style, script = ((Path(__file__).parents[1] / "data" / f"page.{kind}").read_text("utf-8") for kind in ("css", "js"))
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; media-src data: blob:; style-src 'unsafe-inline'; script-src 'sha256-{allowed}'"  # noqa: E501
    previews, pictures = illustrate(entries[:PICTURED])
    parts = [
        f'{OPENING}<meta http-equiv="Content-Security-Policy" content="{policy}">',
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title><style>{style}</style>',
        f"<main><h1>{escape(title)}</h1><dl>",
        *(f"<div><dt>{escape(name)}</dt><dd>{value:g}</dd></div>" for name, value in scores.items()),
        "</dl>",
    ]
    numbers = {video: number for number, video in enumerate(previews)}
    for rank, entry in enumerate(entries):
        shown = entry.video if rank < PICTURED and entry.video in previews else None
        parts.append(section(entry, numbers[shown] if shown else None, pictures[shown] if shown else {}))
    parts.append("</main>")
    if previews:
        parts.append("<aside><video controls></video><p>Click a moment to play it, in a small silent copy.</p>")
        parts.append('<label>For sound and full size, open the original: <input type="file"></label></aside>')
    parts += [f'<data id="video{numbers[video]}" value="{url}"></data>' for video, url in previews.items()]
    with atomic_write(path) as file:
        file.write("\n".join([*parts, f"<script>{script}</script></html>\n"]).encode(errors="replace"))


def illustrate(entries: Sequence[Entry]) -> tuple[dict[Path, str], dict[Path, dict[Window, str]]]:
    """For each video that can be read, its preview and the thumbnails of its windows."""
    windows: dict[Path, list[Window]] = {}
    for entry in entries:
        if entry.video:
            windows.setdefault(entry.video, []).extend(window for window, _ in entry.cards)
    if not windows:
        return {}, {}

    from tqdm import tqdm

    from minitime.display.pictures import preview, thumbnails
    from minitime.files.video import Video

    previews, pictures = {}, {}
    for path, own in tqdm(windows.items(), "report", leave=False, unit="video", disable=None):
        try:
            video = Video(path)
            pictures[path], previews[path] = thumbnails(video, own), preview(video, own, FRAMES // (len(windows) + 1))
        except InputError as error:
            log.warning(f"the report has no pictures of {error}")
    return previews, pictures


def section(entry: Entry, video: int | None, pictures: Mapping[Window, str]) -> str:
    rows = [(LABELS[stage.kind], curve(stage) if stage.kind == "curve" else bars(stage)) for stage in entry.trail]
    if entry.truth is not None:
        rows.append(("truth", bars(Stage("truth", list(entry.truth), [1] * len(entry.truth)))))
    found = Stage("found", [(m.start, m.end) for m in entry.moments], [m.score for m in entry.moments])
    svg = f'<svg viewBox="0 0 {entry.duration:.3f} 1" preserveAspectRatio="none">'
    lines = "".join(f"<span>{name}</span>{svg}{shapes}</svg>" for name, shapes in [*rows, ("found", bars(found))])
    ticks = "".join(f"<span>{clock(entry.duration * quarter / 4)}</span>" for quarter in range(5))
    cards = "".join(
        f'<button class="{caption.split()[0]}" data-start="{start:.3f}" data-end="{end:.3f}">'
        + (f'<img alt="" src="{pictures[start, end]}">' if pictures else "")
        + f"{clock(start)} to {clock(end)}<small>{caption}</small></button>"
        for (start, end), caption in entry.cards
    )
    return (
        f'<section data-video="{"" if video is None else video}"><h2 dir="auto">{escape(entry.heading)}</h2>'
        f'<p>{escape(entry.note)}</p><div class="timeline">{lines}<span></span><div class="ticks">{ticks}</div></div>'
        f'<div class="cards">{cards}</div></section>'
    )


def bars(stage: Stage) -> str:
    """Paler for a lower score."""
    return "".join(
        f'<rect class="{stage.kind}" x="{start:.3f}" width="{end - start:.3f}" height="1" '
        f'opacity="{0.12 + 0.88 * min(max(score, 0), 1):.2f}" data-start="{start:.3f}" data-end="{end:.3f}"/>'
        for (start, end), score in zip(stage.windows, stage.scores)
    )


def curve(stage: Stage) -> str:
    """From its lowest score to its highest."""
    low, high = min(stage.scores), max(stage.scores)
    heights = (0.95 - 0.9 * (score - low) / (high - low or 1) for score in stage.scores)
    points = " ".join(f"{start:.2f},{y:.2f} {end:.2f},{y:.2f}" for (start, end), y in zip(stage.windows, heights))
    return f'<polyline points="{points}"/>'
