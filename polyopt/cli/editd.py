"""The command `editd`, which finds where patterns match DNA within a number of edits."""

from __future__ import annotations

import functools
import itertools
import sys
from argparse import Namespace
from collections.abc import Iterator

from polyopt.base.errors import InputError
from polyopt.base.options import Options
from polyopt.cli.batches import add_scheduler, each_file, print_batch
from polyopt.cli.output import notify
from polyopt.cli.parsing import Commands, add_application_options, chosen_options

_HEADER = b"pat_id\ttext_id\tcost\tstrand\tstart\tend\tmatch_region\tcigar\n"
_ROWS_AT_ONCE = 256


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
        help="IUPAC codes, unless -f is given; then files of sequences, as for fold, or stdin",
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
    from polyopt.apps.editd.crowds import hits_of
    from polyopt.apps.editd.hits import Found
    from polyopt.apps.editd.patterns import Pattern, Tolerance, read_patterns
    from polyopt.apps.editd.running import Crowded
    from polyopt.apps.editd.searcher import Searcher
    from polyopt.apps.editd.texts import Text, read_texts
    from polyopt.apps.io.columns import escaped
    from polyopt.apps.io.sequences import name_in
    from polyopt.runtime import host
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

    options = Options().updated(chosen_options(args))
    names, patterns = [escaped(name) for name, _ in named], [each for _, each in named]
    searcher = Searcher(patterns, args.all, args.rc, args.method, options.cpu, options.target)
    here = searcher if args.scheduler is None else searcher.for_client()
    threads = options.threads or host.default_threads()

    def show(text: Text, found: Found | Crowded) -> Iterator[str]:
        name = functools.cache(lambda record: escaped(name_in(text.headers[record])))
        rows = (
            f"{names[pattern]}\t{name(record)}\t{cost}\t{strand}\t{start}\t{end}\t{region}\t{cigar}\n"
            for pattern, record, cost, strand, start, end, region, cigar in hits_of(
                here, text, found, threads
            )
        )
        while part := "".join(itertools.islice(rows, _ROWS_AT_ONCE)):
            yield part

    if options.target != "cpu" and args.scheduler is None:
        device_for(options.target)  # so that a missing one is reported before anything is printed
    texts = each_file(files, read_texts)
    sys.stdout.buffer.write(_HEADER)
    return print_batch(args, searcher, texts, show, lambda text: text.place) or status
