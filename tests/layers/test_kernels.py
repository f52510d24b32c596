import random

import pytest
import torch

from minitime.layers import kernels
from minitime.layers.encoder import ACTIVATIONS, Block, EncoderConfig
from minitime.layers.kernels import attention, blocked_attention, by_rows, dropout, prepack
from tests.helpers import assert_close


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("cpu", ["AVX2", "AVX512"])
@torch.no_grad()
def test_prepacked_equals_plain(activation, cpu, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: cpu)
    torch.manual_seed(0)
    block, x = Block(EncoderConfig(24, 1, 2, 40, activation)), torch.randn(3, 7, 24)
    plain = block(x)
    prepack(block)
    assert isinstance(block.qkv, kernels.PackedLinear) == (cpu == "AVX512")
    assert_close(block(x), plain, 2e-6)


@pytest.mark.parametrize("kernel", [attention, blocked_attention])
@pytest.mark.parametrize("kind", ["all", "causal", "mask"])
@pytest.mark.parametrize("seed", range(3))
def test_attention_equals_its_formula_with_gradients(kernel, kind, seed, monkeypatch):
    monkeypatch.setattr(kernels, "SCORES", 10 ** (seed + 4))  # from one head at a time to all together
    torch.manual_seed(seed)
    rng = random.Random(seed)
    batch, groups, share, length = rng.randint(1, 2), rng.randint(1, 3), rng.randint(1, 3), rng.randint(100, 300)
    keys = length if kind == "causal" else rng.randint(1, 300)
    q = torch.randn(batch, groups * share, length, 6, requires_grad=True)
    k, v = (torch.randn(batch, groups, keys, 6, requires_grad=True) for _ in "kv")
    visible = torch.rand(length, keys) < (0.5 if kind == "mask" else 2)
    visible[:, 0] = True
    scores = q @ k.repeat_interleave(share, 1).mT / 6**0.5
    weights = scores.masked_fill(~(visible.tril() if kind == "causal" else visible), -torch.inf).softmax(-1)
    plain, fast = (
        weights @ v.repeat_interleave(share, 1),
        kernel(q, k, v, visible if kind == "mask" else None, kind == "causal"),
    )
    assert_close(fast, plain, 1e-5)
    with torch.no_grad():
        assert_close(kernel(q, k, v, visible if kind == "mask" else None, kind == "causal"), plain, 1e-5)
    for ours, theirs in zip(*(torch.autograd.grad(out.square().sum(), (q, k, v)) for out in (fast, plain))):
        assert_close(ours, theirs, 1e-4)


def test_keys_with_a_large_bias_survive_bfloat16():
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 2, 200, 16).bfloat16()
    k[..., 0], q[..., 0] = 256, 8  # as in Qwen2's first layer: every score is about 500
    exact = attention(q.float(), k.float(), v.float(), causal=True)
    assert_close(blocked_attention(q, k, v, None, True).float(), exact, 0.02)


@pytest.mark.parametrize("rate", [0, 0.01, 0.05, 0.5])
def test_dropout_has_the_rate_and_the_mean_of_torchs(rate):
    torch.manual_seed(0)
    kept, gain = dropout(torch.ones(50_001, 8), rate)
    assert (kept == 0).float().mean(0).tolist() == pytest.approx([rate] * 8, abs=0.008)
    assert float(gain * kept.mean()) == pytest.approx(1, abs=0.005)


def test_by_rows_equals_all_at_once_with_gradients(monkeypatch):
    monkeypatch.setattr(kernels, "ROWS", 3)
    monkeypatch.setattr(kernels, "LONG", 5)
    torch.manual_seed(0)
    work, x = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh()), torch.randn(10, 4, requires_grad=True)
    for ours, plain in zip(
        *(torch.autograd.grad(y.sum(), [x, *work.parameters()]) for y in (by_rows(work, x), work(x)))
    ):
        assert_close(ours, plain, 1e-6)
    with torch.no_grad():
        assert_close(by_rows(work, x), work(x), 1e-6)
