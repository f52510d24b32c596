"""What UniPro's three recipes share: the model that they go on from, the data, the checkpoint and the validation."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from minitime import processes, slots
from minitime.files import safetensors
from minitime.files.cache import digest, fingerprint
from minitime.files.catalog import Item
from minitime.files.dataset import Labelled
from minitime.files.run import Run
from minitime.files.transcript import Utterance
from minitime.files.video import Video
from minitime.grounder import speech_of
from minitime.layers.adapter import TENSORS, save_adapter
from minitime.layers.lora import lora_layers
from minitime.schedule import Schedule
from minitime.types import Window
from minitime.unipro.joint import JointEncoder
from minitime.unipro.model import UniPro
from minitime.unipro.settings import SCHEDULES


class Stage:
    def __init__(
        self,
        name: str,
        model: UniPro,
        data: Sequence[Labelled],
        val: Sequence[Labelled],
        items: Sequence[Item],
        loop: Mapping[str, Any],
    ) -> None:
        self.name, self.model, self.encoder, self.data, self.val = name, model, model.encoder, data, val
        self.items = {item.id: item for item in items}
        self.backbone = model.encoder.backbone if isinstance(model.encoder, JointEncoder) else None
        self.schedule = Schedule().changed(SCHEDULES[name]).changed(loop)
        self.open, self.speech = lru_cache(1024)(Video), lru_cache(1024)(self.read_speech)
        self.order = lru_cache(2)(lambda epoch, count: self.rng("epoch", epoch).sample(range(count), count))
        self.start = (
            model.encoder.fingerprint if self.backbone is None else self.backbone.change,
            model.parts.fingerprint,
        )
        torch.manual_seed(self.schedule.seed)

    def claim(self, out: Path, options: Mapping[str, Any]) -> None:
        """Describe the run, once its parts are in place."""
        parts, rows = self.model.parts, [row for video in (*self.data, *self.val) for row in video.rows]
        labels = [
            [(video.vid, video.digest) for video in (*self.data, *self.val)],
            [(r.query, r.windows, r.product, r.candidates, r.transcript and digest(Path(r.transcript))) for r in rows],
            [(item.id, item.content) for item in self.items.values()],
        ]
        card: dict[str, Any] = {"recipe": self.name, "base": self.encoder.name, "base_weights": self.encoder.weights}
        card |= {"settings": asdict(self.model.settings), "selector": parts.selector is not None}
        card |= {"head": parts.design and asdict(parts.design)}
        training = {**options, **asdict(self.schedule), "data": fingerprint(labels), "start": fingerprint(self.start)}
        self.run = Run(out, card | {"training": training})

    def rng(self, *key: object) -> random.Random:
        return random.Random(repr((self.schedule.seed, *key)))

    def draw[T](self, entries: Sequence[T], number: int) -> T:
        """Sample `number` of the run; every epoch has each entry once."""
        epoch, index = divmod(number, len(entries))
        return entries[self.order(epoch, len(entries))[index]]

    def numbers(self, step: int) -> range:
        return range(step * self.schedule.batch, (step + 1) * self.schedule.batch)

    def read_speech(self, path: Path, transcript: str | None) -> list[Utterance]:
        return speech_of(self.open(path), transcript)

    def windows(self, video: Labelled) -> list[Window]:
        return slots.covering(video.footage[:2], self.model.settings.window)

    def encode(self) -> None:
        """Fill the cache with the frames' features, each process its share."""
        for video in tqdm(
            processes.share([*self.data, *self.val]), "features", unit="video", disable=processes.quiet()
        ):
            for window in self.windows(video):
                self.encoder.frames(self.open(video.path), window)

    def save(self, notes: dict[str, str]) -> None:
        folder, backbone, others = self.run.folder, self.backbone, self.model.parts.tensors()
        if backbone and lora_layers(backbone.network):
            save_adapter(folder, backbone.network, backbone.family.names(()), backbone.name, notes, others)
        else:
            safetensors.write(folder / TENSORS, others, notes)
