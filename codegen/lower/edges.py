"""A second form of a register tile's sweep, without masks, for when the tile is clear of edges."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from polyopt.nest import ir, walk
from polyopt.nest.affine import TRUE, Condition, Constraint, Junction, all_of

# The first and last values of each loop around a condition, if they are constant.
_Ends = Mapping[str, tuple[int, int] | None]


def without_masks(loop: ir.Loop) -> tuple[Condition, ir.Loop]:
    """A condition to test before the loop, and a loop that does the same wherever it holds."""
    assumed: list[Condition] = []

    def expression(expr: ir.Expr, ends: _Ends) -> ir.Expr:
        if isinstance(expr, ir.Holds) and (always := _throughout(expr.condition, ends)):
            assumed.append(always)
            return ir.Holds(TRUE)
        return walk.map_operands(expr, lambda operand: expression(operand, ends))

    def node(each: ir.Node, ends: _Ends) -> ir.Node:
        if isinstance(each, ir.Loop):
            is_fixed = each.start.is_constant and each.stop.is_constant
            values = range(each.start.constant, each.stop.constant, each.step) if is_fixed else ()
            ends = {**ends, each.variable: (values[0], values[-1]) if values else None}
        each = walk.map_own_expressions(each, lambda expr: expression(expr, ends))
        return walk.map_blocks(each, lambda block: tuple(node(inner, ends) for inner in block))

    changing = dict.fromkeys([loop.variable, *(each.name for each in walk.written(loop.body))])
    body = tuple(node(each, changing) for each in loop.body)
    return all_of(*assumed), replace(loop, body=body)


def _throughout(condition: Condition, ends: _Ends) -> Condition | None:
    """An inequality that is linear in a loop holds throughout it if it does at the worse end."""
    match condition:
        case Junction("and", parts):
            found = [always for part in parts if (always := _throughout(part, ends))]
            return all_of(*found) if len(found) == len(parts) else None
        case Constraint(value, is_equality=False):
            worst = {}
            for name in value.names() & ends.keys():
                if (both := ends[name]) is None or (slope := value.slope(name)) is None:
                    return None
                worst[name] = min(both) if slope > 0 else max(both)
            return condition.substitute(worst)
    return None
