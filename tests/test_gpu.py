"""Skipped without CUDA. With it, every other test that names no device runs there too."""

import json

import pytest
import torch

import minitime
from minitime.cli import main
from tests.helpers import CHAT_FAMILIES, DEMO, RECORDED, assert_close, backbone, chat_outputs, colour_dataset, recorded
from tests.unipro.helpers import colour_catalog, streams

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
NEAR = {"float32": 1e-4, "float16": 0.02, "bfloat16": 0.1}
UNITIME = "--budget 64 --max-tokens 4 --short 12 --long 30 --segment 4 --beams 1"


@pytest.mark.parametrize("family", CHAT_FAMILIES)
@pytest.mark.parametrize("dtype", NEAR)
def test_recorded_logits(family, dtype):
    (model := backbone(family, dtype=getattr(torch, dtype), device=torch.device("cuda"))).freeze()
    assert_close(chat_outputs(model, recorded(family))[0], recorded(family)["logits"], NEAR[dtype])


def test_int8_answers_as_on_the_cpu():
    options = {"int8": True, "dtype": "float32", "budget": 64, "max_tokens": 4}
    models = (minitime.load(RECORDED / "qwen2_vl", device=device, **options) for device in ("cpu", "cuda"))
    a, b = ([(m.start, m.end) for m in model.ground(DEMO, "red")[0].moments] for model in models)
    assert a and a == b


@pytest.mark.parametrize("dtype", NEAR)
@pytest.mark.parametrize(
    ("recipe", "family", "extra"),
    [
        ("unitime", "qwen2_vl", f"{UNITIME} --dropout 0"),
        ("unipro-align", "qwen3_vl", "--frame-tokens 4"),
        ("unipro-speech", "smolvlm", "--utterances 2"),
        ("unipro-moments", "siglip", "--width 16"),
        ("unipro-moments", "siglip", "--width 16 --curve"),
    ],
)
def test_a_recipe_has_the_loss_that_it_has_on_the_cpu(tmp_path, recipe, family, extra, dtype):
    data = colour_dataset(tmp_path, "v", 3) if recipe == "unitime" else streams(tmp_path, "v", 3)
    catalog = [] if recipe == "unitime" else [f"--catalog={colour_catalog(tmp_path)}"]
    files = [f"--data={data}", f"--videos={tmp_path}", f"--model={RECORDED / family}", *catalog]

    def losses(device, dtype):
        settings = f"--steps 2 --batch 3 --device {device} --dtype {dtype} {extra}".split()
        assert main(["train", recipe, *files, f"--out={tmp_path / device}", *settings]) == 0
        return [json.loads(row)["loss"] for row in (tmp_path / device / "log.jsonl").read_text().splitlines()]

    assert losses("cuda", dtype) == pytest.approx(
        losses("cpu", "float32"), rel=10 * NEAR[dtype] if dtype == "float32" else 0.1
    )


def test_a_large_frame_shrinks_as_on_the_cpu():
    frame = torch.randint(256, (3, 2160, 3840), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    a, b = (backbone("qwen2_vl", device=torch.device(d)).vision.encode([frame] * 2, (2, 3)) for d in ("cuda", "cpu"))
    assert_close(a.cpu(), b)
