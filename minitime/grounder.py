"""What every model that answers "when does this happen?" offers, and the checks that they share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from minitime.files.video import Video
from minitime.queries import clean_queries
from minitime.types import MAX_MOMENTS, InputError, Result


class Grounder(ABC):
    fingerprint: str  # changes with the weights, precision and settings

    def ground(self, video: str | Path | Video, queries: str | Iterable[str], top: int = MAX_MOMENTS) -> list[Result]:
        """A result for each query, in order, with its `top` best moments."""
        queries = [queries] if isinstance(queries, str) else list(queries)
        cleaned = clean_queries(queries)
        if top < 1:
            raise InputError(f"top is {top}; ask for at least one moment")
        video = video if isinstance(video, Video) else Video(video)
        distinct = list(dict.fromkeys(cleaned))
        results = dict(zip(distinct, self.search(video, distinct) if distinct else [], strict=True))
        return [replace(results[c], query=q, moments=results[c].moments[:top]) for q, c in zip(queries, cleaned)]

    @abstractmethod
    def search(self, video: Video, queries: list[str]) -> list[Result]:
        """A result for each of these clean, distinct queries."""
