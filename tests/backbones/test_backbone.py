import json

import pytest
import torch

import minitime
from minitime import InputError
from minitime.backbones.backbone import FAMILIES, Backbone, Network
from minitime.backbones.qwen2_vl import names
from minitime.files import safetensors
from minitime.files.hub import Source
from minitime.files.video import Video
from minitime.layers.pixels import resize
from minitime.layers.weights import stored_shapes
from minitime.presets import SMOLVLM
from tests.helpers import (
    CHAT_FAMILIES,
    CPU,
    DEMO,
    assert_close,
    backbone,
    chat_outputs,
    edited_copy,
    recorded,
    reference_data,
)


def assert_same(model, expected):
    logits, ids = chat_outputs(model, expected)
    assert_close(logits, expected["logits"])
    theirs = expected["greedy"].tolist()  # a tiny model has no end token, so transformers goes on past it
    assert ids == (theirs[: theirs.index(model.chat.stop) + 1] if model.chat.stop in theirs else theirs)


@pytest.mark.parametrize("family", CHAT_FAMILIES)
def test_recorded_logits_and_greedy_text(family):
    assert_same(model := backbone(family), recorded(family))
    model.freeze()
    assert_same(model, recorded(family))


@pytest.mark.parametrize("family", CHAT_FAMILIES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.1), (torch.float16, 0.02)])
def test_half_precision_is_near(family, dtype, tolerance):
    (model := backbone(family, dtype=dtype)).freeze()
    assert_close(chat_outputs(model, recorded(family))[0], recorded(family)["logits"], tolerance)


@pytest.mark.parametrize("family", CHAT_FAMILIES)
def test_a_query_is_text(family):
    chat = backbone(family).chat
    hostile = "{} {0} " + "".join(chat.tokenizer.added)
    plain, ids = chat.question("x"), chat.question(hostile)
    assert [i for i in ids if i in chat.tokenizer.control] == [i for i in plain if i in chat.tokenizer.control]
    assert hostile.replace("▁", " ") in chat.tokenizer.decode(ids)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"config": lambda c: c.update(quantization_config={"quant_method": "awq"})}, "quantised"),
        ({"config": lambda c: c.update(model_type="llava")}, "'llava' is not supported"),
        ({"config": lambda c: c["text_config"]["rope_parameters"].update(rope_type="yarn")}, "yarn"),
        ({"config": lambda c: c["text_config"].update(use_sliding_window=True)}, "use_sliding_window"),
        ({"config": lambda c: c["text_config"].pop("hidden_size")}, "hidden_size"),
        ({"tensors": lambda t: t.pop("lm_head.weight")}, "lm_head.weight is missing"),
        ({"tensors": lambda t: t.pop("visual.merger.ln_q.bias")}, "visual.merger.ln_q.bias is missing"),
    ],
)
def test_what_cannot_run_is_refused(tmp_path, edit, cause):
    with pytest.raises(InputError, match=cause):
        minitime.load(edited_copy("qwen2_vl", tmp_path / "m", **edit))


@pytest.mark.parametrize("config", ["config.json", "config.resaved.json"])
def test_the_7b_accounts_for_every_tensor(config):
    def read(name):
        return json.loads(reference_data(f"qwen/Qwen2-VL-7B-Instruct/{name}").read_text())

    index = read("model.safetensors.index.json")
    with torch.device("meta"):
        network = Network(read(config), read("preprocessor_config.json"), index["weight_map"])
    assert stored_shapes(network, names(index["weight_map"])).keys() == index["weight_map"].keys()
    assert 4 * sum(parameter.numel() for parameter in network.parameters()) == index["metadata"]["total_size"]
    assert network.decoder.config.axes == (0,) * 16 + (1,) * 24 + (2,) * 24


@pytest.mark.oracle
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("old_names", [False, True])
def test_qwen2_vl_against_transformers(tmp_path, tied, old_names):
    from tests import oracles

    theirs = oracles.tiny_qwen2_vl(tmp_path, tied, old_names)
    stored = safetensors.read(tmp_path / "model.safetensors")[0]
    assert ("model.norm.weight" in stored, "lm_head.weight" not in stored) == (old_names, tied)
    assert_same(backbone(tmp_path), oracles.outputs(theirs, *oracles.qwen2_vl_example(tmp_path)))


@pytest.mark.oracle
def test_resizing_is_torchvisions():
    from torchvision.transforms import InterpolationMode, functional

    vision, frames = backbone("qwen2_vl").vision, list(Video(DEMO).frames([1, 10]))
    resized = functional.resize(torch.stack(frames), [20, 36], InterpolationMode.BICUBIC, antialias=True)
    assert_close(vision.encode(frames, (5, 9)), vision.encode(resized, (5, 9)), 1e-6)


@pytest.mark.oracle
@pytest.mark.weights
def test_real_smolvlm_against_transformers():
    import transformers

    from tests import oracles

    ours = Backbone(source := Source(SMOLVLM), CPU, torch.float32)
    folder = source.file("config.json").parent
    theirs = transformers.SmolVLMForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    theirs.generation_config.eos_token_id = theirs.generation_config.pad_token_id = ours.chat.stop
    frames = torch.stack([resize(frame, (512, 512), "bicubic") for frame in Video(DEMO).frames([1, 6])])
    expected = oracles.outputs(theirs, *oracles.smolvlm_example(folder, frames, 64), steps=20)
    ours.freeze()
    assert_same(ours, expected)


@pytest.mark.oracle
@pytest.mark.parametrize("old_names", [False, True])
@pytest.mark.parametrize(("family", "options"), [("qwen2_5_vl", {}), ("internvl", {}), ("internvl", {"text": "qwen2"})])
def test_the_other_families_against_transformers(tmp_path, family, options, old_names):
    from tests import oracles

    theirs = getattr(oracles, f"tiny_{family}")(tmp_path, old_names, **options)
    assert_same(backbone(tmp_path), oracles.outputs(theirs, *getattr(oracles, f"{family}_example")(tmp_path)))


@pytest.mark.parametrize(
    ("folder", "images"),
    [("Qwen2.5-VL-7B-Instruct", "Qwen2.5-VL-7B-Instruct"), ("Qwen3-VL-8B-resaved", "Qwen3-VL-2B-Instruct")],
)
def test_later_qwens_account_for_every_tensor(folder, images):
    paths = f"{folder}/config.json", f"{images}/preprocessor_config.json", f"{folder}/model.safetensors.index.json"
    config, images, index = (json.loads(reference_data(f"qwen/{path}").read_text()) for path in paths)
    with torch.device("meta"):
        network = Network(config, images, stored := index["weight_map"])
    assert stored_shapes(network, FAMILIES[config["model_type"]].names(stored)).keys() == stored.keys()
