import pytest
import torch

import minitime
from minitime.device import enough_memory
from minitime.layers.int8 import Int8Linear
from tests.helpers import RECORDED, assert_close, chat_outputs, recorded


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_every_weight_is_within_half_a_step(dtype):
    torch.manual_seed(0)
    plain = torch.nn.Linear(50, 30).requires_grad_(False)
    plain.weight[3], plain.weight[4] = 0, 100 * plain.weight[4]
    small = Int8Linear(plain, dtype)
    error = (small.whole * small.scale.float() - plain.weight).abs().amax(1)
    assert (error <= 0.51 * plain.weight.abs().amax(1) / 127).all()


def test_a_model_in_8_bits_keeps_its_adapter():
    folder, expected = RECORDED / "qwen2_vl", recorded("qwen2_vl")
    model = minitime.load(folder, adapter=folder / "adapter", int8=True, dtype="float32", device="cpu").backbone
    assert sum(isinstance(layer, Int8Linear) for layer in model.decoder.modules()) == 2 * 7
    assert_close(chat_outputs(model, expected)[0], expected["adapted"], 0.05)


def test_running_out_of_memory_names_the_setting():
    with pytest.raises(minitime.InputError, match="lower --budget"), enough_memory():
        torch.empty(2**60, dtype=torch.int8)
    with pytest.raises(RuntimeError), enough_memory():
        torch.ones(2) @ torch.ones(3)
