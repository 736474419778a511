"""Which loops must watch for interrupts. An innermost one that walks through an array need not."""

from __future__ import annotations

from collections import defaultdict

from polyopt.base.operators import Op
from polyopt.nest import ir, walk
from polyopt.nest.analysis.control import trip_count

_SHORT_LOOP = 1024


def needs_poll(loop: ir.Loop | ir.While) -> bool:
    inside = list(walk.nodes(loop.body))
    if not all(map(_is_soon_done, inside)):
        return True
    if isinstance(loop, ir.While):
        return not _advances(loop.body, _subscripts(loop.body) & _counters(loop))
    subscripts = (each for access in walk.block_accesses(loop.body) for each in access.subscripts)
    walks = any(isinstance(s, ir.Index) and s.value.slope(loop.variable) for s in subscripts)
    return not (walks or (_is_short(loop) and not any(isinstance(n, ir.Loop) for n in loop.body)))


def _is_short(loop: ir.Loop) -> bool:
    count = trip_count(loop)
    return count.is_constant and count.constant <= _SHORT_LOOP


def _is_soon_done(node: ir.Node) -> bool:
    """Or else it watches for itself, as a `DataLoop` does."""
    if isinstance(node, ir.While):
        return not node.repeats
    return not isinstance(node, ir.Loop) or _is_short(node)


def _shifted(value: ir.Expr) -> tuple[ir.Variable | None, float]:
    """The scalar and the constant whose sum it is."""
    match value:
        case ir.Access(own, ()):
            return own, 0
        case ir.Cast(inner) | ir.Checked(inner) if ir.type_of(value).size >= 4:
            return _shifted(inner) if ir.type_of(inner).is_integer else (None, 0)
        case ir.Apply(Op.POSITION, (inner, _)):
            return _shifted(inner)
        case ir.Apply(Op.ADD | Op.SUB as op, (inner, ir.Const(amount))):
            scalar, shift = _shifted(inner)
            return scalar, shift + (amount if op is Op.ADD else -amount)
    return None, 0


def _counters(loop: ir.While) -> set[ir.Variable]:
    """The scalars that only ever step one way."""
    ways: dict[ir.Variable, set[bool | None]] = defaultdict(set)
    for node in walk.nodes(loop.body):
        for each in walk.written((walk.map_blocks(node, lambda _: ()),)):
            scalar, shift = _shifted(node.value) if isinstance(node, ir.Assign) else (None, 0)
            ways[each].add(shift > 0 if scalar == each and shift and each.type.size >= 4 else None)
    return {each for each, own in ways.items() if own in ({True}, {False})}


def _subscripts(block: ir.Block) -> set[ir.Variable | None]:
    """The scalars that have been subscripts whenever the block comes to its end."""
    found: set[ir.Variable | None] = set()
    for node in block:
        if isinstance(node, ir.If):
            sides = zip(walk.blocks(node), (True, False), strict=True)
            ways = [
                _evaluated(node.condition, outcome) | _subscripts(side)
                for side, outcome in sides
                if walk.falls_through(side)
            ]
            found |= set.intersection(*ways) if ways else set()
        else:
            found.update(*map(_evaluated, walk.own_expressions(node)))
    return found


def _evaluated(expr: ir.Expr, outcome: bool | None = None) -> set[ir.Variable | None]:
    """The scalars that are sure to have been subscripts, if it has that outcome."""
    match expr:
        case ir.Select(first, second, ir.Const(False)) if outcome:
            return _evaluated(first, True) | _evaluated(second, True)
        case ir.Select(first):
            return _evaluated(first)
    own = {_shifted(each)[0] for each in expr.subscripts} if isinstance(expr, ir.Access) else set()
    return own.union(*map(_evaluated, walk.operands(expr)))


def _advances(block: ir.Block, counters: set[ir.Variable | None]) -> bool:
    """Whether one of them has stepped whenever the block comes to its end."""
    return not walk.falls_through(block) or any(
        all(_advances(side, counters) for side in walk.blocks(node))
        if isinstance(node, ir.If)
        else isinstance(node, ir.Assign) and node.target.variable in counters
        for node in block
    )
