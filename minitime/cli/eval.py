"""Score a model, or a file of predictions, on annotations."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from minitime.cli.options import add_model_arguments, add_report_arguments, all_processes, is_first_process, load_model
from minitime.display.page import check_target, write_page
from minitime.display.terminal import printable
from minitime.evaluation.difficulty import breakdown
from minitime.evaluation.mistakes import worst_first
from minitime.evaluation.probes import PROBES, Probes
from minitime.evaluation.report import report
from minitime.evaluation.rewrites import Rewriter, read_rewrites
from minitime.files.annotations import Annotation, read_annotations
from minitime.files.cache import fingerprint
from minitime.files.catalog import read_catalog
from minitime.files.disk import cache_folder, read_text
from minitime.files.folder import VideoFolder
from minitime.files.predictions import Row, parse_predictions
from minitime.types import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("annotations", type=Path, help="JSON Lines, a published data set's file, or a CSV")
    parser.add_argument("--videos", type=Path, metavar="DIR", help="run the model on the videos in this folder")
    parser.add_argument("--predictions", type=Path, metavar="FILE", help="or score this file, in Moment-DETR's format")
    parser.add_argument("--catalog", type=Path, metavar="FILE", help="also score the tasks of rows that name a product")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save and resume predictions here (default: cache)")
    parser.add_argument("--probe", action="append", default=[], choices=PROBES, help="also run this; may be repeated")
    parser.add_argument("--rewrites", type=Path, metavar="FILE", help="objects and paraphrases for the probes")
    parser.add_argument("--breakdown", action="store_true", help="also by query type, moments and product likeness")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_report_arguments(parser)
    add_model_arguments(parser)


def run(args: Namespace) -> None:
    if not args.videos and not args.predictions:
        raise InputError("one of --videos and --predictions is required; see minitime eval --help")
    if args.predictions and (args.out or args.probe or (args.videos and not args.report)):
        raise InputError("--predictions runs no model, so it takes no --out or --probe, and --videos only for --report")
    if args.report:
        check_target(args.report, args.overwrite)
        if args.out and args.out.resolve() == args.report.resolve():
            raise InputError(f"{args.out}: is both --out and --report; give each its own file")
    annotations, videos = read_annotations(args.annotations), args.videos and VideoFolder(args.videos)
    if path := args.predictions:
        rows, probed = parse_predictions(read_text(path), path), dict[str, float]()
        products = any("pred_products" in row for row in rows.values()) or not all(each.asks for each in annotations)
    else:
        (path, rows, probed), products = predict(args, annotations, videos), bool(args.catalog)
    if not is_first_process():
        return
    scores = report(annotations, rows, path, products) | probed
    scores |= breakdown(annotations, rows, products) if args.breakdown else {}
    width = max(map(len, scores))
    lines = (f"{printable(n):<{width}}{v:>9{'.2f' if isinstance(v, float) else ''}}" for n, v in scores.items())
    print(json.dumps(scores) if args.json else "\n".join(lines), flush=True)
    if args.report:
        entries = worst_first(annotations, rows, videos.get if videos else lambda vid: None)
        write_page(args.report, f"{args.annotations.name}, worst first", scores, entries)
        print(f"report: {args.report}", file=sys.stderr)


def predict(
    args: Namespace, annotations: list[Annotation], videos: VideoFolder
) -> tuple[Path, dict[str, Row], dict[str, float]]:
    """The file of predictions, its rows, and the probes' scores. Each probe has a file of its own in the cache."""
    if not args.catalog and not all(each.asks for each in annotations):
        raise InputError(f"{args.annotations}: has rows with a product and no query; give their --catalog")
    catalog, rewrites = (
        read_catalog(args.catalog) if args.catalog else [],
        args.rewrites and read_rewrites(args.rewrites),
    )

    from minitime.evaluation.runner import Runner

    with all_processes():
        runner, scores = Runner(model := load_model(args), videos, catalog), dict[str, float]()
        if any(each.options for each in annotations):
            model.answerer()  # a wrong one is refused once, not row by row
        path = args.out or default_out(runner.fingerprint, annotations, args.videos)
        if is_first_process():
            print(f"predictions: {path}", file=sys.stderr)
        rows = runner.predict(annotations, path)

        def again(derived: list[Annotation]) -> dict[str, Row]:
            return runner.predict(derived, default_out(runner.fingerprint, derived, args.videos))

        for name in args.probe:
            margin = getattr(getattr(model, "settings", None), "margin", 0)
            scores |= getattr(Probes(annotations, rows, again, Rewriter(rewrites, model.answerer), margin), name)()
    return path, rows, scores


def default_out(model: str, annotations: list[Annotation], videos: Path) -> Path:
    """A file that only this very evaluation resumes. Our own code counts too, since people edit it to experiment."""
    code = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return cache_folder() / "predictions" / f"{fingerprint(model, annotations, str(videos.resolve()), code)}.jsonl"
