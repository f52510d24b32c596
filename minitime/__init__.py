"""minitime: give it a video and a sentence, and it says when that happens.

results = minitime.load().ground("talk.mp4", ["a slide with a chart", "applause"])
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from minitime.presets import DEFAULT_MODEL
from minitime.types import Answer, InputError, Moment, Product, Result

if TYPE_CHECKING:
    from minitime.grounder import Grounder

__version__ = "0.1.0"
__all__ = ["Answer", "InputError", "Moment", "Product", "Result", "load"]


def load(
    model: str | Path = DEFAULT_MODEL,
    *,
    adapter: str | Path | None = None,
    device: str | None = None,
    dtype: str | None = None,
    int8: bool = False,
    answerer: str | Path | None = None,
    **settings: Any,
) -> "Grounder":
    """A model by the name of a preset, a hub id or a folder. Device and dtype default to the best at hand.

    A chat model runs UniTime, and takes a LoRA `adapter` and the `settings` of `minitime.unitime.settings`.
    With `int8` its decoder's weights take 8 bits each. The `answerer` is the chat model that `ask` uses.
    """
    from minitime.loading import Placing, find, load_grounder  # here, so that --help does not wait for torch

    return load_grounder(find(model, adapter), answerer, Placing(device, dtype, int8), settings)
