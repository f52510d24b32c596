import pytest

from minitime.metrics import iou, overlap
from minitime.unitime.search import Reply, moments, search
from tests.unitime.helpers import BRIEF, QWEN, SMOL, scaler

HOURS = 3 * 3600
MODELS = pytest.mark.parametrize("model", [QWEN, SMOL, BRIEF], ids=["qwen", "smol", "brief"])


class Script:
    """Knows the truth, but only of what it is shown. Like the paper's model, it must always name something."""

    def __init__(self, truth):
        self.truth, self.asked = truth, []

    def __call__(self, look, queries):
        self.asked.append((look, queries))
        return [self.reply(look, self.truth[query]) for query in queries]

    def reply(self, look, events):
        if look.coarse:
            windows = [block.window for block in look.blocks if any(overlap(block.window, e) for e in events)]
        else:
            seen = [[block.window for block in look.blocks if a <= block.time <= b] for a, b in events]
            windows = [(each[0][0], each[-1][1]) for each in seen if each]
        guess = look.blocks[0].window[0], look.blocks[not look.coarse].window[1]
        return Reply([(windows, 0.9)]) if windows else Reply([([guess], 0.1)], absent=0.9)


@MODELS
def test_three_hours(model):
    truth = {"last minute": [(HOURS - 40, HOURS - 20)], "an hour apart": [(1000, 1030), (4600, 4625)], "never": []}
    results = search(scaler(model, HOURS), script := Script(truth), list(truth))
    for result, events in zip(results, truth.values()):
        assert result.found == bool(events) and result.moments
        best = sorted((m.start, m.end) for m in result.moments[: len(events)])
        assert all(iou(ours, true) > 0.85 for ours, true in zip(best, events, strict=True))
    for look, _ in script.asked:
        assert sum(block.tokens for block in look.blocks) <= model[1].budget
        assert look.coarse or look.blocks[-1].time - look.blocks[0].time < 100
    assert len({look for look, _ in script.asked}) == len(script.asked)


@MODELS
def test_queries_share_a_window_only_if_it_is_their_own(model):
    truth = {"a": [(101, 105)], "b": [(102, 104)], "c": [(205, 207)]}
    search(scaler(model, 240), script := Script(truth), list(truth))
    assert [(look.coarse, queries) for look, queries in script.asked] == [
        (True, ["a", "b", "c"]), (False, ["a", "b"]), (False, ["c"]),
    ]  # fmt: skip


@MODELS
def test_the_recursion_ends_and_stays_in_budget_when_everything_matches(model):
    [result] = search(scaler(model, HOURS), script := Script({"all": [(0, HOURS - 300)]}), ["all"])
    assert iou((result.moments[0].start, result.moments[0].end), (0, HOURS - 300)) > 0.95
    assert max(sum(block.tokens for block in look.blocks) for look, _ in script.asked) <= model[1].budget


def test_near_answers_pool_their_probability():
    reply = Reply([([(20, 30)], 0.3), ([(0, 10)], 0.25), ([(0, 9), (20, 31)], 0.2), ([(1, 10)], 0.15)])
    assert [(m.start, m.end, round(m.score, 6)) for m in moments(reply, 0.5)] == [(0, 10, 0.3), (20, 30, 0.25)]
