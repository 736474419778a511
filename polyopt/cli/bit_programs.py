"""Finds the bit program that the SPEC of `polyopt emit` names."""

from __future__ import annotations

import contextlib
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from polyopt.api.files import run_file
from polyopt.base.errors import InputError
from polyopt.bits import Program
from polyopt.cli.operands import split_spec
from polyopt.cli.parsing import chosen_options

__all__ = ["Program", "program_or"]

_Nest = TypeVar("_Nest")


def program_or(find_nest: Callable[[Namespace], _Nest], args: Namespace) -> Program | _Nest:
    """Of a loop nest and a bit program, Pablo is for the second and the rest for the first."""
    if args.to == "pablo":
        return _find(args) or find_nest(args)
    try:
        return find_nest(args)
    except InputError as error:
        if error.__cause__ or (program := _find(args)) is None:  # a cause: the file raised
            raise
        return program


def _find(args: Namespace) -> Program | None:
    path, wanted = split_spec(args.spec)
    if Path(path).suffix.lower() != ".py":
        return None
    with contextlib.redirect_stdout(sys.stderr):
        members = vars(run_file(Path(path)))
    programs = {name: each for name, each in members.items() if isinstance(each, Program)}
    if wanted and wanted not in members and programs:
        raise InputError(f"{path} has no bit program '{wanted}'; it has {', '.join(programs)}")
    names = [name for name in programs if wanted in ("", name)]
    if not names:
        return None
    if len(names) > 1:
        listed = ", ".join(names)
        raise InputError(f"{path} has several bit programs ({listed}); name one after a colon")
    options = chosen_options(args)
    if args.values or options.keys() - {"cpu", "target"}:
        raise InputError("a bit program takes no values, and no option but --cpu and --target")
    return programs[names[0]].options(cpu=options.get("cpu"), target=options.get("target"))
