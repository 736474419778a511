"""Works out from a firing's body whether it always pops, peeks and pushes as much.

It assumes that each pop and push is a statement of its own. Fixed rates also promise that no firing
peeks further than every firing does.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from polyopt.dataflow.firings.firing import Firing, Rates
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, at_most
from polyopt.nest.analysis.control import Reach, reached_expressions, trip_count
from polyopt.nest.ir import Access, Assign, Block, DataLoop, Expr, If, Loop, Node, Variable, While
from polyopt.nest.points import where

_Places = Mapping[Variable, Affine]


class _Varies(Exception):
    """A rate depends on the data."""


def with_rates(firing: Firing) -> Firing:
    """With its rates, if they are fixed and it uses every port."""
    try:
        for offset, reach in _peeks(firing, firing.body):
            if where(reach.condition) & at_most(offset[1], -1):
                raise _Varies  # the general form tests for that
        body, ends = _placed(firing.body, dict.fromkeys(firing.ports, affine(0)), firing)
        if not all(each.is_constant and each.constant > 0 for each in ends.values()):
            raise _Varies
        pops, pushes = (
            tuple(ends[p].constant for p in side) for side in (firing.inputs, firing.outputs)
        )
        return replace(firing, body=body, rates=Rates(pops, _needs(firing, body, pops), pushes))
    except _Varies:
        return firing


def _peeks(firing: Firing, body: Block) -> list[tuple[tuple[Variable, Affine], Reach]]:
    found = []
    for expr, reach in reached_expressions(body):
        if isinstance(expr, Access) and expr.variable in firing.inputs:
            if (subscripts := walk.affine_subscripts(expr)) is None:
                raise _Varies
            found.append(((expr.variable, subscripts[0]), reach))
    return found


def _needs(firing: Firing, body: Block, pops: tuple[int, ...]) -> tuple[int, ...]:
    """A peek that only some firings make would hold the others back at the end of the stream."""
    certain = dict(zip(firing.inputs, pops, strict=True))
    possible = dict(certain)
    for (source, offset), reach in _peeks(firing, body):
        if points := where(reach.condition):
            needed = points.greatest(offset, reach.loops).constant + 1
            for most in (certain, possible) if reach.certain else (possible,):
                most[source] = max(most[source], needed)
    if certain != possible:
        raise _Varies
    return tuple(certain.values())


def _placed(block: Block, places: _Places, firing: Firing) -> tuple[Block, _Places]:
    """The block with each port's subscripts counted from the start, and where it leaves each."""
    placed: list[Node] = []
    for node in block:
        node = walk.map_own_expressions(node, lambda expr, at=places: _shifted(expr, at))  # type: ignore[misc]
        match node:
            case Assign(Access(target)) if target in places:
                places = {**places, target: places[target] + 1}
                if target in firing.inputs:
                    continue
            case If(_, then, otherwise):
                (then, after), (otherwise, other) = (
                    _placed(b, places, firing) for b in (then, otherwise)
                )
                if after != other:
                    raise _Varies
                node, places = replace(node, then=then, otherwise=otherwise), after
            case Loop() | DataLoop() | While():
                node, places = _loop(node, places, firing)
        placed.append(node)
    return tuple(placed), places


def _loop(loop: Loop | DataLoop | While, places: _Places, firing: Firing) -> tuple[Node, _Places]:
    _, steps = _placed(loop.body, dict.fromkeys(places, affine(0)), firing)
    if not all(each.is_constant for each in steps.values()):
        raise _Varies
    if not isinstance(loop, Loop):
        if not walk.written(loop.body).isdisjoint(places):
            raise _Varies
        return replace(loop, body=_placed(loop.body, places, firing)[0]), places

    def after(turns: Affine) -> _Places:
        return {each: place + turns * steps[each].constant for each, place in places.items()}

    turn = (affine(loop.variable) - loop.start) * (1 if loop.step > 0 else -1) // abs(loop.step)
    return replace(loop, body=_placed(loop.body, after(turn), firing)[0]), after(trip_count(loop))


def _shifted(expr: Expr, places: _Places) -> Expr:
    if isinstance(expr, Access) and expr.variable in places:
        (offset,) = walk.affine_subscripts(expr) or ()
        return walk.element(expr.variable, offset + places[expr.variable])
    return walk.map_operands(expr, lambda operand: _shifted(operand, places))
