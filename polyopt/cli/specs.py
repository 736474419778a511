"""Declares the operands that every command on a loop nest has. This needs no NumPy."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from polyopt.cli.parsing import Parser, chosen_options

if TYPE_CHECKING:
    from polyopt.api.dispatch import Dispatcher

MISMATCH = 1
_BUILT_IN = "cyk, grammar, batch, nussinov, edit-distance and regex"
VALUES = """\
values:
  n=100  x=0.5  flag=true   a number
  s=str:ACGT  w=none        a string, and None
  a=data.npy                an array from a file
  a=int32                   seeded random data of the smallest shape that works
  a=int32:30x40             the same, of a given shape
An array left out is generated from its C declaration or its annotation, or else
as float64. If a function reads such an array's len() or .shape, n=100 sets it."""


def add_operands(parser: Parser, value: str = "NAME=VALUE", meaning: str = "an argument") -> None:
    forms = f"file.py[:function], file.c[:function], or one of {_BUILT_IN}"
    parser.add_argument("spec", metavar="SPEC", help=forms)
    parser.add_argument("values", metavar=value, nargs="*", default=[], help=meaning)
    for flag, dest, metavar, explanation in (
        ("-D", "defines", "NAME[=VALUE]", "define a macro for a .c file"),
        ("-I", "folders", "DIR", "look there for a .c file's headers"),
    ):
        parser.add_argument(
            flag, dest=dest, metavar=metavar, action="append", default=[], help=explanation
        )


def dispatcher_for(args: Namespace) -> Dispatcher:
    from polyopt.api.kernel import dispatcher_of
    from polyopt.cli.operands import find_kernel

    kernel = find_kernel(args.spec, args.defines, args.folders)
    return dispatcher_of(kernel.options(**chosen_options(args)))
