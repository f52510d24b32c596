import json
import subprocess
import sys

import pytest

from minitime.cli import main
from minitime.display.terminal import clock
from tests.helpers import DEMO, RECORDED, ROOT

TINY = ["--model", str(RECORDED / "siglip")]


def test_the_launcher_prints_only_json():
    command = [sys.executable, ROOT / "infer.py", DEMO, "a cat", "--top", "2", "猫", "--json", *TINY]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (answer.pop("video"), answer.pop("duration"), list(answer)) == (str(DEMO), 24, ["results"])
    assert [result["query"] for result in answer["results"]] == ["a cat", "猫"]
    for result in answer["results"]:
        assert list(result) == ["query", "found", "moments"] and 1 <= len(result["moments"]) <= 2
        assert list(result["moments"][0]) == ["start", "end", "score"]


def test_a_query_cannot_steer_the_terminal(capsys):
    assert main(["infer", str(DEMO), "a\x1b[2Jcat", *TINY]) == 0
    assert capsys.readouterr().out.startswith("a [2Jcat")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.mp4", "a cat"], "gone.mp4: no such file"),
        ([ROOT / "setup.cfg", "a cat"], "not a video"),
        ([DEMO, " "], "query 1 is empty"),
        ([DEMO], "required: query"),
        ([DEMO, "a cat", "--top", "0"], "at least one"),
        ([DEMO, "a cat", "--model", "siglip"], "not a preset"),
        ([DEMO, "a cat", "--device", "tpu"], "not available"),
        ([DEMO, "a cat"], "HF_HUB_OFFLINE"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(capfd, arguments, cause):
    assert main(["infer", *map(str, arguments)]) == 2
    out, err = capfd.readouterr()
    assert not out and err.count("\n") == 1 and cause in err


def test_clock():
    assert [clock(seconds) for seconds in (0, 59.96, 65.3, 7265.3)] == ["0:00.0", "1:00.0", "1:05.3", "2:01:05.3"]
