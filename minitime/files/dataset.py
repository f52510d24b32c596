"""Annotations and their videos, checked together before any training, with every problem listed."""

import random
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from minitime import processes
from minitime.files.annotations import Annotation, VideoFolder, read_annotations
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
                windows.setdefault(row.query, []).extend(row.windows)
        return windows


def read_data(
    data: Path, val: Path | None, videos: Path, ids: Collection[str] | None = None
) -> tuple[list[Labelled], list[Labelled]]:
    """The videos to train on and those to validate on. `ids` are the catalog's, if there is one."""
    paths, folder, problems = [data, val] if val else [data], VideoFolder(videos), list[str]()
    groups: dict[tuple[int, str], list[Annotation]] = {}
    for number, path in enumerate(paths):
        for annotation in read_annotations(path, problems):
            groups.setdefault((number, annotation.vid), []).append(annotation)
    keys = tqdm(processes.share(list(groups)), "checking", leave=False, unit="video", disable=processes.quiet())
    checked = dict(processes.gather([(key, check(groups[key], folder, ids)) for key in keys]))
    problems += [f"{paths[number]}, {fault}" for number, vid in groups for fault in checked[number, vid][1]]
    if problems:
        raise InputError(*problems)
    training, held = ([video for key in groups if key[0] == n and (video := checked[key][0])] for n in (0, 1))
    if not val:
        held = random.Random(0).sample(training, min(int(HELD_OUT * len(training)), MOST_HELD_OUT))
        vids = {video.vid for video in held}
        training = [video for video in training if video.vid not in vids]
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
    for start, end in row.windows:
        if start >= video.duration or end < 0:
            where = f"the window [{start:g}, {end:g}] is outside the {video.duration:g} s of {video.path.name}"
            raise InputError(f"{where}; give it in seconds")
    # Published labels often run a little past the end.
    return replace(
        row, windows=[(max(a, video.start), min(max(b, video.start), video.duration)) for a, b in row.windows]
    )
