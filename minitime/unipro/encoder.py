"""What UniPro needs of an encoder (section 4.2): one embedding to match products, and tokens that know their time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from minitime.files.cache import Cache
from minitime.files.catalog import Item
from minitime.files.features import features
from minitime.files.transcript import Utterance
from minitime.files.video import Video
from minitime.types import Window

VERSION = 1  # raise it when a change to an encoder changes its outputs


class Frames(NamedTuple):
    tokens: Tensor  # (T, ..., D or more), from the frozen vision encoder
    edges: list[float]  # (T + 1,) seconds


class Encoded(NamedTuple):
    """A window of video with its speech, in float32."""

    embeddings: Tensor  # (1 + C, D) unit vectors: the whole window, then any shorter clips of it
    tokens: Tensor  # (L, D), the paper's H
    spans: Tensor  # (L, 2) seconds from the window's start
    spoken: Tensor  # (L,) whether a token is speech

    def pooled(self, spoken: bool) -> tuple[Tensor, Tensor]:
        """A unit vector for each frame, or for each utterance, in the order of time, and their spans."""
        own = self.spoken == spoken
        spans, which = self.spans[own].unique(dim=0, return_inverse=True)
        return F.normalize(torch.zeros(len(spans), self.tokens.shape[1]).index_add(0, which, self.tokens[own])), spans


class Encoder(ABC):
    """All that comes out is on the CPU. While it is `frozen`, what is slow to compute is cached."""

    name: str  # of the base model, and
    weights: str  # the digest of its files
    fingerprint: str
    width: int
    device: torch.device
    temperature: float  # from a cosine between video and product to a logit
    frozen = True
    _latest: tuple[list[Item], Tensor] | None = None  # an evaluation asks for the same catalog again and again

    @abstractmethod
    def frames(self, video: Video, window: Window) -> Frames: ...

    @abstractmethod
    def count(self, text: str) -> int:
        """Its tokens."""

    @abstractmethod
    def words(self, texts: Sequence[str]) -> Tensor:
        """(len(texts), D): a cheap summary of each utterance, for the selector."""

    @abstractmethod
    def video(self, frames: Frames, speech: Sequence[Utterance]) -> Encoded: ...

    @abstractmethod
    def product(self, item: Item) -> Tensor:
        """(D,), a unit vector of its image and title."""

    @abstractmethod
    def texts(self, texts: Sequence[str]) -> Tensor:
        """(len(texts), D) unit vectors."""

    def logits(self, frames: Tensor, conditions: Tensor, products: bool) -> Tensor:
        """(Q, T): how well each of the unit vectors `frames` (T, D) matches each condition (Q, D)."""
        return conditions @ frames.T / self.temperature

    def catalog(self, items: Sequence[Item]) -> Tensor:
        """(len(items), D). A row is known by its content, so only new and changed rows are encoded."""
        if self._latest and self._latest[0] == items:
            return self._latest[1]
        contents = [item.content for item in items]
        rows, cache = dict(zip(contents, items)), Cache("products", VERSION, self.fingerprint) if self.frozen else None
        with torch.no_grad():
            found = features(
                cache, contents, lambda new: (self.product(rows[c]) for c in new), torch.float32, "product"
            )
        if self.frozen and (not self._latest or len(items) >= len(self._latest[0])):
            self._latest = list(items), found
        return found


def spans_of(frames: Frames, speech: Sequence[Utterance]) -> Tensor:
    """(T + U, 2) seconds from the window's start: the frames', then the utterances'."""
    spans = [*zip(frames.edges, frames.edges[1:]), *(each[:2] for each in speech)]
    return (torch.tensor(spans, dtype=torch.float64).clamp(frames.edges[0], frames.edges[-1]) - frames.edges[0]).float()
