"""The streams that a nest's bit program starts from: masks, and the tracks of arrays."""

from __future__ import annotations

from fractions import Fraction

from polyopt.base.scalars import Scalar
from polyopt.dataflow.bits.ir import Algebra, Bits, Read
from polyopt.dataflow.graph import Stream
from polyopt.nest.affine import (
    Affine,
    Choice,
    Condition,
    Constraint,
    Extremum,
    Junction,
    Quotient,
    all_of,
    any_of,
    at_most,
)
from polyopt.partitions.parabix.lines import Origin
from polyopt.partitions.parabix.terms import Term, Terms
from polyopt.partitions.parabix.wiring import POSITION, Cycle, Track

_LONGEST_PERIOD = 4096


class Sources:
    """Each has a stand-in until it is known which of them the program needs."""

    def __init__(self, algebra: Algebra, terms: Terms) -> None:
        self._algebra = algebra
        self._terms = terms
        self._masks: dict[Condition, Bits] = {}
        self.thresholds: dict[Affine, Bits] = {}
        self.switches: dict[Term, Bits] = {}
        self.cycles: dict[Cycle, str] = {}
        self.tracks: dict[Track, tuple[tuple[Bits, ...], Origin]] = {}

    def track(self, track: Track, width: int, origin: Origin) -> tuple[Bits, ...]:
        return self.tracks.setdefault(track, (self._stand_ins(width), origin))[0]

    def switch(self, term: Term) -> Bits:
        return self.switches.setdefault(term, *self._stand_ins(1))

    def mask(self, condition: Condition, origin: Origin) -> Bits:
        """Marks the positions at which a condition on them and the sizes holds."""
        if (found := self._masks.get(condition)) is None:
            if isinstance(condition, Junction):
                join = self._algebra.union if condition.kind == "or" else self._algebra.intersection
                found = join(self.mask(each, origin) for each in condition.parts)
            else:
                found = self._constraint(condition, origin)
            self._masks[condition] = found
        return found

    def _constraint(self, constraint: Constraint, origin: Origin) -> Bits:
        value = constraint.value
        if POSITION not in value.names():
            return self.switch(self._terms.holds(constraint))
        if period := period_of(value):
            name = self.cycles.setdefault(Cycle(constraint, period), f"cycle {len(self.cycles)}")
            return self.track(Track(name, (Affine(),), (1,)), 1, origin)[0]
        if constraint.is_equality:
            return self.mask(all_of(at_most(0, value), at_most(value, 0)), origin)
        for atom, c in value.terms:
            part = Affine(((atom, c),))
            if isinstance(atom, str) or POSITION not in part.names():
                continue
            rest = value - part
            if isinstance(atom, Extremum):
                join = all_of if (atom.kind == "min") == (c > 0) else any_of
                return self.mask(join(*(at_most(0, rest + x * c) for x in atom.operands)), origin)
            if isinstance(atom, Choice):
                sides = ((atom.condition, atom.then), (~atom.condition, atom.otherwise))
                cases = (all_of(test, at_most(0, rest + x * c)) for test, x in sides)
                return self.mask(any_of(*cases), origin)
            if POSITION in rest.names():
                raise origin.misfit("is under a condition on the position that no mask can express")
            if c > 0:
                return self.mask(at_most(-(rest // c) * atom.divisor, atom.dividend), origin)
            return self.mask(at_most(atom.dividend + 1, (rest // -c + 1) * atom.divisor), origin)
        slope = value.coefficient(POSITION)
        rest = value.substitute({POSITION: 0})
        return self._from(-(rest // slope)) if slope > 0 else ~self._from(rest // -slope + 1)

    def _from(self, threshold: Affine) -> Bits:
        return self.thresholds.setdefault(threshold, *self._stand_ins(1))

    def _stand_ins(self, count: int) -> tuple[Bits, ...]:
        stream = Stream("stand-in", Scalar.BOOL, count)
        return tuple(self._algebra.make(Read(stream, at)) for at in range(count))


def period_of(value: Affine) -> int | None:
    """After how many positions the value repeats, if it does so soon."""
    trend = _trend(value)
    return trend[1] if trend and trend[0] == 0 and trend[1] <= _LONGEST_PERIOD else None


def _trend(value: Affine) -> tuple[Fraction, int] | None:
    """The average change for each position, and after how many the changes repeat."""
    slope, period = Fraction(value.coefficient(POSITION)), 1
    for atom, c in value.terms:
        if not isinstance(atom, str) and POSITION in Affine(((atom, c),)).names():
            if not isinstance(atom, Quotient) or (inner := _trend(atom.dividend)) is None:
                return None
            slope, period = slope + inner[0] * c / atom.divisor, period * inner[1] * atom.divisor
    return slope, period
