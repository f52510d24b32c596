"""Time and peak memory, each side in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from minitime.files.disk import cache_folder


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def empty_cache(scratch):
    """The environment for a cache that holds only the downloaded models."""
    Path(folder := tempfile.mkdtemp(dir=scratch), "models").symlink_to(cache_folder() / "models")
    return {"MINITIME_CACHE": folder}


def run(*arguments, **environment):
    """Runs Python. Gives its seconds and peak resident memory, and what it printed."""
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE)
    out = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return {"seconds": time.perf_counter() - began, "GB": peak}, out


def process(*arguments, **environment):
    """The same, for a program that prints JSON."""
    usage, out = run(*arguments, **environment)
    return usage, json.loads(out)


def show(case, ours, **others):
    """One line for each other side, with its ratios to ours."""
    for name, theirs in others.items():
        ratios = (f"{theirs[key]:.3g} / {ours[key]:.3g} {key} = {theirs[key] / ours[key]:.2f}x" for key in ours)
        print(f"{case}: {name} / minitime: {', '.join(ratios)}", flush=True)
