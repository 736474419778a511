"""Integers in narrower lanes, where all that is ever assigned to them fits.

It assumes that the scalars which a loop sets live within its iterations, and that no element of a
problem's own array is used before it is set. As a range holds only in lanes that run, a value may
be junk in the others, as it may have been before.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from polyopt.base.intervals import Interval
from polyopt.base.operators import COMPARISONS, Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.lower.ranges import fits, limits, range_of
from polyopt.nest import ir, walk

_FOLLOWED = (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.ABS, Op.MIN, Op.MAX)
_PATIENCE = 3  # rounds, after which a bound that still moves is given up


def with_narrow_scalars(loop: ir.Loop) -> ir.Loop:
    """Python's integers take 32 bits if they can."""
    ranges = stored_ranges(loop.body, {each: limits(each.type) for each in own_integers(loop.body)})
    chosen = [
        each
        for each, bounds in ranges.items()
        if each.type is Scalar.I64 and not each.shape and fits(bounds, Scalar.I32)
    ]
    narrowing = Narrowing.of(Scalar.I32, chosen, ranges)
    return replace(loop, body=walk.rewrite_nodes(loop.body, narrowing.node))


def own_integers(block: ir.Block) -> list[ir.Variable]:
    """The signed variables that get all their values from the block's assignments."""
    counters = {each.variable for each in walk.nodes(block) if isinstance(each, ir.DataLoop)}
    named = {name for expr in walk.expressions(block) for name in walk.names(expr)}
    return [
        each
        for each in dict.fromkeys(target.variable for target, _ in stores(block))
        if each.type.is_integer and each.type.is_signed and (each.by_lane or not each.shape)
        if each not in counters and each.name not in named
    ]


def stores(block: ir.Block) -> list[tuple[ir.Access, ir.Expr]]:
    nodes = (each for each in walk.nodes(block) if isinstance(each, ir.Assign | ir.Reduce))
    return [(each.target, stored(each)) for each in nodes]


def stored(node: ir.Assign | ir.Reduce) -> ir.Expr:
    return (
        ir.Apply(node.op, (node.target, node.value)) if isinstance(node, ir.Reduce) else node.value
    )


def stored_ranges(
    block: ir.Block, caps: Mapping[ir.Variable, Interval]
) -> dict[ir.Variable, Interval]:
    """What each variable may hold, as long as nothing beyond its cap is assigned to it."""
    own = [(target.variable, value) for target, value in stores(block) if target.variable in caps]
    found = dict.fromkeys(caps, (0, 0))
    for turn in range(_PATIENCE + 2 * len(caps) + 1):
        before = dict(found)
        for variable, value in own:
            (low, high), (least, most) = found[variable], range_of(value, found)
            floor, ceiling = caps[variable]
            if least < low:
                low = max(least, floor) if turn < _PATIENCE else floor
            if most > high:
                high = min(most, ceiling) if turn < _PATIENCE else ceiling
            found[variable] = low, high
        if found == before:
            break
    for _ in range(_PATIENCE):  # a bound that was given up may follow from the others
        ends = [(variable, end) for variable, value in own for end in range_of(value, found)]
        for variable, (low, high) in found.items():
            reached = [0, *(end for each, end in ends if each == variable)]
            found[variable] = max(min(reached), low), min(max(reached), high)
    return found


@dataclass(frozen=True)
class Narrowing:
    """Moves some variables to the `narrow` type, and computes in it whatever fits."""

    narrow: Scalar
    variables: Mapping[ir.Variable, ir.Variable]
    ranges: Mapping[ir.Variable, Interval]

    @classmethod
    def of(
        cls, narrow: Scalar, chosen: list[ir.Variable], ranges: Mapping[ir.Variable, Interval]
    ) -> Narrowing:
        new = {v: replace(v, name=f"{v.name}%{narrow.value}", type=narrow) for v in chosen}
        new = {old: replace(v, stands_for=old.stands_for or old) for old, v in new.items()}
        return cls(narrow, new, ranges)

    def node(self, node: ir.Node) -> ir.Block:
        if isinstance(node, ir.Assign | ir.Reduce) and node.target.variable in self.variables:
            return (ir.Assign(self.access(node.target), self.narrowed(stored(node)), node.span),)
        return (walk.map_own_expressions(node, self.simplified),)

    def access(self, access: ir.Access) -> ir.Access:
        subscripts = walk.operands(walk.simplify_operands(access, self.simplified))
        return ir.Access(self.variables[access.variable], subscripts, access.span)

    def fits(self, expr: ir.Expr) -> bool:
        return ir.type_of(expr).is_integer and fits(range_of(expr, self.ranges), self.narrow)

    def simplified(self, expr: ir.Expr) -> ir.Expr:
        """The same value and type, by way of narrow lanes where they will do."""
        match expr:
            case ir.Access(variable) if variable in self.variables:
                return ir.Cast(self.access(expr), variable.type)
            case ir.Cast(value, scalar) if self._gains(value):
                return ir.Cast(self.narrowed(value), scalar)
            case ir.Apply(op, operands) if op in COMPARISONS and all(map(self._gains, operands)):
                return ir.Apply(op, tuple(map(self.narrowed, operands)))
            case ir.Checked(value) if self._passes(expr):
                return self.simplified(value)
        return walk.simplify_operands(expr, self.simplified)

    def narrowed(self, expr: ir.Expr) -> ir.Expr:
        """An integer in the narrow type, in which it wraps unless it fits."""
        match expr:
            case ir.Const(value) if self.fits(expr):
                return ir.Const(value, self.narrow)
            case ir.Access(variable) if variable in self.variables:
                return self.access(expr)
            case ir.Cast(value) if self._gains(value) and self._keeps(expr):
                return self.narrowed(value)
            case ir.Select(test, then, otherwise):
                return ir.Select(
                    self.simplified(test), self.narrowed(then), self.narrowed(otherwise)
                )
            case ir.Apply(op, operands) if op in _FOLLOWED and self._gains(expr):
                if all(map(self.fits, operands)):
                    return ir.Apply(op, tuple(map(self.narrowed, operands)))
            case ir.Checked(value) if self._passes(expr):
                return self.narrowed(value)
            case ir.Checked(value) if self._gains(value):
                if expr.low <= self.narrow.highest and expr.high >= self.narrow.lowest:
                    return replace(expr, value=self.narrowed(value))
        if isinstance(expr, ir.Cast):
            return ir.Cast(replace(expr, value=self.simplified(expr.value)), self.narrow)
        return ir.Cast(walk.simplify_operands(expr, self.simplified), self.narrow)

    def _gains(self, expr: ir.Expr) -> bool:
        return ir.type_of(expr).size > self.narrow.size and self.fits(expr)

    def _keeps(self, cast: ir.Cast) -> bool:
        return cast.type.is_integer and fits(range_of(cast.value, self.ranges), cast.type)

    def _passes(self, check: ir.Checked) -> bool:
        if not ir.type_of(check).is_integer:
            return False
        least, most = range_of(check.value, self.ranges)
        return check.low <= least and most <= check.high
