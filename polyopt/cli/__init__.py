"""The `polyopt` command: picks a subcommand, and turns what ends it into an exit status.

A command's module declares its flags with `register`. Only the module of the command that runs is
imported, so that no command pays for another's start-up.
"""

from __future__ import annotations

import atexit
import gc
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from polyopt.base.errors import PolyoptError
from polyopt.base.version import VERSION
from polyopt.cli.output import notify
from polyopt.cli.overwriting import never_reading, regular

BAD_INPUT = 2
# What a shell reports for a process that the signal killed.
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + 13

_MODULES = {
    "run": "nests",
    "check": "nests",
    "emit": "nests",
    "explain": "explain",
    "bench": "bench",
    "profile": "profile",
    "fold": "fold",
    "distance": "distance",
    "editd": "editd",
    "parse": "parse",
    "grep": "grep",
    "match": "match",
    "u8u16": "transcode",
    "base64": "transcode",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None and sys.argv[1:2] == ["grep"]:
        # Looking for garbage among the modules, now and at exit, is a fifth of a short search.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if sys.stdout is None:  # it was closed, which is an error only once something is written
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notify(f"note: {message}")
            status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        if argv is not None:
            return INTERRUPTED
        # Python then dies of the signal. After a mere status, a shell's loop would go on.
        sys.excepthook = lambda *_: None
        raise
    except BrokenPipeError:
        _abandon_stdout()
        return PIPE_CLOSED
    except PolyoptError as error:
        notify(str(error))
    except MemoryError as error:
        notify(f"out of memory: {error}" if str(error) else "out of memory")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        notify(f"{place}{error.strerror or error}")
        _abandon_stdout()
    return BAD_INPUT


def _run(argv: list[str]) -> int:
    command = argv[0] if argv else ""
    if command == "grep":  # it has GNU's rules for flags
        from polyopt.cli import grep

        return grep.run(argv[1:])
    from polyopt.cli.parsing import Parser

    parser = Parser(
        prog="polyopt",
        description="Compile textbook loop nests to threaded SIMD code, GPU PTX, bit streams, C "
        "or Verilog.",
        example="polyopt bench cyk n=500,1000\npolyopt fold examples/ecoli-rrna.fa",
    )
    parser.add_argument("--version", action="version", version=f"polyopt {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in [_MODULES[command]] if command in _MODULES else dict.fromkeys(_MODULES.values()):
        importlib.import_module(f"polyopt.cli.{name}").register(commands)
    if command in commands.choices:
        # Flags may then come between the operands, which a subparser does not allow.
        args = commands.choices[command].parse_intermixed_args(argv[1:])
        # As GNU's grep does, `match` passes over such a file and goes on with the others.
        with never_reading(None if command == "match" else regular(1)):
            status: int = args.run(args)
        return status
    parser.parse_args(argv)
    parser.print_help(sys.stderr)
    return BAD_INPUT


def _abandon_stdout() -> None:
    """Drop output that cannot be written, or Python would complain of it again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
