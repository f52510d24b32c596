"""Say when each query happens in a video, or which products of a catalog it shows, and when."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from minitime.cli.options import add_model_arguments, load_model
from minitime.files.catalog import read_catalog
from minitime.queries import clean_queries
from minitime.types import MAX_MOMENTS, MAX_PRODUCTS, InputError, Product, Result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("video")
    parser.add_argument("queries", nargs="*", metavar="query", help="what to look for, in quotes")
    parser.add_argument("--catalog", metavar="FILE", help="rank these products: CSV or JSON Lines of id, title, image")
    parser.add_argument("--transcript", metavar="FILE", help="SRT, WebVTT or Whisper JSON (default: the video's own)")
    parser.add_argument("--top", type=int, default=5, help=f"moments for each, up to {MAX_MOMENTS} (default: 5)")
    parser.add_argument("--products", type=int, default=MAX_PRODUCTS, help="how many to list (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_model_arguments(parser)


def run(args: Namespace) -> None:
    from minitime.files.packets import open_video

    if bool(args.queries) == bool(args.catalog):
        raise InputError("one is required: query or --catalog, but not both; see minitime infer --help")
    clean_queries(args.queries)
    if args.top < 1:
        raise InputError(f"--top is {args.top}; ask for at least one moment")
    catalog = read_catalog(args.catalog) if args.catalog else []
    local = any(Path(name).is_dir() for name in (args.model, args.adapter) if name)
    if not local:  # a wrong file should not have to wait for a download
        open_video(Path(args.video).expanduser())[0].close()
    model = load_model(args)

    from minitime.files.video import Video

    video = Video(args.video)
    answers: list[Product] | list[Result]
    if catalog:
        answers = model.identify(video, catalog, args.transcript, args.top, args.products)
    else:
        answers = model.ground(video, args.queries, args.top, args.transcript)
    if args.json:
        listed = {"products" if catalog else "results": [asdict(answer) for answer in answers]}
        print(json.dumps({"video": args.video, "duration": video.duration} | listed))
    else:
        print("\n".join(map(describe, answers)))


def describe(answer: Result | Product) -> str:
    if isinstance(answer, Product):
        heading = f"{answer.id}  {answer.title}  score {answer.score:.2f}"
    else:
        heading = answer.query + (
            "" if answer.found else ": probably not in this video" + "; closest guesses" * bool(answer.moments)
        )
    lines = ["".join(character if character.isprintable() else " " for character in heading)]
    return "\n".join(lines + [f"  {clock(m.start)} to {clock(m.end)}  score {m.score:.2f}" for m in answer.moments])


def clock(seconds: float) -> str:
    """Like 1:05.3, or 2:01:05.3."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"
