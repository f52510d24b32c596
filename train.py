"""Launcher for `minitime train`; see `python train.py --help`."""

import sys

from minitime.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
