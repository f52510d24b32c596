import hashlib
import os
import time
from types import SimpleNamespace

import pytest
import torch

from minitime import InputError
from minitime.files.cache import Cache, digest
from minitime.files.features import features


def test_finished_rows_outlive_an_interruption():
    def compute(missing):
        asked.append(missing)
        for item in missing:
            if item == 3 and len(asked) == 1:
                raise KeyboardInterrupt
            yield torch.full((2,), item)

    asked = []
    with pytest.raises(KeyboardInterrupt):
        features(Cache("a"), [1, 2, 3], compute, torch.bfloat16, "row")
    assert features(Cache("a"), [3, 1, 3], compute, torch.bfloat16, "row").tolist() == [[3, 3], [1, 1], [3, 3]]
    assert asked == [[1, 2, 3], [3]]


def test_rows_are_written_a_few_seconds_at_a_time(monkeypatch):
    def compute(missing):
        for item in missing:
            clock.append(item / 2)
            yield torch.ones(2)

    clock, writes = [0], []
    monkeypatch.setattr("minitime.files.features.time", SimpleNamespace(monotonic=lambda: clock[-1]))
    monkeypatch.setattr(Cache, "put", lambda self, values: writes.append(len(values)))
    features(Cache("a"), range(1, 11), compute, torch.float32, "row")
    assert writes == [4, 4, 2]


def test_overflow_is_not_cached():
    with pytest.raises(InputError, match="float32"):
        features(Cache("a"), [1], lambda missing: [torch.tensor([torch.nan])], torch.float32, "row")
    assert features(Cache("a"), [1], lambda missing: [torch.ones(1)], torch.float32, "row") == 1


def test_a_damaged_cache_is_rebuilt():
    (cache := Cache("a")).put({"x": b"1"})
    cache.path.write_bytes(b"damaged" * 100)
    assert cache.get(["x"]) == {}
    cache.put({"x": b"2"})
    assert cache.get(["x", "y"]) == {"x": b"2"} and Cache("b").get(["x"]) == {}


def test_work_goes_on_without_a_cache(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MINITIME_CACHE", str(tmp_path / "file"))
    assert features(Cache("a"), [1], lambda missing: [torch.ones(1)], torch.float32, "row") == 1
    assert caplog.text.count("MINITIME_CACHE") == 1


def test_a_remembered_digest_sees_an_edit_that_keeps_size_and_date(tmp_path, monkeypatch):
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    for content in (b"one", b"two"):
        (tmp_path / "a").write_bytes(content)
        os.utime(tmp_path / "a", (0, 0))
        assert digest(tmp_path / "a") == digest(tmp_path / "a") == hashlib.sha256(content).hexdigest()
        time.sleep(0.02)
