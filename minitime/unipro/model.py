"""UniPro at work (section 4): encode a video once, rank products against it, and find each one's moments.

A video that is longer than one window is read in windows that overlap. A product's score is that of
its best window, and the windows' moments are merged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from minitime import slots
from minitime.files.cache import fingerprint
from minitime.files.catalog import Item
from minitime.files.transcript import Utterance
from minitime.files.video import Video
from minitime.grounder import Grounder
from minitime.metrics import iou, share
from minitime.similarity import confidence
from minitime.types import MAX_MOMENTS, MAX_PRODUCTS, InputError, Moment, Product, Result, Stage, Window
from minitime.unipro.curve import CurveHead, background, curves
from minitime.unipro.encoder import Encoded, Encoder, Frames, spans_of
from minitime.unipro.head import TokenHead
from minitime.unipro.moments import Prediction
from minitime.unipro.parts import Parts
from minitime.unipro.selector import perturb, pick
from minitime.unipro.settings import Settings

SAME = 0.5  # two windows with this IoU are one moment


class Part(NamedTuple):
    window: Window
    encoded: Encoded

    @property
    def length(self) -> float:
        return self.window[1] - self.window[0]


class UniPro(Grounder):
    def __init__(self, encoder: Encoder, parts: Parts, settings: Settings) -> None:
        self.encoder, self.parts, self.settings, self.products = encoder, parts, settings, self
        self.fingerprint = fingerprint("unipro", encoder.fingerprint, parts.fingerprint, settings)

    def heard(self, speech: Sequence[Utterance], window: Window) -> list[Utterance]:
        """The utterances that reach into the window."""
        own = [each for each in speech if each.start < window[1] and each.end > window[0]]
        return [] if self.settings.speech == "none" else own

    def speech_scores(self, frames: Frames, speech: Sequence[Utterance]) -> Tensor:
        """(U,): how much each utterance is wanted, under the policies of table 3b."""
        if self.settings.speech == "random":
            return perturb(torch.zeros(len(speech)), torch.Generator().manual_seed(int(fingerprint(speech)[:15], 16)))
        if self.settings.speech != "selected" or self.parts.selector is None or not speech:
            return -torch.arange(len(speech), dtype=torch.float32)
        words, spans = self.encoder.words([each.text for each in speech]), spans_of(frames, speech)[-len(speech) :]
        video = frames.tokens.flatten(0, -2).float().mean(0)[: self.encoder.width]
        inputs = words, spans / (frames.edges[-1] - frames.edges[0]), video
        return self.parts.selector(*(each.to(self.encoder.device) for each in inputs)).cpu()

    def select(self, scores: Tensor, speech: Sequence[Utterance]) -> list[int]:
        count = len(speech) if self.settings.speech == "unfiltered" else self.settings.utterances
        return pick(scores, [self.encoder.count(each.text) for each in speech], self.settings.speech_tokens, count)

    @torch.no_grad()
    def encode(self, video: Video, window: Window, speech: Sequence[Utterance]) -> Part:
        frames, speech = self.encoder.frames(video, window), self.heard(speech, window)
        picked = sorted(self.select(self.speech_scores(frames, speech), speech))
        return Part(window, self.encoder.video(frames, [speech[index] for index in picked]))

    def read(self, video: Video, speech: Sequence[Utterance], within: Window | None = None) -> list[Part]:
        windows = slots.covering(within or (video.start, video.duration), self.settings.window)
        return [self.encode(video, window, speech) for window in windows]

    @torch.no_grad()
    def match(self, parts: Sequence[Part], products: Tensor) -> Tensor:
        """(P,) cosines between a video and the unit vectors (P, D)."""
        best = torch.full((len(products),), -torch.inf)
        for part in parts:
            if isinstance(head := self.parts.head, TokenHead) and not self.parts.separate:
                cosines = head.cosines(part.encoded, part.length, products).cpu()
            else:
                each = products @ part.encoded.embeddings.T
                cosines = torch.lerp(each[:, 0], each.amax(1), self.settings.local)
            best = torch.maximum(best, cosines)
        return best

    def level(self, parts: Sequence[Part], conditions: Tensor, products: bool) -> Tensor | None:
        return background(self.encoder, [part.encoded for part in parts], conditions) if products else None

    def predict(self, part: Part, conditions: Tensor, level: Tensor | None) -> Prediction:
        """The head's moments, on the window's own timeline from 0 to 1."""
        if isinstance(head := self.parts.head, CurveHead):
            return head(curves(self.encoder, part.encoded, conditions, level), part.length)
        assert head
        return head(part.encoded, part.length, conditions)

    @torch.no_grad()
    def locate(self, parts: Sequence[Part], conditions: Tensor, products: bool) -> list[list[Moment]]:
        """Each condition's ranked moments. Without a trained head they are the peaks of its similarity curve."""
        found: list[list[Moment]] = [[] for _ in conditions]
        level = self.level(parts, conditions, products)
        for part in parts:
            if self.parts.head:
                windows, logits, *_ = self.predict(part, conditions, level)
                seconds, scores = windows.clamp(0, 1).cpu().double() * part.length, logits.sigmoid().tolist()
            else:
                _, _, seconds, heights = curves(self.encoder, part.encoded, conditions, level)
                scores = [[confidence(height, 0, part.length) for height in each] for each in heights.tolist()]
            for own, edges, chances in zip(found, (part.window[0] + seconds.double()).tolist(), scores):
                own += [Moment(round(a, 3), round(b, 3), chance) for (a, b), chance in zip(edges, chances) if chance]
        cuts = [edge for part in parts for edge in part.window][1:-1]
        return [merge(own, cuts) for own in found]

    def trails(self, parts: Sequence[Part], conditions: Tensor, products: bool) -> list[list[Stage]]:
        """Each condition's similarity curve. Where windows overlap, the earlier one gives it."""
        windows, columns = list[Window](), []
        for part in parts:
            frames, spans = part.encoded.pooled(spoken=False)
            new = (spans := spans.double() + part.window[0]).mean(1) > (windows[-1][1] if windows else -1)
            windows += [(start, end) for start, end in spans[new].tolist()]
            columns.append(self.encoder.logits(frames[new], conditions, products))
        return [[Stage("curve", windows, row)] for row in torch.cat(columns, 1).tolist()]

    def search(self, video: Video, queries: list[str], speech: Sequence[Utterance] = ()) -> list[Result]:
        inputs = self.read(video, speech), self.encoder.texts(queries), False
        answers = zip(queries, self.locate(*inputs), self.trails(*inputs))
        return [Result(query, bool(each) and each[0].score >= 0.5, each, trail) for query, each, trail in answers]

    def rank(
        self, video: Video, items: Sequence[Item], speech: Sequence[Utterance], count: int = MAX_PRODUCTS
    ) -> list[Product]:
        embeddings = self.encoder.catalog(items)
        scores = (
            self.match(parts := self.read(video, speech), embeddings).double() / self.encoder.temperature
        ).softmax(0)
        best = scores.argsort(descending=True, stable=True)[:count].tolist()
        answers = zip(best, self.locate(parts, embeddings[best], True), self.trails(parts, embeddings[best], True))
        return [Product(items[n].id, items[n].title, float(scores[n]), each, trail) for n, each, trail in answers]

    def rank_of(
        self, target: Item, items: Sequence[Item], video: Video, speech: Sequence[Utterance], clip: Window
    ) -> int:
        """Product retrieval: the target's place for one clip of the video. It comes last among equals."""
        clip = max(clip[0], video.start), min(max(clip[1], clip[0] + 0.1), video.duration)
        if clip[0] >= clip[1]:
            raise InputError(f"{video.path}: has nothing from {clip[0]:g} s; mend the window")
        cosines = self.match(self.read(video, speech, clip), self.encoder.catalog(items))
        return int((cosines >= cosines[items.index(target)]).sum())


def merge(moments: list[Moment], cuts: Sequence[float]) -> list[Moment]:
    """The best distinct moments. One that runs into the end of its window is joined with its part in the next."""
    kept: list[Moment] = []
    for moment in sorted(moments, key=lambda moment: -moment.score):
        own = moment.start, moment.end
        for number, other in enumerate(kept):
            theirs = other.start, other.end
            severed = any(abs(edge - cut) < 1 and own[0] < cut < own[1] for edge in theirs for cut in cuts)
            if severed and moment.score >= other.score / 2:
                kept[number] = Moment(min(own[0], theirs[0]), max(own[1], theirs[1]), other.score)
            if severed or iou(own, theirs) >= SAME or share(theirs, own) > 0.99:
                break
        else:
            if moment.start < moment.end and len(kept) < MAX_MOMENTS:
                kept.append(moment)
    return kept
