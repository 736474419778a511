"""The types that a Python number may have at run time, and the machine type that carries them all.

After `t = 0` and `t += x[i]`, `t` is either Python's 0 or a NumPy scalar: it has two cases.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from polyopt.base import intervals
from polyopt.base.intervals import Interval
from polyopt.base.scalars import Number, Scalar
from polyopt.frontend.build import rounded, widens

_FEW = 4
_CODES = {scalar: 2 * position for position, scalar in enumerate(Scalar)}


@dataclass(frozen=True)
class Case:
    """One type, with what is known of the values: an integer's bounds, or a float's few values.

    A weak case is Python's own bool, int or float, which yields to NumPy's types (NEP 50).
    A letter is a string of at most one character, which is kept as its code.
    """

    scalar: Scalar
    weak: bool
    low: int = 0
    high: int = 0
    floats: frozenset[float] | None = None
    is_letter: bool = False

    @property
    def code(self) -> int:
        """The number that stands for this type in a tag."""
        return _CODES[self.scalar] + self.weak + 2 * len(_CODES) * self.is_letter

    @property
    def name(self) -> str:
        if self.is_letter:
            return "str"
        if self.weak:
            return self.scalar.value.removesuffix("64")
        return f"np.{self.scalar.value}"

    @property
    def is_float(self) -> bool:
        return self.scalar.is_float

    @property
    def is_infinite(self) -> bool:
        return self.floats is not None and all(map(math.isinf, self.floats))

    @property
    def bounds(self) -> Interval:
        return self.low, self.high

    @property
    def values(self) -> tuple[Number, ...] | None:
        """Every value, if there are only a few."""
        if self.is_float:
            return None if self.floats is None else tuple(sorted(self.floats))
        return tuple(range(self.low, self.high + 1)) if self.high - self.low < _FEW else None

    def fits(self, scalar: Scalar) -> bool:
        """Whether the type has every value of this case, exactly."""
        if not scalar.is_float:
            return not self.is_float and scalar.lowest <= self.low and self.high <= scalar.highest
        if self.is_float and widens(self.scalar, scalar):
            return True
        if not self.is_float and max(-self.low, self.high) <= exact_limit(scalar):
            return True
        values = self.values
        return values is not None and all(
            (self.is_float or abs(value) < 1 << 1023) and rounded(value, scalar) == value
            for value in values
        )

    def is_apart_from(self, other: Case) -> bool:
        """Whether no value belongs to both."""
        if not self.is_float and not other.is_float:
            return self.high < other.low or other.high < self.low
        if self.floats is not None and other.floats is not None:
            return self.floats.isdisjoint(other.floats)
        floats, integers = (self, other) if self.is_float else (other, self)
        if floats.floats is None or integers.is_float:
            return False
        # Among floats, a large integer may be kept rounded.
        low, high = (float(max(-(1 << 1023), min(bound, 1 << 1023))) for bound in integers.bounds)
        return not any(low <= value <= high and value.is_integer() for value in floats.floats)


Cases = tuple[Case, ...]


def exact_limit(scalar: Scalar) -> int:
    """Every integer up to this is a value of the float type."""
    return 1 << (24 if scalar is Scalar.F32 else 53)


def limits(scalar: Scalar) -> Interval:
    return int(scalar.lowest), int(scalar.highest)


def anything(scalar: Scalar, weak: bool) -> Case:
    return Case(scalar, weak) if scalar.is_float else Case(scalar, weak, *limits(scalar))


def among(values: Iterable[Number], scalar: Scalar, weak: bool) -> Case:
    found = set(values)
    if not scalar.is_float:
        return Case(scalar, weak, int(min(found)), int(max(found)))
    if len(found) > _FEW or any(map(math.isnan, found)):
        return Case(scalar, weak)
    return Case(scalar, weak, floats=frozenset(map(float, found)))


def join(cases: Iterable[Case]) -> Cases:
    """One case for each type among these, in a fixed order."""
    merged: dict[int, Case] = {}
    for case in cases:
        known = merged.setdefault(case.code, case)
        if known is case:
            continue
        if not case.is_float:
            case = replace(case, low=min(case.low, known.low), high=max(case.high, known.high))
        elif case.floats is None or known.floats is None:
            case = anything(case.scalar, case.weak)
        else:
            case = among(case.floats | known.floats, case.scalar, case.weak)
        merged[case.code] = case
    return tuple(merged[code] for code in sorted(merged))


def widen(old: Cases, new: Cases) -> Cases:
    """Like `join`, but what is still growing jumps ahead, so that iteration soon ends."""
    before = {case.code: case for case in old}
    result = []
    for case in join(old + new):
        known = before.get(case.code, case)
        if not case.is_float:
            low, high = intervals.widen(known.bounds, case.bounds, limits(case.scalar))
            case = replace(case, low=low, high=high)
        elif case != known and not case.is_infinite:
            case = anything(case.scalar, case.weak)
        result.append(case)
    return tuple(result)


def infinities(cases: Cases) -> frozenset[float]:
    return frozenset().union(*(case.floats or () for case in cases if case.is_infinite))


@functools.lru_cache(maxsize=4096)
def carrier(cases: Cases) -> Scalar:
    """The machine type in which values of all these cases are kept.

    If it is int64 though some case is a float, then that case is an infinity, and the extreme
    integer of the same sign stands for it. Where no type has every value, those that enter the
    carrier are checked.
    """
    if all(case.scalar is Scalar.BOOL for case in cases):
        return Scalar.BOOL
    floats = [case for case in cases if case.is_float]
    own = [case.scalar for case in cases if not case.weak and case.scalar is not Scalar.BOOL]
    own.sort(key=lambda scalar: -scalar.size)
    if not floats:
        wider = [Scalar.I16, Scalar.I32] if own else []
        candidates, fallback = [*own, *wider, Scalar.I64, Scalar.U64], Scalar.I64
    elif all(case.is_infinite for case in floats) and not all(
        case.is_float or (case.weak and case.fits(Scalar.F32)) for case in cases
    ):
        return Scalar.I64
    else:
        candidates, fallback = [scalar for scalar in own if scalar.is_float], Scalar.F64
    return next((each for each in candidates if all(c.fits(each) for c in cases)), fallback)
