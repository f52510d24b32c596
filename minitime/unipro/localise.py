"""Stage III (appendix B.2): the anchors and the decoder learn, from the frozen encoder's cached tokens."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from minitime import metrics, processes, scenes
from minitime.fields import share_out
from minitime.files.catalog import Item
from minitime.files.dataset import Labelled
from minitime.schedule import Schedule
from minitime.types import InputError, Result, Window
from minitime.unipro import losses
from minitime.unipro.encoder import Frames
from minitime.unipro.head import TokenHead
from minitime.unipro.model import Part, UniPro
from minitime.unipro.parts import Parts
from minitime.unipro.settings import Design, Moments
from minitime.unipro.stage import Stage

log = logging.getLogger("minitime")

Condition = str | Item  # a text query, or a product
Truth = dict[Condition, list[Window]]


@dataclass(frozen=True)
class Sample:
    name: str
    source: tuple[Path, str | None, Window] | list[scenes.Shot]  # a video, its transcript and a window; or a splice
    truth: Truth  # in seconds from the window's start
    step: int

    def __str__(self) -> str:
        return self.name


def blended(shots: list[scenes.Shot], event: Condition, share: float) -> list[scenes.Shot]:
    """Every frame with that share of the event's mean frame in it, so that the event hardly stands out."""
    mean = F.normalize(torch.stack([shot.frame for shot in shots if event in shot.labels]).sum(0), dim=0)
    return [shot._replace(frame=F.normalize(shot.frame.lerp(mean, share), dim=0)) for shot in shots]


class MomentsRecipe(Stage):
    dtype = torch.float32

    def __init__(
        self,
        name: str,
        model: UniPro,
        data: Sequence[Labelled],
        val: Sequence[Labelled],
        items: Sequence[Item],
        out: Path,
        given: Mapping[str, Any],
    ) -> None:
        design, own, loop = share_out(given, Design, Moments, Schedule)
        super().__init__(name, model, data, val, items, loop)
        self.options = Moments().changed(own)
        if self.options.splice and self.backbone:
            raise InputError("splice needs frames that are encoded apart, as SigLIP's are; leave it out")
        if self.options.blend and not self.options.splice:
            log.warning("blend does nothing without splice; add --splice 1")
        self.entries = [
            (video, transcript, window, truth)
            for video in data
            for transcript, whole in self.truths(video).items()
            for window in self.windows(video)
            if (truth := {c: part for c, each in whole.items() if (part := metrics.inside(each, window)) or not each})
        ]
        if not any(windows for *_, truth in self.entries for windows in truth.values()):
            raise InputError(
                "no training row has a window; label some events, and give --catalog if rows name products"
            )
        self.conditions = list(dict.fromkeys(condition for *_, truth in self.entries for condition in truth))
        self.part, self.vector = lru_cache(256)(self.read_part), lru_cache(100_000)(self.read_vector)

        earlier, wanted = model.parts, (model.parts.design or Design()).changed(design)
        if wanted != earlier.design:
            model.parts = Parts(self.encoder.width, design=wanted).to(self.encoder.device)
            model.parts.selector = earlier.selector
        assert model.parts.head
        self.groups = [{"params": list(model.parts.head.requires_grad_().parameters())}]
        self.claim(out, asdict(self.options))

    def truths(self, video: Labelled) -> dict[str | None, Truth]:
        """For each transcript of the video, the windows of each query and product."""
        truths: dict[str | None, Truth] = {}
        for row in video.rows:
            conditions: list[Condition | None] = [row.query, self.items.get(row.product or "")]
            for condition in filter(None, conditions):
                truths.setdefault(row.transcript, {}).setdefault(condition, []).extend(row.windows)
        return truths

    def read_part(self, path: Path, transcript: str | None, window: Window) -> Part:
        return self.model.encode(self.open(path), window, self.speech(path, transcript))

    def read_vector(self, condition: Condition) -> Tensor:
        return (self.encoder.texts([condition]) if isinstance(condition, str) else self.encoder.catalog([condition]))[0]

    @cached_property
    def events(self) -> list[list[scenes.Scene]]:
        cuts = []
        for video, _, window, truth in self.entries:
            tokens, edges = self.encoder.frames(self.open(video.path), window)
            times = [(start + end) / 2 for start, end in zip(edges, edges[1:])]
            cuts += [((video.vid, window), scene) for scene in scenes.cut(tokens, times, truth)]
        return scenes.events(cuts)

    def batch(self, step: int) -> list[Sample]:
        return [self.sample(number, step, self.rng("sample", number)) for number in self.numbers(step)]

    def sample(self, number: int, step: int, rng: random.Random) -> Sample:
        settings = self.model.settings
        source: Any
        if rng.random() < self.options.splice:
            count = max(2, round(rng.uniform(0.2, 1) * settings.window * settings.frame_rate))
            name, source = f"splice {number}", scenes.splice(self.events, count, rng)
            truth = scenes.windows_of(source, self.edges(count))
            if self.options.blend and rng.random() < self.options.blend:
                kept = rng.choice(list(truth))
                source, truth = blended(source, kept, rng.uniform(0.3, 0.9)), {kept: truth[kept]}
        else:
            video, transcript, window, own = self.draw(self.entries, number)
            name, source = f"{video.vid} from {window[0]:.1f} s", (video.path, transcript, window)
            truth = {c: [(start - window[0], end - window[0]) for start, end in each] for c, each in own.items()}
        absent = int(self.options.negatives / (1 - self.options.negatives) * len(truth) + rng.random())
        return Sample(name, source, {each: [] for each in rng.choices(self.conditions, k=absent)} | truth, step)

    def edges(self, frames: int) -> list[float]:
        return [number / self.model.settings.frame_rate for number in range(frames + 1)]

    def loss(self, sample: Sample) -> tuple[Tensor, int]:
        if isinstance(sample.source, list):
            edges, tokens = self.edges(len(sample.source)), torch.stack([shot.frame for shot in sample.source])
            part = Part((0, edges[-1]), self.encoder.video(Frames(tokens, edges), []))
        else:
            part = self.part(*sample.source)
        sums = []
        for products in (False, True):
            if own := {c: each for c, each in sample.truth.items() if isinstance(c, Item) == products}:
                conditions = torch.stack([self.vector(condition) for condition in own])
                truths = [[(start / part.length, end / part.length) for start, end in each] for each in own.values()]
                prediction = self.model.predict(part, conditions, self.model.level([part], conditions, products))
                terms = losses.moment_terms(prediction, truths, sample.step)
                sums.append(losses.total(terms, sample.step).sum())
        if isinstance(head := self.model.parts.head, TokenHead) and not self.model.parts.separate:
            others = self.rng("rivals", sample.name, sample.step).choices(self.conditions, k=30)
            rivals = list(dict.fromkeys([*sample.truth, *others]))
            cosines = head.cosines(part.encoded, part.length, torch.stack([self.vector(each) for each in rivals]))
            present = [number for number, windows in enumerate(sample.truth.values()) if windows]
            sums.append(-(cosines / self.encoder.temperature).log_softmax(0)[present].sum())
        return torch.stack(sums).sum(), len(sample.truth)

    def validate(self) -> dict[str, float]:
        pairs = []
        for video in processes.share(self.val):
            for transcript, truth in self.truths(video).items():
                parts = self.model.read(self.open(video.path), self.speech(video.path, transcript))
                for condition, windows in truth.items():
                    [found] = self.model.locate(parts, self.vector(condition)[None], isinstance(condition, Item))
                    pairs.append((Result("", bool(found) and found[0].score >= 0.5, found), windows))
        scores = metrics.score(*zip(*pairs)) if (pairs := processes.gather(pairs)) else {}
        return {name: scores[name] for name in ("mAP", "R1@0.5", "R1@0.7", "found_accuracy") if name in scores}
