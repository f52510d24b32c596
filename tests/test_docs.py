"""What the docs name exists, and their commands run."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.helpers import ROOT

GUIDE = (ROOT / "docs/guide.md").read_text()
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("minitime/data/*/README.md")]


def test_the_core_path_is_short():
    files = re.findall(r"`([\w/]+\.py)`", "".join(re.findall(r"(?m)^\| \d\. .*", GUIDE)))
    assert 1000 < sum(len((ROOT / "minitime" / name).read_text().splitlines()) for name in files) < 2500


def test_the_guides_functions_and_tests_exist():
    tests = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    assert [name for name in re.findall(r"`(test_\w+)`", GUIDE) if f"def {name}(" not in tests] == []
    for path, name in re.findall(r"`([\w/]+\.py):(\w+)`", GUIDE):
        assert re.search(rf"(def|class) {name}\b", (ROOT / "minitime" / path).read_text("utf-8")), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / (path or page.name)).exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.weights
@pytest.mark.parametrize("page", ["README.md", "docs/how-to.md"])
def test_the_commands_run(page, tmp_path):
    for name in ("infer.py", "eval.py", "train.py", "docs", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    assert (commands := re.findall(r"(?m)^ {4,}python (.*)", (ROOT / page).read_text("utf-8")))
    for command in commands:
        done = subprocess.run([sys.executable, *shlex.split(command, comments=True)], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0 and done.stdout, done.stderr.decode()
