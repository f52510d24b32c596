"""Train a model by a recipe. The same command goes on with a run that was stopped; torchrun spreads it over GPUs."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from minitime.cli.options import add_model_arguments, add_settings, all_processes, given, is_first_process
from minitime.presets import SMOLVLM
from minitime.schedule import Schedule
from minitime.unitime.options import Options
from minitime.unitime.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", choices=["unitime"])
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="annotations to train on")
    parser.add_argument("--val", type=Path, metavar="FILE", help="to validate on (default: a tenth of the videos)")
    parser.add_argument("--videos", type=Path, required=True, metavar="DIR", help="the folder of both files' videos")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, later given as --model")
    add_model_arguments(parser, SMOLVLM)
    add_settings(parser, "the loop (for the defaults see docs/training.md)", Schedule)
    add_settings(parser, "the unitime recipe", Options)


def run(args: Namespace) -> None:
    chosen = {"settings": given(args, Settings), "options": given(args, Options), "schedule": given(args, Schedule)}
    Options(**chosen["options"]), Schedule(**chosen["schedule"])  # a wrong number should not wait for the data

    from minitime import loading, processes
    from minitime.training import train
    from minitime.unitime.recipe import UniTimeRecipe, read_data

    with all_processes():
        data, val = read_data(args.data, args.val, args.videos)
        parts = loading.find(args.model, args.adapter)
        chosen["settings"] = parts.card.get("settings", {}) | chosen["settings"]
        recipe = UniTimeRecipe(loading.load_backbone(parts, args.device, args.dtype), data, val, args.out, chosen)
        processes.once(recipe.run.check)
        recipe.encode()
        best = train(recipe, recipe.schedule, recipe.run)
    if is_first_process():
        print(json.dumps({"model": str(args.out), **best}))
