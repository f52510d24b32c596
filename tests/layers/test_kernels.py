import pytest
import torch

from minitime.layers.encoder import ACTIVATIONS, Block, EncoderConfig
from minitime.layers.kernels import prepack
from tests.helpers import assert_close


@pytest.mark.parametrize("activation", ACTIVATIONS)
@torch.no_grad()
def test_prepacked_equals_plain(activation):
    torch.manual_seed(0)
    block, x = Block(EncoderConfig(24, 1, 2, 40, activation)), torch.randn(3, 7, 24)
    plain = block(x)
    prepack(block)
    assert_close(block(x), plain, 2e-6)
