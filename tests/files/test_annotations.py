import json
import random
from contextlib import suppress

import pytest

from minitime import InputError
from minitime.display.terminal import clock
from minitime.files.annotations import read_annotations
from minitime.files.catalog import read_catalog
from minitime.files.dataset import read_data
from minitime.files.disk import user_encoding
from minitime.files.folder import VideoFolder
from minitime.files.rows import seconds
from minitime.files.transcript import read_transcript
from tests.helpers import colour_dataset

EXPECTED = [("v1", "a cat", [(2, 83.5)]), ("v1", "café", [(4, 6)])]
CLIP = [{"query": q, "clip_start_sec": a, "clip_end_sec": b, "video_start_sec": 99} for _, q, [(a, b)] in EXPECTED]
ANNOS = [{"query": q, "window": windows} for _, q, windows in EXPECTED]
ROWS = [{"qid": n, "vid": v, "query": q, "relevant_windows": w} for n, (v, q, w) in enumerate(EXPECTED)]
JSON = {
    "activitynet": {"v1": {"duration": 90, "timestamps": [[2, 83.5], [4, 6]], "sentences": ["a cat", " café"]}},
    "tacos": {"v1": {"fps": 10, "num_frames": 900, "timestamps": [[20, 835], [40, 60]], "sentences": ["a cat", "café"]}},
    "ego4d": {"version": "2", "videos": [{"clips": [{"clip_uid": "v1", "annotations": [
        {"annotation_uid": "u", "language_queries": [*CLIP, {"clip_start_sec": 0, "clip_end_sec": 1}]},
    ]}]}]},
    "unitime": [{"qid": 0, "id": "v1", "annos": ANNOS}, {"qid": 1, "id": "v1", "annos": ANNOS}, {
        "qid": 2, "id": "v1", "video_start": 0, "video_end": 32, "annos": [{"query": "a cat", "window": [[2, 32]]}],
    }],
    "an array of our rows": ROWS,
}  # fmt: skip
TEXTS = {
    **{name: json.dumps(data) for name, data in JSON.items()},
    **{f"{name}, indented": json.dumps(data, indent=1) for name, data in JSON.items()},
    "lines": "\n".join(map(json.dumps, ROWS)).replace("83.5", '"1:23.5"'),
    "charades": "v1 2 83.5##a cat\nv1 9.0 8.5##backwards\n\nv1 4.0 6.0##café \n",
    "csv": "video,query,start,end\nv1,a cat,2,83.5\nv1,café,4,6\n",
    "saved": 'My labels;;;\n\n Query ;VIDEO;Start;End;note\na cat;v1;2;83,5;\n;;;;\n"café";v1;0:04;00:00:06,000;x',
    "typed": "video\tquery\tstart\tend\nv1\ta cat\t2 s\t1:23.5\nv1 \tcafé\t4\t6\nv1\tcafé\t4\t6",
}


def read(folder, text, encoding="utf-8"):
    (folder / "labels").write_bytes(text.encode(encoding))
    return read_annotations(folder / "labels")


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_every_format_gives_the_same(tmp_path, caplog, name, saved):
    assert [(row.vid, row.query, row.windows) for row in read(tmp_path, saved(TEXTS[name]))] == EXPECTED
    assert ("left out 1 rows" in caplog.text) == name.startswith(("ego4d", "charades"))


def test_a_csv_has_recurring_and_absent_events(tmp_path):
    rows = read(tmp_path, "video,query,start,end\nv,a,1,2\nv,b,,\nv,a,5,6\n")
    assert [(row.qid, row.windows) for row in rows] == [(0, [(1, 2), (5, 6)]), (1, [])]


@pytest.mark.parametrize(
    ("entry", "options", "answer", "windows"),
    [
        ({"vid": "v", "options": ["x", "y"], "answer": "B"}, ("x", "y"), 1, []),
        ({"video_uid": "v", "choices": ["B", "y"], "answer": "y", "right_answer": "B", "clue_intervals": [[1, 2]]}, ("B", "y"), 1, [(1, 2)]),
        ({"video": "v", "candidates": ["x", "y"], "answer": "x"}, ("x", "y"), 0, []),
        ({"video_path": "v", "video_id": "no", "candidates": ["x", "y"], "correct_choice": 1}, ("x", "y"), 1, []),
        ({"video_id": "v", "answer": "y", "wrong_answers": ["z", "x"], "moment_start_frame": 30, "moment_end_frame": 90}, ("x", "y", "z"), 1, [(1, 3)]),
    ],
)  # fmt: skip
def test_questions(tmp_path, entry, options, answer, windows):
    [row] = read(tmp_path, json.dumps([entry | {"question": "Why?"}]))
    assert (row.vid, row.query, row.options, row.answer, row.windows) == ("v", "Why?", options, answer, windows)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('video,query,start,end\nv,a,1,"1,234"', "line 2: '1,234' may be decimal or in thousands"),
        ("video;query;start;end\nv;a;1,5;1.234", "line 2: '1.234' may be decimal or in thousands"),
        ("video,query,start,end\nv,a,1,2\nv,b,1:75,99", "line 3: '1:75' is not a time"),
        ("video,query,start,end\nv,a,12:01:23 AM,2", "is not a time"),
        ("video,query,start,end\nv,a,5,", "line 2: has no end"),
        ("video,query,start,end\nv,a,5,4", "before it starts"),
        ("video,query,start,end\nv,a,1,5,2,5", "more cells"),
        ("video,query,start,end\n", "holds no annotations"),
        ("a,b\n1,2", "no header row with the columns video, query"),
        ("v 1 2##a\nv 1##b", "line 2: not a line of Charades-STA"),
        ('{"v": {"timestamps": [[1, 2]]}}', "'sentences' is missing"),
        ('{"v": {"timestamps": [[1, 2]], ', "not valid JSON"),
        ('{"qid": 1, "vid": "v", "query": "?", "options": ["x", "y"], "answer": 2}', "none of the options"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_times_in_any_spelling():
    rng = random.Random(0)
    for value in (rng.randrange(200_000) / 10 for _ in range(300)):
        grouped = f"{value:,.2f}"
        for text in (str(value), clock(value), grouped):
            assert seconds(text, "") == seconds(text.translate({44: 46, 46: 44}), "", ",") == value


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_or_refused(tmp_path, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path, TEXTS["csv"], encoding)
    with user_encoding(encoding):
        assert read(tmp_path, TEXTS["csv"], encoding)[1].query == "café"


def test_damaged_files_are_read_or_refused_and_never_crash(tmp_path):
    rng, path, refused = random.Random(0), tmp_path / "file", 0
    subtitles = ["1\n00:00:01,000 --> 00:00:02,000\n<i>hi</i>\n", "WEBVTT\n\n00:01.000 --> 00:02.000\nhi\n"]
    subtitles.append('{"segments": [{"start": 1, "end": 2, "text": "hi"}]}')
    samples = [(read_annotations, text) for text in TEXTS.values()] + [(read_transcript, text) for text in subtitles]
    samples += [
        (read_catalog, text) for text in ("id,title,image\n1,a,file", '{"id": 1, "title": "a", "image": "file"}')
    ]
    for reader, text in samples * 60:
        at = rng.randrange(len(text))
        junk = rng.choice(["", "null", "[", "]", "{}", '"', ",", "\n", "-", "1e999", "9" * 400, "é", ":", "##"])
        path.write_text(text[:at] + junk + text[at + rng.choice([0, 1, 2, 8]) :], "utf-8")
        refused += 1
        with suppress(InputError):
            reader(path)
            refused -= 1
    assert 100 < refused < 60 * len(samples)


def test_videos_are_found_as_publishers_name_them(tmp_path):
    (tmp_path / "s1-d2-cam-002.mp4").touch()
    assert VideoFolder(tmp_path).find("s1-d2.avi").name == "s1-d2-cam-002.mp4"
    with pytest.raises(InputError, match="outside"):
        VideoFolder(tmp_path).find("../x")


def test_data_sets_mix_and_keep_their_own_videos(tmp_path):
    (one := tmp_path / "one").mkdir(), (two := tmp_path / "two").mkdir()
    first, second = colour_dataset(one, "v", 2), colour_dataset(two, "v", 1, lengths=(2,))
    second.write_text("v0 0 2##something\n")
    data, val = read_data([first, second], [first], [one, two])
    assert [(video.vid, video.footage.duration) for video in data] == [("v0", 9), ("v1", 9), ("v0", 6)] and len(
        val
    ) == 2
    assert [len(video.windows) for video in read_data([first, second], [], [one])[0]] == [4, 3]
