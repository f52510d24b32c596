"""UniTime's coarse stage on long videos: segment retrieval accuracy (appendix A.2.2), beside chance.

    python benchmarks/segments.py VIDEOS ANNOTATIONS --model M

A query is right if any retrieved segment overlaps a true window. Chance is that of as many segments drawn at random.
"""

import argparse
import json
from functools import partial
from math import comb
from pathlib import Path
from statistics import fmean

from minitime.cli.options import add_model_arguments, load_model
from minitime.files.annotations import VideoFolder, read_annotations
from minitime.files.video import Video
from minitime.metrics import overlap
from minitime.unitime.search import retrieve

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("annotations", type=Path)
    add_model_arguments(parser, "unitime-smol")
    args = parser.parse_args()
    model, folder, table = load_model(args), VideoFolder(args.videos), []
    rows = [row for row in read_annotations(args.annotations) if row.windows]
    for vid in dict.fromkeys(row.vid for row in rows):
        video, own = Video(folder.find(vid)), [row for row in rows if row.vid == vid]
        scaler = model.scaler(video.footage)
        segments = [block for clip in scaler.clips() for block in scaler.coarse(clip).blocks]
        retrieved = retrieve(scaler, partial(model.ask, video), [row.query for row in own])
        for row in own:
            true = {block for block in segments if any(overlap(block.window, window) for window in row.windows)}
            picked = retrieved[row.query].keys()
            chance = 1 - comb(len(segments) - len(true), len(picked)) / comb(len(segments), len(picked))
            table.append((100 * bool(true & picked), 100 * chance, len(picked), len(segments)))
    names = "segment_accuracy", "chance", "segments_retrieved", "segments"
    print(json.dumps({"queries": len(table)} | {name: round(fmean(each), 2) for name, each in zip(names, zip(*table))}))
