"""A nest as C: the function that the CPU would run, printed by itself or into its own file."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from polyopt.base.machine import Machine
from polyopt.base.options import Options
from polyopt.codegen.c.regions import Excerpt, replaced_text
from polyopt.codegen.c.standalone import standalone_text
from polyopt.nest.ir import Nest
from polyopt.nest.points import budget
from polyopt.passes.cpu import lowered


def emit(nest: Nest, options: Options, machine: Machine) -> str:
    _, function = lowered(nest, options, machine)
    _, careful = lowered(nest, options, machine, careful=True)
    return standalone_text(nest, function, careful, machine)


def emit_in_place(
    excerpts: Sequence[Excerpt], macros: Collection[str], options: Options, machine: Machine
) -> str:
    """The C file that the excerpts are from, with each of them replaced."""
    functions = [(each, lowered(each.nest, options, machine)[1]) for each in excerpts]
    with budget():
        return replaced_text(functions, macros, machine)
