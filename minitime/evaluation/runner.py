"""Answer every row of a benchmark, a video at a time, saving as we go so that a stopped run can go on."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from minitime import processes
from minitime.answering import evidence
from minitime.device import enough_memory
from minitime.files.annotations import Annotation
from minitime.files.cache import digest, fingerprint
from minitime.files.catalog import Item
from minitime.files.dataset import check_windows
from minitime.files.disk import atomic_write, read_text
from minitime.files.edits import edited
from minitime.files.folder import VideoFolder
from minitime.files.predictions import Row, parse_predictions, to_line, to_row
from minitime.files.rows import qid_key
from minitime.files.video import Video
from minitime.grounder import Grounder, speech_of
from minitime.queries import clean_options, clean_queries
from minitime.types import InputError, Result, to_json


class Runner:
    def __init__(self, model: Grounder, videos: VideoFolder, catalog: Sequence[Item] = ()) -> None:
        self.model, self.videos, self.items = model, videos, {item.id: item for item in catalog}
        self.fingerprint, self.open = model.fingerprint, lru_cache(1)(Video)
        if catalog:
            contents = [(item.id, item.content) for item in catalog]
            self.fingerprint = fingerprint(model.fingerprint, model.identifier().fingerprint, contents)

    def predict(self, annotations: list[Annotation], out: Path) -> dict[str, Row]:
        """A row for every annotation. Under torchrun each process takes a video in turn, and the first one writes."""
        rows = processes.once(lambda: self.resume(annotations, out))
        todo: dict[tuple, list[Annotation]] = {}
        for annotation in annotations:
            if annotation.key not in rows:
                todo.setdefault((annotation.vid, annotation.transcript, annotation.pieces), []).append(annotation)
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
        if annotation.options or annotation.pieces:
            answerer = annotation.options and self.model.answerer().backbone.fingerprint
            video = fingerprint(video, annotation.options, answerer, annotation.pieces)
        return {"model": self.fingerprint, "video": video}

    def predict_video(self, group: list[Annotation]) -> Iterator[Row]:
        """For rows with one video and transcript. A failure counts as a miss, and takes no other row with it."""
        video = attempt(lambda: edited(self.open(self.videos.find(group[0].vid)), group[0].pieces))
        queries, transcript = [each.query for each in group if each.asks], self.videos.transcript(group[0])
        answers = iter([] if isinstance(video, str) else self.ground(video, queries, transcript))
        for annotation in group:
            answer = video if isinstance(video, str) else next(answers) if annotation.asks else Result("", False, [])
            row = answer if isinstance(answer, str) else attempt(partial(self.finish, annotation, video, answer))
            yield to_row(annotation, row, {"model": self.fingerprint}) if isinstance(row, str) else row

    def ground(self, video: Video, queries: list[str], transcript: Path | None) -> list[Result | str]:
        results = attempt(
            lambda: self.model.ground(video, queries, transcript=transcript if self.model.hears else None)
        )
        if not isinstance(results, str):
            return list(results)
        if (half := len(queries) // 2) == 0:
            return [results]
        return self.ground(video, queries[:half], transcript) + self.ground(video, queries[half:], transcript)

    def finish(self, annotation: Annotation, video: Any, result: Result) -> Row:
        check_windows(annotation, video)
        row = to_row(annotation, result, {"duration": video.duration, **self.inputs(annotation)})
        for stage in result.trail:
            if stage.kind == "segments":
                row["pred_segments"] = [[round(v, 3) for v in (*w, s)] for w, s in zip(stage.windows, stage.scores)]
        if annotation.options:
            row |= self.choose(annotation, video, result)
        return row | (self.identify(annotation, video) if annotation.product and self.items else {})

    def choose(self, annotation: Annotation, video: Video, result: Result) -> Row:
        """The option that is chosen from the grounded window, and from frames of the whole video."""
        [question], options = clean_queries([annotation.query]), clean_options(annotation.options)
        windows = evidence(result, video), (video.start, video.duration)
        choices = {each: self.model.answerer().answer(video, each, question, options)[1] for each in set(windows)}
        return {"pred_evidence": windows[0], "pred_answer": choices[windows[0]], "uniform_answer": choices[windows[1]]}

    def identify(self, annotation: Annotation, video: Video) -> Row:
        """The video's ranked candidates, and the target's rank in the whole catalog for each evidence clip."""
        assert annotation.product
        if unknown := [each for each in (annotation.product, *annotation.candidates) if each not in self.items]:
            raise InputError(f"the catalog has no product {unknown[0]!r}")
        model, speech = self.model.identifier(), speech_of(video, self.videos.transcript(annotation))
        candidates = [self.items[each] for each in dict.fromkeys(annotation.candidates) or self.items]
        products = [to_json(product) for product in model.rank(video, candidates, speech)]
        catalog, target = list(self.items.values()), self.items[annotation.product]
        ranks = [model.rank_of(target, catalog, video, speech, window) for window in annotation.windows]
        vectors = model.encoder.catalog(candidates)
        cosines = (vectors @ vectors[candidates.index(target)]).tolist()
        hardest = max((cosine for cosine, each in zip(cosines, candidates) if each is not target), default=0)
        return {"pred_products": products, "pred_clip_ranks": ranks, "hardest_negative": round(hardest, 6)}


def attempt[T](work: Callable[[], T]) -> T | str:
    """The result, or what went wrong, whatever it is."""
    try:
        with enough_memory():
            return work()
    except Exception as error:
        return str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
