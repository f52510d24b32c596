"""The options that the commands share."""

import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from typing import TYPE_CHECKING, Any, NoReturn

import minitime
from minitime.fields import Checked
from minitime.presets import DEFAULT_MODEL, PRESETS
from minitime.unitime.settings import Settings

if TYPE_CHECKING:
    from minitime.grounder import Grounder


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise minitime.InputError(f"{message}; see {self.prog} --help")


def add_settings(parser: ArgumentParser, title: str, settings: type[Checked]) -> None:
    """A flag for each field. The defaults depend on the model, so the flags have none."""
    group = parser.add_argument_group(title)
    for field in fields(settings):
        kind, choices = type(field.default), field.metadata["choices"]
        how: dict[str, Any] = {"action": BooleanOptionalAction} if kind is bool else {"type": kind}
        how |= {"choices": choices} if choices else {"metavar": "N"} if kind in (int, float) else {}
        group.add_argument(f"--{field.name.replace('_', '-')}", help=field.metadata["help"], **how)


def given(args: Namespace, settings: type[Checked]) -> dict[str, Any]:
    return {field.name: value for field in fields(settings) if (value := getattr(args, field.name)) is not None}


def add_model_arguments(parser: ArgumentParser, default: str = DEFAULT_MODEL) -> None:
    what = f"a preset ({', '.join(PRESETS)}), a hub id or a folder (default: %(default)s)"
    parser.add_argument("--model", default=default, help=what)
    parser.add_argument("--adapter", help="a LoRA adapter for a chat model, in peft's layout: a hub id or a folder")
    parser.add_argument("--device", help="cuda, cuda:N, mps or cpu (default: the first of these that exists)")
    parser.add_argument(
        "--dtype", choices=["float32", "bfloat16", "float16"], help="default: bfloat16 where native, else float32"
    )
    add_settings(parser, "UniTime (the defaults depend on the model; see docs/unitime.md)", Settings)


def load_model(args: Namespace) -> "Grounder":
    settings = given(args, Settings)
    return minitime.load(args.model, adapter=args.adapter, device=args.device, dtype=args.dtype, **settings)


def all_processes() -> AbstractContextManager[None]:
    """Under torchrun, work together with the other processes."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        return nullcontext()
    from minitime.processes import joined

    return joined()


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0" or "WORLD_SIZE" not in os.environ
