import pytest
import torch

from minitime import InputError
from minitime.device import choose_device, choose_dtype
from tests.helpers import CPU


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_only_where_native(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (8, 0) if native else (7, 5))
    assert choose_dtype(CPU) == dtype
    assert choose_dtype(torch.device("cuda")) == (dtype if native else torch.float16)
    assert choose_dtype(CPU, "float16") == torch.float16


@pytest.mark.parametrize(("cuda", "mps", "kind"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_order_of_devices(monkeypatch, cuda, mps, kind):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device().type == kind


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "meta", ""])
def test_a_device_that_is_not_here(name):
    with pytest.raises(InputError, match="this machine has: .*cpu"):
        choose_device(name)
