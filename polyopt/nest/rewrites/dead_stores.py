"""Leaving out the writes to local arrays that nothing reads, such as most of an `np.zeros`.

It assumes that the array is not returned, and that only a write which is sure to happen, in an
earlier operation than the read, hides a fill.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Computation, Dependence, Kind, dissect, prime
from polyopt.nest.analysis.statements import Statement, Use, rewrite_placed
from polyopt.nest.ir import Assign, Block, Const, Role
from polyopt.nest.points import Points, union


def without_dead_fills(computation: Computation) -> Computation:
    kept: dict[tuple[int, ...], Block] = {}
    for statement in filter(_is_fill, computation.statements):
        live = _live(statement, computation)
        runs = statement.domain & computation.possible_sizes
        if not runs <= live:
            # A statement for each edge of the table shows how little is left.
            parts = (part.condition(runs) for part in (live & runs).pieces())
            kept[statement.position] = tuple(
                n for c in parts for n in walk.when(c, (statement.node,))
            )
    if not kept:
        return computation
    body = rewrite_placed(computation.nest.body, lambda position, node: kept.get(position, (node,)))
    nest = replace(computation.nest, body=body)
    return dissect(nest, computation.private, computation.reassociate)


def _is_fill(statement: Statement) -> bool:
    match statement.node:
        case Assign(target, Const()) if target.variable.role is Role.LOCAL:
            return bool(walk.affine_subscripts(target))
    return False


def _live(fill: Statement, computation: Computation) -> Points:
    """The operations whose value reaches some read without being overwritten first."""
    own = [each for each in computation.dependences if each.source is fill]
    overwrites = [each for each in own if each.kind is Kind.OUTPUT and _always_writes(each)]
    live = []
    for flow in (each for each in own if each.kind is Kind.FLOW):
        hidden = (
            _through(first, second)
            for first in overwrites
            for second in computation.dependences
            if (second.source, second.source_reference) == (first.sink, first.sink_reference)
            and (second.sink, second.sink_reference) == (flow.sink, flow.sink_reference)
        )
        live.append((flow.pairs - union(hidden)).without(map(prime, flow.sink.variables)))
    return union(live)


def _always_writes(dependence: Dependence) -> bool:
    write = dependence.sink_reference
    return write.use is Use.WRITE and write.reach.certain and write.subscripts is not None


def _through(first: Dependence, second: Dependence) -> Points:
    """The pairs that a chain of the two dependences joins."""
    between = {name: f"{name} between" for name in first.sink.variables}
    into = first.pairs.renamed({prime(name): middle for name, middle in between.items()})
    return (into & second.pairs.renamed(between)).without(between.values())
