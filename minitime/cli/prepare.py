"""Prepare product annotations: add candidate sets with hard negatives, or split them without leaks."""

import json
import os
import random
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from minitime.cli.options import add_model_arguments, load_model
from minitime.evaluation.tools import candidate_set, split
from minitime.files.annotations import Annotation, read_annotations
from minitime.files.catalog import read_catalog
from minitime.files.disk import atomic_write, read_user_text
from minitime.files.folder import VideoFolder
from minitime.files.published import read_rows
from minitime.types import MAX_PRODUCTS, InputError

PARTS = ("train", "val", "test")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", choices=["candidates", "split"])
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="a new file for candidates, a folder for split")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--videos", type=Path, metavar="DIR", help="for candidates")
    parser.add_argument("--catalog", type=Path, metavar="FILE", help="for candidates")
    parser.add_argument("--size", type=int, default=MAX_PRODUCTS, help="of a candidate set (default: %(default)s)")
    parser.add_argument("--shares", type=float, nargs=3, default=[0.65, 0.05, 0.3], metavar=PARTS, help="of the split")
    together = "fields whose equal values stay on one side (default: vid, stream and product)"
    parser.add_argument("--together", nargs="+", default=["vid", "stream", "product"], metavar="FIELD", help=together)
    add_model_arguments(parser)


def run(args: Namespace) -> None:
    annotations, rng = read_annotations(args.annotations), random.Random(args.seed)
    found = read_rows(read_user_text(args.annotations), args.annotations, [])
    rows = [json.loads(row) if isinstance(row, str) else row for _, row in found]
    paths = [args.out / f"{part}.jsonl" for part in PARTS] if args.job == "split" else [args.out]
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]}: exists already; choose another --out")
    if args.job == "split":
        if not all(share > 0 for share in args.shares):
            raise InputError("--shares must all be above 0")
        keys = [
            [n, *((f, str(row[f]).strip()) for f in args.together if row.get(f) is not None)]
            for n, row in enumerate(rows)
        ]
        parts = split(keys, args.shares, rng)
        if len(set(parts)) < len(PARTS):
            raise InputError(
                f"{args.annotations}: too few rows are unlinked by {', '.join(args.together)} to make three parts"
            )
    else:
        add_candidates(rows, annotations, args, rng)
        parts = [0] * len(rows)
    for row, annotation in zip(rows, annotations):
        if annotation.transcript and annotation.transcript != row["transcript"]:  # it was relative to the old file
            row["transcript"] = Path(os.path.relpath(annotation.transcript, paths[0].parent)).as_posix()
    for number, path in enumerate(paths):
        with atomic_write(path) as file:
            file.writelines(json.dumps(row).encode() + b"\n" for row, part in zip(rows, parts) if part == number)
        print(f"{path}: {parts.count(number)} rows")


def add_candidates(
    rows: list[dict[str, Any]], annotations: list[Annotation], args: Namespace, rng: random.Random
) -> None:
    if not args.videos or not args.catalog or args.size < 2:
        raise InputError("candidates needs --videos, --catalog, and a --size of at least 2")
    items, videos, model = read_catalog(args.catalog), VideoFolder(args.videos), load_model(args)
    if unknown := {each.product for each in annotations} - {None, *(item.id for item in items)}:
        raise InputError(f"{args.catalog}: has no product {unknown.pop()!r}; add it, or mend the annotations")
    for row, each in zip(rows, annotations):
        if each.product:
            ranked = model.identify(videos.find(each.vid), items, videos.transcript(each), products=args.size)
            row["candidates"] = candidate_set([product.id for product in ranked], each.product, args.size, rng)
