"""Annotations and their videos, checked together before any training, with every problem listed."""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from minitime import processes
from minitime.files.annotations import Annotation, read_annotations
from minitime.files.folder import VideoFolder
from minitime.files.transcript import read_transcript
from minitime.files.video import Footage, Video
from minitime.queries import clean_queries
from minitime.types import InputError, Window

HELD_OUT, MOST_HELD_OUT = 0.1, 50  # of the videos, to validate on when no file is given for that


class Labelled(NamedTuple):
    vid: str
    path: Path
    digest: str
    footage: Footage
    rows: list[Annotation]  # with clean queries, windows inside the video, and the transcript's whole path

    @property
    def windows(self) -> dict[str, list[Window]]:
        """For each text query; none if the event is absent. Rows with the same query are one."""
        windows: dict[str, list[Window]] = {}
        for row in self.rows:
            if row.asks:
                windows[row.query] = list(dict.fromkeys(windows.get(row.query, []) + row.windows))
        return windows


def read_data(
    data: Sequence[Path], val: Sequence[Path], videos: Sequence[Path], ids: Collection[str] | None = None
) -> tuple[list[Labelled], list[Labelled]]:
    """The videos to train on and those to validate on. `ids` are the catalog's, if there is one.

    There is one folder of `videos` for all files, or the nth is for the nth file of `data` and of `val`.
    """
    if len(videos) > 1 and (len(videos) != len(data) or len(val) > len(videos)):
        raise InputError(f"there are {len(videos)} folders of videos; give one, or one for each file of --data")
    paths, problems = [*data, *val], list[str]()
    folders = [VideoFolder(videos[number % len(videos)]) for part in (data, val) for number in range(len(part))]
    groups: dict[tuple[int, str], list[Annotation]] = {}
    for number, path in enumerate(paths):
        for annotation in read_annotations(path, problems):
            if annotation.grounds or annotation.product:
                groups.setdefault((number, annotation.vid), []).append(annotation)
    keys = tqdm(processes.share(list(groups)), "checking", leave=False, unit="video", disable=processes.quiet())
    checked = dict(processes.gather([(key, check(groups[key], folders[key[0]], ids)) for key in keys]))
    problems += [f"{paths[number]}, {fault}" for number, vid in groups for fault in checked[number, vid][1]]
    if problems:
        raise InputError(*problems)
    parts: tuple[dict[Path, Labelled], ...] = {}, {}
    for key in groups:
        if video := checked[key][0]:  # a video that several files label is one, with all their rows
            earlier = (part := parts[key[0] >= len(data)]).get(video.path)
            part[video.path] = video._replace(rows=earlier.rows + video.rows) if earlier else video
    training, held = (list(part.values()) for part in parts)
    if not val:
        held = random.Random(0).sample(training, min(int(HELD_OUT * len(training)), MOST_HELD_OUT))
        training = [video for video in training if video.path not in {each.path for each in held}]
    return training, held


def check(
    rows: list[Annotation], folder: VideoFolder, ids: Collection[str] | None
) -> tuple[Labelled | None, list[str]]:
    """One video with its rows, and what is wrong with them."""
    video, faults, clean = None, [], []
    try:
        video = Video(folder.find(rows[0].vid))
    except InputError as error:
        faults.append(f"qid {rows[0].qid!r}: {error}")
    for row in rows:
        try:
            clean.append(check_row(row, video, folder, ids))
        except InputError as error:
            faults.append(f"qid {row.qid!r}: {str(error).replace('query 1', 'the query')}")
    return Labelled(rows[0].vid, video.path, video.digest, video.footage, clean) if video else None, faults


def check_row(row: Annotation, video: Video | None, folder: VideoFolder, ids: Collection[str] | None) -> Annotation:
    row = replace(row, query=clean_queries([row.query])[0] if row.asks else "")
    if ids is not None and (unknown := [each for each in (row.product, *row.candidates) if each and each not in ids]):
        raise InputError(f"the catalog has no product {unknown[0]!r}; add it, or mend the id")
    if path := folder.transcript(row):
        read_transcript(path)
        row = replace(row, transcript=str(path))
    if not video:
        return row
    check_windows(row, video)
    # Published labels often run a little past the end.
    return replace(
        row, windows=[(max(a, video.start), min(max(b, video.start), video.duration)) for a, b in row.windows]
    )


def check_windows(row: Annotation, video: Video) -> None:
    for start, end in row.windows:
        if start >= video.duration or end < 0:
            where = f"the window [{start:g}, {end:g}] is outside the {video.duration:g} s of {video.path.name}"
            raise InputError(f"{where}; give it in seconds")
