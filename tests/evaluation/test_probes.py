import json
import random
from types import SimpleNamespace

import pytest

import minitime
from minitime import Moment, Result, metrics
from minitime.cli import main
from minitime.evaluation.difficulty import breakdown
from minitime.evaluation.probes import clip_around, move_elsewhere
from minitime.evaluation.report import score
from minitime.evaluation.rewrites import Rewriter, objects_in
from minitime.files.annotations import Annotation
from minitime.similarity import Similarity
from tests.helpers import COLOURS, ColourModel, colour_video, write_lines


class Colours(Similarity):
    def search(self, video, queries):
        return super().search(video, [next((c for c in COLOURS if c in query), query) for query in queries])


class Biased(Similarity):
    """Has learnt where the events of this data set are, and does not look."""

    def search(self, video, queries):
        return [Result(query, True, [Moment(20, 26, 1)]) for query in queries]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (Colours, {"shift_ratio": 100, "S-Ground": 100, "R-Ground": 50, "decomposed_IoG": 50}),
        (Biased, {"shift_R1@0.7": 0, "S-Ground": 0, "R-Ground": 100, "decomposed_IoG": 100}),
    ],
)
def test_probes_tell_looking_from_guessing(tmp_path, monkeypatch, capsys, kind, expected):
    monkeypatch.chdir(tmp_path)
    (model := kind(ColourModel())).answerer = None
    monkeypatch.setattr(minitime, "load", lambda *args, **options: model)
    colour_video(tmp_path / "v.mp4", [("blue", 20), ("red", 6), ("green", 20)])
    write_lines(tmp_path / "a.jsonl", [{"qid": 1, "vid": "v", "query": "red", "relevant_windows": [[20, 26]]}])
    write_lines(tmp_path / "r.jsonl", [{"qid": 1, "objects": ["red", "blue"], "paraphrases": ["so red", "green"]}])
    probes = "--probe shift --probe move --probe rephrase --probe decompose --rewrites r.jsonl".split()
    assert main(["eval", "a.jsonl", "--videos", ".", "--json", *probes]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["Ground"] == 100 and {name: scores[name] for name in expected} == pytest.approx(expected, abs=5)


def test_edits_keep_the_event_whole():
    rng, places = random.Random(0), set()
    for _ in range(200):
        duration = rng.uniform(5, 200)
        span = tuple(sorted(rng.uniform(0, duration) for _ in range(2)))
        [(start, end)], pieces = clip_around(span, duration, rng), move_elsewhere(span, duration, rng)
        assert 0 <= start <= span[0] and span[1] - 1e-9 <= end <= duration + 1e-9
        assert span in pieces and sum(b - a for a, b in pieces) == pytest.approx(duration)
        assert all(a <= b for a, b in pieces)
        places.add(round(4 * (span[0] - start) / (end - start)))
    assert places == {0, 1, 2, 3, 4}


def test_rewrites_by_a_chat_model():
    said = "A cup, the person and the red table.\nsky"
    assert objects_in(said, "person puts a cup on the red table") == ["the cup", "the red table"]
    chat = SimpleNamespace(backbone=SimpleNamespace(fingerprint=""), say=lambda content: '"cup"')
    rewrite, row = Rewriter(None, lambda: chat), Annotation(1, "a cup falls", "v", [])
    assert rewrite("decompose", row) == ["When does the cup appear?"] and rewrite("rephrase", row) == ["cup"] * 3


def test_set_iou_by_hand():
    """The set is the first two. Overlaps of 10 and 5, in lengths of 20 and 25: 15 / 30, which is not above 0.5."""
    scores = metrics.score_query([Moment(0, 10, 0.9), Moment(20, 30, 0.5), Moment(30, 40, 0.4)], [(0, 10), (25, 40)])
    assert (scores["set_mIoU"], scores["set_R1@0.3"], scores["set_R1@0.5"], scores["mIoU"]) == (0.5, 1, 0, 1)
    assert metrics.score_query([Moment(0, 3, 0.1)], [(0, 10)])["R@IoU"] == 3 / 5


def test_segments_and_answers_by_hand():
    row = {"pred_relevant_windows": [[0, 1, 1]], "duration": 40, "pred_answer": 1, "uniform_answer": 0}
    row["pred_segments"] = [[0, 10, 1], [10, 20, 0.6], [20, 30, 0], [30, 40, 0]]
    rows = [Annotation(n, "?", "v", [w], options=("a", "b"), answer=1) for n, w in enumerate([(12, 16), (20, 24)])]
    scores = score(rows, {"0": row, "1": row})
    names = "segment_accuracy", "segment_chance", "accuracy", "uniform_accuracy", "uniform_IoP"
    assert [scores[name] for name in names] == [50, 50, 100, 0, 10]
    assert (scores["segment_R1"], scores["segment_R1_chance"]) == (0, 25)
    row["pred_segments"][0][2] = 0.5
    assert score(rows, {"0": row, "1": row})["segment_R1"] == 50


def test_breakdown_by_hand():
    windows, annotations, rows = [(0, 1), (2, 3), (4, 5), (6, 7)], [], {}
    for n, (count, likeness) in enumerate([(1, 0.9), (2, 0.1), (4, 0.5)]):
        annotations.append(Annotation(n, "q", "v", windows[:count], "p", query_type="fine" if n else "coarse"))
        products = [{"id": "p" if n else "other", "score": 1, "moments": [{"start": 0, "end": 1, "score": 1}]}]
        rows[str(n)] = {"pred_relevant_windows": [[2, 3, 1]], "pred_products": products, "hardest_negative": likeness}
    scores = breakdown(annotations, rows, True)
    assert [scores[f"moments={n}/GT-Recall@10"] for n in (1, 2, "3+")] == [0, 50, 25]
    assert [scores[f"similarity={third}/Ret_R@1"] for third in ("low", "medium", "high")] == [100, 100, 0]
    assert [scores[f"type={kind}/R1@0.5"] for kind in ("coarse", "fine")] == [0, 100]
