"""The command `fold`, which finds RNA secondary structures with the most base pairs."""

from __future__ import annotations

from argparse import Namespace

from polyopt.base.errors import InputError
from polyopt.cli.batches import add_scheduler, each_file, print_batch
from polyopt.cli.parsing import Commands, add_application_options, chosen_options


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "fold",
        help="fold RNA to the most base pairs (Nussinov)",
        description="Find a secondary structure with the most base pairs, by Nussinov's algorithm. "
        "This counts pairs; it is not free-energy folding. For each record it prints the header, "
        "the sequence, and the structure in dot-bracket notation with its number of pairs.",
        example="polyopt fold examples/ecoli-rrna.fa\necho GGGAAAUCC | polyopt fold --no-wobble",
    )
    parser.add_argument(
        "files",
        metavar="FASTA",
        nargs="*",
        default=["-"],
        help="FASTA, FASTQ or one sequence a line, plain or gzipped; default: stdin",
    )
    parser.add_argument(
        "--min-loop",
        metavar="N",
        type=int,
        default=3,
        help="the fewest unpaired bases in a hairpin; default: 3",
    )
    parser.add_argument("--no-wobble", dest="wobble", action="store_false", help="forbid G-U pairs")
    add_scheduler(parser)
    add_application_options(parser)
    parser.set_defaults(run=_fold)


def _fold(args: Namespace) -> int:
    from polyopt.apps.batch.jobs import Several
    from polyopt.apps.batch.workers import Job
    from polyopt.apps.fold.folding import Folder, Folding
    from polyopt.apps.io.sequences import Row, place_of, read_rows

    def show(record: Row, folding: Folding) -> str:
        header, sequence, _, _ = record
        return f">{header.strip()}\n{sequence}\n{folding.structure} ({folding.pairs})\n"

    folder: Job[Row, Folding] = Folder(args.min_loop, args.wobble, chosen_options(args))
    lists = each_file(args.files, read_rows)
    records = (each if isinstance(each, InputError) else Several(each) for each in lists)
    return print_batch(args, folder, records, show, place_of)
