"""Python's integers in 32-bit lanes, where all that is ever assigned to them fits.

It assumes that the scalars which the loop sets live within its iterations. As a range holds only
in lanes that run, a value may be junk in the others, as it may have been before.
"""

from __future__ import annotations

from dataclasses import replace

from polyopt.base.operators import COMPARISONS, Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.lower.ranges import fits, range_of
from polyopt.nest import ir, walk

_WIDE, _NARROW = Scalar.I64, Scalar.I32
_FOLLOWED = (Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.ABS, Op.MIN, Op.MAX)


def with_narrow_scalars(loop: ir.Loop) -> ir.Loop:
    counters = {each.variable for each in walk.nodes(loop.body) if isinstance(each, ir.DataLoop)}
    stores = [each for each in walk.nodes(loop.body) if isinstance(each, ir.Assign | ir.Reduce)]
    narrow = {
        each: ir.Access(replace(each, name=f"{each.name}%{_NARROW.value}", type=_NARROW))
        for each in walk.written(loop.body) - counters
        if each.type is _WIDE and each.role is ir.Role.LOCAL and not each.shape
    }

    def read(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Access) and expr.variable in narrow:
            return ir.Cast(narrow[expr.variable], _WIDE)
        return walk.map_operands(expr, read)

    def value(node: ir.Assign | ir.Reduce) -> ir.Expr:
        if isinstance(node, ir.Reduce):
            return read(ir.Apply(node.op, (node.target, node.value)))
        return read(node.value)

    while wide := [n for n in stores if n.target.variable in narrow and not _fits(value(n))]:
        for each in wide:
            narrow.pop(each.target.variable, None)

    def change(node: ir.Node) -> ir.Block:
        if isinstance(node, ir.Assign | ir.Reduce) and node.target.variable in narrow:
            return (ir.Assign(narrow[node.target.variable], _narrowed(value(node)), node.span),)
        return (walk.map_own_expressions(node, lambda expr: _simplified(read(expr))),)

    return replace(loop, body=walk.rewrite_nodes(loop.body, change))


def _fits(expr: ir.Expr) -> bool:
    return ir.type_of(expr) is _WIDE and fits(range_of(expr), _NARROW)


def _simplified(expr: ir.Expr) -> ir.Expr:
    """The same value and type, by way of narrow lanes where they will do."""
    match expr:
        case ir.Cast(value, scalar) if _fits(value):
            return ir.Cast(_narrowed(value), scalar)
        case ir.Apply(op, operands) if op in COMPARISONS and all(map(_fits, operands)):
            return ir.Apply(op, tuple(map(_narrowed, operands)))
    return walk.map_operands(expr, _simplified)


def _narrowed(expr: ir.Expr) -> ir.Expr:
    """Of a wide expression that fits."""
    match expr:
        case ir.Const(value):
            return ir.Const(value, _NARROW)
        case ir.Cast(value) if not ir.type_of(value).is_float:
            return ir.Cast(_simplified(value), _NARROW)
        case ir.Select(test, then, otherwise):
            return ir.Select(_simplified(test), _narrowed(then), _narrowed(otherwise))
        case ir.Apply(op, operands) if op in _FOLLOWED and all(map(_fits, operands)):
            return ir.Apply(op, tuple(map(_narrowed, operands)))
        case ir.Checked(value) if _fits(value):
            least, most = range_of(value)
            inner = _narrowed(value)
            return inner if expr.low <= least and most <= expr.high else replace(expr, value=inner)
        case ir.Checked(ir.Apply(Op.ADD | Op.SUB as op, (value, ir.Const(step) as other))) if (
            _fits(value) and _fits(other) and "{" not in expr.fault.message
        ):  # the test moves to the operand, whose value the message does not give
            shift = step if op is Op.ADD else -step
            moved = ir.Checked(value, expr.low - shift, expr.high - shift, expr.fault)
            if moved.low <= _NARROW.highest and moved.high >= _NARROW.lowest:
                return ir.Apply(op, (_narrowed(moved), _narrowed(other)))
    return ir.Cast(walk.map_operands(expr, _simplified), _NARROW)
