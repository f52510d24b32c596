import pytest

from minitime import InputError
from minitime.metrics import iou
from minitime.unitime.interleave import interleave
from minitime.unitime.search import search
from minitime.unitime.settings import Settings, fit
from tests.helpers import backbone
from tests.unitime.helpers import QWEN, SMOL, scaler
from tests.unitime.test_search import Script


def changed(model, seconds, **settings):
    return scaler((model[0], model[1].changed(settings)), seconds)


@pytest.mark.parametrize("model", [QWEN, SMOL], ids=["qwen", "smol"])
@pytest.mark.parametrize(
    ("frames", "stages", "looks"),
    [(32, "single", [0]), (0, "single", [0]), (32, "refine", [0, 0]), (0, "refine", [0, 0]), (0, "segments", [1, 0])],
)
def test_the_five_rows_of_table_7(model, frames, stages, looks):
    [result] = search(changed(model, 250, frames=frames, stages=stages), script := Script({"q": [(100, 140)]}), ["q"])
    assert [look.coarse for look, _ in script.asked] == looks
    assert iou((result.moments[0].start, result.moments[0].end), (100, 140)) > 0.5
    for look, _ in script.asked:
        assert sum(block.tokens for block in look.blocks) <= model[1].budget
        assert (sum(len(step.times) for step in look.steps) == 32) == bool(frames) or model is SMOL and not frames
    assert len(looks) == 1 or 90 <= script.asked[1][0].blocks[0].time < script.asked[1][0].blocks[-1].time <= 165


@pytest.mark.parametrize(("shrink", "compressed"), [("both", [0, 1]), ("resize", [0, 0]), ("compress", [1, 1])])
def test_table_11_changes_how_frames_shrink_and_not_their_tokens(shrink, compressed):
    usual, own = scaler(QWEN, 500), changed(QWEN, 500, shrink=shrink)
    steps, before = ([each.fine((0, 64)).steps[0], each.coarse(each.whole).steps[0]] for each in (own, usual))
    assert [step.encoded != step.grid for step in steps] == compressed
    assert [(step.times, step.grid) for step in steps] == [(step.times, step.grid) for step in before]
    with pytest.raises(InputError, match="always compressed"):
        fit(Settings(), {"shrink": "resize"}, 99_999, native=True)


def test_table_12_has_no_text_between_frames():
    chat, own = backbone("qwen2_vl").chat, changed(QWEN, 10, stamps=False)
    look = own.fine(own.whole)
    text = chat.tokenizer.decode(interleave(chat, look, [chat.stop] * len(look.blocks), own.settings))
    assert "timestamp:" not in text and text.count("<|vision_end|><|vision_start|>") == len(look.blocks) - 1
