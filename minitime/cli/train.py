"""Train a model by a recipe. This version has no recipes; its default model needs no training."""

from argparse import ArgumentParser, Namespace

from minitime.cli.options import add_device_arguments
from minitime.types import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe")
    add_device_arguments(parser)


def run(args: Namespace) -> None:
    raise InputError(f"no recipe named {args.recipe!r}: this version cannot train; use infer or eval")
