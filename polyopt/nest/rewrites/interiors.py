"""An innermost loop's interior: the stretch in which its subscripts are plain affine expressions.

The loop is lifted, and a subscript that wraps round or is clamped at a border is taken where it
does not. What is left over runs as it was.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from polyopt.base.operators import Op
from polyopt.base.sizes import TINY
from polyopt.nest import walk
from polyopt.nest.affine import (
    Affine,
    Condition,
    Extremum,
    Quotient,
    affine,
    at_most,
    maximum,
    minimum,
)
from polyopt.nest.analysis.control import Reach
from polyopt.nest.ir import (
    Access,
    Assign,
    DataLoop,
    Expr,
    Index,
    Loop,
    Mode,
    Select,
)
from polyopt.nest.points import where
from polyopt.nest.rewrites.forms import Form, Known
from polyopt.nest.rewrites.lifting import Lifter

_SHORTEST_PERIOD, _MOST_TURNS = 16, 4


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
    gains = any(whole.variable in each.value.names() for each in maker.lifted)
    offsets = tuple(maker.sizes.values())[len(bounds) :]
    return Interior(bounds, offsets, ends, ~maker.broken(plain), whole, plain, gains)


@dataclass
class _Maker(Lifter):
    typical: Mapping[str, int]
    beyond: int
    lengths: dict[str, int] = field(default_factory=dict)  # typical ones, by variable
    variable: str = ""
    counter: str = ""  # its own, if the loop can be narrowed
    borders: list[tuple[Reach, Affine]] = field(default_factory=list)

    def as_affine(self, loop: DataLoop) -> Loop:
        """Each bound gets a size, as the loop may change what it was computed from."""
        ends = (loop.start, loop.stop)
        return self.counted(
            loop,
            *(Form(each.value if isinstance(each, Index) else self.use(each)) for each in ends),
        )

    def estimate(self, value: Affine) -> int:
        return value.evaluate({name: self.typical.get(name, 0) for name in value.names()})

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

    def commit(self, form: Form, reach: Reach) -> Affine:
        for each in form.borders:
            self.needs.append((reach, at_most(0, each)))
            if each.slope(self.counter) in (1, -1):
                self.borders.append((reach, each))
        return super().commit(form, reach)

    def takes_apart(self, expr: Expr) -> bool:
        return False

    def applied(self, op: Op, left: Form, right: Form) -> Form | None:
        first, second = left.value, right.value
        turn = self._turn(first, second) if op in (Op.MOD, Op.REM) else None
        if turn is not None and (turn >= 0 or op is Op.MOD):
            rest = first - second * turn
            inside = Form(rest, borders=(rest, second - rest - 1))
            return left.joined(right, rest).joined(inside, rest)
        return None if op is Op.MOD else super().applied(op, left, right)

    def clamp(self, op: Op, value: Affine, limit: Affine) -> Form:
        return self.plain((minimum if op is Op.MIN else maximum)(value, limit))

    def chosen(self, expr: Select, reach: Reach, known: Known) -> Form | None:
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

    def plain(self, value: Affine) -> Form:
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
                    inner = self.plain(moving[0])
                    sign = 1 if atom.kind == "max" else -1
                    others = (each for each in atom.operands if each != moving[0])
                    borders += (*inner.borders, *((inner.value - each) * sign for each in others))
                    value += (inner.value - Affine(((atom, 1),))) * factor
        return Form(value, borders=tuple(borders))
