"""Ground every query of a benchmark, a video at a time, saving as we go so that a stopped run can go on."""

import json
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from minitime.files.annotations import Annotation, VideoFolder
from minitime.files.cache import digest
from minitime.files.disk import atomic_write, read_text
from minitime.files.predictions import Row, parse_predictions, to_line, to_row
from minitime.files.video import Video
from minitime.grounder import Grounder
from minitime.types import InputError, Result


def predict(model: Grounder, annotations: list[Annotation], videos: VideoFolder, out: Path) -> dict[str, Row]:
    """A row for every annotation. Those that `out` holds already are kept, unless they failed or are stale."""
    rows = earlier_rows(out, model, annotations)
    todo: dict[str, list[Annotation]] = {}
    for annotation in annotations:
        row = rows.get(annotation.key)
        if row is None or "error" in row or is_stale(row, videos):
            rows.pop(annotation.key, None)
            todo.setdefault(annotation.vid, []).append(annotation)
    with atomic_write(out) as kept:
        kept.writelines(map(to_line, rows.values()))

    with out.open("ab") as file, tqdm(total=len(annotations), initial=len(rows), unit="query", disable=None) as bar:
        for group in todo.values():
            for annotation, row in zip(group, predict_video(model, group, videos)):
                rows[annotation.key] = row
                file.write(to_line(row))
                file.flush()
                bar.update()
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
