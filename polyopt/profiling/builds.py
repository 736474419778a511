"""Compiles the instrumented builds of a nest. The caller must hold the compiler's lock."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.base.errors import SpecError
from polyopt.base.machine import Machine
from polyopt.codegen.llvm.compile import compile_function
from polyopt.nest.ir import Nest
from polyopt.profiling.code.reordering import reordering
from polyopt.profiling.code.tracing import tracing
from polyopt.profiling.findings import Proofs
from polyopt.profiling.outline import Outline, located, outline
from polyopt.profiling.proofs import prove
from polyopt.profiling.tables import Tables, Traceable
from polyopt.runtime.jit.loading import Binary

MOST_SITES = 2000  # each gets some code for every loop around it


def traceable(
    nest: Nest, overlaps: Sequence[tuple[str, ...]], reassociate: bool, machine: Machine
) -> Traceable:
    """`overlaps` has the groups of arguments that share written memory, which void the proofs."""
    nest = located(nest)
    tables = Tables(outline(nest, reassociate), overlaps)
    if len(tables.starts) > MOST_SITES:
        message = f"`{nest.name}` has more than {MOST_SITES:,} accesses to trace"
        raise SpecError(message, nest.span, "Profile a part of it as a function of its own.")
    proofs = Proofs() if overlaps else prove(nest, tables.outline, reassociate)
    function = tracing(nest, tables, machine, disjoint=not overlaps)
    return Traceable(nest, tables, proofs, compile_function(function, machine))


def reorderable(nest: Nest, outline: Outline, disjoint: bool, machine: Machine) -> Binary:
    return compile_function(reordering(nest, outline, machine, disjoint), machine)
