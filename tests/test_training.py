"""The loop, through `train.py unitime` on a tiny random model."""

import json
import math
import shutil
import subprocess
import sys
import time

import pytest
import torch

import minitime
from minitime.cli import main
from minitime.files import run, safetensors
from minitime.schedule import Schedule
from minitime.unitime.recipe import UniTimeRecipe
from tests.helpers import RECORDED, ROOT, assert_close, colour_dataset, torchrun, trained_weights, write_lines

SMALL = "--budget 64 --max-tokens 4 --short 12 --long 30 --segment 4 --fps 1 --beams 1 --device cpu --dtype float32"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return colour_dataset(folder, "train", 4, lengths=range(2, 7)), colour_dataset(folder, "val", 3)


def command(data, out, extra="", family="smolvlm"):
    files = [
        "--data",
        data[0],
        "--val",
        data[1],
        "--videos",
        data[0].parent,
        "--out",
        out,
        "--model",
        RECORDED / family,
    ]
    return ["unitime", *map(str, files), *f"{SMALL} --steps 4 --batch 3 --lr 0.01 --dropout 0.1 {extra}".split()]


def log(folder, name):
    return [json.loads(line).get(name) for line in (folder / run.LOG).read_text().splitlines()]


def test_the_schedule_by_hand():
    rates = [Schedule(steps=6, warmup=0.3, final_lr=0.2).rate(step) for step in range(6)]
    assert rates == pytest.approx([0.5, 1, 1, 0.6 + 0.4 * 0.5**0.5, 0.6, 0.6 - 0.4 * 0.5**0.5])


@pytest.mark.parametrize(
    ("family", "extra"), [("smolvlm", "--splice 0.5"), ("qwen2_vl", "--shuffle 0.5 --negatives 0.3")]
)
def test_the_folder_is_all_that_inference_needs_and_holds_the_best(data, tmp_path, capsys, monkeypatch, family, extra):
    assert main(["train", *command(data, tmp_path / "run", f"--validate-every 1 {extra}", family)]) == 0
    best, scores = json.loads(capsys.readouterr().out), [each["mIoU"] for each in log(tmp_path / "run", "validation")]
    assert best["mIoU"] == max(scores) == scores[best["step"] - 1]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run" / run.STATE).unlink()
    assert (
        main(["eval", str(data[1]), "--videos", str(data[1].parent), "--model", "run", *SMALL.split()[-4:], "--json"])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["mIoU"] == best["mIoU"]


def test_two_processes_equal_one(data, tmp_path, capsys):
    assert main(["train", *command(data, one := tmp_path / "one")]) == 0
    alone, together = (
        json.loads(capsys.readouterr().out),
        torchrun(ROOT / "train.py", *command(data, two := tmp_path / "two")),
    )
    assert_close(trained_weights(two), trained_weights(one))
    assert log(two, "norm") == pytest.approx(log(one, "norm"), rel=1e-4) and log(two, "terms") == log(one, "terms")
    assert together | {"model": ""} == alone | {"model": ""}

    out = tmp_path / "predictions.jsonl"
    scores = torchrun(
        ROOT / "eval.py", data[1], "--videos", data[1].parent, "--model", two, "--out", out, "--json", *SMALL.split()
    )
    assert scores["mIoU"] == alone["mIoU"] and scores["queries"] == len(out.read_text().splitlines()) == 9


def test_killed_and_resumed_equals_never_stopped(data, tmp_path):
    extra = "--steps 40 --batch 1 --save-every 3 --validate-every 20 --splice 0.5"
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    with subprocess.Popen([sys.executable, ROOT / "train.py", *command(data, killed, extra)]) as process:
        while process.poll() is None and not (
            (killed / run.LOG).exists() and (killed / run.LOG).read_text().count("\n") > 4
        ):
            time.sleep(0.005)
        process.kill()
    assert 0 < torch.load(killed / run.STATE)["step"] < 40
    for folder in (killed, whole):
        assert main(["train", *command(data, folder, extra)]) == 0
    assert torch.equal(trained_weights(killed), trained_weights(whole)) and log(killed, "loss") == log(whole, "loss")
    assert (killed / "adapter_model.safetensors").read_bytes() == (whole / "adapter_model.safetensors").read_bytes()


def test_a_step_is_the_mean_over_all_answer_tokens(data, tmp_path, monkeypatch):
    seen, loss = [], UniTimeRecipe.loss

    def spy(self, sample):
        value, terms = loss(self, sample)
        gradients = torch.autograd.grad(value, self.groups[0]["params"], retain_graph=True)
        seen.append((torch.cat([each.flatten() for each in gradients]), terms))
        return value, terms

    monkeypatch.setattr(UniTimeRecipe, "loss", spy)
    assert main(["train", *command(data, tmp_path, "--steps 1")]) == 0
    gradients, terms = zip(*seen)
    assert len(set(terms)) > 1 and log(tmp_path, "norm") == [
        pytest.approx(float(sum(gradients).norm()) / sum(terms), 1e-4)
    ]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_mixed_precision_follows_float32(data, tmp_path, dtype):
    for name in ("float32", dtype):
        assert main(["train", *command(data, tmp_path / name, f"--dtype {name} --recompute")]) == 0
    assert log(tmp_path / dtype, "loss") == pytest.approx(log(tmp_path / "float32", "loss"), rel=0.05)


def test_it_never_overwrites_another_run(data, tmp_path, capsys):
    assert main(["train", *command(data, tmp_path)]) == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["train", *command(data, tmp_path)]) == 0
    assert main(["train", *command(data, tmp_path, "--lr 0.5")]) == 2 and "differs in lr" in capsys.readouterr().err
    assert main(["train", *command(data[::-1], tmp_path)]) == 2 and "differs in data" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    (tmp_path / run.STATE).unlink()
    assert main(["train", *command(data, tmp_path)]) == 2 and "holds weights" in capsys.readouterr().err
    (tmp_path / run.CARD).unlink()
    assert main(["train", *command(data, tmp_path)]) == 2 and "not empty" in capsys.readouterr().err


def test_a_run_that_recorded_fewer_settings_is_still_this_run(data, tmp_path):
    assert main(["train", *command(data, tmp_path)]) == 0
    card = json.loads((tmp_path / run.CARD).read_text())
    del card["training"]["train_tokens"]
    (tmp_path / run.CARD).write_text(json.dumps(card))
    assert main(["train", *command(data, tmp_path)]) == 0


def test_training_goes_on_from_an_adapter(data, tmp_path):
    assert main(["train", *command(data, tmp_path / "a")]) == 0
    assert main(["train", *command(data, tmp_path / "b", f"--lr 0 --model {tmp_path / 'a'}")]) == 0
    first, second = (safetensors.read(tmp_path / name / "adapter_model.safetensors")[0] for name in "ab")
    assert first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def test_a_loss_that_is_not_finite_stops_the_run(data, tmp_path, capsys, monkeypatch):
    names, loss = [], UniTimeRecipe.loss

    def spoilt(self, sample):
        names.append(str(sample))
        value, terms = loss(self, sample)
        return value * (math.nan if len(names) == 8 else 1), terms

    monkeypatch.setattr(UniTimeRecipe, "loss", spoilt)
    assert main(["train", *command(data, tmp_path, "--validate-every 2")]) == 2
    assert f"not finite at step 3, on {names[7]};" in capsys.readouterr().err
    assert (
        trained_weights(tmp_path).isfinite().all()
        and minitime.load(tmp_path).ground(data[0].parent / "val0.mp4", "red")[0].moments
    )


def test_all_problems_are_listed_before_the_first_step(data, tmp_path, capsys):
    good = {"qid": 0, "query": "red", "vid": "val0", "relevant_windows": [[0, 1]]}
    faults = [
        {"vid": "gone"},
        {"query": " "},
        {"relevant_windows": [[900, 950]]},
        {"relevant_windows": [[2, 1]]},
        {"vid": "bad"},
    ]
    videos = shutil.copytree(data[0].parent, tmp_path / "videos")
    (videos / "bad.mp4").write_text("no video")
    broken = write_lines(
        videos / "broken.jsonl", [good, *(good | {"qid": n} | each for n, each in enumerate(faults, 1))]
    )
    assert main(["train", *command((broken, data[1]), tmp_path / "out")]) == 2
    lines = capsys.readouterr().err.splitlines()
    causes = ["line 5: the window", "qid 2: the query is empty", "qid 3: the window", "named 'gone'", "not a video"]
    assert all(cause in line for cause, line in zip(causes, lines, strict=True)) and not (tmp_path / "out").exists()
