import gc
import random
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
import torch

from minitime import InputError
from minitime.files.packets import PacketReader, PacketTable
from minitime.files.video import Video
from tests.helpers import number_of, numbered, reference_data, write_video

B_FRAMES = {"x264-params": "keyint=25:scenecut=0:bframes=3:b-adapt=0"}
KINDS = {
    "b_frames.mp4": ("libx264", B_FRAMES),
    "open_gop.mkv": ("libx264", {"x264-params": B_FRAMES["x264-params"] + ":open-gop=1"}),
    "broadcast.ts": ("libx264", B_FRAMES),
    "flash.flv": ("libx264", B_FRAMES),
    "reordered.avi": ("libx264", B_FRAMES),
    "bare.h264": ("libx264", B_FRAMES),
    "divx.avi": ("mpeg4", {"g": "25", "bf": "2"}),
    "dvd.mpg": ("mpeg2video", {"g": "25", "bf": "2"}),
    "hevc.mp4": ("libx265", {"x265-params": "keyint=25:log-level=none", "preset": "ultrafast"}),
    "web.webm": ("libvpx-vp9", {"g": "25", "deadline": "realtime"}),
}


@pytest.mark.parametrize("name", KINDS)
def test_any_times_give_the_frames_on_screen(tmp_path, name, caplog):
    codec, options = KINDS[name]
    video = Video(write_video(tmp_path / name, numbered(600), 25, codec=codec, options=options))
    assert video.duration - video.start == pytest.approx(24, abs=0.05) and video.start < 0.1
    rng = random.Random(name)
    for count in (1, 2, 3, 3, 10, 200):
        wanted = sorted(rng.choices(range(600), k=count))
        assert [number_of(frame) for frame in video.frames(video.start + (np.array(wanted) + 0.5) / 25)] == wanted
    assert [number_of(frame) for frame in video.frames([-1, 99])] == [0, 599]
    assert not caplog.text


def test_only_the_needed_packets_are_read(tmp_path, monkeypatch):
    video = Video(write_video(tmp_path / "a.mp4", numbered(1000), 25, options=B_FRAMES))
    read, numbers = PacketReader.read, []
    monkeypatch.setattr(PacketReader, "read", lambda *args: (p for p in read(*args) if not numbers.append(p[0])))
    assert [number_of(frame) for frame in video.frames([10, 30.16])] == [250, 754]
    assert numbers == [250, 750, 751]


@pytest.mark.parametrize("name", ["b_frames.mp4", "bare.h264", "broadcast.ts"])
def test_a_cached_table_equals_a_fresh_one_and_follows_the_content(tmp_path, monkeypatch, name):
    monkeypatch.setattr("minitime.files.packets.WORTH_KEEPING", 1)
    for count in (60, 40):
        fresh = PacketTable(path := write_video(tmp_path / name, numbered(count), 25, options=B_FRAMES))
        with monkeypatch.context() as patch:
            patch.delattr(PacketTable, "_scan")
            cached = PacketTable(path)
        np.testing.assert_equal(vars(cached), vars(fresh))
        assert len(cached.times) == count and cached.incomplete is False


def test_decoders_are_freed_without_the_cycle_collector(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(1000), 25, options=B_FRAMES)
    gc.collect()
    gc.disable()
    try:
        assert len(list(Video(path).frames([1, 30]))) == 2
        assert not [each for each in gc.get_objects() if type(each) in (PacketReader, av.VideoCodecContext)]
    finally:
        gc.enable()


def test_variable_frame_rate_and_a_late_start(tmp_path):
    times = 10 + np.array([0, 0.1, 0.15, 2, 2.05, 5])
    video = Video(write_video(tmp_path / "a.mkv", numbered(6), times=times))
    assert [number_of(frame) for frame in video.frames([0, 0.12, 1.9, 2, 4.9, 5])] == [0, 1, 2, 3, 4, 5]
    assert not video.cut_off


def test_joined_recordings_play_on(tmp_path):
    parts = [write_video(tmp_path / f"{n}.ts", numbered(400)[n : n + 200]).read_bytes() for n in (0, 200)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    video = Video(tmp_path / "a.ts")
    assert [number_of(frame) for frame in video.frames([5, 35])] == [50, 350]
    assert [number_of(frame) for frame in video.frames([35])] == [350]


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirror", [False, True])
def test_rotation_and_pixel_aspect(tmp_path, turns, mirror):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirror)
        stream.cctx.sample_aspect_ratio = Fraction(2)

    picture = np.zeros((32, 48, 3), np.uint8)
    picture[:16, :16] = 255
    video = Video(write_video(tmp_path / "a.mp4", [picture] * 2, prepare=prepare))
    expected = np.rot90(picture.repeat(2, axis=1), turns)[:, :: -1 if mirror else 1]
    assert (video.height, video.width) == expected.shape[:2]
    assert abs(next(video.frames([0])).permute(1, 2, 0).numpy().astype(int) - expected).mean() < 5


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "zeros.mp4"])
def test_a_file_that_is_cut_off(tmp_path, name, caplog):
    path = write_video(tmp_path / name, numbered(600), muxer={"movflags": "faststart"} if "mp4" in name else {})
    data = path.read_bytes()
    keep = len(data) * 2 // 3
    path.write_bytes(data[:keep].ljust(len(data) if "zeros" in name else 0, b"\0"))
    video = Video(path)
    assert video.cut_off and "cut off" in caplog.text and 15 < video.duration < 45
    assert [number_of(frame) for frame in video.frames([1, 14])] == [10, 140]
    assert len(list(video.frames(video.times))) == len(video.times)


def test_damage_in_the_middle_is_reported(tmp_path, caplog):
    path = write_video(tmp_path / "a.mp4", numbered(600), muxer={"movflags": "faststart"})
    data = bytearray(path.read_bytes())
    data[len(data) * 6 // 10 : len(data) * 7 // 10] = bytes(len(data) * 7 // 10 - len(data) * 6 // 10)
    path.write_bytes(data)
    seen = [number_of(frame) for frame in Video(path).frames(np.arange(60))]
    assert len(seen) == 60 and seen[:5] == [0, 10, 20, 30, 40] and seen[-1] == 590 and "damaged near" in caplog.text


def test_what_is_not_a_video(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "noise.mp4").write_bytes(random.Random(0).randbytes(5000))
    (tmp_path / "notes.txt").write_text("not a video\n" * 500)
    write_video(tmp_path / "picture.jpg", numbered(1), codec="mjpeg", options={"strict": "-1"}, muxer={"update": "1"})
    write_video(tmp_path / "a.mp4", numbered(5))
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with wave.open(str(tmp_path / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    causes = {"gone.mp4": "no such file", "": "not a file", "empty.mp4": "is empty", "sound.wav": "sound but no video"}
    for name in [*causes, "noise.mp4", "notes.txt", "picture.jpg", "list.ffconcat"]:
        with pytest.raises(InputError, match=f"{name}: .*{causes.get(name, 'not a video')}"):
            Video(tmp_path / name)


def test_an_odd_file_name_is_only_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mp4", numbered(5)).rename("12:30 視頻 100%d.mp4")
    assert Video("12:30 視頻 100%d.mp4").duration == 0.5


@pytest.mark.parametrize(
    ("name", "size", "start", "duration"),
    [
        ("anamorphic_2x1.mp4", (1280, 360), 0, 5),
        ("animated.gif", (314, 273), 0, 3),
        ("chrome_recorder_no_duration.webm", (640, 480), 0, 7.61),
        ("cover_art_first.mp4", (853, 480), 0, 9),
        ("editlist_video_starts_1s.mp4", (1920, 1080), 1, 10),
        ("embedded_srt.mkv", (1080, 720), 0, 1),
        ("hevc10_hlg.mp4", (1920, 1080), 0, 0.3),
        ("live_no_initial_keyframe.ts", (626, 352), 2.14, 2.64),
        ("phone_rotated_hevc10.mov", (720, 1280), 0, 0.13),
        ("rotated_2s.mp4", (1080, 1920), 0.08, 1.96),
        ("sample.flv", (1080, 720), 0, 1),
        ("start_10s.mp4", (1137, 640), 0, 4),
        ("vfr.mp4", (3026, 1386), 0, 8.73),
    ],
)
def test_awkward_files_agree_with_decoding_everything(name, size, start, duration):
    video = Video(reference_data("formats/video") / name)
    assert (video.width, video.height) == size and not video.cut_off
    assert (video.start, video.duration) == pytest.approx((start, duration), abs=0.01)
    times = np.linspace(video.start, video.duration, 4)
    with av.open(str(video.path)) as file:
        wanted, stream = video.index_at(times).tolist(), file.streams.best("video")
        plain = {at: video._picture(frame) for at, frame in enumerate(file.decode(stream)) if at in wanted}
    assert all(torch.equal(frame, plain[at]) for at, frame in zip(wanted, video.frames(times), strict=True))
