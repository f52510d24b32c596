"""What tells one family of chat models from another, as data."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from minitime.backbones.vision import VisionEncoder
from minitime.layers.weights import Renames


class Template(NamedTuple):
    """The fixed text of a conversation. Only here are control tokens read as such."""

    opening: str  # up to the first user's words
    user: str  # before a later user's words
    assistant: str  # the prompt to answer
    lead: str  # what an answer starts with
    stop: str  # the token that ends a turn; a line break follows it
    before_vision: str
    after_vision: str
    before_embedding: str  # around an input whose last token is to stand for all of it
    after_embedding: str


class Family(NamedTuple):
    vision: Callable[[dict[str, Any], dict[str, Any], int], VisionEncoder]  # from config, image settings and D
    names: Callable[[Collection[str]], Renames]  # for a file that has these tensor names
    template: Template
    decoder: dict[str, bool]  # the options of `decoder_config` that its config does not state
    frame_label: str = (
        ""  # before each step of a plain video, with {number}, {time} or {clock}; none if it is one block
    )
    small: bool = False  # its default settings are for a CPU, not the papers'
