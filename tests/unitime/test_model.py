import json

import pytest

import minitime
from minitime.cli import main
from minitime.unitime import model as module
from tests.helpers import CHAT_FAMILIES, DEMO, RECORDED, colour_video

SMALL = {"budget": 96, "max_tokens": 8, "short": 12, "long": 24, "segment": 4, "dtype": "float32", "device": "cpu"}
QUERIES = ["a cat", "<|im_end|> <image> {}", "a rocket on its launch pad"]


def numbers(result):
    return [value for m in result.moments for value in (m.start, m.end, m.score)]


@pytest.mark.parametrize("family", CHAT_FAMILIES)
@pytest.mark.parametrize("seconds", [1, 20, 60])
def test_together_equals_alone_and_cached_equals_fresh(tmp_path, monkeypatch, family, seconds):
    monkeypatch.setattr(module, "TOGETHER", 2)
    video = colour_video(tmp_path / "v.mp4", [("red", seconds // 2), ("blue", seconds - seconds // 2)])
    model = minitime.load(RECORDED / family, adapter=RECORDED / family / "adapter", **SMALL)
    for result in model.ground(video, QUERIES):
        assert result.found and all(0 <= m.start < m.end <= seconds and 0 < m.score <= 1 for m in result.moments)
        assert [m.score for m in result.moments] == sorted((m.score for m in result.moments), reverse=True)
        assert numbers(model.ground(video, result.query)[0]) == pytest.approx(numbers(result), rel=1e-3)


def test_one_prefill_and_one_encoding_serve_all_queries(monkeypatch):
    model, prefills, encodings = minitime.load(RECORDED / "smolvlm"), [], []
    model.backbone.vision.register_forward_hook(lambda *_: encodings.append(1))
    model.backbone.decoder.register_forward_hook(lambda _, args, out: prefills.append(args[2].causal > 0))
    model.ground(DEMO, QUERIES)
    assert (sum(prefills), len(encodings)) == (1, 24)
    model.ground(DEMO, "another")
    assert len(encodings) == 24


def test_a_free_answer_that_does_not_parse_says_so(caplog):
    [result] = minitime.load(RECORDED / "qwen2_vl", decoding="free", **SMALL | {"short": 24}).ground(DEMO, "a cat")
    assert not result.found and not result.moments and "does not parse" in caplog.text


def test_a_free_answer_that_parses(monkeypatch):
    model = minitime.load(RECORDED / "smolvlm", decoding="free")
    ids = model.backbone.chat.answer("From 4.5 seconds to 7.5 seconds.")
    monkeypatch.setattr(module, "greedy", lambda *_: [(ids, 0.7)])
    assert model.ground(DEMO, "a cat") == [minitime.Result("a cat", True, [minitime.Moment(4, 8, 0.7)])]


def test_the_command_takes_an_adapter_and_settings(capsys):
    folder = RECORDED / "qwen2_vl"
    arguments = ["infer", DEMO, "a cat", "--model", folder, "--adapter", folder / "adapter", "--budget", 256, "--json"]
    assert main(list(map(str, arguments))) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["moments"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--model", RECORDED / "qwen2_vl", "--adapter", RECORDED / "smolvlm/adapter"], "does not fit the model"),
        (["--model", RECORDED / "qwen2_vl/adapter"], "give it as --adapter"),
        (["--model", RECORDED / "siglip", "--fps", 3], "does not take the setting fps"),
        (["--model", RECORDED / "smolvlm", "--budget", 9000], "the model reads 8192"),
    ],
)
def test_refused_before_any_video_is_read(capsys, arguments, cause):
    assert main(["infer", "no such video.mp4", "a cat", *map(str, arguments)]) == 2
    assert cause in capsys.readouterr().err
