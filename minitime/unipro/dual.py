"""SigLIP 2 as a dual tower (appendix A.1): pictures and words are embedded apart, and mixed 0.7 : 0.3.

It needs no training, and runs on a laptop. The paper embeds a clip's speech as one text; SigLIP reads
only 64 tokens, so we take the mean over utterances.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from minitime import slots
from minitime.embeddings import frame_embeddings, text_embeddings
from minitime.files.catalog import Item
from minitime.files.images import read_image
from minitime.files.transcript import Utterance
from minitime.files.video import Video
from minitime.similarity import FEWEST_FRAMES, SCALE, Similarity
from minitime.types import Window
from minitime.unipro.encoder import Encoded, Encoder, Frames, spans_of
from minitime.unipro.settings import Settings

VISUAL = 0.7
CLIP = 10  # seconds; about as long as the paper's evidence clips


def fuse(pictures: Tensor, words: Tensor) -> Tensor:
    """(D,) from unit vectors (T, D) and (U, D); U may be 0."""
    mixed = VISUAL * F.normalize(pictures.sum(0), dim=0) + (1 - VISUAL) * F.normalize(words.sum(0), dim=0)
    return F.normalize(mixed, dim=0)


class DualEncoder(Encoder):
    temperature = 0.02

    def __init__(self, similarity: Similarity, settings: Settings) -> None:
        self.similarity, self.model, self.settings = similarity, similarity.model, settings
        self.name, self.weights, self.fingerprint = self.model.name, self.model.weights, self.model.fingerprint
        self.width, self.device = self.model.width, self.model.device
        self.title = lru_cache(4096)(lambda text: self.model.embed_texts([text]))  # the colours of a style share one

    def frames(self, video: Video, window: Window) -> Frames:
        interval = min(1 / self.settings.frame_rate, (video.duration - video.start) / FEWEST_FRAMES)
        times = slots.middles(window, interval)
        indices, which = np.unique(video.index_at(times), return_inverse=True)
        return Frames(frame_embeddings(self.model, video, indices)[which], slots.edges(times, window))

    def count(self, text: str) -> int:
        return len(self.model.tokenizer.encode(text))

    def texts(self, texts: Sequence[str]) -> Tensor:
        return text_embeddings(self.model, texts) if texts else torch.empty(0, self.width)

    words = texts

    def video(self, frames: Frames, speech: Sequence[Utterance]) -> Encoded:
        tokens, spans = torch.cat([frames.tokens, self.texts([each.text for each in speech])]), spans_of(frames, speech)
        spoken, whole = torch.arange(len(tokens)) >= len(frames.tokens), (0.0, frames.edges[-1] - frames.edges[0])
        within = [(spans[:, 1] >= start) & (spans[:, 0] <= end) for start, end in [whole, *slots.covering(whole, CLIP)]]
        return Encoded(
            torch.stack([fuse(tokens[w & ~spoken], tokens[w & spoken]) for w in within]), tokens, spans, spoken
        )

    def product(self, item: Item) -> Tensor:
        picture = self.model.resize(read_image(Path(item.image), item.where))
        return fuse(self.model.embed_frames(picture[None]), self.title(item.content[1]))

    def logits(self, frames: Tensor, conditions: Tensor, products: bool) -> Tensor:
        if products:
            return super().logits(frames, conditions, products)
        return SCALE * conditions @ frames.T - torch.from_numpy(self.similarity.commonness(frames.numpy()))
