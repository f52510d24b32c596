"""What every model that answers "when does this happen?" offers, and the checks that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from minitime.answering import Answerer, evidence
from minitime.device import enough_memory
from minitime.files.catalog import Item, read_catalog
from minitime.files.disk import user_encoding
from minitime.files.transcript import Utterance, read_transcript, subtitle_track
from minitime.files.video import Video
from minitime.metrics import moved
from minitime.queries import clean_options, clean_queries
from minitime.types import MAX_MOMENTS, MAX_PRODUCTS, Answer, InputError, Product, Result

File = str | Path


class Grounder(ABC):
    fingerprint: str  # changes with the weights, precision and settings
    products: Any = None  # the UniPro model that answers `identify`, if this one has an encoder for that
    answerer: Callable[[], Answerer]  # gives the chat model for `ask`, which is loaded at its first use

    @enough_memory()
    def ground(
        self,
        video: File | Video,
        queries: str | Iterable[str],
        top: int = MAX_MOMENTS,
        transcript: File | None = None,
        encoding: str | None = None,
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
            self.products.search(video, distinct, speech_of(video, transcript, encoding))
            if self.hears
            else self.search(video, distinct)
        )
        results = dict(zip(distinct, found, strict=True))
        return [replace(results[c], query=q, moments=results[c].moments[:top]) for q, c in zip(queries, cleaned)]

    @enough_memory()
    def ask(self, video: File | Video, question: str, options: Iterable[str] = ()) -> Answer:
        """Ground the question, then let a chat model answer it from that stretch: freely, or among `options`."""
        [cleaned], choices = clean_queries([question], "question"), clean_options(options)
        video = video if isinstance(video, Video) else Video(video)
        [result] = self.ground(video, [question])
        window = evidence(result, video)
        return Answer(question, *self.answerer().answer(video, window, cleaned, choices), window, result)

    @enough_memory()
    def identify(
        self,
        video: File | Video,
        catalog: File | Sequence[Item],
        transcript: File | None = None,
        top: int = MAX_MOMENTS,
        products: int = MAX_PRODUCTS,
        encoding: str | None = None,
    ) -> list[Product]:
        """The likeliest `products` of a catalog, best first, each with its `top` best moments."""
        check_top(top)
        if products < 1:
            raise InputError(f"products is {products}; ask for at least one")
        model = self.identifier()
        with user_encoding(encoding):
            items = read_catalog(catalog) if isinstance(catalog, str | Path) else catalog
        video = video if isinstance(video, Video) else Video(video)
        ranked = model.rank(video, items, speech_of(video, transcript, encoding), products)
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


def speech_of(video: Video, transcript: File | None, encoding: str | None = None) -> list[Utterance]:
    """What is said in a video: by the transcript, or else by its own subtitles, or else nothing."""
    with user_encoding(encoding):
        speech = subtitle_track(video.path) or [] if transcript is None else read_transcript(transcript)
    if video.pieces:
        return sorted(Utterance(*window, each.text) for each in speech for window in moved([each[:2]], video.pieces))
    if transcript is not None and speech and speech[0].start >= video.duration:
        cause = f"starts at {speech[0].start:g} s, after the end of {video.path} ({video.duration:g} s)"
        raise InputError(f"{transcript}: {cause}; give this video's transcript, with times from its start")
    return speech
