"""Compose multiple-choice questions on a long spliced video: which clip comes right after a given one?

python benchmarks/questions.py ANNOTATIONS OUT.jsonl [--count N]

The question names one clip by its caption. The options are the next clip's caption and three from far away.
"""

import argparse
import json
import random
from itertools import pairwise
from pathlib import Path

from minitime.files.annotations import read_annotations

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=16)
    args, rng = parser.parse_args(), random.Random(0)
    rows = sorted(read_annotations(args.annotations), key=lambda row: row.windows)
    with args.out.open("x") as out:
        for number, (named, following) in enumerate(rng.sample(list(pairwise(rows)), args.count)):
            far = [row.query for row in rows if abs(row.windows[0][0] - named.windows[0][0]) > 60]
            options = rng.sample(far, 3)
            options.insert(number % 4, following.query)  # so that always giving one letter scores 25
            row = {"qid": number, "vid": named.vid, "question": f"What comes after: {named.query}?"}
            print(
                json.dumps(row | {"options": options, "answer": number % 4, "relevant_windows": named.windows}),
                file=out,
            )
