"""A chat model as the encoder (section 4.2): frames and speech go through it together.

The embedding is the last token's state after the final norm, as in Qwen3-VL-Embedding. Any family
of `backbones` can serve.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from minitime import slots
from minitime.backbones.backbone import Backbone
from minitime.backbones.chat import Piece
from minitime.backbones.frames import step_tokens
from minitime.files.cache import Cache, fingerprint
from minitime.files.catalog import Item
from minitime.files.features import features, remembered
from minitime.files.images import read_image
from minitime.files.transcript import Utterance
from minitime.files.video import Video
from minitime.layers.attention import Visibility
from minitime.layers.compression import compress
from minitime.types import InputError, Window
from minitime.unipro.encoder import VERSION, Encoded, Encoder, Frames, spans_of
from minitime.unipro.settings import Settings


class JointEncoder(Encoder):
    temperature = 0.1  # appendix B.4
    recompute = False

    def __init__(self, backbone: Backbone, settings: Settings) -> None:
        self.backbone, self.chat, self.settings = backbone, backbone.chat, settings
        self.name, self.weights, self.device = backbone.name, backbone.weights, backbone.device
        self.fingerprint = fingerprint(backbone.fingerprint, settings.frame_tokens)
        self.width, self.tower = backbone.decoder.config.width, backbone.network.vision

    def frames(self, video: Video, window: Window) -> Frames:
        interval, count = 1 / self.settings.frame_rate, self.tower.frames
        times = slots.middles(window, count * interval)  # of the steps, each of `count` frames
        steps = [
            tuple(video.index_at([t + (n - (count - 1) / 2) * interval for n in range(count)]).tolist()) for t in times
        ]
        grids = self.tower.grids(video.height, video.width, self.settings.frame_tokens)
        return Frames(step_tokens(self.backbone, video, steps, *grids, cached=True), slots.edges(times, window))

    def count(self, text: str) -> int:
        return len(self.chat.tokenizer.encode(text))

    def words(self, texts: Sequence[str]) -> Tensor:
        """The mean of each text's token embeddings (appendix B.1)."""
        means = [self.backbone.decoder.embed(self.chat.tokenizer.encode(text) or [0]).float().mean(0) for text in texts]
        return torch.stack(means).cpu()

    def hidden(self, content: Sequence[Piece]) -> Tensor:
        """(L, D) for the whole prompt around `content`."""
        template, decoder = self.chat.template, self.backbone.decoder
        pieces = [*self.chat.markup(template.before_embedding), *content, *self.chat.markup(template.after_embedding)]
        embeddings, positions = self.backbone.embed(self.chat.tokens(pieces))
        if positions.max() >= decoder.config.context:
            cause = f"an input needs {int(positions.max())} tokens and the model reads {decoder.config.context}"
            raise InputError(f"{cause}; lower window, frame_rate or frame_tokens")
        recompute = self.recompute and torch.is_grad_enabled()
        return decoder(embeddings, positions, Visibility(len(embeddings)), recompute=recompute).float().cpu()

    def video(self, frames: Frames, speech: Sequence[Utterance]) -> Encoded:
        if not self.frozen:
            return self.encode(frames, speech)
        seen = hashlib.sha256(frames.tokens.contiguous().view(torch.uint8).numpy().data).hexdigest()
        cache, key = Cache("windows", VERSION, self.fingerprint), (seen, frames.edges, list(speech))
        return Encoded(*remembered(cache, key, lambda: self.encode(frames, speech)))

    def encode(self, frames: Frames, speech: Sequence[Utterance]) -> Encoded:
        """Each frame after its time, then each utterance after its times. Only their own tokens are kept as H."""
        spans, count, content = spans_of(frames, speech), len(frames.tokens), list[Piece]()
        for tokens, (start, end) in zip(frames.tokens, spans.tolist()):
            content += [f"<{(start + end) / 2:.1f} seconds>", *self.chat.picture(tokens[None])]
        for each, (start, end) in zip(speech, spans[count:].tolist()):
            stamp = self.chat.tokenizer.encode(f"\n<{start:.1f} to {end:.1f} seconds>")
            content += [*stamp, self.backbone.decoder.embed(self.chat.tokenizer.encode(f" {each.text}"))]
        hidden, owners = self.hidden(content), self.owners(content)
        own = owners >= 0
        return Encoded(F.normalize(hidden[-1:]), hidden[: len(own)][own], spans[owners[own]], owners[own] >= count)

    def owners(self, content: Sequence[Piece]) -> Tensor:
        """For each token up to the end of `content`, the number of its frame or utterance; -1 for the text between."""
        owners, number = list[int](), 0
        for token in self.chat.tokens([*self.chat.markup(self.chat.template.before_embedding), *content]):
            if isinstance(token, Tensor):
                owners, number = owners + [number] * token.shape[:-1].numel(), number + 1
            else:
                owners.append(-1)
        return torch.tensor(owners)

    def product(self, item: Item) -> Tensor:
        def encode() -> list[Tensor]:
            image = read_image(Path(item.image), item.where)
            encoded, grid = self.tower.grids(image.shape[1], image.shape[2], self.settings.frame_tokens)
            return [compress(self.backbone.vision.encode([image] * self.tower.frames, encoded)[None], grid).cpu()]

        cache = Cache("images", VERSION, self.backbone.vision_fingerprint, self.settings.frame_tokens)
        [tokens] = remembered(cache, item.digest, encode)
        return F.normalize(self.hidden([*self.chat.picture(tokens), item.content[1]])[-1], dim=0)

    @torch.no_grad()
    def texts(self, texts: Sequence[str]) -> Tensor:
        cache = Cache("texts", VERSION, self.fingerprint) if self.frozen else None
        return F.normalize(
            features(cache, texts, lambda new: (self.hidden([t])[-1] for t in new), torch.float32, "text")
        )
