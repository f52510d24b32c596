"""Video-centric against query-centric training (UniTime, section 2.3): the same queries, packed or one at a time.

    python benchmarks/video_centric.py VIDEOS ANNOTATIONS [--model M] [--samples N]

Both take a forward and a backward pass from cached features, in turn, in one process.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

from minitime import loading
from minitime.cli.options import add_model_arguments, given
from minitime.files.dataset import read_data
from minitime.presets import SMOLVLM
from minitime.unitime.recipe import UniTimeRecipe


def run(recipe, samples):
    began, total = time.perf_counter(), 0
    for sample in samples:
        loss = recipe.loss(sample)[0]
        loss.backward()
        total += loss.item()
    return time.perf_counter() - began, total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("--samples", type=int, default=4)
    add_model_arguments(parser, SMOLVLM)
    args = parser.parse_args()
    backbone = loading.load_base(loading.find(args.model, args.adapter), loading.Placing(args.device, args.dtype))
    data, _ = read_data([args.annotations], [], [args.videos])
    recipe = UniTimeRecipe(backbone, data, [], Path("never written"), given(args) | {"negatives": 0, "dropout": 0})
    samples = [recipe.samples.sample(number, 1) for number in range(args.samples)]
    run(recipe, samples)  # fills the cache
    single = [replace(sample, queries=[query]) for sample in samples for query in sample.queries]
    (packed, packed_loss), (alone, alone_loss) = run(recipe, samples), run(recipe, single)
    if abs(packed_loss - alone_loss) > 0.02 * alone_loss:
        raise SystemExit(f"the losses differ: {packed_loss} and {alone_loss}")
    seconds = {
        "video_centric_s": round(packed, 2),
        "query_centric_s": round(alone, 2),
        "ratio": round(alone / packed, 2),
    }
    print(json.dumps({"videos": len(samples), "queries": len(single)} | seconds))
