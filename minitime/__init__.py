"""minitime: give it a video and a sentence, and it says when that happens.

results = minitime.load().ground("talk.mp4", ["a slide with a chart", "applause"])
"""

from pathlib import Path
from typing import TYPE_CHECKING

from minitime.types import InputError, Moment, Result

if TYPE_CHECKING:
    from minitime.grounder import Grounder

__version__ = "0.1.0"
__all__ = ["InputError", "Moment", "Result", "load"]

DEFAULT_MODEL = "siglip2"
PRESETS = {"siglip2": "google/siglip2-base-patch16-224"}


def load(model: str | Path = DEFAULT_MODEL, *, device: str | None = None, dtype: str | None = None) -> "Grounder":
    """A model by the name of a preset, a hub id or a folder. Device and dtype default to the best at hand."""
    # Imported here, so that --help and scoring a file do not wait for torch.
    from minitime.backbones.siglip import Siglip
    from minitime.device import choose_device, choose_dtype
    from minitime.files.hub import Source
    from minitime.similarity import Similarity

    where = choose_device(device)
    precision = choose_dtype(where, dtype)
    return Similarity(Siglip(Source(PRESETS.get(model, model) if isinstance(model, str) else model), where, precision))
