import base64
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from minitime.cli import main
from minitime.display.pictures import preview
from minitime.display.terminal import timeline
from minitime.files.video import Video
from tests.helpers import DEMO, RECORDED, number_of, numbered, write_lines, write_video

HOSTILE = '</h2><script>alert(1)</script><img src=x onerror="alert(2)"> & 猫'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.headings = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][0] == "h2":
            self.headings.append(data)

    def all(self, tag):
        return [attributes for name, attributes in self.tags if name == tag]


def infer(path, *more, model="siglip"):
    return main(["infer", str(DEMO), HOSTILE, "--model", str(RECORDED / model), "--report", str(path), *more])


def test_a_page_is_whole_and_text_stays_text(tmp_path, capsys):
    assert infer(path := tmp_path / "new/r.html", "--json") == 0
    page, [result] = Page(path), json.loads(capsys.readouterr().out)["results"]
    assert page.headings[0].startswith(HOSTILE) and len(page.all("script")) == len(page.all("polyline")) == 1
    assert [float(each["data-start"]) for each in page.all("button")] == [m["start"] for m in result["moments"]]
    assert [each["src"][:15] for each in page.all("img")] == ["data:image/jpeg"] * len(result["moments"])
    assert str(DEMO.parent) not in path.read_text("utf-8")


def test_the_stages_of_a_long_search_are_drawn(tmp_path):
    assert infer(path := tmp_path / "r.html", *"--short 8 --segment 4 --long 24".split(), model="smolvlm") == 0
    kinds = [each["class"] for each in Page(path).all("rect")]
    assert kinds.count("segments") == 6 and {*kinds} == {"segments", "windows", "found"}


def test_only_a_report_is_replaced(tmp_path):
    (path := tmp_path / "r.html").write_text("mine")
    assert infer(path) == 2 and path.read_text() == "mine"
    assert infer(path, "--overwrite") == infer(path) == 0


def test_an_evaluation_is_worst_first(tmp_path):
    rows = [{"qid": n, "query": f"q{n}", "vid": "demo", "relevant_windows": [[0, 10]]} for n in range(4)]
    predictions = [{"qid": n, "pred_relevant_windows": [[0, end, 1]]} for n, end in enumerate([10, 2, 6])]
    files = [write_lines(tmp_path / "a.jsonl", rows), "--predictions", write_lines(tmp_path / "p.jsonl", predictions)]
    assert main(["eval", *map(str, [*files, "--videos", DEMO.parent, "--report", tmp_path / "r.html"])]) == 0
    page = Page(tmp_path / "r.html")
    assert page.headings == ["q3", "q1", "q2", "q0"] and len(page.all("img")) == 7


def test_the_preview_of_a_long_video_keeps_its_clock(tmp_path):
    video = Video(write_video(tmp_path / "v.mp4", numbered(600), fps=2))
    (tmp_path / "p.mp4").write_bytes(base64.b64decode(preview(video, [(200, 210), (50, 52)], 99).split(",")[1]))
    copy = Video(tmp_path / "p.mp4")
    assert [number_of(frame) for frame in copy.frames([50.6, 205.1])] == [101, 410] and len(copy.times) == 25


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_click_plays_its_moment_in_a_browser(tmp_path):
    infer(tmp_path / "r.html")
    (tmp_path / "drive.html").write_text("""<iframe src="r.html" onload="
        const page = this.contentDocument, player = page.querySelector('video');
        const button = [...page.querySelectorAll('button')].find(each => each.dataset.start > 1);
        player.onseeked = () => { console.log('jumped', player.currentTime, button.dataset.start); window.close() };
        button.click()"></iframe>""")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    flags += " --allow-file-access-from-files --enable-logging=stderr" + " --no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "drive.html").as_uri(),
    ]
    log = subprocess.run(command, capture_output=True, text=True, timeout=120).stderr
    at, wanted = re.search(r"jumped ([\d.]+) ([\d.]+)", log).groups()
    assert float(at) == pytest.approx(float(wanted), abs=0.5)


def test_the_terminals_timeline():
    assert timeline((10, 20), 80) == f"|{'.' * 5}{'#' * 5}{'.' * 30}|"
    assert timeline((79.9, 80), 80) == f"|{'.' * 39}#|" and timeline((0, 0.1), 80) == f"|#{'.' * 39}|"
