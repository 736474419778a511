"""Counts and sizes as formulas, with their values at the sizes that are known."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import sympy

from polyopt.nest.affine import Affine, affine, all_of, at_most, equal
from polyopt.nest.analysis.counting import Count, count
from polyopt.nest.points import Points, where
from polyopt.nest.storage import Storage
from polyopt.report.model import Amount

# `count` takes symbolic sizes to be large and alike, which misleads it about one that is tiny.
_TINY = 16
# Adding up a packed channel's panels one by one takes too long beyond this size.
_LARGEST_SUMMED = 10**6
# Where there is no exact formula, isl counts a set line by line if it has fewer than this many.
_MOST_LINES = 5000


@dataclass(frozen=True)
class Quantity:
    count: Count
    value: int | None

    def __add__(self, other: Quantity) -> Quantity:
        known = None if self.value is None or other.value is None else self.value + other.value
        return Quantity(self.count + other.count, known)

    def __mul__(self, other: Quantity) -> Quantity:
        known = None if self.value is None or other.value is None else self.value * other.value
        return Quantity(Count(self.count.formula * other.count.formula, exact=False), known)

    def times(self, factor: int, divisor: int = 1) -> Quantity:
        formula = self.count.formula * sympy.Rational(factor, divisor)
        value = None if self.value is None else self.value * factor // divisor
        return Quantity(Count(formula, self.count.exact and divisor == 1), value)

    @property
    def amount(self) -> Amount:
        return self._amount() if self.count.exact else self.estimate

    @property
    def estimate(self) -> Amount:
        """With the formula cut down to its terms of the highest degree."""
        formula = sympy.expand(self.count.formula)
        if symbols := sorted(formula.free_symbols, key=str):
            terms = sympy.Add.make_args(formula)
            degrees = [sympy.total_degree(term, *symbols) for term in terms]
            leading = (t for t, d in zip(terms, degrees, strict=True) if d == max(degrees))
            formula = sum(map(_rounded, leading))
        return Quantity(Count(formula, exact=False), self.value)._amount()

    def _amount(self) -> Amount:
        return Amount(str(Count(self.count.formula, exact=True)), self.value, self.count.exact)


ONE = Quantity(Count(sympy.Integer(1), exact=True), 1)


def _rounded(term: sympy.Expr) -> sympy.Expr:
    """A coefficient such as 43/1024 claims more than an estimate knows."""
    c, rest = term.as_coeff_Mul()
    if min(abs(c.p), c.q) < 10:
        return term
    if abs(c) < 1:
        return rest / (1 / c).limit_denominator(1 if abs(c) < 0.1 else 9)
    return rest * c.limit_denominator(1 if abs(c) > 10 else 9)


def total(parts: Iterable[Quantity]) -> Quantity:
    return sum(parts, Quantity(Count(sympy.Integer(0), exact=True), 0))


class Counter:
    """Counts sets of points, each once, for one choice of sizes."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self._counted: dict[tuple[str, tuple[str, ...]], Quantity] = {}

    def points(self, points: Points, variables: Sequence[str]) -> Quantity:
        key = str(points.raw), tuple(variables)
        if key not in self._counted:
            self._counted[key] = self._count(points, variables)
        return self._counted[key]

    def values(
        self, functions: Sequence[Affine], points: Points, variables: Sequence[str]
    ) -> Quantity:
        """How many different values the functions take together."""
        named = {f"value {at}": function for at, function in enumerate(functions)}
        return self.points(points.image(named, variables), list(named))

    def storage(self, storage: Storage) -> Quantity:
        """In bytes."""
        places = {f"place {axis}": extent for axis, extent in enumerate(storage.shape)}
        ranges = [(name, affine(0), extent) for name, extent in places.items()]
        if axis := storage.panels:
            ranges.insert(0, (axis.variable, axis.start, axis.stop))
        box = all_of(*(all_of(at_most(low, n), at_most(n, high - 1)) for n, low, high in ranges))
        size = self.points(where(box), [name for name, _, _ in ranges]).times(storage.type.size)
        known = box.names() - {name for name, _, _ in ranges} <= self.sizes.keys()
        if known and max(self.sizes.values(), default=0) <= _LARGEST_SUMMED:
            return Quantity(size.count, storage.size(self.sizes))
        return size

    def _count(self, points: Points, variables: Sequence[str]) -> Quantity:
        names = set(points.names()) - set(variables)
        general = count(points, variables)
        tiny = {name: size for name, size in self.sizes.items() if name in names and size < _TINY}
        if not general.exact and tiny and len(tiny) < len(names):
            general = count(points, variables, tiny)
        if not names <= self.sizes.keys():
            return Quantity(general, None)
        if general.exact and not tiny:
            return Quantity(general, general.at(self.sizes))
        here = count(points, variables, self.sizes)
        value = here.at(self.sizes)
        lines = points.without(variables[-1:])
        if not here.exact and count(lines, variables[:-1], self.sizes).at(self.sizes) < _MOST_LINES:
            given = all_of(*(equal(name, self.sizes[name]) for name in names))
            fixed = (points & given).without(names).over(variables).drop_unused_params()
            value = fixed.count_val().to_python()
            if not names:
                return Quantity(Count(sympy.Integer(value), exact=True), value)
        return Quantity(general, value)
