import os
import random
import shutil

import pytest

import minitime
from minitime import InputError, sampling
from minitime.files import safetensors
from minitime.files.cache import fingerprint
from minitime.files.disk import cache_folder
from minitime.files.video import Video
from minitime.similarity import BANK_TEXTS, BANK_VECTORS, Similarity
from tests.helpers import DEMO, RECORDED, ColourModel, colour_video, numbered, reference_data, write_video


@pytest.fixture
def model():
    return Similarity(ColourModel())


def windows(result):
    return sorted((moment.start, moment.end) for moment in result.moments if moment.score >= 0.5)


def test_recurring_and_absent_events(model, tmp_path):
    video = colour_video(tmp_path / "a.mp4", [("red", 6), ("blue", 9), ("red", 5)])
    red, green, blue = model.ground(video, ["red", "green", "blue"])
    assert windows(red) == [pytest.approx(window, abs=0.13) for window in [(0, 6), (15, 20)]]
    assert windows(blue) == [pytest.approx((6, 15), abs=0.13)]
    assert red.found and not green.found and green.moments


@pytest.mark.parametrize(("seconds", "stride"), [(600, 3), (1900, 4)])
def test_a_long_video_goes_coarse_to_fine(model, tmp_path, seconds, stride):
    video = colour_video(tmp_path / "a.mp4", [("blue", 500), ("red", 8), ("blue", seconds - 508)], fps=2)
    assert windows(model.ground(video, "red")[0]) == [pytest.approx((500, 508), abs=0.5)]
    assert model.model.frames_seen <= seconds / stride + 8


@pytest.mark.parametrize("seed", range(4))
def test_bisection_finds_any_edge_to_half_a_second(model, tmp_path, seed):
    rng = random.Random(seed)
    start, length = rng.choice([1, rng.randrange(100), 130]), rng.randrange(7, 19)
    video = colour_video(tmp_path / "a.mp4", [("blue", start), ("red", length), ("blue", 149 - start - length)])
    assert windows(model.ground(video, "red")[0]) == [pytest.approx((start, start + length), abs=0.6)]


def test_the_cache_is_keyed_by_content(model, tmp_path):
    video = colour_video(tmp_path / "a.mp4", [("red", 10), ("blue", 10)])
    before, seen = model.ground(video, "red"), model.model.frames_seen
    assert model.ground(shutil.copy(video, tmp_path / "b.mp4"), ["blue", "red"])[1:] == before
    assert model.model.frames_seen == seen
    stat = video.stat()
    os.utime(colour_video(video, [("blue", 10), ("red", 10)]), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert model.ground(video, "red")[0].moments[0].end == 20


def test_an_answer_depends_on_neither_the_cache_nor_other_queries(tmp_path):
    video = write_video(tmp_path / "a.mp4", numbered(300), fps=2)
    model = minitime.load(RECORDED / "siglip", device="cpu")
    alone = model.ground(video, "a dog")
    shutil.rmtree(cache_folder())
    model.ground(video, "the sea")
    assert model.ground(video, ["a red car", "a dog", "a dog"])[1:] == alone * 2
    assert model.ground(video, "a dog", top=1)[0].moments == alone[0].moments[:1]


def test_queries_as_people_paste_them(model, tmp_path):
    video = colour_video(tmp_path / "a.mp4", [("red", 2), ("blue", 2)])
    plain, pasted = model.ground(video, ["red", "\ufeff red\xa0\r\n"])
    assert pasted.moments == plain.moments and pasted.query == "\ufeff red\xa0\r\n"
    assert model.ground(video, []) == []
    for query, cause in [(" \u200b", "empty"), (None, "text"), ("a" * 3000, "shorten"), ("\udcff", "Unicode")]:
        with pytest.raises(InputError, match=f"query 2 .*{cause}"):
            model.ground(video, ["red", query])


def test_the_coarse_look_takes_key_frames_only_where_they_are_near(tmp_path):
    for key_every, share in [(20, 1), (100, 0.2)]:
        options = {"g": str(key_every), "sc_threshold": "0"}
        video = Video(write_video(tmp_path / "a.mp4", numbered(600), options=options))
        chosen = sampling.prefer_keys(video, sampling.every(video, 3), 1)
        assert len(chosen) == 20 and sum(index in video.keys for index in chosen) / 20 == pytest.approx(share, abs=0.1)


def test_every_awkward_video_gets_an_answer(model):
    for path in sorted(reference_data("formats/video").iterdir()):
        video = Video(path)
        moments = model.ground(video, "red")[0].moments
        assert moments and all(0 <= m.start < m.end <= video.duration and 0 <= m.score <= 1 for m in moments), path


@pytest.mark.weights
def test_the_default_model_on_the_demo():
    model = minitime.load()
    cat, coffee, football = model.ground(DEMO, ["a cat", "A cup of coffee", "people playing football"])
    assert windows(cat) == [pytest.approx(window, abs=0.5) for window in [(4, 8), (21, 24)]]
    assert windows(coffee) == [pytest.approx((13, 17), abs=0.5)]
    assert not football.found

    captions, (tensors, metadata) = BANK_TEXTS.read_text().splitlines(), safetensors.read(BANK_VECTORS)
    assert metadata["made_from"] == fingerprint(model.model.weights, captions), "run scripts/make_bank.py"
    assert (model.model.embed_texts(captions[::100]) * tensors["bank"][::100]).sum(1).min() > 0.995
