"""Compose a stand-in for UniPro's livestreams, whose data is not public, from a shop's catalog.

    python benchmarks/streams.py CATALOG_FOLDER OUT

CATALOG_FOLDER holds luma/ and livostyle/. A video is a slide show of three products' further photos
(never the one in the catalog) among other garments. An instance is one of the three, with a
transcript: sentences of its description while it is on screen, and model-written chatter. Styles
are split between train, val and test. This shows that a pipeline learns, not how it does on streams.
"""

import argparse
import json
import random
import re
from pathlib import Path

import av
import torch.nn.functional as F

from minitime.evaluation.tools import split
from minitime.files.images import read_image
from minitime.layers.pixels import resize

FPS, SIDE, DISTRACTORS = 2, 384, 55
VERSIONS = {"train": 4, "val": 1, "test": 2}  # transcripts for each product of a video
OPENINGS = "Okay everyone,|So,|Real quick,|By the way,|Friends,|Listen,|All right,|Once again,".split("|")
CHATTER = [
    "welcome to the stream, it is so good to see you all", "tap the heart if you can hear me",
    "shipping is free for the next ten minutes", "the coupon is in the corner of your screen",
    "thank you so much for the roses", "let me just take a sip of water", "we are live again tomorrow at eight",
    "tell me in the chat where you are watching from", "orders from yesterday have all gone out",
    "my cat has just walked into the studio", "please follow the shop so you do not miss the giveaway",
    "returns are free for thirty days", "it has been raining here all week", "the payment page is a bit slow today",
]  # fmt: skip


def read_rows(folder):
    rows = [json.loads(line) for line in (folder / "catalog.jsonl").read_text(encoding="utf-8").splitlines()]
    return [
        row | {"image": str(folder / row["image"]), "photos": [folder / p for p in row.get("other_images", [])]}
        for row in rows
    ]


def write_video(path, shots):
    with av.open(str(path), "w") as out:
        stream = out.add_stream("libx264", rate=FPS, width=SIDE, height=SIDE)
        for _, photo, seconds in shots:
            image = read_image(Path(photo), str(path))
            height, width = (side * SIDE // max(image.shape[1:]) for side in image.shape[1:])
            left, top = (SIDE - width) // 2, (SIDE - height) // 2
            image = F.pad(
                resize(image, (height, width), "bilinear"),
                (left, SIDE - width - left, top, SIDE - height - top),
                value=255,
            )
            for _ in range(seconds * FPS):
                out.mux(stream.encode(av.VideoFrame.from_ndarray(image.permute(1, 2, 0).contiguous().numpy(), "rgb24")))
        out.mux(stream.encode())


def speech(product, windows, duration, rng):
    """One utterance every 2.5 s. At most three are about the product."""
    sentences = [each.strip() for each in re.split(r"(?<=[.!]) |•", product["description"]) if len(each.split()) > 2]
    starts = [2.5 * n for n in range(int(duration / 2.5))]
    during = [start for start in starts if any(a <= start + 1.25 < b for a, b in windows)]
    told = dict(zip(rng.sample(during, len(during)), sentences[:3]))
    texts = [told.get(start) or f"{rng.choice(OPENINGS)} {rng.choice(CHATTER)}." for start in starts]
    return [{"start": start, "end": start + 2.4, "text": text} for start, text in zip(starts, texts)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("catalogs", type=Path)
    parser.add_argument("out", type=Path)
    args, rng = parser.parse_args(), random.Random(0)
    (args.out / "videos").mkdir(parents=True)
    shown = [row for row in read_rows(args.catalogs.resolve() / "luma") if row["photos"]]
    others = read_rows(args.catalogs.resolve() / "livostyle")
    listed = [{name: row[name] for name in ("id", "title", "image")} for row in shown + others[:DISTRACTORS]]
    (args.out / "catalog.jsonl").write_text("".join(json.dumps(row) + "\n" for row in listed))
    parts = split([[row["style"]] for row in shown], (0.58, 0.1, 0.32), rng)
    for number, (name, versions) in enumerate(VERSIONS.items()):
        products, lines = [row for row, part in zip(shown, parts) if part == number], []
        rng.shuffle(products)
        for first in range(0, len(products), 3):
            vid, group = f"{name}_{first // 3:02d}", products[first : first + 3]
            photos = [(row["id"], photo) for row in group for photo in row["photos"][:2]]
            photos += [(None, row["image"]) for row in rng.sample(others[DISTRACTORS:], 2)]
            shots, windows, at = [(*photo, rng.randint(4, 6)) for photo in rng.sample(photos, len(photos))], {}, 0
            write_video(args.out / "videos" / f"{vid}.mp4", shots)
            for id_, _, seconds in shots:
                own = windows.setdefault(id_, [])
                own.append([own.pop()[0] if own and own[-1][1] == at else at, at := at + seconds])
            for row in group * versions:
                transcript = f"videos/{name}_{len(lines)}.json"
                (args.out / transcript).write_text(json.dumps({"segments": speech(row, windows[row["id"]], at, rng)}))
                lines.append({"qid": len(lines), "vid": vid, "product": row["id"], "query": row["title"]})
                lines[-1] |= {"transcript": transcript, "duration": at, "relevant_windows": windows[row["id"]]}
        (args.out / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
