"""What a statement computes afresh in each iteration, and how long the next waits for it."""

from __future__ import annotations

import functools

from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Dependence, Kind
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.analysis.work import arithmetic_cycles, latency
from polyopt.nest.ir import Access, Const, Expr, If, Index, type_of
from polyopt.partitions.plan.plans import Level
from polyopt.partitions.plan.strides import Direction, Stride, drift, is_invariant, usual_stride
from polyopt.partitions.plan.tiling import X, Y, Z

_FORWARDING_CYCLES = 4  # from a store to a load
_PASSING = 1 / 4  # people test before a loop where that saves most of the work


@functools.lru_cache(maxsize=4096)
def fresh_cycles(
    statement: Statement, before: tuple[Statement, ...], changing: frozenset[str], lanes: int
) -> float:
    """A part costs nothing if it is the same throughout a loop, or has just been computed."""
    earlier = walk.expressions(tuple(each.node for each in before))
    seen = {part for expr in earlier for part in walk.subexpressions(expr)}

    def fresh(expr: Expr) -> Expr:
        if isinstance(expr, Index | Const):
            return expr
        if isinstance(expr, Access) and not any(
            r for s in expr.subscripts for r in walk.accesses(s)
        ):
            return Const(0, type_of(expr))  # away from the borders, its subscripts are plain
        if expr in seen or is_invariant(expr, changing):
            return Const(0, type_of(expr))
        seen.add(expr)
        return walk.map_operands(expr, fresh)

    return sum(arithmetic_cycles(fresh(e), lanes) for e in walk.expressions((statement.node,)))


@functools.lru_cache(maxsize=1024)
def new_references(statement: Statement, before: tuple[Statement, ...] = ()) -> list[Reference]:
    """Those to elements that are not in a register already."""
    held = {each.access for other in before for each in other.references}
    arrays = (each for each in statement.references if each.variable.shape)
    return [each for each in arrays if each.writes or each.access not in held]


@functools.lru_cache(maxsize=1024)
def _latency(statement: Statement, read: Reference) -> float:
    return max(latency(expr, read.access) for expr in walk.expressions((statement.node,)))


def update_cycles(value: Expr, lanes: int) -> float:
    """What is constant along an axis of the tiles is not computed for each update."""

    def remainder(expr: Expr) -> Expr:
        varies = isinstance(expr, Const) or walk.names(expr) >= {X, Y, Z}
        return walk.map_operands(expr, remainder) if varies else Const(0, type_of(expr))

    return arithmetic_cycles(remainder(value), lanes)


def chain_cycles(statement: Statement, level: Level, direction: Direction) -> float:
    """The cycles from one iteration's result to the next one's, if it has to wait."""
    waits = (
        _latency(statement, each.sink_reference)
        + _FORWARDING_CYCLES * ((statement, each.sink_reference) not in level.accumulated)
        for each in level.carried
        if each.sink is statement
        and each.kind in (Kind.FLOW, Kind.REDUCTION)
        and not _moves_on(each, direction)
    )
    return max(waits, default=0)


def _moves_on(dependence: Dependence, direction: Direction) -> bool:
    """Whether it joins a subscript such as `i * n + j` to itself, and so is only feared."""
    source, sink = dependence.source_reference, dependence.sink_reference
    is_feared = source.access == sink.access and sink.subscripts is None
    return is_feared and usual_stride(sink, direction) in (Stride.UNIT, Stride.LARGE)


def passing_share(statement: Statement, direction: Direction) -> float:
    """Of its operations, if a test on the data skips whole runs of its innermost loop."""
    if not (isinstance(statement.node, If) and statement.node.sunk):
        return 1
    tested = set(walk.accesses(statement.node.condition))
    flags = (each for each in statement.references if each.access in tested)
    moves = (value and drift(value, direction) for each in flags for value in each.element)
    return 1 if any(moves) else _PASSING
