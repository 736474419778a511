"""The command `parse`, which parses sentences with a context-free grammar."""

from __future__ import annotations

import json
import math
from argparse import Namespace
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from polyopt.base.errors import InputError
from polyopt.cli.batches import add_scheduler, print_batch
from polyopt.cli.output import notify
from polyopt.cli.parsing import Commands, add_application_options, chosen_options

if TYPE_CHECKING:
    from polyopt.apps.parse.parser import Parse


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "parse",
        help="parse sentences with a context-free grammar (CYK)",
        description="Parse each line with a grammar in NLTK's CFG or PCFG notation, and print one "
        "line for it. The grammar needs no normal form. --layout, --tile and --target apply to "
        "long sentences of small grammars, which get a dense chart.",
        notes="modes:\n"
        "  best       the best tree's natural-log probability, a tab, and the tree\n"
        "  inside     the natural log of the total probability of all trees\n"
        "  count      the exact number of trees, or inf\n"
        "  recognize  yes or no",
        example="echo 'she saw the star with a telescope' | polyopt parse examples/english.pcfg\n"
        "echo GGGAAAUCC | polyopt parse examples/rna.pcfg --chars --mode inside",
    )
    parser.add_argument("grammar", metavar="GRAMMAR", help="a file of rules, such as S -> NP VP")
    parser.add_argument(
        "sentences", metavar="SENTENCES", nargs="?", default="-", help="one a line; default: stdin"
    )
    parser.add_argument(
        "--mode",
        choices=("best", "inside", "count", "recognize"),
        default="best",
        help="default: best",
    )
    parser.add_argument("--start", metavar="S", help="the start symbol; default: the grammar's")
    parser.add_argument("--chars", action="store_true", help="take each character as a token")
    parser.add_argument("--json", action="store_true", help="print a JSON object for each line")
    add_scheduler(parser)
    add_application_options(parser)
    parser.set_defaults(run=_parse)


def _parse(args: Namespace) -> int:
    from polyopt.apps.parse.parser import ChartParser
    from polyopt.apps.parse.sentences import Sentence, read_sentences

    if args.grammar == args.sentences == "-":
        raise InputError("the grammar and the sentences cannot both come from stdin")

    def show(sentence: Sentence, result: Parse) -> str:
        if result.reason:
            notify(f"{sentence.place}: no parse: {result.reason}")
        return (_as_json(result) if args.json else _as_text(result)) + "\n"

    parser = ChartParser(
        Path(args.grammar), args.mode, args.start, args.chars, chosen_options(args)
    )
    sentences = read_sentences(args.sentences, args.chars)
    blank = "null\n" if args.json else "\n"
    return print_batch(args, parser, sentences, show, lambda sentence: sentence.place, blank)


def _as_text(result: Parse) -> str:
    if isinstance(result.value, bool):
        return "yes" if result.value else "no"
    tree = (result.tree or "").replace("\\\t", r"\t")  # with --chars a tab can be a word
    return _number(result.value) + (tree and f"\t{tree}")


def _as_json(result: Parse) -> str:
    value = _number(result.value)
    if isinstance(result.value, bool):
        value = json.dumps(result.value)
    elif abs(result.value) == math.inf:
        value = json.dumps(value)  # JSON has no such number
    tree, reason = json.dumps(result.tree), json.dumps(result.reason)
    return f'{{"value": {value}, "tree": {tree}, "reason": {reason}}}'


def _number(value: float) -> str:
    """`str` and `json` refuse an integer of more than 4,300 digits."""
    return str(Decimal(value) if isinstance(value, int) else value)
