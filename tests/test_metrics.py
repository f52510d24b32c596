import random

import pytest

from minitime import Moment, Result
from minitime.metrics import iou, score, score_query


def test_a_case_worked_by_hand():
    moments = [Moment(0, 4, 0.9), Moment(20, 30, 0.8), Moment(2, 10, 0.7)]
    scores = score_query(moments, [(2, 10), (20, 28)])
    assert (scores["mIoU"], scores["mIoP"], scores["mIoG"]) == (0.2, 0.5, 0.25)
    assert (scores["R1@0.3"], scores["R5@0.7"]) == (0, 1)
    assert scores["mAP@0.5"] == pytest.approx(2 / 3)  # miss, hit, hit: 1/2 is lifted to the later 2/3
    assert scores["mAP"] == pytest.approx((7 * 2 / 3 + 3 * 1 / 6) / 10)  # past 0.8 only the third hits


def test_a_threshold_is_met_exactly_and_a_truth_is_matched_once():
    scores = score_query([Moment(0, 5, 0.9), Moment(0, 5, 0.8)], [(0, 10), (50, 60)])
    assert (scores["R1@0.5"], scores["mAP@0.5"]) == (1, 0.5)


def test_failed_and_absent_queries():
    hit, no = Result("", True, [Moment(0, 1, 1)]), Result("", False, [Moment(0, 1, 0.1)])
    scores = score([hit, no, None, no, hit, None], [[(0, 1)]] * 3 + [[]] * 3)
    assert (scores["R1@0.5"], scores["present_found"], scores["absent_rejected"]) == (66.67, 33.33, 33.33)
    assert score([no], [[]]) == {"absent_rejected": 100, "found_accuracy": 100}


def test_properties():
    rng = random.Random(0)
    for _ in range(300):
        windows = [tuple(sorted(rng.choices(range(12), k=2))) for _ in range(8)]
        scores = score_query([Moment(*window, rng.random()) for window in windows[:5]], windows[5:])
        assert all(0 <= value <= 1 for value in scores.values())
        assert scores["mIoU"] <= min(scores["mIoP"], scores["mIoG"])
        assert scores["R1@0.7"] <= scores["R1@0.5"] <= scores["R5@0.5"]
        assert iou(*windows[:2]) == iou(*windows[1::-1])
