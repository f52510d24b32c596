"""Score a model, or a file of predictions, on QVHighlights-style annotations."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from minitime.cli.options import add_model_arguments, all_processes, is_first_process, load_model
from minitime.evaluation.report import report
from minitime.files.annotations import Annotation, VideoFolder, read_annotations
from minitime.files.cache import fingerprint
from minitime.files.catalog import read_catalog
from minitime.files.disk import cache_folder, read_text
from minitime.files.predictions import parse_predictions
from minitime.types import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("annotations", type=Path, help="JSON Lines with qid, query, vid and relevant_windows")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--videos", type=Path, metavar="DIR", help="run the model on the videos in this folder")
    source.add_argument("--predictions", type=Path, metavar="FILE", help="score this file, in Moment-DETR's format")
    parser.add_argument("--catalog", type=Path, metavar="FILE", help="also score the tasks of rows that name a product")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save and resume predictions here (default: cache)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_model_arguments(parser)


def run(args: Namespace) -> None:
    annotations = read_annotations(args.annotations)
    if path := args.predictions:
        if args.out:
            raise InputError("--out saves a model's predictions; use it with --videos, not with --predictions")
        rows = parse_predictions(read_text(path), path)
        products = any("pred_products" in row for row in rows.values()) or not all(each.asks for each in annotations)
    else:
        if not args.catalog and not all(each.asks for each in annotations):
            raise InputError(f"{args.annotations}: has rows with a product and no query; give their --catalog")
        videos, catalog = VideoFolder(args.videos), read_catalog(args.catalog) if args.catalog else []
        products = bool(catalog)

        from minitime.evaluation.runner import Runner

        with all_processes():
            runner = Runner(load_model(args), videos, catalog)
            path = args.out or default_out(runner.fingerprint, annotations, args.videos)
            if is_first_process():
                print(f"predictions: {path}", file=sys.stderr)
            rows = runner.predict(annotations, path)
    if not is_first_process():
        return
    scores = report(annotations, rows, path, products)
    lines = (f"{name:<20}{value:>8{'.2f' if isinstance(value, float) else ''}}" for name, value in scores.items())
    print(json.dumps(scores) if args.json else "\n".join(lines))


def default_out(model: str, annotations: list[Annotation], videos: Path) -> Path:
    """A file that only this very evaluation resumes. Our own code counts too, since people edit it to experiment."""
    code = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return cache_folder() / "predictions" / f"{fingerprint(model, annotations, str(videos.resolve()), code)}.jsonl"
