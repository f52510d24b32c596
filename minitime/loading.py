"""From the name of a model to the grounder that runs it."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from minitime.backbones.backbone import FAMILIES, Backbone
from minitime.backbones.config import read_config
from minitime.backbones.siglip import Siglip
from minitime.device import choose_device, choose_dtype
from minitime.files.hub import Source
from minitime.files.run import CARD, read_card
from minitime.grounder import Grounder
from minitime.layers import adapter as peft
from minitime.presets import PRESETS
from minitime.similarity import Similarity
from minitime.types import InputError
from minitime.unitime.model import UniTime
from minitime.unitime.settings import NATIVE, Settings, fit

log = logging.getLogger("minitime")


class Parts(NamedTuple):
    base: Source
    adapter: Source | None
    card: dict[str, Any]  # of the run that made the adapter; empty if that was not one of ours


def find(model: str | Path, adapter: str | Path | None) -> Parts:
    name, own = PRESETS.get(model, (model, None)) if isinstance(model, str) else (model, None)
    base, lora = Source(name), Source(own) if own else None
    if base.has(CARD):
        base, lora = Source(read_card(base.file(CARD))["base"]), base
    elif base.has(peft.CONFIG) and not base.has("config.json"):
        raise InputError(f"{model}: is an adapter; give it as --adapter, with its base model as --model")
    if adapter is not None:
        if lora:
            raise InputError(f"{model}: has an adapter already; give its base, {base.name}, as the model")
        lora = Source(adapter)
    return Parts(base, lora, read_card(lora.file(CARD)) if lora and lora.has(CARD) else {})


def load_backbone(parts: Parts, device: str | None, dtype: str | None) -> Backbone:
    where = choose_device(device)
    backbone = Backbone(parts.base, where, choose_dtype(where, dtype), parts.adapter)
    if parts.adapter and parts.card.get("base_weights", backbone.weights) != backbone.weights:
        log.warning(f"{parts.adapter.name}: was trained on other weight files than those of {parts.base.name}")
    return backbone


def load_grounder(
    model: str | Path, adapter: str | Path | None, device: str | None, dtype: str | None, given: Mapping[str, Any]
) -> Grounder:
    where = choose_device(device)
    parts = find(model, adapter)
    if (kind := read_config(parts.base).get("model_type")) == "siglip":
        if parts.adapter or given:
            option = "an adapter" if parts.adapter else f"the setting {next(iter(given))}"
            raise InputError(f"{model}: does not take {option}, which is for UniTime; leave it out or change the model")
        return Similarity(Siglip(parts.base, where, choose_dtype(where, dtype)))
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise InputError(f"{parts.base.name}: the type {kind!r} is not supported; use siglip, {', '.join(FAMILIES)}")
    backbone = load_backbone(parts, device, dtype)
    native = bool(backbone.network.vision.native)
    defaults = (NATIVE if native else Settings()).changed(parts.card.get("settings", {}))
    settings = fit(defaults, given, backbone.decoder.config.context, native)
    if not parts.adapter:
        log.warning(f"{model}: has no adapter; a chat model that was not trained to ground mostly guesses")
    backbone.freeze()
    return UniTime(backbone, settings)
