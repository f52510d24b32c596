"""The package keeps its shape: imports go one way, and only to the six run-time packages."""

import ast
import configparser
import re
import subprocess
import sys

import pytest

from tests.helpers import ROOT

LAYERS = [  # a module imports only from its own package and from later lines
    ["cli"],
    ["__init__"],
    ["loading", "evaluation"],
    ["unitime", "unipro", "display"],
    ["similarity", "training"],
    ["grounder"],
    ["answering"],
    ["embeddings", "peaks", "sampling", "scenes", "slots"],
    ["backbones"],
    ["layers"],
    ["files"],
    ["metrics", "device", "queries", "processes", "schedule"],
    ["fields", "presets"],
    ["types"],
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
PACKAGES = {"torch", "torchvision", "einops", "numpy", "av", "tqdm"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", sorted((ROOT / "minitime").rglob("*.py")), ids=lambda path: path.stem)
def test_imports_go_one_way(path):
    own = path.relative_to(ROOT / "minitime").parts[0].removesuffix(".py")
    for package, *inside in imports(path):
        assert package in {*PACKAGES, "minitime", *sys.stdlib_module_names}
        if package == "minitime":
            other = inside[0] if inside and inside[0] in LEVELS else "__init__"
            assert other == own or LEVELS[other] > LEVELS[own], f"{own} imports {other}"


def test_exactly_six_run_time_packages():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert {re.match(r"\w+", line)[0] for line in setup["options"]["install_requires"].split()} == PACKAGES


def test_the_command_line_starts_without_torch():
    code = "import sys, minitime.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
