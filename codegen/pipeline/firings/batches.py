"""A kernel with fixed rates, as a loop over a batch of firings with no test for any item.

If it has no state, each vector lane takes a firing. Every firing keeps its own order of
operations, so the results are Python's to the last bit.

Lanes assume that each scalar is set before it is read in a firing, and that each firing stores
every item that it owes.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.codegen.lower.statements import Statements
from polyopt.codegen.pipeline.firings import frames
from polyopt.codegen.pipeline.kernels import Routine
from polyopt.dataflow.firings.firing import Firing
from polyopt.dataflow.firings.fusion import at_firing
from polyopt.dataflow.firings.tidying import LONGEST_UNROLLED, scalar_for, scalarised
from polyopt.nest import ir, walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.work import is_costly, lane_bytes

FIRING = "%firing"
_CHAINS = 4  # vectors in flight, where a loop in the firing makes each wait for its own sums
_WIDEST_STEP = 8  # at a larger step between lanes, a gather beats a load and a shuffle
_MOST_STRIDED = 512  # items that are moved one by one; LLVM takes minutes over thousands


def lanes_for(firing: Firing, machine: Machine) -> int:
    """How many firings run at once."""
    nodes = list(walk.nodes(firing.body))
    is_irregular = any(isinstance(each, ir.DataLoop | ir.While | ir.Raise) for each in nodes)
    if firing.state or firing.local_arrays or is_irregular:
        return 1
    has_loops = any(isinstance(node, ir.Loop) for node in nodes)
    is_cheap = not any(map(is_costly, walk.expressions(firing.body)))
    lanes = machine.vector_bytes // lane_bytes(firing.body)
    lanes *= _CHAINS if has_loops and is_cheap else 1
    assert firing.rates
    rates = dict(zip(firing.ports, firing.rates.pops + firing.rates.pushes, strict=True))
    strided = sum(rates.get(each.variable, 1) > 1 for each in walk.block_accesses(firing.body))
    while lanes > 1 and lanes * strided > _MOST_STRIDED:
        lanes //= 2
    return lanes


def batch_routine(firing: Firing, machine: Machine, lanes: int, may_split: bool) -> Routine:
    script, (inputs, outputs) = frames.FiringScript(firing), frames.fixed_rates(firing)
    code, counter = script.code, low.Var(FIRING, low.INDEX)
    statements = Statements(_Strided(code, False, firing.span), machine)
    count = script.inputs[0].count // inputs[0].items
    whole = script.constant(0)
    with frames.allocated(firing.local_arrays, code):
        if lanes > 1:
            whole = count // lanes * lanes
            with code.inside(
                functools.partial(low.For, counter, build.index(0), whole.expr, lanes)
            ):
                _in_lanes(firing, statements, lanes)
        with code.inside(functools.partial(low.For, counter, whole.expr, count.expr, 1)):
            statements.block(at_firing(firing, affine(FIRING)), SCALAR)
    return script.finished(inputs, outputs, bool(firing.state) or not may_split)


def _in_lanes(firing: Firing, statements: Statements, count: int) -> None:
    """Several items for one output are held until the end, and then interleaved in one store."""
    assert firing.rates
    pushes = dict(zip(firing.outputs, firing.rates.pushes, strict=True))
    several = [each for each, items in pushes.items() if 1 < items <= LONGEST_UNROLLED]
    held_body, held = scalarised(firing.body, several)
    body = at_firing(replace(firing, body=held_body), affine(FIRING))
    varying = frozenset(each for each in walk.written(body) if not each.shape)
    lanes = Lanes(count, FIRING, 1, lane_bytes(body), varying)
    statements.block(body, lanes)
    for port in (each for each in several if each in held):
        items = [lanes.register(scalar_for(port, (at,)).variable) for at in range(pushes[port])]
        first = build.apply(Op.MUL, low.Var(FIRING, low.INDEX), pushes[port])
        statements.code.add(low.Store(arrays.buffer_of(port), first, _interleaved(items, count)))


def _interleaved(vectors: Sequence[low.Expr], count: int) -> low.Expr:
    """Lane 0 of each, then lane 1 of each, and so on."""
    joined = list(vectors)
    while len(joined) > 1:
        both = tuple(range(2 * build.lanes_of(joined[0])))
        pairs = zip(joined[::2], [*joined[1::2], joined[-1]], strict=False)
        joined = [low.Shuffle(pair, both) for pair in pairs]
    picks = (at * count + lane for lane in range(count) for at in range(len(vectors)))
    return low.Shuffle((joined[0],), tuple(picks))


@dataclass(frozen=True)
class _Strided(Expressions):
    """Lanes that pop a few items each read one stretch of the input, and pick from it."""

    def lower(self, expr: ir.Expr, lanes: Lanes) -> low.Expr:
        match expr:
            case ir.Access(port, (ir.Index(place),)) if lanes.valid is None and (
                1 < (step := lanes.slope(place) or 0) <= _WIDEST_STEP
            ):
                span = step * (lanes.count - 1) + 1
                stretch = low.Load(arrays.buffer_of(port), SCALAR.value(place), span)
                return low.Shuffle((stretch,), tuple(range(0, span, step)))
        return super().lower(expr, lanes)
