"""Ranking a large cached catalog, beside encoding the video that it is ranked against.

    python benchmarks/catalog.py VIDEO [--products 32000] [--model M]

Every product has its own title and image file. Encoding that many is slow on a CPU and is not what is
timed, so random vectors are put into a temporary cache for them. Ranking counts all the rest: reading
the catalog, checking its images, reading the cache, scoring, and the moments of the best thirty.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import torch
from measure import timed

from minitime.cli.options import add_model_arguments, load_model
from minitime.files.cache import Cache, fingerprint
from minitime.files.catalog import read_catalog
from minitime.files.video import Video
from minitime.unipro.encoder import VERSION

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--products", type=int, default=32_000)
    add_model_arguments(parser)
    args = parser.parse_args()
    model = load_model(args).identifier()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINITIME_CACHE"], catalog = folder, Path(folder, "catalog.csv")
        for number in range(args.products):
            Path(folder, f"{number}.jpg").write_text(str(number))
        catalog.write_text("id,title,image\n" + "".join(f"{n},Product {n},{n}.jpg\n" for n in range(args.products)))
        encoding = timed(lambda: model.read(Video(args.video), []))
        vectors = torch.nn.functional.normalize(torch.randn(args.products, model.encoder.width)).numpy()
        rows = {fingerprint(item.content): vector.tobytes() for item, vector in zip(read_catalog(catalog), vectors)}
        Cache("products", VERSION, model.encoder.fingerprint).put(rows)
        ranking = timed(lambda: model.identify(args.video, catalog))
    print(
        json.dumps(
            {"encoding_s": round(encoding, 2), "ranking_s": round(ranking, 2), "share": round(ranking / encoding, 3)}
        )
    )
