"""Second forms of loops, without masks, for where they are clear of the edges."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from polyopt.nest import ir, walk
from polyopt.nest.affine import (
    TRUE,
    Condition,
    Constraint,
    Junction,
    affine,
    all_of,
    maximum,
    minimum,
)

# The first and last values of each loop around a condition, if they are constant.
_Ends = Mapping[str, tuple[int, int] | None]


def without_masks(loop: ir.Loop) -> tuple[Condition, ir.Loop]:
    """A condition to test before the loop, and a loop that does the same wherever it holds."""
    assumed: list[Condition] = []

    def decided(condition: Condition, _: int, ends: _Ends) -> Condition:
        if always := _throughout(condition, ends):
            assumed.append(always)
        return TRUE if always else condition

    changing = dict.fromkeys([loop.variable, *(each.name for each in walk.written(loop.body))])
    body = _with_tests(loop.body, changing, decided)
    return all_of(*assumed), replace(loop, body=body)


def middle_stretch(loop: ir.Loop) -> ir.Loop:
    """The part of a loop in which its tests of the counter all go the way that has more to do."""
    starts, stops = [loop.start], [loop.stop]

    def decided(condition: Condition, weight: int, ends: _Ends) -> Condition:
        is_lone = isinstance(condition, Constraint)
        holds = (
            weight >= 0 if is_lone else isinstance(condition, Junction) and condition.kind == "and"
        )
        wanted, rest = condition if holds else ~condition, []
        for part in (
            wanted.parts if isinstance(wanted, Junction) and wanted.kind == "and" else [wanted]
        ):
            match _throughout(part, ends):
                case Constraint(value) if slope := value.slope(loop.variable):
                    limit = (value - affine(loop.variable) * slope) // abs(slope)
                    (starts if slope > 0 else stops).append(-limit if slope > 0 else limit + 1)
                case _:
                    rest.append(part)
        return all_of(*rest) if holds else ~all_of(*rest)

    body = _with_tests(loop.body, dict.fromkeys(e.name for e in walk.written(loop.body)), decided)
    if loop.step != 1 or len(starts) + len(stops) == 2:
        return loop
    start = minimum(maximum(*starts), loop.stop)
    return replace(loop, start=start, stop=minimum(*stops), body=body)


def _with_tests(
    block: ir.Block, ends: _Ends, decided: Callable[[Condition, int, _Ends], Condition]
) -> ir.Block:
    """Each affine test is told by how much its first side outweighs the second."""

    def expression(expr: ir.Expr, weight: int = 0) -> ir.Expr:
        match expr:
            case ir.Holds(condition):
                return ir.Holds(decided(condition, weight, ends))
            case ir.Select(test, then, otherwise):
                test = expression(test, _size([then]) - _size([otherwise]))
                return ir.Select(test, expression(then), expression(otherwise))
        return walk.map_operands(expr, expression)

    def node(each: ir.Node) -> ir.Node:
        inside = ends
        if isinstance(each, ir.Loop):
            is_fixed = each.start.is_constant and each.stop.is_constant
            values = range(each.start.constant, each.stop.constant, each.step) if is_fixed else ()
            inside = {**ends, each.variable: (values[0], values[-1]) if values else None}
        sides = [_size(walk.expressions(side)) for side in walk.blocks(each)]
        weight = sides[0] - sides[-1] if sides else 0
        each = walk.map_own_expressions(each, lambda expr: expression(expr, weight))
        return walk.map_blocks(each, lambda inner: _with_tests(inner, inside, decided))

    return tuple(map(node, block))


def _size(expressions: Iterable[ir.Expr]) -> int:
    return sum(1 for expr in expressions for _ in walk.subexpressions(expr))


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
