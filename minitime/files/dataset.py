"""Annotations and their videos, checked together before any training, with every problem listed."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from tqdm import tqdm

from minitime import processes
from minitime.files.annotations import Annotation, VideoFolder, read_annotations
from minitime.files.video import Video
from minitime.queries import clean_queries
from minitime.types import InputError, Window

Facts = TypeVar("Facts")


class Labelled(NamedTuple, Generic[Facts]):
    vid: str
    path: Path
    digest: str
    facts: Facts  # what the recipe keeps of the opened video
    windows: dict[str, list[Window]]  # for each query; none if the event is absent


def read_datasets(paths: list[Path], folder: VideoFolder, describe: Callable[[Video], Facts]) -> list[list[Labelled]]:
    """For each annotation file, its videos. Rows with the same video and query are one query with all their windows."""
    problems: list[str] = []
    groups: dict[tuple[int, str], list[Annotation]] = {}
    for number, path in enumerate(paths):
        for annotation in read_annotations(path, problems):
            groups.setdefault((number, annotation.vid), []).append(annotation)
    checked = []
    for number, vid in tqdm(processes.share(list(groups)), "checking", leave=False, unit="video", disable=None):
        faults: list[str] = []
        checked.append(((number, vid), (check(groups[number, vid], folder, describe, faults), faults)))
    outcomes = dict(processes.gather(checked))
    problems += [f"{paths[number]}, {fault}" for number, vid in groups for fault in outcomes[number, vid][1]]
    if problems:
        raise InputError(*problems)
    return [[each for key in groups if key[0] == n and (each := outcomes[key][0])] for n in range(len(paths))]


def check(
    rows: list[Annotation], folder: VideoFolder, describe: Callable[[Video], Facts], faults: list[str]
) -> Labelled | None:
    video, windows = None, dict[str, list[Window]]()
    try:
        video = Video(folder.find(rows[0].vid))
    except InputError as error:
        faults.append(f"qid {rows[0].qid!r}: {error}")
    for row in rows:
        try:
            own = windows.setdefault(clean_queries([row.query])[0], [])
        except InputError as error:
            own = []
            faults.append(f"qid {row.qid!r}: {str(error).replace('query 1', 'the query')}")
        for start, end in row.windows:
            if video and (start >= video.duration or end < 0):
                where = f"the window [{start:g}, {end:g}] is outside the {video.duration:g} s of {video.path.name}"
                faults.append(f"qid {row.qid!r}: {where}; give it in seconds")
            elif video:  # published labels often run a little past the end
                own.append((max(start, video.start), max(min(end, video.duration), video.start)))
    return Labelled(rows[0].vid, video.path, video.digest, describe(video), windows) if video else None
