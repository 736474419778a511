"""The command `bench`, which checks and times a loop nest's layouts, or tunes its tiles."""

from __future__ import annotations

import importlib.util
import json
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from polyopt.base.errors import InputError
from polyopt.base.options import LAYOUTS, TUNING_SECONDS
from polyopt.cli.output import notify, replacing
from polyopt.cli.parsing import Commands, add_options, integers, names
from polyopt.cli.specs import MISMATCH, VALUES, add_operands, dispatcher_for

_PLOT_FORMATS = ("png", "svg", "pdf")
_ROUNDS = 5


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "bench",
        help="check and time each layout of a loop nest, or tune its tiles",
        description="Check each layout of a loop nest, then time them in interleaved rounds. "
        "A size may be a list, as in n=500,1000. Speed-up is over the first row at each size. "
        "With --tune, search for faster tile sizes instead, and keep the winner for later runs.",
        notes=VALUES,
        example="polyopt bench cyk n=500,1000,2000 --threads 1,2 --plot cyk.svg\n"
        "polyopt bench cyk n=2000 --tune 30",
    )
    add_operands(parser)
    parser.add_argument(
        "--layouts",
        "--layout",
        metavar="A,B",
        type=names,
        help=f"default: {','.join(LAYOUTS)}",
    )
    parser.add_argument("--threads", metavar="M,N", type=integers, help="default: the usable cores")
    parser.add_argument("--rounds", metavar="N", type=int, help=f"default: {_ROUNDS}")
    parser.add_argument(
        "--tune",
        metavar="SECONDS",
        type=_seconds,
        nargs="?",
        const=TUNING_SECONDS,
        help=f"search tile sizes for this long at most (default: {TUNING_SECONDS})",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--plot", metavar="FILE", help="draw a .png, .svg or .pdf")
    add_options(parser, without=("layout", "threads"))
    parser.set_defaults(run=_bench)


def _seconds(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"expected seconds, not {text!r}; put --tune last") from None


def _bench(args: Namespace) -> int:
    from polyopt.api.tools.agreement import MismatchError

    try:
        (_compare if args.tune is None else _tune)(args)
    except MismatchError as error:
        notify(f"mismatch: {error}")
        return MISMATCH
    return 0


def _compare(args: Namespace) -> None:
    from polyopt.api.dispatch import UNLIKE_CALLS
    from polyopt.api.tools import samples
    from polyopt.api.tools.compare import compare
    from polyopt.cli.operands import kernel_errors, read_cases

    plot_format = None if args.plot is None else _plot_format(args.plot)
    layouts, rounds = args.layouts or LAYOUTS, _ROUNDS if args.rounds is None else args.rounds
    with replacing(args.plot, also_prints=True) as file:
        dispatcher = dispatcher_for(args)
        chosen = read_cases(args.values)
        general = len({dispatcher.prepare_some(given)[0] for given in chosen}) > 1
        calls = [samples.call_for(dispatcher, given, general) for given in chosen]
        dispatcher, cases = calls[0][0], [values for _, values in calls]
        if any(formed is not dispatcher for formed, _ in calls):
            raise InputError(UNLIKE_CALLS)
        with kernel_errors():
            comparison = compare(dispatcher, cases, layouts, args.threads, rounds)
        print(json.dumps(comparison.to_dict(), indent=2) if args.json else comparison)
        if file:
            from polyopt.report.comparison_plot import draw

            draw(comparison).savefig(file, format=plot_format)


def _tune(args: Namespace) -> None:
    from polyopt.api.tools import samples
    from polyopt.api.tools.tuning import tune
    from polyopt.cli.operands import kernel_errors, read_cases

    if args.plot is not None or args.rounds is not None:
        raise InputError("--plot and --rounds are for comparing layouts, not for --tune")
    given, *others = read_cases(args.values)
    lists = {"layout": args.layouts, "threads": args.threads}
    if others or any(len(each or ()) > 1 for each in lists.values()):
        raise InputError("--tune keeps one winner, so it takes single values and no lists")
    dispatcher = dispatcher_for(args).updated({k: v[0] for k, v in lists.items() if v})
    dispatcher, values = samples.call_for(dispatcher, given)
    with kernel_errors():
        tuning = tune(dispatcher, values, args.tune)
    print(json.dumps(tuning.to_dict(), indent=2) if args.json else tuning)


def _plot_format(name: str) -> str:
    suffix = Path(name).suffix.lower().removeprefix(".")
    if suffix not in _PLOT_FORMATS:
        raise InputError(f"cannot draw {name}: its name must end in .png, .svg or .pdf")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("--plot needs matplotlib; install it with: pip install matplotlib")
    return suffix
