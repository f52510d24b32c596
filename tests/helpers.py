"""Files and stand-ins that many tests use."""

import json
import os
import random
import shutil
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import torch

from minitime.backbones.backbone import Backbone
from minitime.files import safetensors
from minitime.files.hub import Source
from minitime.files.run import STATE
from minitime.layers.attention import Visibility
from minitime.layers.decoder import Decoder, DecoderConfig
from minitime.layers.generation import Prefix, greedy

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "docs/demo.mp4"
RECORDED = ROOT / "tests/recorded"
CPU = torch.device("cpu")
COLOURS = {"red": (220, 0, 0), "green": (0, 220, 0), "blue": (0, 0, 220)}
CHAT_FAMILIES = ["qwen2_vl", "smolvlm", "qwen2_5_vl", "qwen3_vl", "internvl"]
QUESTION = "What is in the last picture?"


def reference_data(name):
    """A file of the reference material, which is not part of the project; without it the test is skipped."""
    path = Path(os.environ.get("MINITIME_REFERENCE", ROOT.parent / "shared")) / "data" / name
    if not path.exists():
        pytest.skip(f"no reference data at {path}")
    return path


def assert_close(actual, expected, tolerance=1e-4):
    """The largest error, relative to the largest value."""
    assert actual.shape == expected.shape
    assert (actual - expected).abs().max() <= tolerance * expected.abs().max()


def recorded(family):
    return safetensors.read(RECORDED / family / "expected.safetensors")[0]


def backbone(folder, adapter=None, dtype=torch.float32, device=CPU):
    """`folder` may be the name of a recorded family."""
    return Backbone(Source(RECORDED / folder), device, dtype, adapter and Source(RECORDED / adapter))


@torch.no_grad()
def chat_outputs(model, expected):
    """Our last logits and greedy tokens for the conversation that `tests.oracles` put to transformers."""
    content, vision = [], model.vision
    for video in (expected["video0"], expected["video1"]):
        grid = video.shape[2] // vision.cell, video.shape[3] // vision.cell
        tokens = torch.stack([vision.encode(step, grid) for step in video.split(vision.frames)])
        content += ["see: ", *model.chat.picture(tokens)]
    opening, question = model.chat.opening(content), model.chat.question(QUESTION)
    embeddings, positions = model.embed(opening + question)
    logits = model.decoder.logits(model.decoder(embeddings, positions, Visibility(len(embeddings)))[-16:])
    prefix = Prefix(model.decoder, *model.embed(opening))
    return logits.cpu(), greedy(prefix, [question], model.chat.stop, len(expected["greedy"]))[0][0]


def random_decoder(rng):
    """A decoder of a random shape, with or without M-RoPE."""
    torch.manual_seed(rng.getrandbits(32))
    groups, axes = rng.randint(1, 3), rng.choice([(0, 0), (0, 0, 1, 2)])
    heads = groups * rng.randint(1, 3)
    config = DecoderConfig(
        11, 12, 2, 20, heads, groups, 2 * len(axes), 1e-6, 999, 50.0, axes, rng.random() < 0.5, False
    )
    decoder = Decoder(config).eval()
    torch.nn.init.normal_(decoder.embed_tokens.weight)
    return decoder


def random_prefix(rng):
    """Embeddings and positions. As under M-RoPE, positions repeat."""
    length = rng.randint(1, 150)
    return torch.randn(length, 12), torch.randint(length // 2 + 1, (3, length))


def edited_copy(family, folder, tensors=None, config=None):
    """A copy of a tiny checkpoint, after functions that change its tensors and its config in place."""
    shutil.copytree(RECORDED / family, folder)
    if tensors:
        tensors(weights := safetensors.read(RECORDED / family / "model.safetensors")[0])
        safetensors.write(folder / "model.safetensors", weights)
    if config:
        config(settings := json.loads((folder / "config.json").read_text()))
        (folder / "config.json").write_text(json.dumps(settings))
    return folder


def torchrun(*arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    local = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        [*launcher, *local, "--", *map(str, arguments)], capture_output=True, env=environment, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def trained_weights(folder):
    return torch.cat([tensor.flatten() for tensor in torch.load(folder / STATE)["weights"].values()])


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_video(path, pictures, fps=10, times=None, codec="libx264", options=None, muxer=None, prepare=None):
    with av.open(f"file:{path}", "w", options=muxer or {}) as out:
        height, width = pictures[0].shape[:2]
        stream = out.add_stream(codec, rate=fps, width=width, height=height, options=options or {"g": "20"})
        if times is not None:
            stream.cctx.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            if times is not None:
                frame.pts, frame.time_base = round(times[number] * 1000), Fraction(1, 1000)
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    return path


def numbered(count):
    """Pictures that show their own number, as ten black or white bars."""
    bits = (np.arange(count)[:, None] >> np.arange(10) & 1).astype(np.uint8) * 255
    return [np.tile(row.repeat(16)[None, :, None], (32, 1, 3)) for row in bits]


def number_of(frame):
    return sum(int(frame[0, 16, 16 * bit + 8] > 127) << bit for bit in range(10))


def colour_video(path, scenes, fps=4, **options):
    """`scenes` are (colour, seconds)."""
    pictures = [np.full((32, 48, 3), COLOURS[name], np.uint8) for name, length in scenes for _ in range(length * fps)]
    return write_video(path, pictures, fps, **options)


def colour_dataset(folder, name, videos, lengths=(3,), colours=tuple(COLOURS)):
    """Annotations, beside their videos, in which each colour shows once, for one of these `lengths` in seconds."""
    rng, rows = random.Random(name), []
    for number in range(videos):
        scenes, at = [(colour, rng.choice(lengths)) for colour in rng.sample(colours, len(colours))], 0
        colour_video(folder / f"{name}{number}.mp4", scenes)
        for colour, seconds in scenes:
            window = [at, at := at + seconds]
            rows.append({"qid": len(rows), "query": colour, "vid": f"{name}{number}", "relevant_windows": [window]})
    return write_lines(folder / f"{name}.jsonl", rows)


class ColourModel:
    """Stands in for SigLIP: a text that is a colour's name matches frames of that colour, by 15 logits."""

    device, dtype, fingerprint, weights = CPU, torch.bfloat16, "colours", "colours"  # so frames come one by one
    name, width, tokenizer = "colours", 4, SimpleNamespace(encode=str.split)

    def __init__(self):
        self.frames_seen = 0

    def resize(self, frame):
        return frame

    def embed_frames(self, frames):
        self.frames_seen += len(frames)
        colours = torch.nn.functional.normalize(frames.float().mean((2, 3)))
        return torch.nn.functional.pad(colours, (0, 1))

    def embed_texts(self, texts):
        return torch.tensor([[0.15 * (text == name) for name in COLOURS] + [0.99] for text in texts])


def random_texts(seed, count):
    """Text with CJK, emoji, accents, odd spaces, numbers, contractions and markup."""
    pieces = [
        *"the A person walks Timestamp seconds naïve cafe\u0301 İß ſ 's 'S 'ſ 'll 'RE _x <b> </td> <0x41>".split(),
        *"猫 視頻定位 ひらがな 한국어 مرحبا привет हिन्दी ไทย 😀 👩‍👩‍👧 🇫🇷 ❤️ 𝔘 ▁ ▁▁ \U0010fffd".split(),
        *"0 7 2024 3.14 ² ½ Ⅷ ٣ . , ... ?! - \\ $ \x00 \x7f".split(),
        *[" "] * 12, "  ", "   ", "\t", "\n", "\n\n", "\r\n", "\x0b", "\x1c", "\x85", "\xa0", "\u2003", "\u200b",
        "\u2028", "\u3000", "\u180e", "\ufeff",
    ]  # fmt: skip
    rng = random.Random(seed)
    return ["".join(rng.choices(pieces, k=rng.randint(0, 25))) for _ in range(count)]
