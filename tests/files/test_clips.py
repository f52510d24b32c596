import random

import av
import numpy as np
import pytest

from minitime import InputError
from minitime.files import limits
from minitime.files.clips import write_clip, write_clips
from minitime.files.edits import edited
from minitime.files.video import Video
from tests.helpers import COLOURS, colour_video, number_of, numbered, reference_data, write_video


def numbers(video):
    return [number_of(frame) for frame in video.frames(video.times)]


def with_beep(path, at):
    """Twelve seconds of numbered frames, silent but for a tone that starts `at` that second."""
    with av.open(str(path), "w") as out:
        video, audio = (
            out.add_stream("libx264", rate=10, width=160, height=32),
            out.add_stream("aac", 44100, layout="mono"),
        )
        for picture in numbered(120):
            out.mux(video.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        time = np.arange(12 * 44100) / 44100
        frame = av.AudioFrame.from_ndarray((np.sin(3000 * time) * (time >= at))[None].astype("f"), "fltp", "mono")
        frame.sample_rate, frame.pts = 44100, 0
        out.mux([*audio.encode(frame), *audio.encode(), *video.encode()])
    return Video(path)


@pytest.mark.parametrize("window", [(0.0, 9.0), (7.3, 9.1), (7.35, 8.55), (8.0, 12.0)])
def test_a_clip_has_the_frames_and_the_sound_of_its_window(tmp_path, window):
    write_clip(with_beep(tmp_path / "v.mp4", 8.25), window, path := tmp_path / "clip.mp4")
    (start, end), clip = window, Video(path)
    assert numbers(clip) == [n for n in range(120) if n / 10 < end and (n + 1) / 10 > start]
    with av.open(str(path)) as container:
        assert container.duration / 1e6 == pytest.approx(end - start, abs=0.03)
        loud = [f.time + np.flatnonzero(abs(f.to_ndarray()[0]) > 0.3) / 48000 for f in container.decode(audio=0)]
    assert np.concatenate(loud)[0] == pytest.approx(8.25 - start, abs=0.005)


def test_colours_survive(tmp_path):
    write_clip(Video(colour_video(tmp_path / "v.mp4", [("green", 2)])), (0, 1), tmp_path / "clip.mp4")
    assert next(Video(tmp_path / "clip.mp4").frames([0]))[:, 9, 9].tolist() == pytest.approx(COLOURS["green"], abs=5)


def test_every_awkward_video_can_be_cut(tmp_path):
    for path in sorted(reference_data("formats/video").iterdir()):
        video = Video(path)
        start = (video.start + video.duration) / 2
        write_clip(video, (start, min(start + 0.3, video.duration)), tmp_path / "clip.mp4")
        ours, theirs = next(Video(tmp_path / "clip.mp4").frames([0])), next(video.frames([start]))
        assert ours.shape[1:] == (video.height // 2 * 2, video.width // 2 * 2), path
        assert abs(ours.float().mean() - theirs.float().mean()) < 4, path


def test_names_stay_in_the_folder_and_nothing_is_overwritten(tmp_path):
    video, folder = Video(colour_video(tmp_path / "v.mp4", [("red", 3)])), tmp_path / "clips"
    [first] = write_clips(video, [("../../猫" * 99, (0, 1))], folder, False)
    assert first.parent == folder and first.name.startswith("v_猫-猫")
    first.write_text("mine")
    both = [("new", (1, 2)), ("../../猫" * 99, (0, 1))]
    with pytest.raises(InputError, match="--overwrite"):
        write_clips(video, both, folder, False)
    assert list(folder.iterdir()) == [first] and first.read_text() == "mine"
    assert len(write_clips(video, both, folder, True)) == 2 and Video(first).duration == 1


@pytest.mark.parametrize("seed", range(6))
def test_an_edited_video_shows_its_pieces(tmp_path, seed):
    rng, video = random.Random(seed), Video(write_video(tmp_path / "v.mp4", numbered(100)))
    pieces = [sorted(rng.sample(range(101), 2)) for _ in range(1 + seed % 3)]
    expected = [number for piece in pieces for number in range(*piece)]
    result = edited(video, [(start / 10, end / 10) for start, end in pieces])
    assert result.duration == pytest.approx(len(expected) / 10)
    assert [number_of(frame) for frame in result.frames(np.arange(len(expected)) / 10 + 0.05)] == expected
    assert (result.digest == video.digest) == (len(pieces) == 1)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="limit of 48 hours"):
        Video(write_video(tmp_path / "long.mkv", numbered(3), times=[0, 1, 49 * 3600]))
    monkeypatch.setattr(limits, "MAX_SIDE", 100)
    with pytest.raises(InputError, match="160 by 32 pixels"):
        Video(write_video(tmp_path / "wide.mp4", numbered(3)))
