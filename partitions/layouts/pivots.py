"""Splitting a loop around its pivot: the one iteration that all its carried dependences touch.

In the Floyd-Warshall algorithm, only row k and column k hold up the loops over i and j. The parts
run in the loop's own order, so any pivot is right that names only sizes and the loops around it.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.nest.affine import Affine, affine, any_of, equal, maximum, minimum
from polyopt.nest.analysis.dependences import Computation, Dependence, Kind, dissect, prime
from polyopt.nest.analysis.statements import rewrite_placed
from polyopt.nest.ir import Block, Loop, Node
from polyopt.partitions.lattice import linear
from polyopt.partitions.layouts.hierarchy import as_written
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.plans import Level, descend

# Splitting triples the statements in a loop, so only those with few are split.
_MOST_STATEMENTS = 2


def split_at_pivots(computation: Computation) -> Computation:
    pivots: dict[tuple[int, ...], Affine] = {}
    for step, outer in descend(as_written(Cell.whole(computation))):
        if isinstance(step, Level) and len(step.statements) <= _MOST_STATEMENTS and outer:
            first, depth = step.statements[0], len(outer)
            if first.loops[depth].step == 1 and (pivot := _pivot(step.carried, depth)) is not None:
                pivots[first.position[: depth + 1]] = pivot
    if not pivots:
        return computation

    def parts(position: tuple[int, ...], node: Node) -> Block:
        if not isinstance(node, Loop) or (pivot := pivots.get(position)) is None:
            return (node,)
        start, stop = node.start, node.stop
        return (
            replace(node, stop=minimum(stop, pivot)),
            replace(node, start=maximum(start, pivot), stop=minimum(stop, pivot + 1)),
            replace(node, start=maximum(start, pivot + 1)),
        )

    nest = replace(computation.nest, body=rewrite_placed(computation.nest.body, parts))
    return dissect(nest, computation.private, computation.reassociate)


def _pivot(carried: tuple[Dependence, ...], depth: int) -> Affine | None:
    """A value, from the outer loops, that the loop has at one end of each dependence."""
    if not carried or any(
        each.kind is Kind.REDUCTION or not each.variable.shape for each in carried
    ):
        return None
    first = carried[0]
    name = first.source.variables[depth]
    inner = [*first.source.variables[depth:], *map(prime, first.sink.variables)]
    for end in (name, prime(name)):
        values = first.pairs.without(other for other in inner if other != end)
        if solution := linear.solve(values.equalities(), [end]):
            ends = any_of(*(equal(affine(each), solution[end]) for each in (name, prime(name))))
            if all(each.pairs <= ends for each in carried):
                return solution[end]
    return None
