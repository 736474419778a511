"""The command `editd`, which finds where patterns match DNA within a number of edits."""

from __future__ import annotations

import functools
import sys
from argparse import Namespace
from collections.abc import Iterator

from polyopt.base.errors import InputError
from polyopt.base.options import Options
from polyopt.cli.batches import add_scheduler, print_batch
from polyopt.cli.output import notify
from polyopt.cli.parsing import Commands, add_application_options, chosen_options

_HEADER = b"pat_id\ttext_id\tcost\tstrand\tstart\tend\tmatch_region\tcigar\n"


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "editd",
        help="find patterns in DNA within k edits",
        usage="%(prog)s (PATTERN | -f PATTERNS) [FASTA ...] (-k K | --error-rate R) [options]",
        description="Find every place where a pattern matches within k substitutions, insertions "
        "and deletions, on both strands. It prints a table with one hit for each local minimum of "
        "the cost. Positions count from 0 on the forward text, and the end is exclusive. On the "
        "strand - the region is reverse-complemented, so the CIGAR always follows the pattern.",
        example="polyopt editd GTGYCAGCMGCCGCGGTAA examples/ecoli-rrna.fa -k 2\n"
        "polyopt editd -f reads.fq.gz genome.fa.gz --error-rate 0.1",
    )
    parser.add_argument(
        "operands",
        metavar="PATTERN, FASTA",
        nargs="*",
        help="IUPAC codes, unless -f is given; then FASTA or FASTQ, plain or gzipped, or stdin",
    )
    parser.add_argument(
        "-f",
        "--file",
        dest="lists",
        metavar="PATTERNS",
        action="append",
        default=[],
        help="FASTA, FASTQ, or one pattern on each line; may be repeated",
    )
    parser.add_argument("-k", metavar="K", type=int, help="the most edits")
    parser.add_argument(
        "--error-rate", metavar="R", type=float, help="k is R times the length, rounded down"
    )
    parser.add_argument("--all", action="store_true", help="every end position within the limit")
    parser.add_argument("--no-rc", dest="rc", action="store_false", help="the forward strand only")
    parser.add_argument(
        "--method",
        metavar="NAME",
        default="auto",
        help="auto (default), base, segments, data or unfiltered; all give the same hits",
    )
    add_scheduler(parser)
    add_application_options(parser, without=("layout", "tile"))
    parser.set_defaults(run=_editd)


def _editd(args: Namespace) -> int:
    from polyopt.apps.editd.patterns import Pattern, Tolerance, read_patterns
    from polyopt.apps.editd.search import Hit, Searcher
    from polyopt.apps.editd.texts import Text, read_texts
    from polyopt.runtime.gpu.choice import device_for

    if (args.k is None) == (args.error_rate is None):
        raise InputError("give either -k or --error-rate")
    if not (args.lists or args.operands):
        raise InputError("give a pattern, or a file of them with -f")
    tolerance, status = Tolerance(args.k, args.error_rate), 0
    files = args.operands[not args.lists :] or ["-"]
    if "-" in args.lists and "-" in files:
        raise InputError("the patterns and the text cannot both come from standard input")
    named: list[tuple[str, Pattern]] = []
    if not args.lists:
        try:
            named.append(("pattern", tolerance.pattern(args.operands[0])))
        except InputError as error:
            raise InputError(f"{args.operands[0][:40]!r}: {error}") from None
    for path in args.lists:
        for entry in read_patterns(path, tolerance, f"{path}:" if len(args.lists) > 1 else ""):
            if isinstance(entry, InputError):
                notify(str(entry))
                status = 2
            else:
                named.append(entry)
    if not named:
        return status

    def texts() -> Iterator[Text | InputError]:
        for name in files:
            try:
                yield from read_texts(name)
            except InputError as error:
                yield error

    def show(text: Text, hits: list[Hit]) -> str:
        name = functools.cache(text.name)
        return "".join(
            f"{named[pattern][0]}\t{name(record)}\t{cost}\t{strand}\t{start}\t{end}\t{region}\t{cigar}\n"
            for pattern, record, cost, strand, start, end, region, cigar in hits
        )

    options = Options().updated(chosen_options(args))
    patterns = [each for _, each in named]
    searcher = Searcher(patterns, args.all, args.rc, args.method, options.cpu, options.target)
    if options.target != "cpu" and args.scheduler is None:
        device_for(options.target)  # so that a missing one is reported before anything is printed
    sys.stdout.buffer.write(_HEADER)
    return print_batch(args, searcher, texts(), show, lambda text: text.place) or status
