"""Contraction: a local array laid out along its innermost loop, and folded onto a few lines.

Elements a whole number of steps apart along some vector share a place. That is safe if the plan
finishes with each before it writes the next, which is checked like any other dependence.

It assumes that the statements' references are all the uses of the array, and that each is affine.
Nothing is assumed of the order within the other outermost loops, which are planned apart.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from polyopt.nest.affine import affine
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Role, Variable
from polyopt.partitions.layouts.channels import axes_along
from polyopt.partitions.plan.checker import Violation, check_contraction
from polyopt.partitions.plan.geometry import nominal_loops, operations
from polyopt.partitions.plan.plans import Contraction, Leaf, Series, Step, descend, subscript_names
from polyopt.partitions.plan.strides import element_step

_LONGEST_PERIOD = 4


def proposals(step: Step, computation: Computation) -> list[Contraction]:
    """A layout for each local table that the step does most of the writing of, yet to be folded."""
    found = []
    paths = {s: ls for leaf, ls in descend(step) if isinstance(leaf, Leaf) for s in leaf.statements}
    for array, writer in _main_writers(computation).items():
        loops = (
            [each for each in nominal_loops(writer, paths[writer]) if each.direction]
            if writer in paths
            else []
        )
        if len(loops) < 2:
            continue
        write = next(each for each in writer.references if each.writes and each.variable == array)
        moves = element_step(write, loops[-1].direction)
        if moves and (axes := axes_along(array, moves)):
            found.append(Contraction(array, axes, 1, 0))
    return found


def _main_writers(computation: Computation) -> dict[Variable, Statement]:
    uses = [(s, each) for s in computation.statements for each in s.references]
    unknown = {each.variable for _, each in uses if each.subscripts is None}
    writes = sorted((use for use in uses if use[1].writes), key=lambda use: operations(use[0]))
    return {
        each.variable: statement
        for statement, each in writes
        if each.variable.role is Role.LOCAL
        and len(each.variable.shape) >= 2
        and each.variable not in unknown
    }


def fold(proposal: Contraction, step: Step, computation: Computation) -> Contraction | None:
    """The shortest period that is safe, however the other outermost loops are planned."""
    inside = set(step.statements)
    first = min(map(computation.statements.index, inside))
    before = computation.statements[:first]
    after = tuple(each for each in computation.statements[first:] if each not in inside)
    whole = Series((Leaf(before), step, Leaf(after)))
    for candidate in _foldings(proposal):
        try:
            check_contraction(candidate, whole, computation, before + after)
        except Violation:
            continue
        return candidate
    return None


def _foldings(proposal: Contraction) -> Iterator[Contraction]:
    first, *others = proposal.axes
    skewed = first not in map(affine, subscript_names(proposal.array))
    for period, sign in itertools.product(range(1, _LONGEST_PERIOD + 1), (1, -1)):
        shifts = (0, period // 2, -(period // 2)) if skewed else (0,)
        for shift in dict.fromkeys(shifts):
            yield Contraction(proposal.array, (first * sign, *others), period, shift)
