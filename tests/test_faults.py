"""A full disk, a killed writer, two processes at once, and a checkpoint with code in it."""

import json
import os
import subprocess
import sys

import pytest
import torch

from minitime import InputError
from minitime.cli import main
from minitime.files.cache import Cache
from minitime.files.disk import atomic_write
from minitime.files.run import STATE, Run
from tests.helpers import RECORDED, ROOT, colour_dataset, trained_weights


def with_room(size, *arguments):
    """Runs a command for which no file can grow past `size` bytes."""
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    code = f"{limit}; import sys; from minitime.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-B", "-c", code, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr


def test_an_evaluation_outlives_a_full_disk(tmp_path, capsys):
    data, out = colour_dataset(tmp_path, "v", 3), tmp_path / "out.jsonl"
    command = list(
        map(str, ["eval", data, "--videos", tmp_path, "--model", RECORDED / "siglip", "--out", out, "--json"])
    )
    with_room(1500, *command)
    finished = out.read_text().rpartition("\n")[0]
    assert main(command) == 0 and json.loads(capsys.readouterr().out)["failed"] == 0
    assert finished and out.read_text().startswith(finished) and out.read_text().count("\n") == 9


def test_training_outlives_a_full_disk(tmp_path):
    command = ["train", "unitime", "--data", colour_dataset(tmp_path, "v", 1), "--videos", tmp_path, "--steps", 2]
    command = list(map(str, [*command, "--model", RECORDED / "smolvlm", "--save-every", 1, "--out"]))
    assert main([*command, str(tmp_path / "whole")]) == 0
    with_room((tmp_path / "whole" / STATE).stat().st_size // 2, *command, str(tmp_path / "full"))  # room for step 0
    assert torch.load(tmp_path / "full" / STATE)["step"] == 0 and main([*command, str(tmp_path / "full")]) == 0
    assert torch.equal(trained_weights(tmp_path / "full"), trained_weights(tmp_path / "whole"))


def test_what_a_killed_writer_left_is_cleared_once_it_is_old(tmp_path):
    old, new = (tmp_path / f".model.{digit * 32}.part" for digit in "01")
    old.touch(), new.touch(), os.utime(old, (0, 0))
    with atomic_write(tmp_path / "model"):
        assert not old.exists() and new.exists()


def test_two_processes_share_the_cache():
    code = "import sys; from minitime.files.cache import Cache\n"
    code += "for n in range(100): Cache(1).put({sys.argv[1] + str(n): b'x'})"
    children = [subprocess.Popen([sys.executable, "-c", code, name], cwd=ROOT) for name in "ab"]
    assert [child.wait() for child in children] == [0, 0]
    assert len(Cache(1).get(f"{name}{n}" for name in "ab" for n in range(100))) == 200


def test_a_state_with_code_in_it_is_not_run(tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    run = Run(tmp_path / "run", {"recipe": "", "base": "", "base_weights": "", "settings": {}})
    run.open()
    torch.save(Code(), run.folder / STATE)
    with pytest.raises(InputError, match="damaged"):
        run.open()
    assert not (tmp_path / "ran").exists()
