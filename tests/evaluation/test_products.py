import json
import math
import random

import pytest

from minitime import Moment, Product
from minitime.cli import main
from minitime.evaluation.product_metrics import score_retrieval, score_understanding
from minitime.evaluation.tools import candidate_set, split
from minitime.files.annotations import read_annotations
from tests.helpers import RECORDED
from tests.unipro.helpers import colour_catalog, streams


def test_retrieval_by_hand():
    assert list(score_retrieval(15).values()) == [0, 0, 1, 1, 1 / 15, 0, 0.25, 0.25]
    assert set(score_retrieval(1).values()) == {1} and set(score_retrieval(math.inf).values()) == {0}


def test_understanding_by_hand():
    """Pairs in order: wrong product (0.54), a miss (0.4), IoU 1 (0.32), wrong product (0.3), IoU 0.4 (0.2)."""
    wrong = Product("a", "", 0.6, [Moment(0, 10, 0.9), Moment(20, 30, 0.5)])
    right = Product("b", "", 0.4, [Moment(50, 60, 1), Moment(0, 10, 0.8), Moment(20, 24, 0.5)])
    assert score_understanding([wrong, right], "b", [(0, 10), (20, 30)]) == pytest.approx({
        "Ret_R@1": 0, "Ret_mAP": 0.5, "GT-Recall@10": 1,
        "Pair_mAP@0.3": 2 / 5, "Joint_R@1@0.3": 0, "Joint_R@5@0.3": 1, "Loc_R@1@0.3": 0, "Loc_mAP@0.3": 2 / 3,
        "Pair_mAP@0.5": 1 / 6, "Joint_R@1@0.5": 0, "Joint_R@5@0.5": 1, "Loc_R@1@0.5": 0, "Loc_mAP@0.5": 1 / 4,
    })  # fmt: skip
    assert set(score_understanding([wrong], "b", [(0, 10)]).values()) == {0}


def test_candidates_are_the_hardest_negatives_with_the_target_anywhere():
    sets = [candidate_set(list("abcdefg"), "f", 4, random.Random(seed)) for seed in range(40)]
    assert {"".join(each) for each in sets} == {"fabc", "afbc", "abfc", "abcf"}


@pytest.mark.parametrize("seed", range(5))
def test_a_stream_or_a_product_is_on_one_side(seed):
    rng = random.Random(seed)
    keys = [[("stream", rng.randrange(400)), ("product", rng.randrange(400))] for _ in range(200)]
    parts = split(keys, (6, 1, 3), rng)
    assert len({(key, part) for each, part in zip(keys, parts) for key in each}) == len(
        {key for each in keys for key in each}
    )
    assert [parts.count(part) for part in range(3)] == pytest.approx([120, 20, 60], abs=3)


def test_the_commands(tmp_path, capsys):
    source, out = streams(tmp_path, "all", 4), tmp_path / "sub/mined.jsonl"
    mine = ["prepare", "candidates", source, "--videos", tmp_path, "--catalog", colour_catalog(tmp_path), "--size", 2]
    mine = list(map(str, [*mine, "--model", RECORDED / "siglip", "--out", out]))
    assert main(mine) == 0 and main(mine) == 2 and "exists already" in capsys.readouterr().err
    for before, after in zip(read_annotations(source), read_annotations(out), strict=True):
        assert (
            len(set(after.candidates)) == 2
            and after.product in after.candidates
            and after.transcript == before.transcript
        )
    divide = ["prepare", "split", str(out), "--out", str(tmp_path / "parts")]
    assert main(divide) == 2 and "too few rows are unlinked" in capsys.readouterr().err
    assert main([*divide, "--together", "vid"]) == 0
    vids = [
        {json.loads(line)["vid"] for line in path.read_text().splitlines()} for path in (tmp_path / "parts").iterdir()
    ]
    assert sorted(map(len, vids)) == [1, 1, 2]
