import json
import random

import torch
from PIL import Image

from minitime.similarity import Similarity
from minitime.unipro.dual import DualEncoder
from minitime.unipro.model import UniPro
from minitime.unipro.parts import Parts
from minitime.unipro.settings import DUAL
from tests.helpers import COLOURS, ColourModel, colour_video, write_lines

CHATTER = ["hello there", "thanks for the roses", "free shipping", "see you soon", "tap the heart"]


def colour_catalog(folder):
    for name, colour in COLOURS.items():
        Image.new("RGB", (12, 20), colour).save(folder / f"{name}.png")
    return write_lines(
        folder / "catalog.jsonl", [{"id": name.upper(), "title": name, "image": f"{name}.png"} for name in COLOURS]
    )


def streams(folder, name, videos):
    """Each video shows all colours equally long, so only speech says which is the product: one utterance in six."""
    rng, rows = random.Random(name), []
    for number in range(videos):
        order = rng.sample(list(COLOURS), 3)
        colour_video(folder / f"{name}{number}.mp4", [(colour, 4) for colour in order])
        for place, colour in enumerate(order):
            said = rng.sample([colour, *CHATTER], 6)
            segments = [{"start": 2 * n, "end": 2 * n + 2, "text": text} for n, text in enumerate(said)]
            (folder / f"{name}{len(rows)}.json").write_text(json.dumps({"segments": segments}))
            rows.append(
                {
                    "qid": len(rows),
                    "vid": f"{name}{number}",
                    "product": colour.upper(),
                    "transcript": f"{name}{len(rows)}.json",
                }
            )
            rows[-1] |= {"relevant_windows": [[4 * place, 4 * place + 4]]} | ({"query": colour} if place else {})
    return write_lines(folder / f"{name}.jsonl", rows)


class ColourWords(ColourModel):
    def embed_texts(self, texts):
        return torch.eye(4)[[[*COLOURS, text].index(text) for text in texts]]


def colour_unipro(**settings):
    return UniPro(DualEncoder(Similarity(ColourWords()), DUAL.changed(settings)), Parts(4), DUAL.changed(settings))
