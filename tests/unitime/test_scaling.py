"""The literal figures here are what the official code (Lzq5/UniTime at d889a715) computes."""

import math
import random

import pytest
import torch

from minitime import InputError
from minitime.files.video import Video
from minitime.layers.compression import compress
from minitime.unitime.scaling import scaler_for
from minitime.unitime.settings import SMALL, Settings, fit
from tests.helpers import number_of, numbered, write_video
from tests.unitime.helpers import BRIEF, QWEN, SMOL, scaler


@pytest.mark.parametrize(
    ("seconds", "grid", "pairs"), [(10, (20, 36), 22), (32, (16, 30), 34), (64, (12, 21), 65), (128, (8, 15), 136)]
)
def test_official_fine_looks(seconds, grid, pairs):
    steps = scaler(QWEN, seconds).fine((0, seconds)).steps
    assert {(step.encoded, step.grid) for step in steps} == {(grid, grid)} and len(steps) == pairs
    assert scaler(QWEN, seconds).is_short


def test_official_fine_stamps():
    look = scaler(QWEN, 31, (270, 480)).fine((0, 30.96))
    times = [block.time for block in look.blocks]
    assert (look.steps[0].grid, len(times), times[:5], times[-2:]) == (
        (10, 17),
        96,
        [0.1, 0.4, 0.7, 1.1, 1.4],
        [30.5, 30.9],
    )


@pytest.mark.parametrize(
    ("seconds", "grid", "pairs", "length", "stamps"),
    [(150, (7, 13), 180, 38, [0.2, 31.9, 63.7, 95.4, 127.2]), (500, (4, 7), 585, 37, [0.2, 31.8, 63.5, 95.1])],
)
def test_official_coarse_looks(seconds, grid, pairs, length, stamps):
    look = scaler(QWEN, seconds).coarse((0, seconds))
    assert {(step.encoded, step.grid) for step in look.steps} == {((20, 36), grid)}
    assert (len(look.steps), len(look.blocks[0].steps)) == (pairs, length)
    assert [block.time for block in look.blocks][: len(stamps)] == stamps


def test_the_smallest_tokens_come_in_1024_pairs():
    assert len(scaler(QWEN, 1024).coarse((0, 1024)).steps) == 1024


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
def test_it_gets_the_frames_of_the_official_indices(tmp_path, name):
    video = Video(write_video(tmp_path / name, numbered(400), fps=30))
    steps = scaler_for(video.footage, *QWEN).fine((2.05, 99)).steps
    seen = [number_of(frame) for frame in video.frames([time for step in steps for time in step.times])]
    assert seen == torch.linspace(61, 399, 2 * len(steps)).round().tolist()


@pytest.mark.parametrize("model", [QWEN, SMOL, BRIEF], ids=["qwen", "smol", "brief"])
def test_every_look_is_within_budget_and_covers_its_window(model):
    rng = random.Random(0)
    for _ in range(60):
        fps, start = rng.choice([1, 3, 30000 / 1001, 120]), rng.choice([0, 0.7])
        seconds = start + math.ceil(fps * math.exp(rng.uniform(-3, 9.5))) / fps
        own = scaler(model, seconds, (rng.randint(16, 2200), rng.randint(16, 4000)), fps, start)
        clips = own.clips()
        assert (clips[0][0], clips[-1][1]) == own.whole and all(b - a <= model[1].long + 1e-6 for a, b in clips)
        for look, (first, last) in [(own.fine(own.whole), own.whole), (own.coarse(clips[-1]), clips[-1])]:
            times = [time for step in look.steps for time in step.times]
            assert 0 < sum(block.tokens for block in look.blocks) <= model[1].budget
            assert times == sorted(times) and first - 1 / fps <= times[0] and times[-1] <= last
            assert not model[0].native or {step.encoded for step in look.steps} == {(8, 8)}
        assert [b.window[0] for b in look.blocks] + [last] == [first] + [b.window[1] for b in look.blocks]


def test_a_fine_look_reuses_the_frames_of_the_coarse_one():
    own = scaler(BRIEF, 1000)
    coarse = {step.times for clip in own.clips() for step in own.coarse(clip).steps}
    assert {step.times for step in own.fine((321.7, 380.2)).steps} <= coarse


def test_compression_by_hand():
    tokens = torch.arange(16.0).view(1, 4, 4, 1)
    assert compress(tokens, (2, 2)).flatten().tolist() == [2.5, 4.5, 10.5, 12.5]
    assert compress(tokens.square(), (1, 1)).item() == (25 + 36 + 81 + 100) / 4  # the middle four: no antialiasing


def test_settings_fit_the_context():
    assert fit(Settings(), {}, 32768, native=False) == Settings() and fit(SMALL, {}, 8192, native=True) == SMALL
    assert fit(Settings(), {}, 8192, native=False).budget == 4096
    with pytest.raises(InputError, match="the model reads 8192"):
        fit(SMALL, {"budget": 8000}, 8192, native=True)


@pytest.mark.parametrize(
    "wrong", [{"fps": 0}, {"fps": math.nan}, {"beams": 1.5}, {"short": 5}, {"decoding": "x"}, {"fsp": 1}]
)
def test_wrong_settings_are_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Settings().changed(wrong)
