"""Splitting a loop around its pivot: the one iteration that all its carried dependences touch.

In the Floyd-Warshall algorithm, only row k and column k hold up the loops over i and j.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, any_of, equal, maximum, minimum
from polyopt.nest.dependences import Computation, Dependence, Kind, dissect, prime
from polyopt.nest.ir import Block, Loop, Node
from polyopt.partitions import linear
from polyopt.partitions.cells import Cell
from polyopt.partitions.hierarchy import as_written
from polyopt.partitions.plan import Level, descend

# Splitting triples the statements in a loop, so only those with few are split.
_MOST_STATEMENTS = 2


def split_at_pivots(computation: Computation) -> Computation:
    pivots: dict[int, Affine] = {}
    for step, outer in descend(as_written(Cell.whole(computation))):
        if isinstance(step, Level) and len(step.statements) <= _MOST_STATEMENTS and outer:
            loop = step.statements[0].loops[len(outer)]
            if loop.step == 1 and (pivot := _pivot(step.carried, len(outer))) is not None:
                pivots[id(loop)] = pivot
    if not pivots:
        return computation

    def split(block: Block) -> Block:
        return tuple(part for node in block for part in parts(node))

    def parts(node: Node) -> Block:
        inner = walk.map_blocks(node, split)
        if not isinstance(inner, Loop) or (pivot := pivots.get(id(node))) is None:
            return (inner,)
        start, stop = inner.start, inner.stop
        return (
            replace(inner, stop=minimum(stop, pivot)),
            replace(inner, start=maximum(start, pivot), stop=minimum(stop, pivot + 1)),
            replace(inner, start=maximum(start, pivot + 1)),
        )

    nest = replace(computation.nest, body=split(computation.nest.body))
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
