"""What the commands that work through records share: `--scheduler`, and printing in order."""

from __future__ import annotations

import contextlib
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from polyopt.base.errors import InputError
from polyopt.cli.output import kernel_progress, notify
from polyopt.cli.parsing import Parser, chosen_options

if TYPE_CHECKING:
    from polyopt.apps.batch.jobs import Several
    from polyopt.apps.batch.workers import Job, R, T

_WORTH_A_BAR_SECONDS = 1.0


def add_scheduler(parser: Parser) -> None:
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run the records on a Dask cluster, such as tcp://HOST:8786",
    )


def each_file(paths: Iterable[str], read: Callable[[str], Iterable[T]]) -> Iterator[T | InputError]:
    """What is in the files. One that cannot be read to its end does not stop the rest."""
    for path in paths:
        try:
            yield from read(path)
        except InputError as error:
            yield error


def print_batch(
    args: Namespace,
    job: Job[T, R],
    records: Iterable[T | InputError | Several[T]],
    show: Callable[[T, R], str | Iterator[str]],
    place: Callable[[T], str],
    blank: str = "",
) -> int:
    """Print what `show` makes of each result, and return the exit status.

    A record that fails is reported at its `place`, `blank` is printed for it, and the rest run.
    """
    from polyopt.apps.batch.cluster import connect
    from polyopt.apps.batch.jobs import run_batch

    status = 0

    def watch(record: T) -> contextlib.AbstractContextManager[None]:
        is_slow = job.cost(record) > _WORTH_A_BAR_SECONDS and sys.stderr.isatty()
        return kernel_progress(place(record)[-30:]) if is_slow else contextlib.nullcontext()

    def write(text: str) -> None:
        # Bytes, so that a header comes out as it went in, whatever the locale.
        sys.stdout.buffer.write(text.encode(errors="surrogateescape"))

    def fail(message: str) -> None:
        nonlocal status
        status = 2
        write(blank)
        sys.stdout.buffer.flush()
        notify(message)

    with contextlib.ExitStack() as stack:
        client = None if args.scheduler is None else stack.enter_context(connect(args.scheduler))
        threads = chosen_options(args).get("threads")
        chunks = run_batch(job, records, threads=threads, client=client, live=True, watch=watch)
        for chunk in stack.enter_context(contextlib.closing(chunks)):
            for outcome in chunk:
                if isinstance(outcome, InputError):
                    fail(str(outcome))
                    continue
                record, result = outcome
                if isinstance(result, InputError):
                    fail(f"{place(record)}: {result}")
                elif isinstance(shown := show(record, result), str):
                    write(shown)
                else:
                    for part in shown:
                        write(part)
            sys.stdout.buffer.flush()
    return status
