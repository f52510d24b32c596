import json

import pytest

import minitime
from minitime.cli import main
from minitime.similarity import Similarity
from tests.helpers import RECORDED, ColourModel, colour_video, reference_data, write_lines

ROW = {"qid": 1, "query": "red", "vid": "a.b", "duration": 20, "relevant_windows": [[0, 8]]}
ROWS = [
    ROW,
    ROW | {"qid": 2, "query": "green", "relevant_windows": []},
    ROW | {"qid": "three", "query": "blue", "vid": "c", "relevant_windows": [[10, 20]]},
]


class Counting(Similarity):
    stop_at = None

    def search(self, video, queries):
        if self.stop_at in queries:
            raise KeyboardInterrupt
        if "crash" in queries:
            raise RuntimeError("out of memory")
        self.asked += queries
        return super().search(video, queries)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    colour_video(tmp_path / "a.b.mp4", [("red", 8), ("blue", 12)])
    colour_video(tmp_path / "c.MKV", [("red", 10), ("blue", 10)])
    write_lines(tmp_path / "rows.jsonl", ROWS)
    model = Counting(ColourModel())
    model.asked = []
    monkeypatch.setattr(minitime, "load", lambda *args, **options: model)
    return model


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(["eval", *map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else (status, err)

    return run


def test_moment_detrs_published_figures(run):
    data = reference_data("qvhighlights")
    scores = run(data / "highlight_val_release.jsonl", "--predictions", data / "sample_val_preds.jsonl")
    published = {"R1@0.5": 53.94, "R1@0.7": 34.84, "mAP": 32.20, "mAP@0.5": 54.96, "mAP@0.75": 31.01}
    assert {name: scores[name] for name in published} == published


def test_saved_predictions_score_the_same(model, run):
    scores = run("rows.jsonl", "--videos", ".", "--out", "new/out.jsonl")
    assert (scores["R1@0.7"], scores["absent_rejected"], scores["queries"], scores["failed"]) == (100, 100, 3, 0)
    assert run("rows.jsonl", "--predictions", "new/out.jsonl") == scores


def test_format_1_opens(model, run):
    scores = run("rows.jsonl", "--predictions", RECORDED / "predictions-format-1.jsonl")
    assert (scores["R1@0.7"], scores["absent_rejected"], scores["failed"]) == (50, 100, 1)


@pytest.mark.parametrize("out", [[], ["--out", "out.jsonl"]])
def test_a_stopped_run_goes_on(model, run, tmp_path, out):
    model.stop_at = "blue"
    status, err = run("rows.jsonl", "--videos", ".", *out)
    assert status == 130
    with open(err.splitlines()[0].removeprefix("predictions: "), "a") as file:
        file.write('{"qid": "three", "que')
    model.stop_at = None
    assert run("rows.jsonl", "--videos", ".", *out)["R1@0.7"] == 100
    assert model.asked == ["red", "green", "blue"]
    colour_video(tmp_path / "c.MKV", [("blue", 10), ("red", 10)])
    assert run("rows.jsonl", "--videos", ".", *out)["R1@0.7"] == 50


def test_failures_are_misses_and_are_tried_again(model, run, tmp_path, caplog):
    bad = [ROW | {"qid": 4, "vid": "late"}, ROW | {"qid": 5, "query": ""}, ROW | {"qid": 6, "query": "crash"}]
    write_lines(tmp_path / "rows.jsonl", ROWS + bad)
    scores = run("rows.jsonl", "--videos", ".")
    assert (scores["R1@0.5"], scores["failed"]) == (40, 3)
    assert all(cause in caplog.text for cause in ("qid 4", "no video named 'late'", "is empty", "out of memory"))
    colour_video(tmp_path / "late.mp4", [("red", 8), ("blue", 8)])
    assert run("rows.jsonl", "--videos", ".")["failed"] == 2


def test_no_other_file_is_overwritten(model, run, tmp_path):
    run("rows.jsonl", "--videos", ".", "--out", "out.jsonl")
    model.fingerprint = "another"
    (tmp_path / "notes.txt").write_text("one line")
    for name in ("out.jsonl", "rows.jsonl", "notes.txt"):
        before = (tmp_path / name).read_bytes()
        assert run("rows.jsonl", "--videos", ".", "--out", name)[0] == 2
        assert (tmp_path / name).read_bytes() == before


def test_files_as_people_save_them(model, run, tmp_path, caplog):
    text = (tmp_path / "rows.jsonl").read_text().replace("\n", " \r\n\r\n").replace("green", "gr\u2028een")
    (tmp_path / "rows.jsonl").write_text(text, encoding="utf-8-sig", newline="")
    write_lines(tmp_path / "p.jsonl", [{"qid": qid, "pred_relevant_windows": [[0, 8, 1]]} for qid in ("1", 9)])
    scores = run("rows.jsonl", "--predictions", "p.jsonl")
    assert (scores["R1@0.5"], scores["failed"]) == (50, 2) and "not scored: qid 9" in caplog.text


@pytest.mark.parametrize(
    ("annotation", "prediction", "cause"),
    [
        ({"qid": "1"}, {}, "line 2: qid '1' is used twice"),
        ({"relevant_windows": [3, 4]}, {}, "line 2: 3 is not a window"),
        ({"relevant_windows": [[4, 3]]}, {}, "ends before it starts"),
        ({"relevant_windows": [[0, float("nan")]]}, {}, "not a window"),
        ({"query": None}, {}, '"query" is None'),
        ({}, {"pred_relevant_windows": [[0, 1]]}, "[start, end, score]"),
        ({}, {"vid": "other"}, "predicted for video 'other'"),
        ({}, {"found": "no"}, "bool"),
        ({}, {"format": 2}, "newer minitime"),
    ],
)
def test_bad_rows(run, tmp_path, annotation, prediction, cause):
    annotations = write_lines(tmp_path / "a.jsonl", [ROW, ROW | {"qid": 2} | annotation])
    predictions = write_lines(tmp_path / "p.jsonl", [{"qid": 1, "pred_relevant_windows": []} | prediction])
    status, err = run(annotations, "--predictions", predictions)
    assert status == 2 and cause in err and err.count("\n") == 1
