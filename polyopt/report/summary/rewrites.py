"""A change that would speed a hot spot up.

Changes to the options and to the arrays' order are planned, and named if the model predicts a
clear gain. A few changes to the source remove an obstacle outright.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from polyopt.base.operators import Op
from polyopt.base.options import Options
from polyopt.base.scalars import Scalar
from polyopt.frontend.source import C_SUFFIXES
from polyopt.nest import points, walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.reductions import as_reduction
from polyopt.nest.ir import Access, Apply, Cast, Const, Nest, Role, type_of
from polyopt.partitions.cost.model import Model
from polyopt.partitions.plan.plans import Plan
from polyopt.partitions.plan.strides import Stride, element_step, stride
from polyopt.profiling.outline import spelling
from polyopt.report import wording
from polyopt.report.model import Obstacle
from polyopt.report.summary.obstacles import costly_operations, gathers, moved
from polyopt.report.summary.running import serial_cause
from polyopt.report.summary.spots import HotSpot

_CLEAR_GAIN, _MANY_USES, _PAGE_BYTES = 1.5, 16, 4096
_BATCH = "if you have several such inputs, loop over them in the kernel: that loop gets the threads"


@dataclass(frozen=True)
class Planner:
    """What a plan was made from, and a way to make another."""

    nest: Nest
    options: Options
    model: Model
    plan: Callable[[Nest, Options], Plan | None]

    def cycles(self, plan: Plan) -> float:
        with points.budget():
            return sum(map(self.model.region_cycles, plan.regions))


def best(plan: Plan, spot: HotSpot, obstacle: Obstacle | None, planner: Planner) -> str | None:
    if planner.nest.sizes.small:
        return "if Python calls it in a loop, move that loop into the kernel"
    gains = {
        text: planner.cycles(plan) / (planner.cycles(other) or 1)
        for text, nest, options in _changes(spot, planner)
        if (other := planner.plan(nest, options))
    }
    if gains and gains[text := max(gains, key=gains.__getitem__)] >= _CLEAR_GAIN:
        return text
    with points.budget():
        return _in_source(spot, obstacle) if obstacle else None


def _changes(spot: HotSpot, planner: Planner) -> Iterator[tuple[str, Nest, Options]]:
    nest, options = planner.nest, planner.options
    if options.imposes_partition:
        return
    if options.layout != "auto":
        yield 'leave `layout` at "auto"', nest, replace(options, layout="auto")
    nodes = list(walk.nodes(tuple(each.node for each in spot.costs)))
    if not options.reassociate and any(as_reduction(each, True) for each in nodes):
        text = "`reassociate=True`, if the order of float sums may change"
        yield text, nest, replace(options, reassociate=True)
    if Path(nest.span.file).suffix.lower() not in C_SUFFIXES:
        yield from ((text, other, options) for text, other in _reorderings(spot, nest))


def _reorderings(spot: HotSpot, nest: Nest) -> Iterator[tuple[str, Nest]]:
    """The arguments that a loop with lanes, or one that could have them, goes across."""
    loops = [loop for level, loop in spot.loops if level.vector] or [e for _, e in spot.loops[-1:]]
    if not any(level.vector for level in spot.levels):
        loops += [loop for level, loop in spot.loops if level.kind == "space"][-1:]
    arguments = {each.name: each for each in nest.arguments if each.shape}
    references = [each for s in spot.region.step.statements for each in s.references]
    # The model does not know what the prefetcher makes of a long walk, so such an array stays.
    for (_, each), (_, loop) in itertools.product(spot.references, spot.loops[-1:]):
        is_long = loop.trips * each.variable.type.size >= _PAGE_BYTES
        if is_long and stride(each, loop.direction) is Stride.UNIT:
            arguments.pop(each.variable.name, None)
    for order, maker in ("C", "np.ascontiguousarray"), ("Fortran", "np.asfortranarray"):
        changes = {}
        for reference in references:
            if array := arguments.get(reference.variable.name):
                axis = len(array.shape) - 1 if order == "C" else 0
                steps = (element_step(reference, loop.direction) for loop in loops)
                if array.unit_axis != axis and any(step and step[axis] for step in steps):
                    changes[array] = replace(array, unit_axis=axis)
        if changes:
            names = wording.listed([each.name for each in changes])
            other = replace(
                nest,
                arguments=tuple(changes.get(each, each) for each in nest.arguments),
                body=walk.with_variables(nest.body, changes),
            )
            yield f"keep {names} in {order} order between calls, as `{maker}` gives", other


def _in_source(spot: HotSpot, obstacle: Obstacle) -> str | None:
    match obstacle.kind:
        case "memory":
            large = moved(spot)
            # All of them, as a mixture of types would convert each element.
            arrays = dict.fromkeys(each.variable for _, each in spot.references)
            doubles = [a for a in arrays if a.type is Scalar.F64 and a.role is Role.ARGUMENT]
            if sum(large.get(each, 0) for each in doubles) > 0.8 * sum(large.values()):
                names = wording.listed(sorted({spelling(each.name) for each in doubles}))
                return f"float32 for {names} halves the traffic, if that is precise enough"
        case "arithmetic":
            costs = costly_operations(spot)
            return _table(spot, costs) or _cheaper(max(costs, key=costs.__getitem__))
        case "gather":
            return _table(spot, {each.access: 1.0 for _, each in gathers(spot)})
        case "scatter" if serial_cause(spot):
            return _inversion(spot)
        case "recurrence" if serial_cause(spot):
            return _BATCH
    return None


def _table(spot: HotSpot, costs: Mapping[Apply, float] | Mapping[Access, float]) -> str | None:
    """The costly values that the loops compute many times over, if they are much of the cost."""
    statement, counter = spot.leader, spot.counter
    written = walk.written(tuple(each.node for each in spot.region.step.statements))
    count = counter.points(statement.domain, statement.variables).value
    tables: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for part, cost in costs.items():
        span = part.span if isinstance(part, Access) else part.strict
        axes = tuple(name for name in statement.variables if name in walk.names(part))
        is_input = written.isdisjoint(each.variable for each in walk.accesses(part))
        if count and span and is_input and all(name.isidentifier() for name in axes):
            cells = counter.values([*map(affine, axes)], statement.domain, statement.variables)
            if cells.value and cells.value * _MANY_USES <= count:
                tables[axes][span.text] = cost
    for axes, parts in sorted(tables.items(), key=lambda each: -sum(each[1].values())):
        if axes and _CLEAR_GAIN * (1 - sum(parts.values()) / sum(costs.values())) <= 1:
            return (
                f"compute {wording.listed(list(parts))} before the loops, into "
                f"{'tables' if len(parts) > 1 else 'a table'} indexed `[{', '.join(axes)}]`"
            )
    return None


def _inversion(spot: HotSpot) -> str | None:
    for _, each in gathers(spot):
        match each.access.subscripts:
            case [Access(index, (_,)) | Cast(Access(index, (_,)))] if each.writes:
                return (
                    f"if `{index.name}` serves many calls, invert it once, and have each element "
                    f"of `{spelling(each.variable.name)}` gather its own values, on threads"
                )
    return None


def _cheaper(part: Apply) -> str | None:
    match part:
        case Apply(Op.POW, (_, Const(power))) if abs(power) == 1.5:
            product = "v * math.sqrt(v)"
            return f"write `v ** {power}` as `{product if power > 0 else f'1 / ({product})'}`"
        case Apply(Op.FLOORDIV | Op.MOD, (_, Access(by, ()) | Cast(Access(by, ())))):
            if by.role is Role.ARGUMENT and not type_of(part).is_float:
                return f"make `{by.name}` a global constant: dividing by one is a multiplication"
    return None
