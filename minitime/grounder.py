"""What every model that answers "when does this happen?" offers, and the checks that they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from minitime.files.catalog import Item, read_catalog
from minitime.files.transcript import Utterance, read_transcript, subtitle_track
from minitime.files.video import Video
from minitime.queries import clean_queries
from minitime.types import MAX_MOMENTS, MAX_PRODUCTS, InputError, Product, Result

File = str | Path


class Grounder(ABC):
    fingerprint: str  # changes with the weights, precision and settings
    products: Any = None  # the UniPro model that answers `identify`, if this one has an encoder for that

    def ground(
        self, video: File | Video, queries: str | Iterable[str], top: int = MAX_MOMENTS, transcript: File | None = None
    ) -> list[Result]:
        """A result for each query, in order, with its `top` best moments. Only UniPro reads a transcript."""
        queries = [queries] if isinstance(queries, str) else list(queries)
        cleaned = clean_queries(queries)
        check_top(top)
        if transcript is not None and not self.hears:
            raise InputError("this model reads a transcript only with a catalog; leave it out, or use a UniPro model")
        video = video if isinstance(video, Video) else Video(video)
        if not (distinct := list(dict.fromkeys(cleaned))):
            return []
        found = (
            self.products.search(video, distinct, speech_of(video, transcript))
            if self.hears
            else self.search(video, distinct)
        )
        results = dict(zip(distinct, found, strict=True))
        return [replace(results[c], query=q, moments=results[c].moments[:top]) for q, c in zip(queries, cleaned)]

    def identify(
        self,
        video: File | Video,
        catalog: File | Sequence[Item],
        transcript: File | None = None,
        top: int = MAX_MOMENTS,
        products: int = MAX_PRODUCTS,
    ) -> list[Product]:
        """The likeliest `products` of a catalog, best first, each with its `top` best moments."""
        check_top(top)
        if products < 1:
            raise InputError(f"products is {products}; ask for at least one")
        model = self.identifier()
        items = read_catalog(catalog) if isinstance(catalog, str | Path) else catalog
        video = video if isinstance(video, Video) else Video(video)
        ranked = model.rank(video, items, speech_of(video, transcript), products)
        return [replace(product, moments=product.moments[:top]) for product in ranked]

    def identifier(self) -> Any:
        if self.products is None:
            raise InputError(
                "this model was trained for UniTime and cannot rank products; use siglip2 or a UniPro model"
            )
        return self.products

    @property
    def hears(self) -> bool:
        """Whether speech counts for text queries too."""
        return self.products is self

    @abstractmethod
    def search(self, video: Video, queries: list[str]) -> list[Result]:
        """A result for each of these clean, distinct queries."""


def check_top(top: int) -> None:
    if top < 1:
        raise InputError(f"top is {top}; ask for at least one moment")


def speech_of(video: Video, transcript: File | None) -> list[Utterance]:
    """What is said in a video: by the transcript, or else by its own subtitles, or else nothing."""
    if transcript is None:
        return subtitle_track(video.path) or []
    speech = read_transcript(transcript)
    if speech and speech[0].start >= video.duration:
        cause = f"starts at {speech[0].start:g} s, after the end of {video.path} ({video.duration:g} s)"
        raise InputError(f"{transcript}: {cause}; give this video's transcript, with times from its start")
    return speech
