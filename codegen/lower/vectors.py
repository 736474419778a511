"""Vector loops: how iterations are dealt to lanes, and what becomes of those left over.

The loop is taken to ascend, with independent iterations, unless it goes in step. Inner loops are
alike in all iterations. A scalar that it writes is either only reduced into, by one operator, or
lives within one iteration.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower.edges import middle_stretch
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.codegen.lower.polling import needs_poll
from polyopt.codegen.lower.ranges import narrowest, range_of
from polyopt.nest import ir, walk
from polyopt.nest.affine import at_most, minimum
from polyopt.nest.analysis.control import trip_count
from polyopt.nest.analysis.reductions import neutral
from polyopt.nest.analysis.work import arithmetic_cycles, lane_bytes

# A loop of at most this many vectors, known when compiling, is one operation on all of them.
_MOST_VECTORS_AT_ONCE = 16
# Where each iteration waits for the last, this many vectors are in flight to hide the latency.
_INDEPENDENT_CHAINS = 4
# A sum of small integers gathers in narrow lanes, which are emptied after this many vectors.
_NARROW_RUN = 256
_MASK_CYCLES = 16  # what lanes must save in each iteration to repay masks that are slow


def reduced_scalars(loop: ir.Loop) -> dict[ir.Variable, Op]:
    """Those that the loop only reduces into."""
    nodes = list(walk.nodes(loop.body))
    assigned = {node.target for node in nodes if isinstance(node, ir.Assign)}
    return {
        node.target.variable: node.op
        for node in nodes
        if isinstance(node, ir.Reduce)
        and not node.target.subscripts
        and node.target not in assigned
    }


@dataclass(frozen=True)
class _NarrowSum:
    """What holds one lane's share of a run, and the type that holds the sum of all lanes."""

    partial: ir.Variable
    folded: Scalar


def _narrow_sums(loop: ir.Loop, lanes: int) -> dict[ir.Variable, _NarrowSum]:
    """None is narrower than the data, which would cost more in packing than it saves."""
    nodes = list(walk.nodes(loop.body))
    if any(isinstance(node, ir.Loop | ir.DataLoop) for node in nodes):
        return {}
    arrays = (each.variable for each in walk.block_accesses(loop.body) if each.subscripts)
    widest = max((each.type.size for each in arrays), default=Scalar.I64.size)
    found = {}
    for total, op in reduced_scalars(loop).items():
        if op is Op.ADD and total.type.is_integer:
            updates = (n for n in nodes if isinstance(n, ir.Reduce) and n.target.variable == total)
            terms = [range_of(each.value) for each in updates]
            least = _NARROW_RUN * sum(min(each, 0) for each, _ in terms)
            most = _NARROW_RUN * sum(max(each, 0) for _, each in terms)
            kind, folded = (narrowest((least * n, most * n), total.type) for n in (1, lanes))
            if widest <= kind.size < total.type.size:
                partial = replace(total, name=f"{total.name}%{kind.value}", type=kind)
                found[total] = _NarrowSum(partial, folded)
    return found


def _has_formulas(loop: ir.Loop) -> bool:
    is_flat = not any(isinstance(node, ir.Loop | ir.DataLoop) for node in walk.nodes(loop.body))
    cycles = (sum(arithmetic_cycles(e, n) for e in walk.expressions(loop.body)) for n in (1, 4))
    return is_flat and operator.sub(*cycles) > _MASK_CYCLES


def _chains(totals: int, machine: Machine) -> int:
    """Several totals are chains already, and must leave registers for their terms."""
    fitting = (
        n for n in (_INDEPENDENT_CHAINS, 2) if n * totals <= machine.vector_registers * 3 // 4
    )
    return next(fitting, 1)


def vector_loop(
    loop: ir.Loop, code: build.Code, machine: Machine, lower: Callable[[ir.Block, Lanes], None]
) -> None:
    size = lane_bytes(loop.body)
    width = machine.vector_bytes // size
    nodes = list(walk.nodes(loop.body))
    reduced = reduced_scalars(loop)
    varying = frozenset(each for each in walk.written(loop.body) if not each.shape)
    if loop.in_step:
        width = max(min(width, loop.in_step // abs(loop.step)), 1)
    lanes = Lanes(width, loop.variable, abs(loop.step), size, varying)
    writer = _Writer(loop, code, lower, reduced, lanes)

    count = trip_count(loop)
    if count.is_constant and count.constant <= _MOST_VECTORS_AT_ONCE * width and not loop.in_step:
        writer.once(count.constant)
        return
    start, stop = (code.keep(SCALAR.value(bound)) for bound in (loop.start, loop.stop))
    inner, end = writer, stop
    if (middle := middle_stretch(loop)) is not loop:
        inner, end = replace(writer, loop=middle), code.keep(SCALAR.value(middle.stop))
        if middle.start != minimum(loop.start, loop.stop):
            first = code.keep(SCALAR.value(middle.start))
            replace(writer, loop=replace(loop, stop=middle.start)).rest(start, first, machine)
            start = first
    has_chains = reduced or any(isinstance(node, ir.Loop) for node in nodes)
    if has_chains and not loop.in_step:
        start = inner.whole_vectors(start, end, width * _chains(len(reduced), machine))
    elif inner is not writer or machine.cheap_masks:
        start = inner.whole_vectors(start, end, width)
    writer.rest(start, stop, machine)


@dataclass(frozen=True)
class _Writer:
    loop: ir.Loop
    code: build.Code
    lower: Callable[[ir.Block, Lanes], None]
    reduced: dict[ir.Variable, Op]
    lanes: Lanes
    narrow: dict[ir.Variable, _NarrowSum] = field(default_factory=dict)

    @property
    def counter(self) -> low.Var:
        return low.Var(self.loop.variable, low.INDEX)

    def once(self, count: int) -> None:
        if count < 1:
            return
        self.code.add(low.Set(self.counter, SCALAR.value(self.loop.start)))
        if count == 1:
            self.lower(self.loop.body, SCALAR)
            return
        lanes = replace(self.lanes, count=count)
        self._start_reductions(lanes)
        self.lower(self.loop.body, lanes)
        self._finish_reductions(lanes)

    def whole_vectors(self, start: low.Expr, stop: low.Expr, count: int) -> low.Expr:
        """Runs as many vectors as fit, and returns where they end."""
        stride = count * self.loop.step
        ends = (stop, start) if stride > 0 else (start, stop)
        room = build.apply(Op.ADD, build.apply(Op.SUB, *ends), abs(self.loop.step) - 1)
        vectors = build.apply(Op.FLOORDIV, build.apply(Op.MAX, room, 0), abs(stride))
        end = self.code.keep(build.apply(Op.ADD, start, build.apply(Op.MUL, vectors, stride)))
        lanes = replace(self.lanes, count=count)
        if count > self.lanes.count and (narrow := _narrow_sums(self.loop, count)):
            replace(self, narrow=narrow)._narrow_runs(start, end, lanes)
        else:
            self._vectors(start, end, lanes, None)
        return end

    def _narrow_runs(self, start: low.Expr, stop: low.Expr, lanes: Lanes) -> None:
        partials = {total: each.partial for total, each in self.narrow.items()}

        def narrowed(node: ir.Node) -> ir.Block:
            if isinstance(node, ir.Reduce) and (partial := partials.get(node.target.variable)):
                return (ir.Reduce(ir.Access(partial), node.op, ir.Cast(node.value, partial.type)),)
            return (node,)

        loop = replace(self.loop, body=walk.rewrite_nodes(self.loop.body, narrowed))
        lanes = replace(lanes, varying=lanes.varying.union(partials.values()))
        length = _NARROW_RUN * lanes.count * loop.step
        first = self.code.register(low.INDEX, "run")
        with self.code.inside(functools.partial(low.For, first, start, stop, length)):
            end = self.code.keep(build.apply(Op.MIN, build.apply(Op.ADD, first, length), stop))
            replace(self, loop=loop)._vectors(first, end, lanes, None)

    def rest(self, start: low.Expr, stop: low.Expr, machine: Machine) -> None:
        """Runs a stretch that is likely to be short. Even slow masks beat calls for each lane."""
        if not machine.cheap_masks and _has_formulas(self.loop):
            start = self.whole_vectors(start, stop, self.lanes.count)
        elif not machine.cheap_masks:
            start = self.whole_vectors(start, stop, self.lanes.count)
            with self.code.inside(
                functools.partial(low.For, self.counter, start, stop, self.loop.step)
            ):
                return self.lower(self.loop.body, SCALAR)
        sign = 1 if self.loop.step > 0 else -1
        within = at_most(1, (self.loop.stop - self.loop.variable) * sign)
        return self._vectors(start, stop, self.lanes, self.lanes.holds(within))

    def _vectors(
        self, start: low.Expr, stop: low.Expr, lanes: Lanes, mask: low.Expr | None
    ) -> None:
        stride = lanes.count * self.loop.step
        runs = build.apply(Op.LT if stride > 0 else Op.GT, start, stop)
        if stride < 0:  # the vectors descend, but the lanes of each ascend
            start, stop = (build.apply(Op.ADD, each, stride + lanes.step) for each in (start, stop))
        with self.code.inside(functools.partial(low.If, runs)):
            self._start_reductions(lanes)
            with self.code.inside(functools.partial(low.For, self.counter, start, stop, stride)):
                if needs_poll(self.loop):
                    self.code.add(low.Poll())
                inner = (
                    lanes if mask is None else lanes.narrowed(self.code.keep(mask), is_affine=True)
                )
                self.lower(self.loop.body, inner)
            self._finish_reductions(lanes)

    def _partial(self, scalar: ir.Variable, lanes: Lanes) -> low.Var:
        return lanes.register(self.narrow[scalar].partial if scalar in self.narrow else scalar)

    def _start_reductions(self, lanes: Lanes) -> None:
        for scalar, op in self.reduced.items():
            partial = self._partial(scalar, lanes)
            self.code.add(low.Set(partial, build.like(partial, neutral(op, scalar.type).value)))

    def _finish_reductions(self, lanes: Lanes) -> None:
        for scalar, op in self.reduced.items():
            kind = self.narrow[scalar].folded if scalar in self.narrow else scalar.type
            folded = low.Fold(op, build.cast(self._partial(scalar, lanes), kind))
            total = SCALAR.register(scalar)
            self.code.add(low.Set(total, build.apply(op, total, build.cast(folded, scalar.type))))
