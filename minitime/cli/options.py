"""The options that the commands share."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, NoReturn

import minitime

if TYPE_CHECKING:
    from minitime.grounder import Grounder


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise minitime.InputError(f"{message}; see {self.prog} --help")


def add_device_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cuda, cuda:N, mps or cpu (default: the first of these that exists)")
    parser.add_argument(
        "--dtype", choices=["float32", "bfloat16", "float16"], help="default: bfloat16 where native, else float32"
    )


def add_model_arguments(parser: ArgumentParser) -> None:
    what = f"a preset ({', '.join(minitime.PRESETS)}), a hub id or a folder (default: %(default)s)"
    parser.add_argument("--model", default=minitime.DEFAULT_MODEL, help=what)
    add_device_arguments(parser)


def load_model(args: Namespace) -> "Grounder":
    return minitime.load(args.model, device=args.device, dtype=args.dtype)
