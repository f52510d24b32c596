import json
import random

import pytest
import torch

from minitime import InputError
from minitime.files import safetensors
from minitime.files.hub import Source


def random_tensors(seed):
    torch.manual_seed(seed)
    shapes = [(), (0, 3), (1,), (3, 5), (2, 1, 7)]
    tensors = {
        f"{code}.ü{shape}": (torch.rand(shape) * 9).to(dtype)
        for code, dtype in safetensors.DTYPES.items()
        for shape in shapes
    }
    return tensors | {"transposed": torch.randn(3, 4).T}


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    assert all(
        actual[name].dtype == value.dtype and torch.equal(actual[name], value) for name, value in expected.items()
    )


@pytest.mark.parametrize(("shard_bytes", "sharded"), [(200, True), (1 << 20, False)])
def test_round_trip(tmp_path, shard_bytes, sharded):
    safetensors.write_model(tmp_path, tensors := random_tensors(0), shard_bytes)
    read, paths = safetensors.read_model(Source(tmp_path))
    assert_same(read, tensors)
    assert (len(paths) > 1) == sharded
    read["transposed"].zero_()
    assert_same(safetensors.read_model(Source(tmp_path))[0], tensors)
    with pytest.raises(InputError, match="holds a model already"):
        safetensors.write_model(tmp_path, tensors)


def test_damage_is_an_input_error_or_harmless(tmp_path):
    safetensors.write(path := tmp_path / "a.safetensors", {"a": torch.ones(2, 3), "b": torch.ones(4)})
    data, rng = path.read_bytes(), random.Random(0)
    for length in range(0, len(data), 7):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match="a.safetensors"):
            safetensors.read(path)
    for _ in range(300):
        at = rng.randrange(len(data))
        path.write_bytes(data[:at] + bytes([rng.choice(b'0-9"[]{}.e')]) + data[at + 1 :])
        try:
            assert sum(tensor.numel() for tensor in safetensors.read(path)[0].values()) == 10
        except InputError as error:
            assert "a.safetensors" in str(error)


def test_an_index_cannot_leave_its_folder(tmp_path):
    (tmp_path / safetensors.INDEX).write_text(json.dumps({"weight_map": {"a": "../a.safetensors"}}))
    with pytest.raises(InputError, match="not a file in its own folder"):
        safetensors.read_model(Source(tmp_path))


@pytest.mark.oracle
def test_against_the_library(tmp_path):
    from safetensors.torch import load_file, save_file

    safetensors.write(tmp_path / "ours", tensors := random_tensors(1))
    assert_same(load_file(tmp_path / "ours"), tensors)
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, tmp_path / "theirs", {"a": "b"})
    read, metadata = safetensors.read(tmp_path / "theirs")
    assert_same(read, tensors)
    assert metadata == {"a": "b"}
