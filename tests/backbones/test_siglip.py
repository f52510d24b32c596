import pytest
import torch

from minitime import InputError
from minitime.backbones.siglip import Siglip
from minitime.files.hub import Source
from minitime.files.video import Video
from minitime.presets import PRESETS
from tests.helpers import CPU, DEMO, RECORDED, assert_close, edited_copy, recorded

BIAS = "vision_model.encoder.layers.1.self_attn.k_proj.bias"


def embed(model, frames):
    return model.embed_frames(torch.stack([model.resize(frame) for frame in frames]))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05), (torch.float16, 0.01)])
def test_recorded_embeddings(dtype, tolerance):
    model, expected = Siglip(Source(RECORDED / "siglip"), CPU, dtype), recorded("siglip")
    assert_close(embed(model, expected["frames"]), expected["images"], tolerance)
    assert_close(model.embed_texts(["A man is talking", "猫 😀 on a sofa"]), expected["texts"], tolerance)


def test_a_long_text_is_cut_with_a_warning(caplog):
    model = Siglip(Source(RECORDED / "siglip"), CPU, torch.float32)
    ids = model.token_ids("a cat " * 50)
    assert len(ids) == 48 and ids[-1] == model.tokenizer.id("<eos>") and "only the first 47" in caplog.text


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"tensors": lambda t: t.pop(BIAS)}, f"{BIAS} is missing"),
        ({"tensors": lambda t: t.update(stray=torch.ones(1))}, "stray is not expected"),
        ({"tensors": lambda t: t.update({BIAS: torch.ones(3)})}, rf"{BIAS} has shape \(3,\), not \(16,\)"),
        ({"tensors": lambda t: t.update({BIAS: t[BIAS].to(torch.int8)})}, f"{BIAS} is quantised"),
        ({"config": lambda c: c["text_config"].update(hidden_act="swish")}, "swish"),
    ],
)
def test_loading_is_strict(tmp_path, edit, cause):
    with pytest.raises(InputError, match=cause):
        Siglip(Source(edited_copy("siglip", tmp_path / "m", **edit)), CPU, torch.float32)


def test_the_fingerprint_follows_weights_and_precision(tmp_path):
    other = edited_copy("siglip", tmp_path / "m", tensors=lambda tensors: tensors[BIAS].add_(1))
    settings = [(RECORDED / "siglip", torch.float32), (RECORDED / "siglip", torch.float16), (other, torch.float32)]
    assert len({Siglip(Source(folder), CPU, dtype).fingerprint for folder, dtype in settings}) == 3


@pytest.mark.oracle
@pytest.mark.weights
@torch.no_grad()
def test_real_weights_against_transformers():
    import transformers

    source, texts = Source(PRESETS["siglip2"][0]), ["a cat", "une fusée 🚀 prête au décollage, 火箭"]
    ours, frames = Siglip(source, CPU, torch.float32), list(Video(DEMO).frames([1, 10]))
    folder = source.file("config.json").parent
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(ours.tokenizer_path), pad_token="<pad>")
    ids = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt")["input_ids"]
    pixels = transformers.SiglipImageProcessor.from_pretrained(folder)(images=frames, return_tensors="pt")
    theirs = transformers.SiglipModel.from_pretrained(folder, dtype=torch.float32)(input_ids=ids, **pixels)
    assert_close(embed(ours, frames), theirs.image_embeds)
    assert_close(ours.embed_texts(texts), theirs.text_embeds)
