"""The command `match`, which finds every occurrence of many words."""

from __future__ import annotations

import os
import stat
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from polyopt.apps.io.columns import escaped
from polyopt.apps.io.files import name_of
from polyopt.apps.io.lists import read_list, slips
from polyopt.apps.io.packing import why_unmatched
from polyopt.base.errors import InputError
from polyopt.cli.output import notify
from polyopt.cli.parsing import Commands, add_application_options, chosen_options

if TYPE_CHECKING:
    from polyopt.apps.io.windows import Window, Windows
    from polyopt.apps.match.automaton import Automaton
    from polyopt.apps.match.search import Searcher

_BAD_INPUT = 2


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "match",
        help="find every occurrence of many words (Aho-Corasick)",
        description="Print START, END and WORD, separated by tabs, for every occurrence of every "
        "word, overlapping ones included, ordered by end and then start. Offsets are in bytes from "
        "0, and the end is exclusive. With several files, the file's name comes first.",
        example="polyopt match -f words.txt book.txt\n"
        "polyopt match -ci --longest -f words.txt *.log",
    )
    parser.add_argument("files", metavar="FILE", nargs="*", default=["-"], help="default: stdin")
    parser.add_argument(
        "-f",
        "--file",
        dest="lists",
        metavar="WORDS",
        action="append",
        required=True,
        help="a file with a word or phrase on each line; may be repeated",
    )
    parser.add_argument("-c", "--count", action="store_true", help="print only how many there are")
    parser.add_argument("-i", "--ignore-case", action="store_true", help="in any alphabet")
    parser.add_argument(
        "--longest", action="store_true", help="only the leftmost longest, which do not overlap"
    )
    parser.add_argument(
        "-U", "--binary", action="store_true", help="do not unpack gzipped or UTF-16 texts"
    )
    parser.add_argument(
        "--streams", metavar="N", type=int, help="on a GPU, the parts under way at once; default: 4"
    )
    add_application_options(parser, without=("layout", "cpu", "tile"))
    parser.set_defaults(run=_match)


def _match(args: Namespace) -> int:
    from polyopt.apps.match.automaton import Automaton
    from polyopt.apps.match.search import Printer, stream_count, thread_count

    options = chosen_options(args)
    target = options.get("target", "cpu")
    threads, streams = thread_count(options.get("threads")), stream_count(target, args.streams)
    if "-" in args.lists and "-" in args.files:
        raise InputError("the words and the text cannot both come from stdin")
    words: list[bytes] = []
    for path in args.lists:
        words += filter(None, lines := read_list(path))
        for slip in slips(path, lines):
            notify(f"note: {slip}")
    if not words:
        notify(f"note: there are no words in {', '.join(args.lists)}")
    automaton = Automaton(words, args.ignore_case, args.longest, threads)
    search = _search(automaton, target, threads, streams)
    printer, status = Printer([] if args.count else words), 0
    # Python's own stdout may be unbuffered, and would then write only part of a large block.
    with open(1, "wb", closefd=False) as out:
        for path in args.files:
            prefix = escaped(os.fsencode(name_of(path))) + b"\t" if len(args.files) > 1 else b""
            windows = _read(
                search.windows, path, not args.binary, None if args.count else os.fstat(1)
            )
            try:
                if args.count:
                    out.write(b"%b%d\n" % (prefix, found := search.count(windows)))
                else:
                    found = 0
                    for rows in search.rows(windows):
                        found += len(rows)
                        out.writelines(printer.lines(rows, prefix))
                        out.flush()
                if not (found or args.binary) and (cause := why_unmatched(search.windows.head)):
                    notify(f"note: {name_of(path)}: {cause}")
            except InputError as error:
                out.flush()
                notify(str(error))
                status = _BAD_INPUT
    return status


def _search(automaton: Automaton, target: str, threads: int, streams: int) -> Searcher[Any]:
    from polyopt.apps.match.search import Search, Sizes

    if target == "cpu":
        return Search(automaton, threads, Sizes())
    from polyopt.apps.match.gpu_search import GpuSearch
    from polyopt.apps.match.gpu_tables import Tables

    return GpuSearch(Tables(automaton, target), threads, streams, Sizes())


def _read(
    windows: Windows, path: str, unpack: bool, output: os.stat_result | None
) -> Iterator[Window]:
    """Failing to read is bad input, unlike failing to write, which ends the command."""
    try:
        with open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-") as file:
            status = os.fstat(file.fileno())
            if output and stat.S_ISREG(output.st_mode) and os.path.samestat(status, output):
                raise OSError("input file is also the output")
            yield from windows.descriptor(file.fileno(), unpack, status)
    except OSError as error:
        raise InputError(f"{name_of(path)}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{name_of(path)}: {error}") from None
