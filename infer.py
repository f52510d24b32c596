"""Launcher for `minitime infer`; see `python infer.py --help`."""

import sys

from minitime.cli import main

if __name__ == "__main__":
    sys.exit(main(["infer", *sys.argv[1:]]))
