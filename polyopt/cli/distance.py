"""The command `distance`, which gives the Levenshtein distance of records or of two strings."""

from __future__ import annotations

from argparse import Namespace

from polyopt.base.errors import InputError
from polyopt.cli.batches import add_scheduler, print_batch
from polyopt.cli.output import notify
from polyopt.cli.parsing import Commands, add_application_options, chosen_options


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
    parser.add_argument(
        "a", metavar="A", help="FASTA, FASTQ or one sequence a line, plain or gzipped; - is stdin"
    )
    parser.add_argument("b", metavar="B", help="likewise")
    kinds = parser.add_mutually_exclusive_group()
    kinds.add_argument(
        "--strings", action="store_true", help="compare A and B themselves, by code point"
    )
    kinds.add_argument(
        "--all-pairs", action="store_true", help="pair every record of A with every record of B"
    )
    parser.add_argument(
        "--alphabet",
        choices=("nucleotide", "protein"),
        help="what the records are; default: nucleotides if over 80%% of a pair is ACGTUN",
    )
    add_scheduler(parser)
    add_application_options(parser)
    parser.set_defaults(run=_distance)


def _distance(args: Namespace) -> int:
    from polyopt.apps.distance.costs import Costs
    from polyopt.apps.distance.distances import Measure, Measurer, RecordMeasurer
    from polyopt.apps.distance.pairing import pairs
    from polyopt.apps.io.alphabets import BASES, RESIDUES
    from polyopt.apps.io.columns import escaped
    from polyopt.apps.io.sequences import Row, name_in, place_of

    if args.strings:
        if args.alphabet:
            raise InputError("--strings are compared exactly, so --alphabet does not apply")
        measurer = Measurer(Costs(), chosen_options(args))
        return print_batch(
            args, measurer, [(args.a, args.b)], lambda _, edits: f"{edits}\n", lambda _: "strings"
        )
    if args.a == args.b == "-":
        raise InputError("only one of A and B can be standard input")

    is_noted = False

    def place(pair: tuple[Row, Row]) -> str:
        return " and ".join(map(place_of, pair))

    def show(pair: tuple[Row, Row], measure: Measure) -> str:
        nonlocal is_noted
        if measure.is_in_doubt and not is_noted:
            is_noted = True
            notice = "records with few of ACGTUN are taken for proteins, where U is not T"
            notify(f"note: {place(pair)}: {notice}; --alphabet says what they are")
        (first, *_), (second, *_) = pair
        return f"{escaped(name_in(first))}\t{escaped(name_in(second))}\t{measure.edits}\n"

    return print_batch(
        args,
        RecordMeasurer(args.alphabet, chosen_options(args)),
        pairs(args.a, args.b, BASES if args.alphabet == "nucleotide" else RESIDUES, args.all_pairs),
        show,
        place,
    )
