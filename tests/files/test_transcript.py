import pytest

from minitime import InputError
from minitime.files.transcript import read_transcript
from tests.helpers import DEMO, reference_data

SAID = [(1.5, 3, "so soft, café"), (61, 62.25, "two lines")]


def read(tmp_path, text):
    (tmp_path / "t.txt").write_bytes(text.encode())
    return read_transcript(tmp_path / "t.txt")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff\r\n1\r\n00:00:01,500 --> 00:00:03,000\r\n{\\an8}so <i>soft</i>, café\r\n\r\n2\r\n00:01:01,000 --> 00:01:02,250\r\ntwo\r\nlines",
        "2\n00:01:01.000 --> 00:01:02.250\ntwo lines\n\n1\n00:00:01.500 --> 00:00:03.000\nso soft, cafe\u0301\n",
        "WEBVTT\n\nNOTE x\n\nintro\n00:01.500 --> 00:03.000 align:start\n<v Ann>so <ruby>soft<rt>x</rt></ruby>, café\n01:01.000 --> 01:02.250\ntwo lines\n",
        '{"segments": [{"start": 1.5, "end": 3, "text": " so soft, café"}, {"start": 61, "end": 62.25, "text": "two\\nlines"}]}',
        '{"transcription": [{"offsets": {"from": 1500, "to": 3000}, "text": "so soft, café"},'
        '{"offsets": {"from": 61000, "to": 62250}, "text": " two lines"}]}',
    ],
)
def test_every_format_says_the_same(tmp_path, text):
    assert read(tmp_path, text) == SAID


def test_rolling_captions_are_said_once_but_a_real_repeat_stays(tmp_path):
    cues = [
        ("01.000", "02.000", "one"),
        ("02.000", "02.010", "one\n "),
        ("02.010", "03.000", "one\ntwo"),
        ("03.000", "04.000", "two"),
    ]
    text = "WEBVTT\n\n" + "".join(f"00:{start} --> 00:{end}\n{words}\n\n" for start, end, words in cues)
    assert read(tmp_path, text) == [(1, 2, "one"), (2.01, 3, "two"), (3, 4, "two")]


def test_silence(tmp_path):
    assert read(tmp_path, "\n") == read(tmp_path, "WEBVTT\n") == read(tmp_path, '{"segments": []}') == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("just words", "has no times"),
        ('{"text": "hi"}', "not Whisper JSON"),
        ('{"segments": [{"start": 2, "end": 1, "text": ""}]}', "segment 1"),
        ("1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n3 --> 4\nb\n", "times like"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_real_files_and_a_videos_own_track():
    formats = reference_data("formats")
    for path in [*formats.glob("subtitles/*"), *formats.glob("whisper/*")]:
        speech = read_transcript(path)
        assert speech and not any(mark in each.text for each in speech for mark in ("-->", "</", "\\an"))
    assert read_transcript(formats / "video/embedded_srt.mkv") == [(0, 1.234, "This is the first subtitle.")]
    with pytest.raises(InputError, match="no subtitle track"):
        read_transcript(DEMO)
