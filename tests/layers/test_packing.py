import random

import pytest
import torch

from minitime.layers.attention import KVCache, Visibility
from minitime.layers.packing import dense, pack
from minitime.layers.rope import grid_positions, text_positions
from tests.helpers import CPU, assert_close, random_decoder, random_prefix


def test_the_definition_by_hand():
    positions, mask = dense(grid_positions(0, (1, 1, 2)), [2, 1])
    assert positions.tolist() == [[0, 0, 2, 3, 2], [0, 0, 2, 3, 2], [0, 1, 2, 3, 2]]
    assert mask.tolist() == [[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [1, 1, 1, 0, 0], [1, 1, 1, 1, 0], [1, 1, 0, 0, 1]]


@pytest.mark.parametrize("seed", range(8))
def test_running_equals_dense_equals_alone_with_gradients(seed):
    rng = random.Random(seed)
    decoder, (video, at) = random_decoder(rng), random_prefix(rng)
    lengths = [rng.randint(1, 90) for _ in range(rng.randint(1, 5))]
    queries = torch.randn(sum(lengths), 12)
    everything, probe = torch.cat([video, queries]), torch.randn_like(queries)
    positions, mask = dense(at, lengths)

    def alone(query):
        own = torch.cat([at, text_positions(int(at.max()) + 1, len(query))], 1)
        return decoder(torch.cat([video, query]), own, Visibility(own.shape[1]))[len(video) :]

    def with_gradient(hidden):
        gradients = torch.autograd.grad((hidden * probe).sum(), list(decoder.layers.parameters()))
        return hidden, torch.cat([gradient.flatten() for gradient in gradients])

    expected = with_gradient(torch.cat([alone(query) for query in queries.split(lengths)]))
    for hidden in (
        decoder(everything, positions, Visibility(0, [mask]))[len(video) :],
        decoder(everything, *pack(at, lengths, CPU))[len(video) :],
        decoder(everything, *pack(at, lengths, CPU), recompute=True, tail=True),
    ):
        for ours, theirs in zip(with_gradient(hidden), expected):
            assert_close(ours, theirs, 2e-5)
    whole = video, at, Visibility(len(video))
    assert_close(decoder(*whole, tail=True), decoder(*whole)[-1:], 2e-5)


def test_no_mask_is_square():
    _, visibility = pack(text_positions(0, 16384), [40] * 45, CPU)
    assert visibility.causal == 16384 and sum(map(len, visibility.masks)) == 1800
    assert max(map(len, visibility.masks)) == 128


@pytest.mark.parametrize("seed", range(5))
@torch.no_grad()
def test_cached_equals_uncached(seed, monkeypatch):
    monkeypatch.setattr(KVCache, "SPARE", 3)  # so that it must grow
    rng = random.Random(seed)
    decoder, (x, positions) = random_decoder(rng), random_prefix(rng)
    caches, mask = [KVCache() for _ in decoder.layers], torch.ones(len(x), len(x), dtype=torch.bool).tril()
    parts = [
        decoder(x[rows], positions[:, rows], Visibility(0, [mask[rows, : rows[-1] + 1]]), caches)
        for rows in torch.arange(len(x)).split(rng.randint(1, 9))
    ]
    assert_close(torch.cat(parts), decoder(x, positions, Visibility(len(x))), 1e-5)
