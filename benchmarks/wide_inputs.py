"""The made-up inputs of wide.py, SCALE times the usual size: python benchmarks/wide_inputs.py FOLDER SCALE"""

import json
import random
import sys
from pathlib import Path

import torch
from join import join

from minitime.files.encode import jpeg, write_mp4
from minitime.similarity import BANK_TEXTS

rng, WORDS = random.Random(0), BANK_TEXTS.read_text("utf-8").split()


def sentence(words=9):
    return " ".join(rng.choices(WORDS, k=words))


def picture():
    return torch.randint(256, (3, 32, 48), dtype=torch.uint8)


def video(path, seconds):
    with path.open("wb") as file:
        write_mp4(
            file, (picture() for _ in range(2 * seconds)), torch.arange(2 * seconds + 1).div(2).tolist(), (48, 32), 30
        )


def transcript(path, seconds):
    path.write_text(
        json.dumps({"segments": [{"start": n, "end": n + 2, "text": sentence()} for n in range(0, seconds, 2)]})
    )


def window(seconds):
    return [start := rng.uniform(0, seconds - 5), rng.uniform(start + 1, seconds)]


def labels(count, videos):
    rows = ({"qid": n, "query": sentence(), "vid": f"v{n % videos}"} for n in range(count))
    return [row | {"relevant_windows": [window(30)]} for row in rows]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    folder, scale = Path(sys.argv[1]), int(sys.argv[2])
    torch.manual_seed(0)
    (folder / "videos").mkdir(parents=True)
    for n in range(10 * scale):
        video(folder / f"videos/v{n}.mp4", 30)
    join([folder / f"videos/v{n // 2}.mp4" for n in range(20 * scale)], folder / "long.mp4")
    transcript(folder / "short.json", 30)
    transcript(folder / "long.json", 600 * scale)
    for n in range(200 * scale):
        (folder / f"{n}.jpg").write_bytes(jpeg(picture(), 48))
    products = [{"id": f"p{n}", "title": sentence(5), "image": f"{n}.jpg"} for n in range(200 * scale)]
    write(folder / "catalog.jsonl", products)
    write(folder / "few.jsonl", products[:20])
    write(folder / "labels.jsonl", rows := labels(60 * scale, 10 * scale))
    write(
        folder / "streams.jsonl", (row | {"product": f"p{row['qid'] % 20}", "transcript": "short.json"} for row in rows)
    )
    write(folder / "truth.jsonl", rows := labels(20_000 * scale, 2000 * scale))
    ranked = (row | {"pred_relevant_windows": [[*window(30), 1 / n] for n in range(1, 11)]} for row in rows)
    write(folder / "predictions.jsonl", ranked)
    (folder / "queries.txt").write_text("\n".join(sentence() for _ in range(100 * scale)))
    (folder / "text.txt").write_text(sentence(500 * scale))
