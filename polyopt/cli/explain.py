"""The command `explain`."""

from __future__ import annotations

import json
from argparse import Namespace

from polyopt.cli.output import replacing
from polyopt.cli.parsing import Commands, add_options
from polyopt.cli.specs import VALUES, add_operands, dispatcher_for


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "explain",
        help="show how a loop nest will run, and why",
        description="Show a loop nest's dependences, hierarchy and channels, the layouts that "
        "lost, and the nest that runs. Nothing is run. Sizes may be left out; those given put "
        "numbers to the formulas.",
        notes=VALUES,
        example="polyopt explain cyk n=2000\n"
        "polyopt explain cyk --time l --space l+i --html cyk.html",
    )
    add_operands(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--html", metavar="FILE", help="write a page with pictures instead of text")
    add_options(parser)
    parser.set_defaults(run=_explain)


def _explain(args: Namespace) -> int:
    from polyopt.api.tools.explain import explain_types
    from polyopt.cli.operands import read_values

    with replacing(args.html, also_prints=args.json) as file:
        report = explain_types(*dispatcher_for(args).prepare_some(read_values(args.values)))
        if file:
            file.write(report.to_html().encode(errors="replace"))
    if args.json:
        print(json.dumps(report.to_dict(), indent=2))
    elif args.html is None:
        print(report)
    return 0
