"""Say when each query happens in a video, which products of a catalog it shows, or the answer to a question."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minitime.cli.options import add_model_arguments, add_report_arguments, load_model
from minitime.display.page import Entry, check_target, write_page
from minitime.display.terminal import clock, describe, describe_answer, heading
from minitime.files.catalog import read_catalog
from minitime.queries import clean_options, clean_queries
from minitime.types import MAX_MOMENTS, MAX_PRODUCTS, InputError, Product, Result, to_json

if TYPE_CHECKING:
    from minitime.files.video import Video


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("video")
    parser.add_argument("queries", nargs="*", metavar="query", help="what to look for, in quotes")
    parser.add_argument("--catalog", metavar="FILE", help="rank these products: CSV or JSON Lines of id, title, image")
    parser.add_argument("--transcript", metavar="FILE", help="SRT, WebVTT or Whisper JSON (default: the video's own)")
    parser.add_argument("--ask", metavar="QUESTION", help="find the evidence for a question, and answer it")
    parser.add_argument("--options", nargs="+", default=[], metavar="OPTION", help="the answers to choose from")
    parser.add_argument("--top", type=int, default=5, help=f"moments for each, up to {MAX_MOMENTS} (default: 5)")
    parser.add_argument(
        "--products", type=int, help=f"how many to list (default: {MAX_PRODUCTS}) and to cut (default: 1)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--clips", type=Path, metavar="DIR", help="cut out the moments of what is found, with sound")
    add_report_arguments(parser)
    add_model_arguments(parser)


def check(args: Namespace) -> None:
    """All that can be checked before a model is loaded."""
    from minitime.files.packets import open_video

    if [bool(args.queries), bool(args.catalog), args.ask is not None].count(True) != 1:
        raise InputError("one is required: query, --catalog or --ask, and only one; see minitime infer --help")
    if args.transcript if args.ask else args.options and args.ask is None:
        raise InputError("--ask takes --options, and no --transcript; see minitime infer --help")
    clean_queries(args.queries)
    clean_queries([] if args.ask is None else [args.ask], "question")
    clean_options(args.options)
    if args.top < 1:
        raise InputError(f"--top is {args.top}; ask for at least one moment")
    if args.report:
        check_target(args.report, args.overwrite)
    if args.clips and args.clips.exists() and not args.clips.is_dir():
        raise InputError(f"{args.clips}: is a file; give --clips a folder")
    if not any(Path(name).is_dir() for name in (args.model, args.adapter) if name):  # a download may be next
        open_video(Path(args.video).expanduser())[0].close()


def run(args: Namespace) -> None:
    check(args)
    catalog = read_catalog(args.catalog) if args.catalog else []
    model = load_model(args)

    from minitime.files.clips import write_clips
    from minitime.files.video import Video

    video, note = Video(args.video), ""
    answers: Sequence[Product | Result]
    printed: dict[str, Any]
    if args.ask:
        answer = model.ask(video, args.ask, args.options)
        answers = [replace(answer.grounding, moments=answer.grounding.moments[: args.top])]
        printed = {"question": args.ask, "answer": answer.text, "choice": answer.choice, "results": [to_json(*answers)]}
        printed["evidence"] = dict(zip(("start", "end"), answer.evidence))
        text, cuts = describe_answer(answer, video.duration), [(args.ask, answer.evidence)]
        note = f"{answer.text} (from {clock(answer.evidence[0])} to {clock(answer.evidence[1])})"
    else:
        if catalog:
            count = MAX_PRODUCTS if args.products is None else args.products
            answers = products = model.identify(video, catalog, args.transcript, args.top, count)
            named = [(f"{each.id} {each.title}", each.moments) for each in products[: args.products or 1]]
        else:
            answers = results = model.ground(video, args.queries, args.top, args.transcript)
            named = [(each.query, each.moments) for each in results if each.found]
        printed = {"products" if catalog else "results": list(map(to_json, answers))}
        text = "\n".join(describe(each, video.duration) for each in answers)
        cuts = [(name, (moment.start, moment.end)) for name, moments in named for moment in moments]
    print(json.dumps({"video": args.video, "duration": video.duration} | printed) if args.json else text, flush=True)
    if args.report:
        write_report(args.report, video, answers, note)
    if args.clips:
        print(f"clips: {len(write_clips(video, cuts, args.clips, args.overwrite))} in {args.clips}", file=sys.stderr)


def write_report(path: Path, video: "Video", answers: Sequence[Product | Result], note: str) -> None:
    entries = [Entry(heading(each), note, video.path, video.duration, each.moments, each.trail) for each in answers]
    write_page(path, video.path.name, {}, entries)
    print(f"report: {path}", file=sys.stderr)
