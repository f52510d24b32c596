"""Ground every query of a benchmark, a video at a time, saving as we go so that a stopped run can go on."""

import json
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from minitime import processes
from minitime.files.annotations import Annotation, VideoFolder, qid_key
from minitime.files.cache import digest
from minitime.files.disk import atomic_write, read_text
from minitime.files.predictions import Row, parse_predictions, to_line, to_row
from minitime.files.video import Video
from minitime.grounder import Grounder
from minitime.types import InputError, Result


def predict(model: Grounder, annotations: list[Annotation], videos: VideoFolder, out: Path) -> dict[str, Row]:
    """A row for every annotation. Under torchrun each process takes a video in turn, and the first one writes."""
    rows = processes.once(lambda: resume(out, model, annotations, videos))
    todo: dict[str, list[Annotation]] = {}
    for annotation in annotations:
        if annotation.key not in rows:
            todo.setdefault(annotation.vid, []).append(annotation)
    groups = list(todo.values())
    with tqdm(total=len(annotations), initial=len(rows), unit="query", disable=processes.quiet()) as bar:
        for first in range(0, len(groups), processes.count()):
            own = processes.share(groups[first : first + processes.count()])
            new = processes.gather([row for group in own for row in predict_video(model, group, videos)])
            rows |= {qid_key(row["qid"]): row for row in new}
            if processes.number() == 0:
                with out.open("ab") as file:
                    file.writelines(map(to_line, new))
            bar.update(len(new))
    return rows


def resume(out: Path, model: Grounder, annotations: list[Annotation], videos: VideoFolder) -> dict[str, Row]:
    """The rows that `out` holds already, less those that failed or are stale."""
    earlier = earlier_rows(out, model, annotations)
    rows = {key: row for key, row in earlier.items() if "error" not in row and not is_stale(row, videos)}
    with atomic_write(out) as kept:
        kept.writelines(map(to_line, rows.values()))
    return rows


def earlier_rows(out: Path, model: Grounder, annotations: list[Annotation]) -> dict[str, Row]:
    """What a stopped run left. A file that anything else wrote is refused, never overwritten."""
    text = read_text(out) if out.exists() else ""
    whole, _, last = text.rpartition("\n")
    try:
        json.loads(last)
    except ValueError:
        if last.startswith('{"qid"'[: len(last)]):  # the run was stopped in the middle of this row
            text = whole
    rows = parse_predictions(text, out)
    asked = {annotation.key: (annotation.query, annotation.vid) for annotation in annotations}
    for key, row in rows.items():
        if row.get("model") != model.fingerprint or asked.get(key) != (row.get("query"), row.get("vid")):
            raise InputError(f"{out}: holds predictions of another model, setting or annotation; choose another --out")
    return rows


def is_stale(row: Row, videos: VideoFolder) -> bool:
    """Whether the video has changed since. A finished row outlives a video that is gone."""
    try:
        return row.get("video") != digest(videos.find(row["vid"]))[:32]
    except (InputError, OSError):
        return False


def predict_video(model: Grounder, group: list[Annotation], videos: VideoFolder) -> Iterator[Row]:
    made_by = {"model": model.fingerprint}
    try:
        video = Video(videos.find(group[0].vid))
        made_by["video"] = video.digest[:32]
    except (InputError, OSError) as error:
        answers: list[Result | str] = [str(error)] * len(group)
    else:
        answers = answer(model, video, [annotation.query for annotation in group])
    return (to_row(annotation, each, made_by) for annotation, each in zip(group, answers))


def answer(model: Grounder, video: Video, queries: list[str]) -> list[Result | str]:
    """A result or an error message for each query. One that fails does not take the others with it."""
    try:
        return list(model.ground(video, queries))
    except Exception as error:  # whatever it is, it counts as a miss and is reported
        if len(queries) == 1:
            return [str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"]
    half = len(queries) // 2
    return answer(model, video, queries[:half]) + answer(model, video, queries[half:])
