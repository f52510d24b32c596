"""The options that the commands share."""

import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import minitime
from minitime.fields import Checked
from minitime.presets import DEFAULT_MODEL, PRESETS
from minitime.unipro import settings as unipro
from minitime.unitime.settings import Settings

if TYPE_CHECKING:
    from minitime.grounder import Grounder


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise minitime.InputError(f"{message}; see {self.prog} --help")


def add_settings(parser: ArgumentParser, title: str, *kinds: type[Checked]) -> None:
    """A flag for each field that has none yet. The defaults depend on the model, so the flags have none."""
    group, names = parser.add_argument_group(title), parser.get_default("setting_names") or []
    for field in (field for each in kinds for field in fields(each) if field.name not in names):
        kind, choices = type(field.default), field.metadata["choices"]
        how: dict[str, Any] = {"action": BooleanOptionalAction} if kind is bool else {"type": kind}
        how |= {"choices": choices} if choices else {"metavar": "N"} if kind in (int, float) else {}
        group.add_argument(f"--{field.name.replace('_', '-')}", help=field.metadata["help"], **how)
        names.append(field.name)
    parser.set_defaults(setting_names=names)


def given(args: Namespace) -> dict[str, Any]:
    """The settings that the user chose."""
    return {name: value for name in args.setting_names if (value := getattr(args, name)) is not None}


def add_model_arguments(parser: ArgumentParser, default: str | None = DEFAULT_MODEL) -> None:
    what = f"a preset ({', '.join(PRESETS)}), a hub id or a folder (default: {default or 'by the recipe'})"
    parser.add_argument("--model", default=default, help=what)
    parser.add_argument("--adapter", help="a LoRA adapter for a chat model, in peft's layout: a hub id or a folder")
    parser.add_argument("--device", help="cuda, cuda:N, mps or cpu (default: the first of these that exists)")
    parser.add_argument(
        "--dtype", choices=["float32", "bfloat16", "float16"], help="default: bfloat16 where native, else by the device"
    )
    if default:  # not in training
        parser.add_argument("--int8", action="store_true", help="keep a chat model's decoder in 8 bits: less memory")
        parser.add_argument("--answerer", help="the chat model for questions (default: the base model, or SmolVLM2)")
    add_settings(parser, "UniTime (the defaults depend on the model; see docs/unitime.md)", Settings)
    add_settings(parser, "UniPro (see docs/unipro.md)", unipro.Settings)


def add_report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write a page with timelines and a player"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace clips or a page that exist")


def load_model(args: Namespace) -> "Grounder":
    options = {name: getattr(args, name) for name in ("adapter", "device", "dtype", "int8", "answerer")}
    return minitime.load(args.model, **options, **given(args))


def all_processes() -> AbstractContextManager[None]:
    """Under torchrun, work together with the other processes."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        return nullcontext()
    from minitime.processes import joined

    return joined()


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ
