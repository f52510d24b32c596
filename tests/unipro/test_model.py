import json

import pytest
import torch

import minitime
from minitime.cli import main
from minitime.files.transcript import Utterance
from minitime.files.video import Video
from minitime.types import Moment
from minitime.unipro.anchors import Anchors
from minitime.unipro.model import merge
from minitime.unipro.parts import Parts
from minitime.unipro.settings import Design
from tests.helpers import DEMO, RECORDED, assert_close, colour_video
from tests.unipro.helpers import colour_catalog, colour_unipro


def test_the_untrained_baseline_says_which_and_when(tmp_path):
    video = colour_video(tmp_path / "v.mp4", [("blue", 8), ("red", 6), ("blue", 9)])
    blue, red, green = colour_unipro().identify(video, colour_catalog(tmp_path))
    assert (blue.id, red.id, green.title) == (
        "BLUE",
        "RED",
        "green",
    ) and blue.score + red.score + green.score == pytest.approx(1)
    assert sorted((m.start, m.end) for m in blue.moments[:2]) == [(0, 8), (14, 23)]
    assert (red.moments[0].start, red.moments[0].end) == (8, 14)


def test_a_long_video_is_read_in_windows(tmp_path):
    video = colour_video(tmp_path / "v.mp4", [("green", 100), ("red", 70), ("green", 110), ("blue", 12)], fps=1)
    found = {each.id: each.moments[0] for each in colour_unipro(window=40).identify(video, colour_catalog(tmp_path))}
    assert (found["BLUE"].start, found["BLUE"].end) == pytest.approx((280, 292), abs=0.6)
    assert (found["RED"].start, found["RED"].end) == pytest.approx((100, 170), abs=0.6)


def test_merging():
    moments = [Moment(30, 40, 0.9), Moment(35, 52, 0.8), Moment(31, 39, 0.7), Moment(5, 9, 0.6), Moment(7, 7, 0.5)]
    assert merge(moments, cuts=[20, 40]) == [Moment(30, 52, 0.9), Moment(5, 9, 0.6)]


@pytest.mark.parametrize(("policy", "count"), [("none", 0), ("random", 2), ("unfiltered", 4), ("selected", 2)])
def test_the_speech_policies(tmp_path, policy, count):
    model = colour_unipro(speech=policy, utterances=2, speech_tokens=4)
    model.parts = Parts(4, selector=True)
    speech, video = [Utterance(n, n + 1, f"word{n}") for n in range(9)], colour_video(tmp_path / "v.mp4", [("red", 8)])
    encoded = model.encode(Video(video), (0, 8), speech).encoded
    starts = encoded.spans[encoded.spoken, 0].tolist()
    assert len(starts) == count and starts == sorted(starts) and 8 not in starts


def test_an_anchor_gathers_what_is_near_in_any_order():
    torch.manual_seed(0)
    anchors, tokens = Anchors(40, 16), torch.randn(1, 40, 16, requires_grad=True)
    spans, order = torch.linspace(0, 1, 41).unfold(0, 2, 1), torch.randperm(40)
    assert_close(anchors(tokens[:, order], spans[order]), z := anchors(tokens, spans), 1e-5)
    pull = torch.autograd.grad(z[0, 10].square().sum(), tokens)[0][0].norm(dim=1)
    assert pull.argmax() == 10 and pull[35] < pull[10] / 100


@pytest.mark.parametrize("design", [None, Design(width=16), Design(width=16, curve=True)])
def test_candidates_share_one_encoding_and_do_not_affect_each_other(tmp_path, design):
    model, calls = minitime.load(RECORDED / "smolvlm", dtype="float32").products, []
    model.parts = Parts(32, design=design)
    conditions = torch.nn.functional.normalize(torch.randn(30, 32))
    model.encoder.backbone.decoder.register_forward_hook(lambda *_: calls.append(1))
    together = model.locate(parts := model.read(Video(DEMO), []), conditions, products=True)
    assert len(calls) == 1
    [alone] = model.locate(parts, conditions[7:8], products=True)
    flat = [[value for m in each for value in (m.start, m.end, m.score)] for each in (alone, together[7])]
    assert flat[0] == pytest.approx(flat[1], abs=2e-3)
    model.read(Video(DEMO), [])
    assert len(calls) == 1


@pytest.mark.parametrize("family", ["siglip", "smolvlm", "qwen2_vl", "qwen3_vl"])
def test_the_command(tmp_path, capsys, family):
    (tmp_path / "talk.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nthis <i>red</i> one\n")
    arguments = ["infer", DEMO, "--catalog", colour_catalog(tmp_path), "--model", RECORDED / family, "--json"]
    answers = []
    for extra in ([], ["--transcript", tmp_path / "talk.srt"]):
        assert main(list(map(str, [*arguments, "--frame-tokens", 4, *extra]))) == 0
        answers.append(products := json.loads(capsys.readouterr().out)["products"])
        assert [list(each) for each in products] == [["id", "title", "score", "moments"]] * 3
        assert products[0]["score"] >= products[1]["score"] >= products[2]["score"] >= 0
        assert all(0 <= m["start"] < m["end"] <= 24 and 0 < m["score"] <= 1 for p in products for m in p["moments"])
    assert answers[0] != answers[1]


def test_a_transcript_of_another_video_is_refused(tmp_path):
    (tmp_path / "t.vtt").write_text("WEBVTT\n\n01:00:00.000 --> 01:00:02.000\nhello\n")
    with pytest.raises(minitime.InputError, match="after the end"):
        colour_unipro().identify(DEMO, colour_catalog(tmp_path), tmp_path / "t.vtt")
