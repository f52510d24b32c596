import numpy as np
import pytest

from minitime.peaks import Timeline


def peaks(frames, scores):
    frames = frames / np.linalg.norm(frames, axis=1, keepdims=True)
    return Timeline(frames, np.arange(len(frames) + 1.0)).peaks(np.asarray(scores, float), 10)


@pytest.mark.parametrize("lengths", [(10, 8, 10), (2, 90, 3), (0, 30, 5), (200, 3, 200)])
def test_a_moment_may_be_any_share_of_the_video(lengths):
    scene = np.repeat([0, 1, 2], lengths)
    noise = np.random.default_rng(0).normal(0, 0.5, len(scene))
    assert peaks(np.eye(3)[scene], 8 * (scene == 1) + noise)[0][:2] == (lengths[0], lengths[0] + lengths[1] - 1)


def test_long_recurrences_are_not_joined_across_a_shorter_gap():
    scene = np.repeat([0, 1, 0], [60, 10, 60])
    assert sorted(peak[:2] for peak in peaks(np.eye(2)[scene], 8 * (scene == 0))[:2]) == [(0, 59), (70, 129)]


def test_a_gradual_change_inside_one_take():
    action = np.exp(-(((np.arange(40) - 20) / 6) ** 4))  # above a half from 15 to 25
    assert peaks(np.stack([np.ones(40), 0.3 * action], 1), 2 * action)[0][:2] == pytest.approx((15, 25), abs=1)


def test_a_video_that_never_changes_is_one_moment():
    assert [peak[:2] for peak in peaks(np.ones((30, 2)), np.random.default_rng(0).normal(5, 0.02, 30))] == [(0, 29)]


def test_moments_are_ranked_and_apart():
    rng = np.random.default_rng(0)
    for count in [1, 2, *rng.integers(3, 80, 60)]:
        found = peaks(rng.normal(size=(count, 4)), rng.normal(0, 3, count))
        covered = [frame for peak in found for frame in range(peak.first, peak.last + 1)]
        assert found and len(covered) == len(set(covered)) and set(covered) <= set(range(count))
        assert [peak.height for peak in found] == sorted((peak.height for peak in found), reverse=True)
