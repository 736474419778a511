"""The command `fold`, which finds RNA secondary structures with the most base pairs."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import nullcontext

from polyopt.base.errors import InputError
from polyopt.cli.output import kernel_progress
from polyopt.cli.parsing import Commands, add_options, chosen_options

_LONG = 8000  # bases; anything shorter is done before a progress bar would help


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
        help="FASTA or FASTQ, plain or gzipped; default: stdin",
    )
    parser.add_argument(
        "--min-loop",
        metavar="N",
        type=int,
        default=3,
        help="the fewest unpaired bases in a hairpin; default: 3",
    )
    parser.add_argument("--no-wobble", dest="wobble", action="store_false", help="forbid G-U pairs")
    add_options(parser, without=("reassociate", "time", "space"))
    parser.set_defaults(run=_fold)


def _fold(args: Namespace) -> int:
    from polyopt.apps.folding import Folder
    from polyopt.apps.sequences import read_sequences

    folder = Folder(args.min_loop, args.wobble, chosen_options(args))
    for name in args.files:
        for record in read_sequences(name):
            try:
                is_long = len(record.sequence) > _LONG and sys.stderr.isatty()
                with kernel_progress(record.header[:30]) if is_long else nullcontext():
                    structure, pairs = folder.fold(record.sequence)
            except InputError as error:
                raise InputError(f"{record.file}:{record.line}: {error}") from None
            text = f">{record.header}\n{record.sequence}\n{structure} ({pairs})\n"
            # Bytes, so that a header comes out as it went in, whatever the locale.
            sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
            sys.stdout.buffer.flush()
    return 0
