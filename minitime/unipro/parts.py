"""What UniPro adds to an encoder, and how a checkpoint stores it: the selector of stage II, the head of stage III."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from minitime.files import safetensors
from minitime.files.cache import digest
from minitime.files.hub import Source
from minitime.layers.adapter import OURS, TENSORS
from minitime.layers.weights import load_weights
from minitime.unipro.curve import CurveHead
from minitime.unipro.head import TokenHead
from minitime.unipro.selector import Selector
from minitime.unipro.settings import Design


class Parts(nn.Module):
    fingerprint = ""

    def __init__(self, width: int, selector: bool = False, design: Design | None = None) -> None:
        super().__init__()
        self.selector = Selector(width) if selector else None
        self.design, self.separate = design, not design or design.separate
        self.head = None if design is None else CurveHead(design) if design.curve else TokenHead(design, width)

    def tensors(self) -> dict[str, Tensor]:
        return {OURS + name: tensor for name, tensor in self.state_dict().items()}


def load_parts(source: Source, card: Mapping[str, Any], width: int) -> Parts:
    parts = Parts(width, bool(card.get("selector")), Design().changed(card["head"]) if card.get("head") else None)
    tensors = safetensors.read(path := source.file(TENSORS))[0]
    load_weights(
        parts, {name: each for name, each in tensors.items() if name.startswith(OURS)}, [("^", OURS)], str(path)
    )
    parts.fingerprint = digest(path)
    return parts
