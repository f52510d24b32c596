"""Every command of docs/results.md, on tiny models."""

import json
import re

import pytest

from minitime.cli import main
from tests.helpers import RECORDED, ROOT, colour_dataset, write_lines
from tests.unipro.helpers import colour_catalog, streams

COMMANDS = re.findall(r"`((?:train\.py|eval\.py|minitime) [^`]+)`", (ROOT / "docs/results.md").read_text())
UNITIME = {"--budget": 64, "--max-tokens": 4, "--short": 8, "--long": 32, "--segment": 2, "--beams": 1}
SHRINK = {"--budget": 256, "--short": 16, "--long": 32, "--segment": 16}  # from the paper's sizes to those above


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    data = colour_dataset(folder, "v", 1, lengths=(4,))
    question = {
        "qid": 0,
        "vid": "v0",
        "question": "Which?",
        "options": ["a", "b"],
        "answer": 0,
        "relevant_windows": [[0, 4]],
    }
    paths = dict.fromkeys(["TRAIN", "TRAIN2", "TEST"], data) | dict.fromkeys(["VIDEOS", "VIDEOS2"], folder)
    paths |= {"QUESTIONS": write_lines(folder / "q.jsonl", [question]), "siglip2": RECORDED / "siglip"}
    paths |= {"STREAMS": streams(folder, "s", 3), "CATALOG": colour_catalog(folder), "BASE": RECORDED / "qwen2_vl"}
    return paths | {name: folder / name for name in ("RUN", "STAGE1", "STAGE2", "STAGE3")}


def run(command, paths, capsys):
    words = command.replace(".py", "").removeprefix("minitime ").split()
    for needed in (word for before, word in zip(words, words[1:]) if before == "--model" and not paths[word].exists()):
        makers = (each for each in COMMANDS if each.endswith(f"--out {needed}".replace("RUN", "OUT")))
        run(next(makers), paths | {"OUT": paths["RUN"]}, capsys)
    small = UNITIME if "STREAMS" not in words else {"--frame-tokens": 4} if words[0] != "prepare" else {}
    words = [int(word) // SHRINK[before] if before in SHRINK else word for before, word in zip(["", *words], words)]
    words += [each for pair in small.items() if pair[0] not in words for each in pair]
    words += {"train": ["--steps", 1, "--batch", 2], "eval": ["--json"], "prepare": ["--shares", 1, 1, 1]}[words[0]]
    assert main([str(paths.get(word, word)) for word in words]) == 0, capsys.readouterr().err
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_runs(command, paths, tmp_path, capsys, caplog, monkeypatch):
    monkeypatch.setattr("minitime.answering.MAX_TOKENS", 4)
    monkeypatch.setattr("minitime.answering.LONGEST_ANSWER", 4)
    out = run(command, paths | {"OUT": tmp_path / "out"}, capsys)
    assert "counted as a miss" not in caplog.text
    if command.startswith("minitime"):
        assert out.count("3 rows") == 3
    else:
        assert json.loads(out).items() & {("step", 1), ("failed", 0)}
