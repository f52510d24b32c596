"""Stages I and II (appendix B.2): bring a video's embedding to its product's, first for clips, then for whole streams.

InfoNCE ties a whole batch together, though the loop takes one sample at a time and may be one of
many processes. So a step has two passes (Gao et al., 2021, GradCache). The first embeds the batch
without gradients, gathers it, and finds the loss's gradient at each embedding. The second embeds
each sample again, and hands that gradient back through the model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from minitime import processes
from minitime.fields import share_out
from minitime.files.annotations import Annotation
from minitime.files.catalog import Item
from minitime.files.dataset import Labelled
from minitime.files.transcript import Utterance
from minitime.metrics import overlap
from minitime.schedule import Schedule
from minitime.types import InputError, Window
from minitime.unipro.encoder import Frames
from minitime.unipro.joint import JointEncoder
from minitime.unipro.losses import info_nce
from minitime.unipro.model import UniPro
from minitime.unipro.parts import Parts
from minitime.unipro.selector import log_probability, perturb
from minitime.unipro.settings import Align
from minitime.unipro.stage import Stage

VALIDATION_PRODUCTS = 1000  # the catalog is encoded again at each validation, so only this much of it


@dataclass
class Pair:
    video: Labelled
    row: Annotation
    window: Window
    item: Item
    picks: list[list[int]] = field(default_factory=list)  # of utterances: the one to learn from, then its rival
    loss: float = 0
    rival_loss: float = 0
    gradients: tuple[Tensor, ...] = ()  # of the batch's loss, at the video's embedding and at the product's

    def __str__(self) -> str:
        return f"{self.video.vid} from {self.window[0]:.1f} to {self.window[1]:.1f} s with {self.item.id}"


class AlignRecipe(Stage):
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
        own, loop = share_out(given, Align, Schedule)
        super().__init__(name, model, data, val, items, loop)
        options, self.clips = Align().changed(own), name == "unipro-align"
        self.selecting = not self.clips and model.settings.speech == "selected"
        self.entries = self.pairs(data)
        if len({item.content for *_, item in self.entries}) < 2 or self.schedule.batch < 2:
            raise InputError(
                f"{name} compares products; give a batch of 2 or more, a --catalog, and rows with a product"
            )
        if not (self.backbone or self.selecting):
            raise InputError(f"{name} trains LoRA in a chat model, and SigLIP is used as it is; give such a --model")

        selector = model.parts.selector  # a head of stage III would not fit the new encoder, so it is left behind
        model.parts = Parts(self.encoder.width, self.selecting).to(self.encoder.device)
        model.parts.selector = selector or model.parts.selector
        self.groups: list[dict[str, Any]] = []
        self.dtype = self.backbone.dtype if self.backbone else torch.float32
        if isinstance(self.encoder, JointEncoder):
            self.groups.append(
                {"params": self.encoder.backbone.trainable(options.targets, options.rank, options.alpha)}
            )
            self.encoder.frozen, self.encoder.recompute = False, options.recompute
        if self.selecting:
            self.groups.append({"params": list(model.parts.requires_grad_().parameters()), "lr": options.selector_lr})
        self.claim(out, asdict(options))

    def pairs(self, videos: Sequence[Labelled]) -> list[tuple[Labelled, Annotation, Window, Item]]:
        """Stage I takes each evidence moment; stage II each window of a stream that has some of one."""
        return [
            (video, row, window, self.items[row.product])
            for video in videos
            for row in video.rows
            if row.product in self.items
            for window in (
                [(start, min(end, start + self.model.settings.window)) for start, end in row.windows if start < end]
                if self.clips
                else [w for w in self.windows(video) if any(overlap(w, each) for each in row.windows)]
            )
        ]

    def inputs(self, pair: Pair) -> tuple[Frames, list[Utterance]]:
        speech = self.model.heard(self.speech(pair.video.path, pair.row.transcript), pair.window)
        return self.encoder.frames(self.open(pair.video.path), pair.window), speech

    def embed(self, frames: Frames, speech: list[Utterance], picked: list[int]) -> Tensor:
        return self.encoder.video(frames, [speech[index] for index in sorted(picked)]).embeddings[0]

    def batch(self, step: int) -> list[Pair]:
        pairs, first_pass = [Pair(*self.draw(self.entries, number)) for number in self.numbers(step)], list[Any]()
        with torch.no_grad():
            for index, pair in processes.share(list(enumerate(pairs))):
                frames, speech = self.inputs(pair)
                scores = self.model.speech_scores(frames, speech)
                noise = torch.Generator().manual_seed(self.rng("speech", step, index).getrandbits(62))
                draws = [perturb(scores, noise) for _ in range(2)] if self.selecting else [scores]
                picks = [self.model.select(each, speech) for each in draws]
                videos = {key: self.embed(frames, speech, list(key)) for key in {tuple(sorted(p)) for p in picks}}
                product = self.encoder.product(pair.item) if self.backbone else self.encoder.catalog([pair.item])[0]
                first_pass.append((index, picks, *(videos[tuple(sorted(picks[n]))] for n in (0, -1)), product))
        _, all_picks, *columns = zip(*sorted(processes.gather(first_pass), key=lambda row: row[0]))
        own, rivals, products = (torch.stack(column).requires_grad_() for column in columns)
        same = torch.tensor([[a.item.content == b.item.content for b in pairs] for a in pairs])
        losses, rival_losses = (info_nce(each, products, same, self.encoder.temperature) for each in (own, rivals))
        gradients = zip(*torch.autograd.grad(losses.sum(), (own, products)))
        for pair, values in zip(pairs, zip(all_picks, losses.tolist(), rival_losses.tolist(), gradients)):
            pair.picks, pair.loss, pair.rival_loss, pair.gradients = values
        return pairs

    def loss(self, pair: Pair) -> tuple[Tensor, int]:
        """Its value is the pair's InfoNCE, and its gradient the pair's share of the whole batch's."""
        (frames, speech), stand_in = self.inputs(pair), torch.zeros(())
        if self.backbone:
            embeddings = self.embed(frames, speech, pair.picks[0]), self.encoder.product(pair.item)
            stand_in = stand_in + sum(each @ gradient for each, gradient in zip(embeddings, pair.gradients))
        if self.selecting:  # make the better of the two draws likelier, and the worse less so
            scores, lengths = self.model.speech_scores(frames, speech), [self.encoder.count(e.text) for e in speech]
            own, rival = (log_probability(scores, lengths, self.model.settings.speech_tokens, p) for p in pair.picks)
            unused = sum(0 * each.sum() for each in self.model.parts.parameters())  # a stream may be silent
            stand_in = stand_in + (pair.loss - pair.rival_loss) * (own - rival) / 2 + torch.as_tensor(unused).cpu()
        return pair.loss + stand_in - stand_in.detach(), 1

    def validate(self) -> dict[str, float]:
        """Retrieval among the validation's own products and, up to a limit, the rest of the catalog."""
        if not (pairs := self.pairs(self.val)):
            return {}
        own = dict.fromkeys(item for *_, item in pairs)
        items = list(own | dict.fromkeys(self.items.values()))[: max(VALIDATION_PRODUCTS, len(own))]
        products, ranks = self.encoder.catalog(items), []
        for video, row, window, item in processes.share(pairs):
            part = self.model.encode(self.open(video.path), window, self.speech(video.path, row.transcript))
            cosines = self.model.match([part], products)
            ranks.append(int((cosines >= cosines[items.index(item)]).sum()))
        ranks = processes.gather(ranks)
        return {"MRR": round(100 * fmean(1 / r for r in ranks), 2), "R@1": round(100 * fmean(r == 1 for r in ranks), 2)}
