"""The cycles of a statement in a batch, whose lanes go through all the loops inside it together."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.sizes import Sizes
from polyopt.nest import walk
from polyopt.nest.analysis.divergence import counter_of, differs, is_ragged, mentioned
from polyopt.nest.analysis.reductions import as_reduction
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.analysis.work import arithmetic_cycles, lane_bytes
from polyopt.nest.ir import Access, Assign, Expr, If, Index, Node
from polyopt.partitions.cost.computing import chain_cycles
from polyopt.partitions.plan.batches import Batch, Path, likely_lengths, placed
from polyopt.partitions.plan.geometry import nominal_loops, operations
from polyopt.partitions.plan.plans import Level

# For one vector of the problems' own arrays, by the bytes that the cache holds.
_OWN_CYCLES = ((32 << 10, 0.5), (400 << 10, 0.6), (math.inf, 1.0))
_SHARED_CYCLES, _ADJACENT_CYCLES, _TRANSPOSING_CYCLES = 0.5, 2.0, 3.0
_GATHER_CYCLES, _SCATTER_CYCLES = 2.0, 3.0  # for each lane
_ENTRY_CYCLES, _RAGGED_ENTRY_CYCLES, _STEP_CYCLES = 8, 40, 0.5
_CHAIN_CYCLES = 8  # of a recurrence that is hidden in a loop with bounds from the data
_LOG_SUM_SHARE = 0.3  # of `logaddexp`, which a reduction replaces by one exponential
_IDLE, _IDLE_IF_SORTED = 1.6, 1.15  # the turns of a ragged loop, for each that a lane needs
LOG_SUMS = (Op.LOGADDEXP, Op.LOGADDEXP2)
_SHORT = 24  # iterations: the chains of shorter loops overlap with their neighbours'


def batch_cycles(statement: Statement, levels: Sequence[Level], machine: Machine) -> float:
    """On one thread."""
    depth, batch = next((at, each.batch) for at, each in enumerate(levels) if each.batch)
    loops = nominal_loops(statement, levels)
    groups = math.ceil(loops[depth].trips / batch.lanes) / loops[depth].trips
    cycles, seen = 0.0, set[Expr]()
    for node, path, count in runs_of(statement):
        each = _node_cycles(node, path[depth:], seen, batch, machine)
        seen.update(walk.operands(node.condition) if isinstance(node, If) else ())
        if (update := as_reduction(node, True)) and update.op in LOG_SUMS:
            each *= _LOG_SUM_SHARE
        elif len(path) > len(statement.loops):
            each = max(each, _CHAIN_CYCLES / len(path[-1].body))
        elif len(levels) > depth + 1 and (inner := loops[len(levels) - 1]).direction:
            chain = chain_cycles(statement, levels[-1], inner.direction)
            each = max(each, chain * min(inner.trips / _SHORT, 1))
        cycles += count * _with_control(each, path, depth, batch, statement.sizes)
    return cycles * groups


def _with_control(cycles: float, path: Path, depth: int, batch: Batch, sizes: Sizes) -> float:
    """With a node's share of its loop's own, and the turns in which its lane is idle."""
    ragged = [is_ragged(loop, batch.varying) for loop in path[depth + 1 :]]
    if not ragged:
        return cycles
    entry = _RAGGED_ENTRY_CYCLES if ragged[-1] else _ENTRY_CYCLES
    cycles += (entry / likely_lengths(path, sizes)[-1] + _STEP_CYCLES) / len(path[-1].body)
    idle = [_IDLE] * sum(ragged)
    return cycles * math.prod([_IDLE_IF_SORTED, *idle[1:]] if idle and batch.is_sorted else idle)


def scalar_cycles(statement: Statement) -> float:
    """One at a time, with the loops that are hidden in it."""
    return sum(count * lone_cycles(node) for node, _, count in runs_of(statement))


def lone_cycles(node: Node) -> float:
    expressions = walk.own_expressions(node)
    elements = [each for expr in expressions for each in _elements(expr)]
    return sum(map(arithmetic_cycles, expressions)) + len(elements) * _SHARED_CYCLES


@functools.lru_cache(maxsize=1024)
def runs_of(statement: Statement) -> list[tuple[Node, Path, float]]:
    """Each node of it, with the loops around that and how often it runs."""
    depth, count = len(statement.loops), operations(statement)
    return [
        (node, path, count * math.prod(likely_lengths(path, statement.sizes)[depth:]))
        for node, path in placed((statement.node,), statement.loops)
    ]


def _node_cycles(node: Node, path: Path, seen: set[Expr], batch: Batch, machine: Machine) -> float:
    """The path starts at the batch's own loop. What a test has `seen` is not computed again."""
    vectors = (
        batch.lanes * lane_bytes(path[-1].body if path[1:] else (node,)) / machine.vector_bytes
    )
    moving = {counter_of(path[-1]), *(each.name for each in walk.written(path[-1].body))}
    cycles = 0.0
    for expr in (each for each in walk.own_expressions(node) if each not in seen):
        is_wide = differs(expr, batch.varying)
        cycles += arithmetic_cycles(expr) * (max(vectors, 1) if is_wide else 1)
        for each in _elements(expr):
            is_store = isinstance(node, Assign) and each is node.target
            if is_store or mentioned(each) & moving:
                cycles += _access_cycles(each, is_store, _is_copy(node), path, batch, machine)
    return cycles


def _elements(expr: Expr) -> Iterator[Access]:
    return (each for each in walk.accesses(expr) if each.subscripts)


def _is_copy(node: Node) -> bool:
    match node:
        case Assign(target, Access() as source):
            is_plain = walk.affine_subscripts(target) and walk.affine_subscripts(source)
            return bool(is_plain and (target.variable.copies or source.variable.copies))
    return False


def _access_cycles(
    access: Access, is_store: bool, is_copy: bool, path: Path, batch: Batch, machine: Machine
) -> float:
    array = access.variable
    own = list(enumerate(access.subscripts))[array.copies :]
    moving = [(axis, each) for axis, each in own if differs(each, batch.varying)]
    vectors = max(batch.lanes * array.type.size / machine.vector_bytes, 1)
    match moving:
        case [] if array.copies:
            used = batch.own_bytes * batch.lanes
            return vectors * (1 + is_store) * next(c for room, c in _OWN_CYCLES if used <= room)
        case []:
            return _SHARED_CYCLES
        case [(array.unit_axis, Index(value))] if value.slope(counter_of(path[0])) == 1:
            return vectors * _ADJACENT_CYCLES
    if is_copy and array.unit_axis is not None and not array.copies:
        return vectors * _TRANSPOSING_CYCLES
    return batch.lanes * (_SCATTER_CYCLES if is_store else _GATHER_CYCLES)
