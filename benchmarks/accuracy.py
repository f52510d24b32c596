"""A model's scores on annotation files, beside the best guess that ignores the video's content.

    python benchmarks/accuracy.py VIDEOS ANNOTATIONS... [--model M]

The guess is one window for all queries, as shares of the duration, chosen on these very labels.
"""

import argparse
import json
from itertools import combinations
from pathlib import Path

from minitime import Moment, Result, metrics
from minitime.cli.options import add_model_arguments, load_model
from minitime.files.annotations import read_annotations
from minitime.files.folder import VideoFolder
from minitime.files.video import Video

SHOWN = ["R1@0.5", "R1@0.7", "mIoU", "mAP", "present_found", "absent_rejected", "found_accuracy"]


def show(name, results, truths):
    scores = metrics.score(results, truths)
    print(json.dumps({"what": name, "queries": len(truths)} | {key: scores[key] for key in SHOWN if key in scores}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("annotations", type=Path, nargs="+", help="scored together, such as present and absent queries")
    add_model_arguments(parser)
    args = parser.parse_args()
    model, folder = load_model(args), VideoFolder(args.videos)
    rows = [row for path in args.annotations for row in read_annotations(path)]
    results, truths, durations = [], [], []
    for vid in dict.fromkeys(row.vid for row in rows):
        video, own = Video(folder.find(vid)), [row for row in rows if row.vid == vid]
        results += model.ground(video, [row.query for row in own])
        truths += [row.windows for row in own]
        durations += [video.duration] * len(own)
    show(args.model, results, truths)

    def guess(shares):
        return [Result("", True, [Moment(shares[0] * each, shares[1] * each, 1)]) for each in durations]

    shares = combinations([n / 12 for n in range(13)], 2)
    best = max(shares, key=lambda pair: metrics.score(guess(pair), truths)["mIoU"])
    show("the first half", guess((0, 0.5)), truths)
    show(f"the best fixed window, {best[0]:.2f} to {best[1]:.2f}", guess(best), truths)
