"""A loop's interior: the stretch in which its bounds and subscripts are plain affine expressions.

Integers that the loop does not change become its sizes. A subscript that wraps round or is clamped
at a border is taken where it does not. All that this assumes is returned, as conditions to test at
the loop's entry; what is left over runs as it was.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.base.sizes import TINY
from polyopt.nest import walk
from polyopt.nest.affine import (
    TRUE,
    Affine,
    Condition,
    Extremum,
    Quotient,
    affine,
    all_of,
    at_most,
    maximum,
    minimum,
)
from polyopt.nest.analysis.control import Reach, reached_blocks, reached_operands
from polyopt.nest.ir import (
    COEFFICIENT_LIMIT,
    SIZE_LIMIT,
    Access,
    Apply,
    Assign,
    Block,
    Cast,
    Checked,
    Const,
    DataLoop,
    Expr,
    Index,
    Loop,
    Mode,
    Node,
    Reduce,
    Variable,
    type_of,
)
from polyopt.nest.points import union, where

_SHORTEST_PERIOD, _MOST_TURNS = 16, 4
_ANY_VALUE = 1 << 62  # no affine expression reaches it


@dataclass(frozen=True)
class Interior:
    """Its sizes are scalars: those set by `bounds`, then if it runs by `offsets`, then by `ends`.

    `whole` is the loop as it was, with affine bounds. If `assumed` holds, `loop` may take the place
    of the same stretch of that.
    """

    bounds: tuple[Assign, ...]
    offsets: tuple[Assign, ...]
    ends: dict[Access, Affine]  # the first and the stop, if it is narrower than the whole
    assumed: Condition
    whole: Loop
    loop: Loop
    gains: bool  # some subscript that moves with the loop has become plain


def interior(
    loop: Loop | DataLoop,
    fresh: Callable[[str], Access],
    typical: Mapping[str, int],
    beyond: int = 0,
) -> Interior:
    """The loop may have no `DataLoop` in it. The counter of one must be of no use after it.

    Subscripts wrap round as often as at the `typical` values, or so many times `beyond` that.
    """
    maker = _Maker(fresh, walk.written((loop,)), typical, beyond * loop.step)
    whole = maker.as_affine(loop) if isinstance(loop, DataLoop) else loop
    bounds = tuple(maker.sizes.values())
    loops = [node for node in walk.nodes((whole,)) if isinstance(node, Loop)]
    maker.own = {each.variable for each in loops}
    maker.variable = whole.variable
    maker.counter = whole.variable if abs(whole.step) == 1 else ""
    maker.lengths = {each.variable: abs(maker.estimate(each.stop - each.start)) for each in loops}
    body = maker.block(whole.body, Reach(), {})
    lows, highs = maker.stretch()
    start, stop, ends = whole.start, whole.stop, {}
    if lows or highs:
        sign = whole.step
        near, far = (lows, highs) if sign > 0 else (highs, lows)
        first = minimum(maximum(start * sign, *(each * sign for each in near)), stop * sign)
        last = maximum(minimum(stop * sign, *(each * sign + 1 for each in far)), first)
        ends = {fresh("first"): first * sign, fresh("last"): last * sign}
        start, stop = (affine(each.variable.name) for each in ends)
    plain = replace(whole, start=start, stop=stop, body=body, mode=Mode.SERIAL, in_step=0)
    inside = Reach().inside(plain).condition
    broken = union(
        where(all_of(inside, reach.condition, ~need)).without([plain.variable, *reach.loops])
        for reach, need in maker.needs
    )
    offsets = tuple(maker.sizes.values())[len(bounds) :]
    return Interior(bounds, offsets, ends, ~broken.condition(), whole, plain, maker.gains)


def as_assignment(node: Node) -> Node:
    """A `Reduce` as the source would have it, so that it can be planned afresh."""
    if isinstance(node, Reduce):
        return Assign(node.target, Apply(node.op, (node.target, node.value)), node.span)
    return node


def within_limits(size: Assign) -> Condition:
    """Where affine arithmetic on it cannot overflow. The test itself may, and then fails."""
    name = size.target.variable.name
    if type_of(_unwidened(size.value)).size < Scalar.I64.size:
        return TRUE
    return all_of(at_most(-SIZE_LIMIT + 1, name), at_most(name, SIZE_LIMIT - 1))


@dataclass(frozen=True)
class _Form:
    """The value of an integer expression wherever the needs are met, and no `borders` negative."""

    value: Affine
    needs: tuple[Condition, ...] = ()
    borders: tuple[Affine, ...] = ()
    sizes: tuple[Expr, ...] = ()

    def joined(self, other: _Form, value: Affine) -> _Form:
        parts = self.needs + other.needs, self.borders + other.borders, self.sizes + other.sizes
        return _Form(value, *parts)

    def between(self, low: float, high: float) -> _Form:
        above = at_most(math.ceil(low), self.value) if low > -_ANY_VALUE else TRUE
        below = at_most(self.value, math.floor(high)) if high < _ANY_VALUE else TRUE
        return replace(self, needs=(*self.needs, above, below))


@dataclass
class _Maker:
    fresh: Callable[[str], Access]
    changed: set[Variable]
    typical: Mapping[str, int]
    beyond: int
    lengths: dict[str, int] = field(default_factory=dict)  # typical ones, by variable
    own: set[str] = field(default_factory=set)  # the variables of the loop and of those inside it
    variable: str = ""
    counter: str = ""  # its own, if the loop can be narrowed
    sizes: dict[Expr, Assign] = field(default_factory=dict)  # those that are used
    needs: list[tuple[Reach, Condition]] = field(default_factory=list)
    borders: list[tuple[Reach, Affine]] = field(default_factory=list)
    gains: bool = False
    _names: dict[Expr, Access] = field(default_factory=dict)

    def as_affine(self, loop: DataLoop) -> Loop:
        """Each bound gets a size, as the loop may change what it was computed from."""
        start, stop = (
            each.value if isinstance(each, Index) else self._use(each)
            for each in (loop.start, loop.stop)
        )
        name = self.fresh(loop.variable.name).variable.name
        counter: dict[Expr, Expr] = {Access(loop.variable): Index(affine(name))}
        body = walk.map_expressions(loop.body, lambda expr: walk.replace_parts(expr, counter))
        return Loop(name, start, stop, loop.step, body, loop.span)

    def estimate(self, value: Affine) -> int:
        return value.evaluate({name: self.typical.get(name, 0) for name in value.names()})

    def block(self, block: Block, reach: Reach, known: dict[Variable, _Form]) -> Block:
        """`known` has the scalars that are sure to hold a form."""
        return tuple(self._node(node, reach, known) for node in block)

    def stretch(self) -> tuple[list[Affine], list[Affine]]:
        """The least and the greatest values of the counter that keep within the borders."""
        found: tuple[list[Affine], list[Affine]] = [], []
        for reach, border in dict.fromkeys(self.borders):
            slope = border.slope(self.counter) or 0
            rest = border - affine(self.counter) * slope
            if rest.names() & set(reach.loops):
                rest = where(reach.condition).least(rest, [self.counter, *reach.loops])
            found[slope < 0].append(rest * -slope)
        return found

    def _node(self, node: Node, reach: Reach, known: dict[Variable, _Form]) -> Node:
        node, form = as_assignment(node), None
        if isinstance(node, Assign) and not node.target.subscripts:
            form = self._form(node.value, reach, known)
        new = walk.map_own_expressions(node, lambda expr: self._expression(expr, reach, known))
        changed = walk.written((node,))
        if form and isinstance(new, Assign) and (form.borders or not form.sizes):
            value = Cast(Index(self._commit(form, reach)), type_of(new.value))
            new = replace(new, value=value)
        unchanged = {scalar: each for scalar, each in known.items() if scalar not in changed}
        start = unchanged if isinstance(node, Loop) else known
        inner = iter([self.block(b, r, dict(start)) for b, r in reached_blocks(node, reach)])
        for scalar in changed:
            known.pop(scalar, None)
        if form and isinstance(node, Assign):
            known[node.target.variable] = form
        new = replace(new, mode=Mode.SERIAL, in_step=0) if isinstance(new, Loop) else new
        return walk.map_blocks(new, lambda _: next(inner))

    def _expression(self, expr: Expr, reach: Reach, known: dict[Variable, _Form]) -> Expr:
        if not isinstance(expr, Access):
            parts = (self._expression(*each, known) for each in reached_operands(expr, reach))
            return walk.map_operands(expr, lambda _: next(parts))
        subscripts = []
        for each in expr.subscripts:
            if form := self._form(each, reach, known):
                plain: Expr = Index(self._commit(form, reach))
                self.gains |= plain != each and self.variable in form.value.names()
            else:
                plain = self._expression(each, reach, known)
            subscripts.append(plain)
        return replace(expr, subscripts=tuple(subscripts))

    def _commit(self, form: _Form, reach: Reach) -> Affine:
        self.needs += ((reach, each) for each in form.needs if each != TRUE)
        for each in form.borders:
            self.needs.append((reach, at_most(0, each)))
            if each.slope(self.counter) in (1, -1):
                self.borders.append((reach, each))
        for size in form.sizes:
            self._use(size)
        return form.value

    def _form(self, expr: Expr, reach: Reach, known: dict[Variable, _Form]) -> _Form | None:
        kind = type_of(expr)
        if not kind.is_integer or kind is Scalar.U64:
            return None
        parts = [self._form(each, reach, known) for each in _followed(expr)]
        found = None
        match expr, parts:
            case Const(value), _ if abs(value) < SIZE_LIMIT:
                return _Form(affine(int(value)))
            case Index(value), _:
                return self._unclamped(value)
            case Access(scalar, ()), _ if scalar in known:
                return known[scalar]
            case Cast() | Checked(), [_Form(sizes=()) as inner]:
                found = inner.between(expr.low, expr.high) if isinstance(expr, Checked) else inner
            case _ if self._can_hoist(expr, reach):
                return _Form(affine(self._name(expr)), sizes=(expr,))
            case Checked(_, low, high), [_Form() as inner]:
                return inner.between(low, high)
            case Cast(), [_Form() as inner]:
                found = inner
            case Apply(op), [_Form() as left, _Form() as right]:
                found = self._applied(op, left, right)
        if not found or abs(found.value.constant) >= SIZE_LIMIT:
            return None
        is_safe = all(abs(c) <= COEFFICIENT_LIMIT for _, c in found.value.terms)
        return (
            found.between(kind.lowest, kind.highest) if is_safe else None
        )  # so it has not wrapped

    def _applied(self, op: Op, left: _Form, right: _Form) -> _Form | None:
        first, second = left.value, right.value
        match op:
            case Op.ADD | Op.SUB:
                return left.joined(right, first + second if op is Op.ADD else first - second)
            case Op.MUL if first.is_constant or second.is_constant:
                value = second * first.constant if first.is_constant else first * second.constant
                return left.joined(right, value)
            case Op.MOD | Op.REM if (turn := self._turn(first, second)) is not None:
                if turn >= 0 or op is Op.MOD:
                    rest = first - second * turn
                    inside = _Form(rest, borders=(rest, second - rest - 1))
                    return left.joined(right, rest).joined(inside, rest)
        return None

    def _turn(self, value: Affine, period: Affine) -> int | None:
        """How often the value has wrapped round, if that is the same for much of the loop."""
        slope, size = value.slope(self.counter), self.estimate(period)
        if slope is None or self.counter in period.names() or size < _SHORTEST_PERIOD:
            return None
        swept = sum(self.lengths[each] for each in value.names() & self.own - {self.counter})
        if swept > max(size / _MOST_TURNS, TINY):  # the loops inside leave little of an interior
            return None
        is_steady = (
            abs(slope) <= 1 and abs(slope) * self.lengths[self.variable] <= _MOST_TURNS * size
        )
        return self.estimate(value) // size + slope * self.beyond if is_steady else None

    def _unclamped(self, value: Affine) -> _Form:
        borders: list[Affine] = []
        for atom, factor in value.terms:
            if (
                isinstance(atom, Quotient)
                and self.counter
                and self.counter in atom.dividend.names()
            ):
                if (turn := self._turn(atom.dividend, affine(atom.divisor))) is not None:
                    rest = atom.dividend - atom.divisor * turn
                    borders += (rest, -rest + (atom.divisor - 1))
                    value += (affine(turn) - Affine(((atom, 1),))) * factor
            elif isinstance(atom, Extremum):
                moving = [each for each in atom.operands if self.counter in each.names()]
                if len(moving) == 1:
                    inner = self._unclamped(moving[0])
                    sign = 1 if atom.kind == "max" else -1
                    others = (each for each in atom.operands if each != moving[0])
                    borders += (*inner.borders, *((inner.value - each) * sign for each in others))
                    value += (inner.value - Affine(((atom, 1),))) * factor
        return _Form(value, borders=tuple(borders))

    def _can_hoist(self, expr: Expr, reach: Reach) -> bool:
        """Whether it is the same throughout the loop, and is safe to compute before it."""
        read = list(walk.accesses(expr))
        if walk.names(expr) & self.own or any(each.variable in self.changed for each in read):
            return False
        is_harmless = not (walk.can_fault(expr) or any(each.subscripts for each in read))
        return is_harmless or reach == Reach() or _unwidened(expr) in self.sizes

    def _name(self, expr: Expr) -> str:
        expr = _unwidened(expr)
        if expr not in self._names:
            self._names[expr] = self.fresh("size")
        return self._names[expr].variable.name

    def _use(self, expr: Expr) -> Affine:
        name = self._name(expr := _unwidened(expr))
        self.sizes.setdefault(expr, Assign(self._names[expr], Cast(expr, Scalar.I64)))
        return affine(name)


def _followed(expr: Expr) -> Iterator[Expr]:
    return iter(walk.operands(expr) if isinstance(expr, Apply | Cast | Checked) else ())


def _unwidened(expr: Expr) -> Expr:
    is_wider = isinstance(expr, Cast) and expr.type is Scalar.I64 and type_of(expr.value).is_integer
    return _unwidened(walk.operands(expr)[0]) if is_wider else expr
