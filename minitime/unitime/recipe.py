"""The `unitime` recipe (sections 2.3 and 3.1): LoRA on the language model, with the vision encoder frozen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from minitime import metrics, processes
from minitime.backbones.backbone import Backbone
from minitime.backbones.chat import Token
from minitime.fields import share_out
from minitime.files.cache import fingerprint
from minitime.files.dataset import Labelled
from minitime.files.run import Run
from minitime.files.video import Video
from minitime.layers.adapter import save_adapter
from minitime.schedule import Schedule
from minitime.types import InputError
from minitime.unitime import options as defaults
from minitime.unitime.encoding import is_cached, look_tokens
from minitime.unitime.grammar import Answers
from minitime.unitime.interleave import interleave, question
from minitime.unitime.loss import Turn, packed_loss
from minitime.unitime.model import UniTime
from minitime.unitime.options import Options
from minitime.unitime.samples import Sample, Samples
from minitime.unitime.settings import Settings, fit


def some_tokens(prefix: Sequence[Token], share: float) -> Tensor:
    """Which tokens to keep: all text, and a random share of the visual ones (FLIP; Li et al., 2023).

    They keep their positions, so a model that learnt on few can be shown all.
    """
    runs = (torch.ones(1) if isinstance(each, int) else torch.full(each.shape[:3], share).flatten() for each in prefix)
    return torch.cat(list(runs)).bernoulli().bool()


class UniTimeRecipe:
    def __init__(
        self,
        backbone: Backbone,
        data: Sequence[Labelled],
        val: Sequence[Labelled],
        out: Path,
        given: Mapping[str, Any],
    ) -> None:
        """`given` has the user's choices among `Settings`, `Options` and `Schedule`."""
        chosen, own, loop = share_out(given, Settings, Options, Schedule)
        self.backbone, self.dtype, self.val = backbone, backbone.dtype, val
        native, small = backbone.native, backbone.family.small
        self.options = options = (defaults.SMALL_OPTIONS if small else Options()).changed(own)
        present = [bool(windows) for video in data for windows in video.windows.values()]
        if not any(present):
            raise InputError("no training query has a window; label some events that are in the videos")
        if options.splice and not native:
            raise InputError("splice needs a model with one frame size, such as SmolVLM2; use shuffle")
        absent = options.negatives > 0 or not all(present)
        usual = Settings(absent=absent).changed(defaults.SMALL_SETTINGS if small else {})
        self.model = UniTime(backbone, fit(usual, chosen, backbone.decoder.config.context, native))
        self.model.untrained = False
        if options.negatives and not self.model.settings.absent:
            raise InputError("negatives teach the answer that --no-absent forbids; add --negatives 0")

        schedule = Schedule().changed(defaults.SMALL_SCHEDULE if small else {}).changed(loop)
        self.samples = Samples(data, self.model.scaler, options, schedule.seed)
        epoch = math.ceil(len(self.samples.entries) / schedule.batch)
        self.schedule = schedule.changed({"steps": max(epoch, defaults.SMALL_STEPS * small), **loop})
        self.open = lru_cache(1024)(Video)
        torch.manual_seed(schedule.seed)
        self.groups = [{"params": backbone.trainable(options.targets, options.rank, options.alpha, options.dropout)}]
        card = {"recipe": "unitime", "base": backbone.name, "base_weights": backbone.weights}
        labels = [[(video.vid, video.digest, video.windows) for video in part] for part in (data, val)]
        training = asdict(options) | asdict(self.schedule) | {"data": fingerprint(labels), "adapter": backbone.change}
        self.run = Run(out, card | {"settings": asdict(self.model.settings), "training": training})

    def encode(self) -> None:
        """Fill the feature cache, each process its share. Frames that are resized for a fine look are not cached."""
        sparse = self.options.splice == 1 and self.options.scene_frames  # those few are cached as they are drawn
        own = processes.share([*([] if sparse else self.samples.videos), *self.val])
        for video in tqdm(own, "features", unit="video", disable=processes.quiet()):
            for look, _ in self.samples.looks(video):
                if is_cached(self.backbone, look):
                    look_tokens(self.backbone, look, self.open(video.path))

    def batch(self, step: int) -> list[Sample]:
        numbers = range(step * self.schedule.batch, (step + 1) * self.schedule.batch)
        return [self.samples.sample(number, step / self.schedule.steps) for number in numbers]

    def sequence(self, sample: Sample) -> tuple[Tensor, Tensor, list[Turn]]:
        """The video's embeddings and positions, and the tokens of each question and answer."""
        backbone, chat, settings = self.backbone, self.backbone.chat, self.model.settings
        tokens = look_tokens(backbone, sample.look, [self.open(path) for path in sample.paths])
        answers = Answers(chat, sample.look, settings)
        turns = [(question(chat, q, settings), chat.answer(answers.text(answers.target(w)))) for q, w in sample.queries]
        prefix = interleave(chat, sample.look, tokens, settings)
        video, positions = backbone.embed(prefix)
        if 0 < (share := self.options.train_tokens / settings.max_tokens) < 1:
            kept = some_tokens(prefix, share)
            video, positions = video[kept], positions[:, kept]
        return video, positions, turns

    def loss(self, sample: Sample) -> tuple[Tensor, int]:
        video, positions, turns = self.sequence(sample)
        loss = packed_loss(self.backbone.decoder.train(), video, positions, turns, self.options.recompute)
        return loss, sum(len(answer) for _, answer in turns)

    def validate(self) -> dict[str, float]:
        self.backbone.decoder.eval()
        pairs: list[Any] = []
        for video in processes.share(self.val):
            pairs += zip(self.model.ground(self.open(video.path), list(video.windows)), video.windows.values())
        scores = metrics.score(*zip(*pairs)) if (pairs := processes.gather(pairs)) else {}
        return {name: scores[name] for name in ("mIoU", "R1@0.5", "R1@0.7", "found_accuracy") if name in scores}

    def save(self, notes: dict[str, str]) -> None:
        save_adapter(self.run.folder, self.backbone.network, self.backbone.family.names(()), self.backbone.name, notes)
