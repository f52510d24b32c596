"""Say when each query happens in a video."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from minitime.cli.options import add_model_arguments, load_model
from minitime.queries import clean_queries
from minitime.types import MAX_MOMENTS, InputError, Result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("video")
    parser.add_argument("queries", nargs="+", metavar="query", help="what to look for, in quotes")
    parser.add_argument("--top", type=int, default=5, help=f"moments a query, up to {MAX_MOMENTS} (default: 5)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_model_arguments(parser)


def run(args: Namespace) -> None:
    from minitime.files.packets import open_video

    clean_queries(args.queries)
    if args.top < 1:
        raise InputError(f"--top is {args.top}; ask for at least one moment")
    local = any(Path(name).is_dir() for name in (args.model, args.adapter) if name)
    if not local:  # a wrong file should not have to wait for a download
        open_video(Path(args.video).expanduser())[0].close()
    model = load_model(args)

    from minitime.files.video import Video

    video = Video(args.video)
    results = model.ground(video, args.queries, args.top)
    if args.json:
        print(json.dumps({"video": args.video, "duration": video.duration, "results": list(map(asdict, results))}))
    else:
        print("\n".join(map(describe, results)))


def describe(result: Result) -> str:
    query = "".join(character if character.isprintable() else " " for character in result.query)
    lines = [query if result.found else f"{query}: probably not in this video; closest guesses"]
    lines += [f"  {clock(m.start)} to {clock(m.end)}  score {m.score:.2f}" for m in result.moments]
    return "\n".join(lines)


def clock(seconds: float) -> str:
    """Like 1:05.3, or 2:01:05.3."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"
