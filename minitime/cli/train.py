"""Train a model by a recipe. The same command goes on with a run that was stopped; torchrun spreads it over GPUs."""

import json
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from minitime.cli.options import add_model_arguments, add_settings, all_processes, given, is_first_process
from minitime.fields import share_out
from minitime.presets import DEFAULT_MODEL, SMOLVLM
from minitime.schedule import Schedule
from minitime.types import InputError
from minitime.unipro import settings as unipro
from minitime.unitime.options import Options
from minitime.unitime.settings import Settings

RECIPES: dict[str, Any] = {  # the model that each starts from by default, and the settings that it takes
    "unitime": (SMOLVLM, (Settings, Options, Schedule)),
    "unipro-align": (SMOLVLM, (unipro.Settings, unipro.Align, Schedule)),
    "unipro-speech": (SMOLVLM, (unipro.Settings, unipro.Align, Schedule)),
    "unipro-moments": (DEFAULT_MODEL, (unipro.Settings, unipro.Design, unipro.Moments, Schedule)),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", choices=RECIPES)
    files: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "default": [], "metavar": "FILE"}
    parser.add_argument("--data", required=True, help="annotations to train on; several files are mixed", **files)
    parser.add_argument("--val", help="to validate on (default: a tenth of the videos)", **files)
    folders = files | {"metavar": "DIR", "help": "the folder of all videos, or one for each file of --data"}
    parser.add_argument("--videos", required=True, **folders)
    parser.add_argument("--catalog", type=Path, metavar="FILE", help="the products that the annotations name")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, later given as --model")
    add_model_arguments(parser, None)
    add_settings(parser, "the loop (for all defaults see docs/training.md)", Schedule)
    add_settings(parser, "the unitime recipe; UniPro's take those of LoRA, negatives and splice too", Options)
    add_settings(parser, "UniPro's recipes", unipro.Align, unipro.Design, unipro.Moments)


def huge_pages() -> dict[str, str]:
    """torch's switch for them, read at its first tensor. Small pages cost a step on a CPU a sixth of its time."""
    return {"THP_MEM_ALLOC_ENABLE": "1"} if Path("/sys/kernel/mm/transparent_hugepage").exists() else {}


def run(args: Namespace) -> None:
    (usual, kinds), chosen = RECIPES[args.recipe], given(args)
    settings = share_out(chosen, *kinds)[0]
    if args.catalog and args.recipe == "unitime":
        raise InputError("the unitime recipe takes no catalog; leave it out")
    for name, value in huge_pages().items():
        os.environ.setdefault(name, value)

    from minitime import loading, processes
    from minitime.backbones.backbone import Backbone
    from minitime.device import enough_memory
    from minitime.files.catalog import read_catalog
    from minitime.files.dataset import read_data
    from minitime.training import train
    from minitime.unipro.align import AlignRecipe
    from minitime.unipro.localise import MomentsRecipe
    from minitime.unitime.recipe import UniTimeRecipe

    recipe: Any
    with all_processes(), enough_memory():
        items = read_catalog(args.catalog) if args.catalog else []
        data, val = read_data(args.data, args.val, args.videos, {item.id for item in items} or None)
        files = loading.find(args.model or usual, args.adapter)
        base = loading.load_base(files, loading.Placing(args.device, args.dtype))
        if args.recipe != "unitime":
            kind = MomentsRecipe if args.recipe == "unipro-moments" else AlignRecipe
            rest = {name: value for name, value in chosen.items() if name not in settings}
            recipe = kind(args.recipe, loading.load_unipro(files, base, settings), data, val, items, args.out, rest)
        elif isinstance(base, Backbone):
            recipe = UniTimeRecipe(base, data, val, args.out, files.settings("unitime") | chosen)
        else:
            raise InputError(
                f"{args.model}: is no chat model, which the unitime recipe needs; give one, like {SMOLVLM}"
            )
        processes.once(recipe.run.check)
        recipe.encode()
        best = train(recipe, recipe.schedule, recipe.run)
    if is_first_process():
        print(json.dumps({"model": str(args.out), **best}))
