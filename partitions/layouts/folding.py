"""Contraction: a local array laid out along its innermost loop, and folded onto a few lines.

Elements a whole number of steps apart along some vector share a place. That is safe if the plan
finishes with each before it writes the next, which is checked like any other dependence.

It assumes that the statements' references are all the uses of the array, and that each is affine.
Nothing is assumed of the order within the other outermost loops, which are planned apart.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace

from polyopt.nest.affine import Affine, affine
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Role, Variable
from polyopt.partitions.layouts.channels import axes_along
from polyopt.partitions.layouts.hierarchy import as_written
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.checker import check_contraction, check_step
from polyopt.partitions.plan.geometry import nominal_loops, operations
from polyopt.partitions.plan.lives import private_arrays
from polyopt.partitions.plan.plans import (
    Contraction,
    Leaf,
    Level,
    Series,
    Step,
    descend,
    series,
    subscript_names,
)
from polyopt.partitions.plan.strides import element_step
from polyopt.partitions.plan.violations import Violation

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


def by_rows(level: Level, inner: Cell) -> tuple[Level, list[Contraction]]:
    """A level whose cells have private tables, with those that can be folded onto a few rows.

    If need be, the statements that fill their borders go row by row with the main loop.
    """
    writers, depth = _main_writers(inner.computation), len(inner.outer)
    others = set(inner.computation.statements).difference(level.statements)
    outside = {each.variable for statement in others for each in statement.references}
    tables = [
        each
        for each in private_arrays(level)
        if each in writers and len(each.shape) >= each.copies + 2 and each not in outside
    ]
    best: tuple[Level, list[Contraction]] = level, []
    if not tables:
        return best
    main = max((writers[each] for each in tables), key=operations)
    tables = [each for each in tables if writers[each].position[depth] == main.position[depth]]
    for step in filter(None, (level.inner, _with_borders(inner, tables, main))):
        own = replace(level, inner=step)
        found = list(filter(None, (_few_rows(each, own, inner.computation) for each in tables)))
        best = (own, found) if len(found) > len(best[1]) else best
    return best


def _few_rows(array: Variable, level: Level, computation: Computation) -> Contraction | None:
    """A single row may slide, so that an element takes the place of its diagonal neighbour."""
    axes = [affine(each) for each in subscript_names(array)]
    row = axes.pop(array.copies)
    shapes = [(1, 0), (1, 1), (1, -1), *((n, 0) for n in range(2, _LONGEST_PERIOD + 1))]
    for (period, shift), sign in itertools.product(shapes, (1, -1)):
        candidate = Contraction(array, (row * sign, *axes), period, shift)
        with contextlib.suppress(Violation):
            check_contraction(candidate, level, computation)
            return candidate
    return None


def _with_borders(cell: Cell, tables: list[Variable], main: Statement) -> Step | None:
    """The cell in the order of the rows that its statements write, if that is legal."""

    def row(statement: Statement) -> Affine | None:
        own = (r for r in statement.references if r.writes and r.variable in tables)
        return next((each.element[each.variable.copies] for each in own), None)

    depth, key = len(cell.outer), row(main)
    if len(main.loops) <= depth or key is None:
        return None
    sign = next((s for s in (1, -1) if _counts_along(key * s, main, depth)), None)
    place = main.position[depth]
    borders = {s: r for s in cell.statements if s.position[depth] < place and (r := row(s))}
    if not (sign and borders):
        return None
    loop = [each for each in cell.statements if each.position[depth] == place]
    before = [s for s in cell.statements if s.position[depth] < place and s not in borders]
    after = [each for each in cell.statements if each.position[depth] > place]
    functions = {s: value * sign for s, value in (borders | dict.fromkeys(loop, key)).items()}
    rows = cell.only(functions).level(
        functions, lambda own: Series((Leaf(tuple(borders)), as_written(own.only(loop))))
    )
    first, last = ([as_written(cell.only(part))] if part else [] for part in (before, after))
    step = series([*first, rows, *last])
    with contextlib.suppress(Violation):
        check_step(step, cell)
        return step
    return None


def _counts_along(value: Affine, statement: Statement, depth: int) -> bool:
    return (value - statement.progress(depth)).names().isdisjoint(statement.variables[depth:])


def _foldings(proposal: Contraction) -> Iterator[Contraction]:
    first, *others = proposal.axes
    skewed = first not in map(affine, subscript_names(proposal.array))
    for period, sign in itertools.product(range(1, _LONGEST_PERIOD + 1), (1, -1)):
        shifts = (0, period // 2, -(period // 2)) if skewed else (0,)
        for shift in dict.fromkeys(shifts):
            yield Contraction(proposal.array, (first * sign, *others), period, shift)
