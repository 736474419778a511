"""The checks that are made once per call, so that the loops need not make them.

Afterwards an affine subscript is in range wherever the affine parts of the tests around it allow,
whatever the data are. A pass that moves such a part into a variable must keep it in sight.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from polyopt.base.errors import AssumptionError, Fault, InputError
from polyopt.nest import walk
from polyopt.nest.affine import (
    FALSE,
    Affine,
    Condition,
    all_of,
    any_of,
    at_most,
    choose,
    equal,
    maximum,
)
from polyopt.nest.analysis.control import Reach, is_affine, reached_expressions, reached_parts
from polyopt.nest.ir import (
    SIZE_LIMIT,
    Access,
    Assign,
    Block,
    Checked,
    Expr,
    If,
    Index,
    Loop,
    Nest,
    Node,
    Role,
    Variable,
)
from polyopt.nest.points import EVERYTHING, Points, union, where

_MOST_AXES_SHOWN = 8  # a fault reports only so many values


@dataclass(frozen=True)
class Precondition:
    """A condition on the sizes under which the call stops before it has written anything."""

    violated: Condition
    fault: Fault
    values: tuple[Affine, ...] = ()


@dataclass(frozen=True)
class Subscript:
    access: Access
    axis: int
    value: Affine
    reach: Reach

    @property
    def points(self) -> Points:
        return where(self.reach.condition)

    def sizes_where(self, condition: Condition) -> Points:
        return (self.points & condition).without(self.reach.loops)

    @property
    def negative(self) -> Points:
        return self.sizes_where(at_most(self.value, -1))

    @property
    def too_large(self) -> Points:
        return self.sizes_where(at_most(self.access.variable.shape[self.axis], self.value))


def all_subscripts(body: Block) -> Iterator[Subscript]:
    """The affine ones."""
    for expr, reach in reached_expressions(body):
        for axis, each in enumerate(expr.subscripts) if isinstance(expr, Access) else ():
            if isinstance(expr, Access) and isinstance(each, Index):
                yield Subscript(expr, axis, each.value, reach)


def subscripts(body: Block) -> list[Subscript]:
    """Of those that differ only by a constant, the least and the greatest stand for all."""
    alike: dict[object, list[Subscript]] = defaultdict(list)
    for each in all_subscripts(body):
        alike[each.access.variable, each.axis, each.value.terms, each.reach].append(each)
    ends = (
        end(group, key=lambda each: each.value.constant)
        for group in alike.values()
        for end in (min, max)
    )
    return list(dict.fromkeys(ends))


def certain_faults(nest: Nest) -> list[Precondition]:
    """The sizes at which an affine subscript is sure to be out of range."""
    certain = [each for each in subscripts(nest.body) if each.reach.certain]
    checks = []
    passed = EVERYTHING
    needs: dict[Variable, tuple[Affine, ...]] = {}
    for each in certain:
        array = each.access.variable
        span = each.access.span or nest.span
        if not nest.wraps and (negative := each.negative) & passed:
            message = f"subscript {{0}} on axis {each.axis} of `{array.name}` is negative"
            lowest = each.points.least(each.value, each.reach.loops)
            fault = Fault(IndexError, message, span)
            checks.append(Precondition(negative.condition(), fault, (lowest,)))
            passed = _narrowed(passed, negative)
        if (too_large := each.too_large) & passed:
            if array not in needs:
                needs[array] = _needed_shape(array, certain)
            rank = len(array.shape)
            message = (
                f"`{array.name}` has shape {_shape_template(0, rank)}, "
                f"but the loops need at least {_shape_template(rank, rank)}"
            )
            values = array.shape + needs[array]
            if rank > _MOST_AXES_SHOWN:
                message = f"{array.axis_name(each.axis)} has length {{0}}, but the loops need {{1}}"
                values = array.shape[each.axis], needs[array][each.axis]
            checks.append(
                Precondition(too_large.condition(), Fault(IndexError, message, span), values)
            )
            passed = _narrowed(passed, too_large)
    return checks


def _narrowed(passed: Points, violated: Points) -> Points:
    """Remembers a check, to skip those that it implies, while that stays cheap."""
    rest = passed - violated
    return rest if rest.is_simple else EVERYTHING - violated


def _shape_template(first: int, rank: int) -> str:
    fields = ", ".join(f"{{{first + axis}}}" for axis in range(rank))
    return f"({fields},)" if rank == 1 else f"({fields})"


def _needed_shape(array: Variable, uses: list[Subscript]) -> tuple[Affine, ...]:
    needs = []
    for axis in range(len(array.shape)):
        touched = union(
            each.points.image({"subscript value": each.value}, each.reach.loops)
            for each in uses
            if (each.access.variable, each.axis) == (array, axis)
        )
        last = touched.greatest("subscript value", ["subscript value"])
        needs.append(
            choose(touched.without(["subscript value"]).condition(), maximum(last + 1, 0), Affine())
        )
    return tuple(needs)


def assumptions(nest: Nest) -> tuple[Precondition, ...]:
    """The sizes at which an affine subscript counts from the end, or at which it or a range check
    fails if the data lead there.
    """
    return assuming(violations(nest, certain_too=False), nest)


def assuming(violated: Condition, nest: Nest) -> tuple[Precondition, ...]:
    fault = Fault(AssumptionError, "", nest.span)
    return () if violated == FALSE else (Precondition(violated, fault),)


def violations(nest: Nest, *, certain_too: bool) -> Condition:
    risks: list[Points] = []
    for each in subscripts(nest.body):
        if certain_too or not each.reach.certain:
            risks += each.negative, each.too_large
        elif nest.wraps:
            risks.append(each.negative)
    for expr, reach in dict.fromkeys(reached_expressions(nest.body)):
        if isinstance(expr, Checked) and isinstance(expr.value, Index):
            outside = where(reach.condition) & _outside(expr.value.value, expr)
            risks.append(outside.without(reach.loops))
    return any_of(*(points.condition() for points in risks))


def _outside(value: Affine, check: Checked) -> Condition:
    # Limits near the ends of int64 would overflow the test; assuming less is always safe.
    low = math.ceil(max(check.low, -SIZE_LIMIT))
    high = math.floor(min(check.high, SIZE_LIMIT))
    return any_of(at_most(value, low - 1), at_most(high + 1, value))


def without_assumed_checks(nest: Nest) -> Nest:
    def strip(expr: Expr) -> Expr:
        if isinstance(expr, Checked) and isinstance(expr.value, Index):
            return expr.value
        return walk.simplify_operands(expr, strip)

    return replace(nest, body=walk.map_expressions(nest.body, strip))


def with_dry_run(nest: Nest) -> Nest:
    """The nest, after a run of its affine loops alone that reads what they are sure to touch.

    With its subscripts checked, this stands in for `certain_faults` where that takes too long.
    """
    rehearsal = _dry_run(nest.body)
    sinks = sorted(walk.written(rehearsal), key=lambda sink: sink.name)
    return replace(nest, body=rehearsal + nest.body, variables=(*nest.variables, *sinks))


def _dry_run(body: Block) -> Block:
    def probes(expr: Expr) -> Iterator[Node]:
        for part, reach in reached_parts(expr, Reach()):
            if isinstance(part, Access) and reach.certain and walk.affine_subscripts(part):
                kind = part.variable.type
                sink = Access(Variable(f"probe.{kind.value}", kind, Role.LOCAL))
                yield from walk.when(reach.condition, (Assign(sink, part),))

    probed: list[Node] = []
    for node in body:
        if walk.has_jumps((node,)):
            break
        if isinstance(node, Loop) or (isinstance(node, If) and is_affine(node.condition)):
            probed.append(walk.map_blocks(node, _dry_run))
        else:
            probed.extend(probe for expr in walk.own_expressions(node) for probe in probes(expr))
    return tuple(probed)


def touched_shapes(nest: Nest, sizes: Mapping[str, int]) -> dict[str, tuple[int | None, ...]]:
    """The smallest extents of the array arguments, or None where they depend on the data."""
    known = all_of(*(equal(name, value) for name, value in sizes.items()))
    shapes: dict[str, list[int | None]] = {
        array.name: [0] * len(array.shape) for array in nest.arguments if array.shape
    }
    for each in subscripts(nest.body):
        array = each.access.variable
        if array.name not in shapes or not (points := each.points & known):
            continue
        last = points.greatest(each.value, [*each.reach.loops, *sizes])
        own = array.shape[each.axis]
        if last.names() and each.value.names() == own.names():  # counted from the end
            last = own - each.value - 1
        if last.names():
            raise InputError(
                f"the shape of `{array.name}` depends on `{min(last.names())}`, which is not given"
            )
        shape = shapes[array.name]
        shape[each.axis] = max(shape[each.axis] or 0, last.constant + 1)
    for access in walk.block_accesses(nest.body):
        for axis, subscript in enumerate(access.subscripts):
            if access.variable.name in shapes and not isinstance(subscript, Index):
                shapes[access.variable.name][axis] = None
    return {name: tuple(shape) for name, shape in shapes.items()}
