"""The command `grep`, which prints the lines that match regular expressions."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

from polyopt.base.errors import PolyoptError, ScheduleError
from polyopt.base.version import VERSION
from polyopt.cli import grep_flags

if TYPE_CHECKING:
    from polyopt.apps.grep.gpu_scanner import GpuScanner
    from polyopt.apps.grep.word_lines import LineScanner
    from polyopt.cli.grep_request import Request
    from polyopt.cli.parsing import Commands

NONE_SELECTED, TROUBLE = 1, 2

_KERNELS_WORTH_A_BAR = 8


def register(commands: Commands) -> None:
    """Only for the list of commands: `run` reads the flags."""
    commands.add_parser(
        "grep",
        help="print the lines that match patterns, as grep -E does",
        description="",
        example="",
    )


def run(arguments: Sequence[str]) -> int:
    try:
        flags, operands = grep_flags.split(arguments)
        names = {name for name, _ in flags}
        if names & {"help", "version"}:
            print(f"polyopt {VERSION}\n" if "version" in names else grep_flags.help_text(), end="")
            return 0
        from polyopt.cli.grep_request import request

        asked = request(flags, operands)
        for notice in asked.notices:
            _complain(b"note: " + os.fsencode(notice))
        if "explain" in names:
            print(asked.search.explain().rstrip("\n"))
            return 0
        # Python's own stdout may be unbuffered, and would then write only part of a large block.
        with open(1, "wb", buffering=1 << 16, closefd=False) as out:
            return search(asked, out, profiled="profile" in names)
    except PolyoptError as error:
        _complain(os.fsencode(str(error)))
        return TROUBLE


def search(asked: Request, out: BinaryIO, profiled: bool = False) -> int:
    from polyopt.apps.grep import files, programs
    from polyopt.apps.grep.report import Report
    from polyopt.apps.grep.scanner import Scanner, word_scanner
    from polyopt.cli import grep_dialect
    from polyopt.runtime.pipeline.runner import Pipeline

    query, wanted = asked.search.query, asked.wanted
    matches_all = query.patterns == (b"",) and not (query.whole_lines or query.whole_words)
    if (wanted.limit == 0 or (matches_all and asked.search.invert)) and wanted.output != "others":
        return NONE_SELECTED
    profile = None
    scanner: Scanner | LineScanner | GpuScanner | None
    if asked.search.target != "cpu":
        from polyopt.apps.grep import gpu_scanner

        if profiled:
            raise ScheduleError(
                f"a profile is only for the target 'cpu', not {asked.search.target!r}"
            )
        with _compile_progress() as progress:
            scanner = gpu_scanner.GpuScanner(asked.search, asked.schedule, progress)
    elif profiled or not (scanner := word_scanner(asked.search, asked.schedule)):
        with _compile_progress() as progress:
            compiled = programs.compiled_graph(asked.search, progress)
        if profiled:
            from polyopt.runtime.pipeline.profile import Profile

            profile = Profile(compiled)
        scanner = Scanner(Pipeline(compiled), asked.schedule, profile)

    output = os.fstat(out.fileno())
    may_feed_itself = stat.S_ISREG(output.st_mode) and wanted.output == "lines" and wanted.limit > 1
    if stat.S_ISCHR(output.st_mode) and os.path.samestat(output, os.stat(os.devnull)):
        wanted = wanted._replace(binary_notice=False)
    cutter = scanner.cutter(query.terminators, wanted.before)
    sizes = asked.schedule.sizes
    report = Report(asked.search, wanted, asked.style, sizes, scanner.threads, out, _complain)
    batches = files.batches(asked.selection, cutter, output if may_feed_itself else None)
    scans, watch = map(scanner.scan, batches), grep_dialect.Watch(asked.search.invert)
    status = report.take_all(map(watch.over, scans) if asked.may_be_basic else scans)
    if asked.may_be_basic and not watch.matched and status != TROUBLE:
        _complain(grep_dialect.NOTICE)
    if profile:
        print(profile.text().rstrip("\n"), file=sys.stderr)
    return status


def _complain(message: bytes) -> None:
    with contextlib.suppress(OSError):  # the search goes on without a stderr
        os.write(2, b"polyopt grep: %b\n" % message)


@contextlib.contextmanager
def _compile_progress() -> Iterator[Callable[[int, int], None] | None]:
    """On a terminal, shows a bar once it turns out that there are many kernels to compile."""
    with contextlib.ExitStack() as stack:
        bars: list[Any] = []

        def show(done: int, total: int) -> None:
            if total >= _KERNELS_WORTH_A_BAR:
                if not bars:
                    from tqdm import tqdm

                    bar = tqdm(desc="compiling", total=total, unit=" kernels", leave=False)
                    bars.append(stack.enter_context(bar))
                bars[0].update(done - bars[0].n)

        yield show if os.isatty(2) else None
