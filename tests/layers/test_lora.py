import json
import random
import shutil

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from minitime import InputError
from minitime.files import safetensors
from minitime.layers.adapter import CONFIG, TENSORS, save_adapter
from minitime.layers.attention import Visibility
from minitime.layers.kernels import CPU_ATTENTION
from minitime.layers.lora import add_lora, lora_layers, merge_lora
from tests.helpers import (
    CHAT_FAMILIES,
    RECORDED,
    assert_close,
    backbone,
    chat_outputs,
    random_decoder,
    random_prefix,
    recorded,
)

A = "base_model.model.model.language_model.layers.0.self_attn.q_proj.lora_A.weight"


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.calls.append((operation, args))
        return operation(*args, **kwargs or {})


def test_checkpointing_does_not_repeat_a_layers_last_product():
    decoder, (x, positions) = random_decoder(random.Random(0)), random_prefix(random.Random(0))
    add_lora(decoder.requires_grad_(False), ["up_proj", "down_proj"], 2, 2)
    with Operations() as seen:
        decoder(x, positions, Visibility(len(x)), recompute=True).sum().backward()
    shapes = [args[2].shape for operation, args in seen.calls if operation is torch.ops.aten.addmm_.default]
    assert (shapes.count((12, 20)), shapes.count((20, 12))) == (4, 2)  # up twice in each of two layers, down once


@pytest.mark.parametrize("long", [2, 1000])
def test_checkpointing_a_long_sequence_keeps_attention_and_the_gradient(monkeypatch, long):
    monkeypatch.setattr("minitime.layers.kernels.ROWS", 2)
    monkeypatch.setattr("minitime.layers.kernels.LONG", long)
    decoder, (x, positions) = random_decoder(random.Random(0)), random_prefix(random.Random(0))
    add_lora(decoder.requires_grad_(False).train(), ["q_proj", "down_proj"], 2, 2, dropout=0.5)
    gradients, parameters = [], [each for each in decoder.parameters() if each.requires_grad]
    for recompute in (False, True):
        torch.manual_seed(0)
        with Operations() as seen:
            hidden = decoder(x, positions, Visibility(len(x)), recompute=recompute)
            gradients.append(torch.cat([g.flatten() for g in torch.autograd.grad(hidden[:, 0].sum(), parameters)]))
        assert [operation for operation, _ in seen.calls].count(CPU_ATTENTION) == len(decoder.layers)
    assert_close(*gradients)


@pytest.mark.parametrize("seed", range(4))
@torch.no_grad()
def test_new_changes_nothing_and_merged_equals_unmerged(seed):
    rng = random.Random(seed)
    decoder, (x, positions) = random_decoder(rng), random_prefix(rng)
    base = decoder(x, positions, Visibility(len(x)))
    add_lora(decoder, ["k_proj", "down_proj"], rng.randint(1, 5), alpha=3, dropout=0.5)
    assert_close(decoder(x, positions, Visibility(len(x))), base, 1e-6)
    for layer in lora_layers(decoder).values():
        layer.b.normal_()
    unmerged = decoder(x, positions, Visibility(len(x)))
    merge_lora(decoder)
    assert not lora_layers(decoder) and (unmerged - base).abs().max() > 0.1
    assert_close(decoder(x, positions, Visibility(len(x))), unmerged, 1e-5)


@pytest.mark.parametrize("family", CHAT_FAMILIES)
def test_an_adapter_that_peft_saved_gives_its_logits(family):
    model, expected = backbone(family, f"{family}/adapter"), recorded(family)
    assert_close(chat_outputs(model, expected)[0], expected["adapted"])
    model.freeze()
    assert_close(chat_outputs(model, expected)[0], expected["adapted"])
    assert (model.vision_fingerprint == backbone(family).vision_fingerprint) == (
        family not in ("smolvlm", "qwen2_5_vl")
    )


def edited(folder, tensors=dict, **config):
    shutil.copytree(RECORDED / "qwen2_vl/adapter", folder)
    safetensors.write(folder / TENSORS, tensors(safetensors.read(folder / TENSORS)[0]))
    (folder / CONFIG).write_text(json.dumps(json.loads((folder / CONFIG).read_text()) | config))
    return folder


def test_old_names_and_a_config_with_the_wrong_rank_and_targets(tmp_path):
    def old(tensors):
        return {name.replace("language_model.", ""): tensor for name, tensor in tensors.items()}

    model = backbone("qwen2_vl", edited(tmp_path / "a", old, r=8, target_modules=["o_proj"]))
    assert_close(chat_outputs(model, recorded("qwen2_vl"))[0], recorded("qwen2_vl")["adapted"])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"peft_type": "IA3"}, "not a plain LoRA"),
        ({"lora_alpha": None}, "lora_alpha"),
        ({"tensors": lambda t: {}}, "no tensors"),
        ({"tensors": lambda t: {n: v for n, v in t.items() if n != A}}, "q_proj.lora_A.weight is missing"),
        ({"tensors": lambda t: t | {A: torch.ones(3, 9)}}, r"has shape \(3, 9\), not \(3, 32\)"),
        ({"tensors": lambda t: t | {A.replace(".0.", ".7."): t[A]}}, "layers.7.* is not expected"),
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(tmp_path, edit, cause):
    with pytest.raises(InputError, match=cause):
        backbone("qwen2_vl", edited(tmp_path / "a", **edit))


@pytest.mark.oracle
@pytest.mark.parametrize(
    "options", [{"use_rslora": True}, {"rank_pattern": {"up_proj": 5}, "alpha_pattern": {"0.self_attn.k_proj": 11}}]
)
def test_both_ways_with_peft(tmp_path, options):
    import peft

    from tests import oracles

    theirs = oracles.with_lora(oracles.tiny_qwen2_vl(base := tmp_path / "base"), ["k_proj", "up_proj"], **options)
    theirs.save_pretrained(tmp_path / "theirs")
    expected = oracles.outputs(theirs, *oracles.qwen2_vl_example(base))
    ours = backbone(base, tmp_path / "theirs")
    assert_close(chat_outputs(ours, expected)[0], expected["logits"])
    save_adapter(tmp_path / "ours", ours.network, ours.family.names(()), "base", {})
    again = peft.PeftModel.from_pretrained(oracles.tiny_qwen2_vl(tmp_path / "again"), tmp_path / "ours")
    assert_close(oracles.outputs(again, *oracles.qwen2_vl_example(base))["logits"], expected["logits"])
