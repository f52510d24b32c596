"""The `minitime` command. Results go to stdout; a user's mistake is one line on stderr and status 2."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from minitime import InputError, __version__
from minitime.cli import eval, infer, prepare, train
from minitime.cli.options import Parser
from minitime.files.disk import user_encoding

COMMANDS = {"infer": infer, "eval": eval, "train": train, "prepare": prepare}


def leave_quickly() -> None:
    """Spare Python a last search of all of torch for cycles, unless triton would report its part as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv)
    atexit.register(leave_quickly)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console that lacks a query's letters still gets the results
    try:
        top = Parser(prog="minitime", description="Find moments in videos. Each command has its own --help.")
        top.add_argument("--version", action="version", version=__version__)
        top.add_argument("command", choices=COMMANDS)
        name = top.parse_args(argv[:1]).command
        parser = Parser(prog=f"minitime {name}", description=COMMANDS[name].__doc__)
        COMMANDS[name].add_arguments(parser)
        parser.add_argument(
            "--encoding", metavar="NAME", help="of annotations, catalog and transcripts (default: utf-8)"
        )
        args = parser.parse_intermixed_args(argv[1:])
        with user_encoding(args.encoding):
            COMMANDS[name].run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; Python would complain again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        for problem in error.args if isinstance(error, InputError) else [error]:
            print("error:", *str(problem).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("stopped; run the same command again to go on", file=sys.stderr)
        return 130
    return 0
