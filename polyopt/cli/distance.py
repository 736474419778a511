"""The command `distance`, which gives the Levenshtein distance of records or of two strings."""

from __future__ import annotations

import itertools
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from polyopt.base.errors import InputError
from polyopt.cli.batches import add_scheduler, print_batch
from polyopt.cli.parsing import Commands, add_application_options, chosen_options

if TYPE_CHECKING:
    from polyopt.apps.sequences import Record


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "distance",
        help="the edit distance of sequences or strings (Levenshtein)",
        description="Count the fewest substitutions, insertions and deletions that turn one "
        "sequence into another. The first record of A goes with the first of B, and so on; if "
        "either file has just one record, that goes with every record of the other. Each pair "
        "gives a line with the two names and the distance. In files, case does not matter, and U "
        "is T if both records are nucleotides.",
        example="polyopt distance reference.fa reads.fq.gz\n"
        "polyopt distance --strings kitten sitting",
    )
    parser.add_argument("a", metavar="A", help="FASTA or FASTQ, plain or gzipped; - is stdin")
    parser.add_argument("b", metavar="B", help="likewise")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument(
        "--strings", action="store_true", help="compare A and B themselves, by code point"
    )
    kinds.add_argument(
        "--all-pairs", action="store_true", help="pair every record of A with every record of B"
    )
    add_scheduler(parser)
    add_application_options(parser)
    parser.set_defaults(run=_distance)


def _distance(args: Namespace) -> int:
    from polyopt.apps.distances import Measurer, RecordMeasurer
    from polyopt.apps.edit_costs import Costs

    if args.strings:
        measurer = Measurer(Costs(), chosen_options(args))
        return print_batch(
            args, measurer, [(args.a, args.b)], lambda _, edits: f"{edits}\n", lambda _: "strings"
        )
    if args.a == args.b == "-":
        raise InputError("only one of A and B can be standard input")
    return print_batch(
        args,
        RecordMeasurer(chosen_options(args)),
        _pairs(args.a, args.b, args.all_pairs),
        lambda pair, edits: f"{pair[0].name}\t{pair[1].name}\t{edits}\n",
        lambda pair: f"{pair[0].place} and {pair[1].place}",
    )


def _pairs(a: str, b: str, all_pairs: bool) -> Iterator[tuple[Record, Record] | InputError]:
    """The pairs of good records, and an error for each bad record."""
    from polyopt.apps.sequences import RESIDUES, read_records

    left, right = read_records(a, RESIDUES), read_records(b, RESIDUES)
    firsts, seconds = list(itertools.islice(left, 2)), list(itertools.islice(right, 2))
    left, right = itertools.chain(firsts, left), itertools.chain(seconds, right)
    if all_pairs or 1 in (len(firsts), len(seconds)):
        holds_left = len(firsts) == 1
        held, streamed = (list(left), right) if holds_left else (list(right), left)
        yield from (each for each in held if isinstance(each, InputError))
        good = [each for each in held if not isinstance(each, InputError)]
        for record in streamed:
            if isinstance(record, InputError):
                yield record
            else:
                yield from ((each, record) if holds_left else (record, each) for each in good)
        return
    for count, (first, second) in enumerate(itertools.zip_longest(left, right)):
        if first is None or second is None:
            shorter, longer = (a, b) if first is None else (b, a)
            raise InputError(
                f"{shorter} ends after {count} records and {longer} has more; give files with as "
                "many records, or one with a single record, or use --all-pairs"
            )
        if isinstance(first, InputError) or isinstance(second, InputError):
            yield from (each for each in (first, second) if isinstance(each, InputError))
        else:
            yield first, second
