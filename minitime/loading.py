"""From the name of a model to the grounder that runs it."""

import logging
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from minitime.answering import Answerer
from minitime.backbones.backbone import FAMILIES, Backbone
from minitime.backbones.config import read_config
from minitime.backbones.siglip import Siglip
from minitime.device import choose_device, choose_dtype, enough_memory
from minitime.fields import share_out
from minitime.files.hub import Source
from minitime.files.run import CARD, read_card
from minitime.grounder import Grounder
from minitime.layers import adapter as peft
from minitime.presets import PRESETS, SMOLVLM
from minitime.similarity import Similarity
from minitime.types import InputError
from minitime.unipro import settings as unipro
from minitime.unipro.dual import DualEncoder
from minitime.unipro.joint import JointEncoder
from minitime.unipro.model import UniPro
from minitime.unipro.parts import Parts, load_parts
from minitime.unitime import settings as unitime
from minitime.unitime.model import UniTime

log = logging.getLogger("minitime")


class Placing(NamedTuple):
    device: str | None = None
    dtype: str | None = None
    int8: bool = False  # a chat model's decoder is kept in 8 bits


class Files(NamedTuple):
    base: Source
    trained: Source | None  # an adapter, or the folder of a training run
    card: dict[str, Any]  # of that run; empty if it was not one of ours

    def settings(self, method: str) -> dict[str, Any]:
        """Those that it was trained with, if that was for this method."""
        return self.card["settings"] if self.card.get("recipe", "").startswith(method) else {}


def find(model: str | Path, adapter: str | Path | None) -> Files:
    name, own = PRESETS.get(model, (model, None)) if isinstance(model, str) else (model, None)
    base, trained = Source(name), Source(own) if own else None
    if base.has(CARD):
        base, trained = Source(read_card(base.file(CARD))["base"]), base
    elif base.has(peft.CONFIG) and not base.has("config.json"):
        raise InputError(f"{model}: is an adapter; give it as --adapter, with its base model as --model")
    if adapter is not None:
        if trained:
            raise InputError(f"{model}: has an adapter already; give its base, {base.name}, as the model")
        trained = Source(adapter)
    return Files(base, trained, read_card(trained.file(CARD)) if trained and trained.has(CARD) else {})


def load_base(files: Files, placing: Placing, frozen: bool = False) -> Backbone | Similarity:
    """SigLIP, or a chat model, whose adapter stays trainable unless it is `frozen`."""
    where = choose_device(placing.device)
    precision, kind = choose_dtype(where, placing.dtype), str(read_config(files.base).get("model_type"))
    lora = files.trained if files.trained and (not files.settings("unipro") or files.trained.has(peft.CONFIG)) else None
    base: Backbone | Siglip
    if kind in FAMILIES:
        base = Backbone(files.base, where, precision, lora, placing.int8)
        if frozen:
            base.freeze()
    elif kind != "siglip":
        raise InputError(f"{files.base.name}: the type {kind!r} is not supported; use siglip, {', '.join(FAMILIES)}")
    elif placing.int8:
        raise InputError(f"{files.base.name}: only a chat model's decoder is kept in 8 bits; leave out int8")
    elif lora:
        raise InputError(f"{files.base.name}: does not take an adapter; give a chat model, or leave the adapter out")
    else:
        base = Siglip(files.base, where, precision)
    if files.trained and files.card.get("base_weights", base.weights) != base.weights:
        log.warning(f"{files.trained.name}: was trained on other weight files than those of {files.base.name}")
    return base if isinstance(base, Backbone) else Similarity(base)


def load_unipro(files: Files, base: Backbone | Similarity, given: Mapping[str, Any]) -> UniPro:
    usual = unipro.DUAL if isinstance(base, Similarity) else unipro.SMALL if base.family.small else unipro.Settings()
    settings = usual.changed(files.settings("unipro")).changed(given)
    encoder = DualEncoder(base, settings) if isinstance(base, Similarity) else JointEncoder(base, settings)
    parts = Parts(encoder.width)
    if files.trained and files.settings("unipro"):
        parts = load_parts(files.trained, files.card, encoder.width).to(encoder.device)
    return UniPro(encoder, parts, settings)


@enough_memory()
def load_grounder(files: Files, answerer: str | Path | None, placing: Placing, given: Mapping[str, Any]) -> Grounder:
    """Questions go to the `answerer`: by default the model's own base without its adapter, or else SmolVLM2."""
    base = load_base(files, placing, frozen=True)

    def load_answerer() -> Answerer:
        if answerer or not isinstance(base, Backbone):
            chat = load_base(find(answerer or SMOLVLM, None), placing, frozen=True)
        else:
            chat = load_base(Files(files.base, None, {}), placing, frozen=True) if base.change else base
        if not isinstance(chat, Backbone):
            raise InputError(f"{answerer}: is no chat model, so it cannot answer; give one, like {SMOLVLM}")
        return Answerer(chat)

    grounder = assemble(files, base, given)
    grounder.answerer = cache(load_answerer)
    return grounder


def assemble(files: Files, base: Backbone | Similarity, given: Mapping[str, Any]) -> Grounder:
    grounder: Grounder
    if files.settings("unipro"):
        return load_unipro(files, base, *share_out(given, unipro.Settings))
    if isinstance(base, Similarity):
        grounder, [for_products] = base, share_out(given, unipro.Settings)
    else:
        own, for_products = share_out(given, unitime.Settings, unipro.Settings)
        usual = (unitime.SMALL if base.family.small else unitime.Settings()).changed(files.settings("unitime"))
        grounder = UniTime(base, unitime.fit(usual, own, base.decoder.config.context, base.native))
    if not files.settings("unitime"):
        grounder.products = load_unipro(files, base, for_products)
    else:
        share_out(for_products)
    return grounder
