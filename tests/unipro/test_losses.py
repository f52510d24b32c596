from math import exp, log

import pytest
import torch

from minitime.unipro import losses
from minitime.unipro.anchors import slots
from minitime.unipro.moments import Prediction


def bce(probability, target, weight=1):
    return -weight * target * log(probability) - (1 - target) * log(1 - probability)


def test_info_nce_by_hand_and_a_twin_is_no_negative():
    videos, products = torch.tensor([[1.0, 0], [0.6, 0.8], [0, 1]]), torch.tensor([[1.0, 0], [1, 0], [0, 1]])
    same = (products[:, None] == products).all(2)
    expected = [log(1 + exp(-2)), log(1 + exp(0.4)), log(1 + 2 * exp(-2))]
    assert losses.info_nce(videos, products, same, 0.5).tolist() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("step", "share", "dense"), [(0, 0, 0.5), (250, 0.5, 0.425), (5000, 1, 0.2)])
def test_equation_4_by_hand(step, share, dense):
    """Two proposals with IoU 0.5 and 0.25 for the truth [0.25, 0.5], and the same two for an absent event."""
    windows, logits = torch.tensor([[0.25, 0.75], [0.0, 1.0]]), torch.tensor([0.4, 0.5]).logit()
    prediction = Prediction(
        windows.expand(2, 2, 2), logits.expand(2, 2), torch.full((2, 2, 3), 0.25).logit(), slots(2, "cpu")
    )
    terms = losses.moment_terms(prediction, [[(0.25, 0.5)], []], step)
    present = {
        "confidence": (bce(0.4, 1 - share * 0.5) + bce(0.5, share * 0.25)) / 2,
        "l1": 0.25,
        "giou": 0.5,
        "ranking": 0.2 - 0.4 + 0.5,
        "foreground": (bce(0.25, 0.5, weight=3) + bce(0.25, 0)) / 2,  # a quarter of the time is foreground
        "start": (bce(0.25, 1) + bce(0.25, exp(-1 / 2))) / 2,
        "end": bce(0.25, exp(-1 / 8)),
    }
    absent = {"confidence": (bce(0.4, 0) + bce(0.5, 0)) / 2, "l1": 0, "giou": 0, "ranking": 0}
    absent |= dict.fromkeys(("foreground", "start", "end"), bce(0.25, 0))
    for row, expected in enumerate((present, absent)):
        assert {name: float(values[row]) for name, values in terms.items()} == pytest.approx(expected, rel=1e-5)
    whole = 3 * present["confidence"] + 5 * 0.25 + 2 * 0.5 + 0.3 * 0.3
    whole += dense * (present["foreground"] + 0.1 * (present["start"] + present["end"]))
    assert float(losses.total(terms, step)[0]) == pytest.approx(whole, rel=1e-5)
