"""The command `bench`, which checks and times a loop nest's layouts."""

from __future__ import annotations

import contextlib
import importlib.util
import json
from argparse import Namespace
from pathlib import Path

from polyopt.base.errors import InputError
from polyopt.base.options import LAYOUTS
from polyopt.cli.nests import MISMATCH, VALUES, add_operands, dispatcher_for
from polyopt.cli.output import notify, replacing
from polyopt.cli.parsing import Commands, add_options, integers, names

_PLOT_FORMATS = ("png", "svg", "pdf")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "bench",
        help="check and time each layout of a loop nest",
        description="Check each layout of a loop nest, then time them in interleaved rounds. "
        "A size may be a list, as in n=500,1000. Speed-up is over the first row at each size.",
        notes=VALUES,
        example="polyopt bench cyk n=500,1000,2000 --threads 1,2 --plot cyk.svg",
    )
    add_operands(parser)
    parser.add_argument(
        "--layouts",
        "--layout",
        metavar="A,B",
        type=names,
        default=LAYOUTS,
        help=f"default: {','.join(LAYOUTS)}",
    )
    parser.add_argument("--threads", metavar="M,N", type=integers, help="default: the usable cores")
    parser.add_argument("--rounds", metavar="N", type=int, default=5, help="default: 5")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--plot", metavar="FILE", help="draw a .png, .svg or .pdf")
    add_options(parser, without=("layout", "threads"))
    parser.set_defaults(run=_bench)


def _bench(args: Namespace) -> int:
    from polyopt.api import samples
    from polyopt.api.agreement import MismatchError
    from polyopt.api.compare import compare
    from polyopt.cli.operands import kernel_errors, read_cases

    plot_format = None if args.plot is None else _plot_format(args.plot)
    dispatcher = dispatcher_for(args)
    cases = [samples.complete(dispatcher, given) for given in read_cases(args.values)]
    try:
        with replacing(args.plot) if plot_format else contextlib.nullcontext() as file:
            with kernel_errors():
                comparison = compare(dispatcher, cases, args.layouts, args.threads, args.rounds)
            print(json.dumps(comparison.to_dict(), indent=2) if args.json else comparison)
            if file:
                from polyopt.report.comparison_plot import draw

                draw(comparison).savefig(file, format=plot_format)
    except MismatchError as error:
        notify(f"mismatch: {error}")
        return MISMATCH
    return 0


def _plot_format(name: str) -> str:
    suffix = Path(name).suffix.lower().removeprefix(".")
    if suffix not in _PLOT_FORMATS:
        raise InputError(f"cannot draw {name}: its name must end in .png, .svg or .pdf")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("--plot needs matplotlib; install it with: pip install matplotlib")
    return suffix
