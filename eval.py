"""Launcher for `minitime eval`; see `python eval.py --help`."""

import sys

from minitime.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
