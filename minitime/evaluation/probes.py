"""Does a grounder still answer when the video or the words change? (UniTime, section 3.6, appendices A.2.2 and D)

A probe derives new annotations from the ones that were just answered, has them answered, and compares.
"""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from minitime import metrics
from minitime.evaluation.report import report_failures, score, true_segments
from minitime.files.annotations import Annotation
from minitime.files.predictions import Row, best_window
from minitime.types import InputError, Window

PROBES = ("shift", "decompose", "rephrase", "move", "oracle")
RIGHT = 0.5  # the IoU from which two windows agree
GRID = 5  # seconds; a clip that starts on a multiple is sampled at frames that are cached already
Scores = dict[str, float]


class Probes:
    def __init__(
        self,
        annotations: list[Annotation],
        rows: dict[str, Row],
        predict: Callable[[list[Annotation]], dict[str, Row]],
        rewrite: Callable[[str, Annotation], Sequence[str]],
        margin: float = 0,
    ) -> None:
        """`rows` answer the annotations as they are. `rewrite` takes a probe's name. `margin` is UniTime's setting."""
        self.annotations = [replace(a, options=(), product=None) for a in annotations if a.grounds and a.windows]
        self.rows, self.predict, self.rewrite, self.margin = rows, predict, rewrite, margin
        if not self.annotations:
            raise InputError("a probe needs text queries with true windows; give annotations that have some")

    def answer(self, name: str, derived: list[Annotation]) -> dict[str, Row]:
        report_failures(derived, rows := self.predict(derived), f"the {name} probe")
        return rows

    def edit(
        self, annotation: Annotation, choose: Callable[[Window, float, random.Random], list[Window]]
    ) -> Annotation:
        """On the pieces that `choose` picks, given the span of all true windows and the video's duration."""
        if not (duration := self.rows[annotation.key].get("duration")):
            return annotation  # it failed, and will again
        span = max(0, min(w[0] for w in annotation.windows)), min(duration, max(w[1] for w in annotation.windows))
        return on_pieces(annotation, choose(span, duration, random.Random(annotation.key)))

    def shift(self) -> Scores:
        """Table 8: the scores on a clip with the event at a random place, and their mean ratio to those before."""
        derived = [self.edit(each, clip_around) for each in self.annotations]
        before, after = score(self.annotations, self.rows), score(derived, self.answer("shift", derived))
        names = ("R1@0.5", "R1@0.7", "mIoU")
        ratios = [100 * after[name] / before[name] for name in names if before[name]]
        return {f"shift_{n}": after[n] for n in names} | ({"shift_ratio": round(fmean(ratios), 2)} if ratios else {})

    def oracle(self) -> Scores:
        """Figure 3: grounding within the true segments, with the model's margin. Short videos have none."""
        derived, margin = [], self.margin
        for each in self.annotations:
            if true := true_segments(each, row := self.rows[each.key]):
                derived.append(
                    on_pieces(each, [(max(0, true[0][0] - margin), min(true[-1][1] + margin, row["duration"]))])
                )
        if not derived:
            raise InputError("no query had a segment retrieval; the oracle probe needs UniTime and videos over --short")
        scores = score(derived, self.answer("oracle", derived))
        return {f"oracle_{name}": scores[name] for name in ("R1@0.3", "R1@0.5", "mIoU", "queries")}

    def reworded(self, name: str, annotations: Iterable[Annotation]) -> list[tuple[Annotation, list[Window]]]:
        """Each annotation that has rewrites, with the best window for each of them."""
        groups = [
            (
                each,
                [replace(each, qid=f"{each.key}/{n}", query=text) for n, text in enumerate(self.rewrite(name, each))],
            )
            for each in annotations
        ]
        rows = self.answer(name, [new for _, group in groups for new in group])
        return [(each, [best_window(rows[new.key]) for new in group]) for each, group in groups if group]

    def decompose(self) -> Scores:
        """Table 8: how much of the true window the answers to "When does <object> appear?" cover."""
        pairs = self.reworded("decompose", self.annotations)
        covered = (fmean(max(metrics.share(w, true) for true in each.windows) for w in own) for each, own in pairs)
        return metrics.percentages({"decomposed_IoG": each} for each in covered) | {"decomposed_queries": len(pairs)}

    def right(self) -> list[Annotation]:
        return [each for each in self.annotations if agrees(best_window(self.rows[each.key]), each.windows)]

    def consistency(self, name: str, agreement: list[float]) -> Scores:
        """Table 10. Only right answers are probed: the relative score is among them, the other among all."""
        ground, relative = len(self.right()) / len(self.annotations), fmean(agreement or [0])
        scores = metrics.percentages([{"Ground": ground, name: ground * relative, f"{name}_relative": relative}])
        return scores | {f"{name}_queries": len(agreement)}

    def rephrase(self) -> Scores:
        pairs = self.reworded("rephrase", self.right())
        same = [fmean(agrees(w, [best_window(self.rows[each.key])]) for w in own) for each, own in pairs]
        return self.consistency("R-Ground", same)

    def move(self) -> Scores:
        rows = self.answer("move", derived := [self.edit(each, move_elsewhere) for each in self.right()])
        return self.consistency("S-Ground", [agrees(best_window(rows[each.key]), each.windows) for each in derived])


def agrees(window: Window, others: Iterable[Window]) -> bool:
    return any(metrics.iou(window, other) >= RIGHT for other in others)


def on_pieces(annotation: Annotation, pieces: list[Window]) -> Annotation:
    kept = tuple(piece for piece in pieces if piece[1] - piece[0] > 1e-3)
    return replace(annotation, pieces=kept, windows=metrics.moved(annotation.windows, kept) or annotation.windows)


def clip_around(span: Window, duration: float, rng: random.Random) -> list[Window]:
    """The event, and half of the rest of the video, shared at random between before and after."""
    length = (span[1] - span[0] + duration) / 2
    earliest, latest = max(0, span[1] - length), min(span[0], duration - length)
    cached = range(GRID * math.ceil(earliest / GRID), math.floor(latest) + 1, GRID)
    start = rng.choice(cached) if len(cached) > 1 else rng.uniform(earliest, latest)
    return [(start, start + length)]


def move_elsewhere(span: Window, duration: float, rng: random.Random) -> list[Window]:
    """The whole video with the event at another place: clear of the old one, or else as far away as there is room."""
    (start, end), length = span, span[1] - span[0]
    steps = [rng.uniform(-start, duration - end) for _ in range(20)]
    step = max(steps, key=lambda each: min(abs(each), length))
    if step < 0:
        return [(0, start + step), span, (start + step, start), (end, duration)]
    return [(0, start), (end, end + step), span, (end + step, duration)]
