"""Answer every row of a benchmark, a video at a time, saving as we go so that a stopped run can go on."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from minitime import processes
from minitime.files.annotations import Annotation, VideoFolder, qid_key
from minitime.files.cache import digest, fingerprint
from minitime.files.catalog import Item
from minitime.files.disk import atomic_write, read_text
from minitime.files.predictions import Row, parse_predictions, to_line, to_row
from minitime.files.video import Video
from minitime.grounder import Grounder, speech_of
from minitime.types import InputError, Result

T = TypeVar("T")


class Runner:
    def __init__(self, model: Grounder, videos: VideoFolder, catalog: Sequence[Item] = ()) -> None:
        self.model, self.videos, self.items = model, videos, {item.id: item for item in catalog}
        self.fingerprint = model.fingerprint
        if catalog:
            contents = [(item.id, item.content) for item in catalog]
            self.fingerprint = fingerprint(model.fingerprint, model.identifier().fingerprint, contents)

    def predict(self, annotations: list[Annotation], out: Path) -> dict[str, Row]:
        """A row for every annotation. Under torchrun each process takes a video in turn, and the first one writes."""
        rows = processes.once(lambda: self.resume(annotations, out))
        todo: dict[tuple[str, str | None], list[Annotation]] = {}
        for annotation in annotations:
            if annotation.key not in rows:
                todo.setdefault((annotation.vid, annotation.transcript), []).append(annotation)
        groups = list(todo.values())
        with tqdm(total=len(annotations), initial=len(rows), unit="query", disable=processes.quiet()) as bar:
            for first in range(0, len(groups), processes.count()):
                own = processes.share(groups[first : first + processes.count()])
                new = processes.gather([row for group in own for row in self.predict_video(group)])
                rows |= {qid_key(row["qid"]): row for row in new}
                if processes.number() == 0:
                    with out.open("ab") as file:
                        file.writelines(map(to_line, new))
                bar.update(len(new))
        return rows

    def resume(self, annotations: list[Annotation], out: Path) -> dict[str, Row]:
        """The good rows that a stopped run left. A file that anything else wrote is refused, never overwritten."""
        text = read_text(out) if out.exists() else ""
        whole, _, last = text.rpartition("\n")
        try:
            json.loads(last)
        except ValueError:
            if last.startswith('{"qid"'[: len(last)]):  # the run was stopped in the middle of this row
                text = whole
        asked, rows = {annotation.key: annotation for annotation in annotations}, {}
        for key, row in parse_predictions(text, out).items():
            same = key in asked and (asked[key].query, asked[key].vid) == (row.get("query"), row.get("vid"))
            if not same or row.get("model") != self.fingerprint:
                raise InputError(
                    f"{out}: holds predictions of another model, setting or annotation; choose another --out"
                )
            now = attempt(lambda: self.inputs(asked[key]))  # noqa: B023
            if "error" not in row and (isinstance(now, str) or now["video"] == row.get("video")):
                rows[key] = row  # a finished row outlives a video that is gone, but not one that has changed
        with atomic_write(out) as kept:
            kept.writelines(map(to_line, rows.values()))
        return rows

    def inputs(self, annotation: Annotation) -> dict[str, str]:
        """What a row was made from, besides its query."""
        video, transcript = digest(self.videos.find(annotation.vid))[:32], self.videos.transcript(annotation)
        if transcript or annotation.product:
            task = annotation.product, annotation.candidates, annotation.windows
            video = fingerprint(video, transcript and digest(transcript), task)
        return {"model": self.fingerprint, "video": video}

    def predict_video(self, group: list[Annotation]) -> Iterator[Row]:
        """For rows with one video and transcript. A failure counts as a miss, and takes no other row with it."""
        video, transcript = attempt(lambda: Video(self.videos.find(group[0].vid))), self.videos.transcript(group[0])
        queries = [annotation.query for annotation in group if annotation.asks]
        answers = iter([] if isinstance(video, str) else self.ground(video, queries, transcript))
        for annotation in group:
            answer = video if isinstance(video, str) else next(answers) if annotation.asks else Result("", False, [])
            extra = answer if isinstance(answer, str) else attempt(lambda: self.finish(annotation, video))  # noqa: B023
            yield (
                to_row(annotation, extra, {"model": self.fingerprint})
                if isinstance(extra, str)
                else to_row(annotation, answer, extra)
            )

    def ground(self, video: Video, queries: list[str], transcript: Path | None) -> list[Result | str]:
        results = attempt(
            lambda: self.model.ground(video, queries, transcript=transcript if self.model.hears else None)
        )
        if not isinstance(results, str):
            return list(results)
        if (half := len(queries) // 2) == 0:
            return [results]
        return self.ground(video, queries[:half], transcript) + self.ground(video, queries[half:], transcript)

    def finish(self, annotation: Annotation, video: Video | str) -> Row:
        """The rest of a row. For a product: its rank for each evidence clip, and the video's ranked candidates."""
        if not (annotation.product and self.items) or isinstance(video, str):
            return self.inputs(annotation)
        if unknown := [each for each in (annotation.product, *annotation.candidates) if each not in self.items]:
            raise InputError(f"the catalog has no product {unknown[0]!r}")
        model, speech = self.model.identifier(), speech_of(video, self.videos.transcript(annotation))
        candidates = [self.items[each] for each in dict.fromkeys(annotation.candidates) or self.items]
        products = [asdict(product) for product in model.rank(video, candidates, speech)]
        catalog, target = list(self.items.values()), self.items[annotation.product]
        ranks = [model.rank_of(target, catalog, video, speech, window) for window in annotation.windows]
        return {"pred_products": products, "pred_clip_ranks": ranks, **self.inputs(annotation)}


def attempt(work: Callable[[], T]) -> T | str:
    """The result, or what went wrong, whatever it is."""
    try:
        return work()
    except Exception as error:
        return str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
