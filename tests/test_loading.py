import json

import pytest

from minitime import InputError, load
from minitime.files.disk import write_json
from minitime.metrics import iou
from minitime.presets import PRESETS
from tests.helpers import DEMO, RECORDED


@pytest.mark.parametrize("name", ["unitime-format-1", "unipro-format-1"])
def test_a_stored_checkpoint_opens_and_answers_as_it_did(monkeypatch, name):
    """These folders are never made again: they stand for what users have stored."""
    monkeypatch.chdir(RECORDED)  # their base is a folder here
    [result] = load(name, device="cpu", dtype="float32").ground(DEMO, "red")
    expected = json.loads((RECORDED / name / "expected.json").read_text())
    assert [value for m in result.moments for value in (m.start, m.end, m.score)] == pytest.approx(expected, abs=2e-3)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    write_json(tmp_path / "minitime.json", {"format": 2})
    with pytest.raises(InputError, match="newer minitime"):
        load(tmp_path)


def test_a_unitime_adapter_does_not_rank_products(monkeypatch):
    monkeypatch.chdir(RECORDED)
    with pytest.raises(InputError, match="cannot rank products"):
        load("unitime-format-1").identify(DEMO, "catalog.csv")


@pytest.mark.parametrize("name", ["unitime-smol", "unipro-siglip2"])
def test_shipped_weights_are_small_and_have_a_card(name):
    folder = PRESETS[name][0]
    assert (folder / "README.md").is_file() and 0 < sum(path.stat().st_size for path in folder.iterdir()) < 10_000_000


@pytest.mark.weights
@pytest.mark.parametrize("name", ["unitime-smol", "unipro-siglip2"])
def test_shipped_weights_on_the_demo(name, caplog):
    scenes = {"an astronaut": (0, 4), "a rocket on the launch pad": (8, 13), "a cup of coffee": (13, 17)}
    *present, absent = load(name).ground(DEMO, [*scenes, "people playing football"])
    for result, window in zip(present, scenes.values()):
        assert result.found and iou((result.moments[0].start, result.moments[0].end), window) >= 0.7
    assert not absent.found and not caplog.text
