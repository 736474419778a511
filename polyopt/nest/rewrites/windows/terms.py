"""Taking a window's value apart into terms of the point, of the offsets, and of the cell alone.

Only sums of integers are regrouped, as they wrap alike in any order. All else is computed as it
was written, so floats keep every digit.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.analysis.control import Reach, has_affine_part, is_affine
from polyopt.nest.ir import Access, Apply, Cast, Const, Expr, Index, Select, type_of
from polyopt.nest.points import Points
from polyopt.nest.rewrites.windows.updates import NoWindow, Path, Update

_MOST_CASES = 32


class Kind(Enum):
    POINT = "point"
    OFFSETS = "offsets"
    CELL = "cell"


KindOf = Callable[[Expr], Kind | None]


def cases(update: Update, around: Points, kind_of: KindOf) -> list[Update]:
    """The update in parts, in none of which the offsets choose between terms of mixed kinds."""
    found, pending = [], [update]
    while pending:
        each = decided(pending.pop(), around)
        choices = (test for expr in each.expressions for test in _choices(expr, kind_of))
        if (test := next(choices, None)) is None:
            found.append(each)
            continue
        sides = (replace(each, path=each.path.given(test, way)) for way in (False, True))
        pending += (side for side in sides if around & side.path.condition)
        if len(found) + len(pending) > _MOST_CASES:
            raise NoWindow
    return found


def _choices(expr: Expr, kind_of: KindOf) -> Iterator[Expr]:
    if kind_of(expr) is None:
        test = expr.condition if isinstance(expr, Select) else None
        if test and is_affine(test) and kind_of(test) is Kind.OFFSETS:
            yield test
        for operand in walk.operands(expr):
            yield from _choices(operand, kind_of)


def decided(update: Update, around: Points) -> Update:
    """Without the affine choices that always go one way."""
    points = around & update.path.condition

    def plain(expr: Expr) -> Expr:
        if isinstance(expr, Select) and is_affine(expr.condition):
            for way, side in ((False, expr.then), (True, expr.otherwise)):
                if not points & Reach().given(expr.condition, way).condition:
                    return plain(side)
        return walk.simplify_operands(expr, plain)

    path = replace(update.path, guards=tuple(map(plain, update.path.guards)))
    return Update(path, replace(update.reduction, value=plain(update.reduction.value)))


@dataclass(frozen=True)
class Separator:
    """`stored` gives what to read in place of a term, which is evaluated only along a path."""

    kind_of: KindOf
    stored: Callable[[Kind, Expr, Path], Expr]

    def apart(self, expr: Expr, path: Path) -> Expr:
        if isinstance(expr, Const):
            return expr
        is_widened = isinstance(expr, Cast) and type_of(expr.value).size < expr.type.size
        if (kind := self.kind_of(expr)) and not is_widened:
            return self.stored(kind, expr, path)
        if type_of(expr).is_integer and len(summands := _summands(expr)) > 1:
            return self._sum(summands, path)
        if isinstance(expr, Select):
            test = expr.condition
            return Select(
                self.test(test, path),
                self.apart(expr.then, path.given(test, True)),
                self.apart(expr.otherwise, path.given(test, False)),
            )
        is_access = isinstance(expr, Access)
        return walk.map_operands(
            expr, lambda e: e if is_access and isinstance(e, Index) else self.apart(e, path)
        )

    def test(self, test: Expr, path: Path) -> Expr:
        """One that may keep a subscript in range stays in sight."""
        return test if has_affine_part(test) else self.apart(test, path)

    def _sum(self, summands: Sequence[Expr], path: Path) -> Expr:
        groups: dict[Kind | None, list[Expr]] = defaultdict(list)
        for each in summands:
            groups[self.kind_of(each)].append(each)
        mixed = groups.pop(None, [])
        return _total([self.apart(each, path) for each in (*map(_total, groups.values()), *mixed)])


def _summands(expr: Expr) -> list[Expr]:
    """Those that both sides of a choice have come out of it."""
    match expr:
        case Apply(Op.ADD, (left, right), None):
            return _summands(left) + _summands(right)
        case Apply(Op.SUB, (left, right), None):
            return _summands(left) + [Apply(Op.NEG, (each,)) for each in _summands(right)]
        case Select(test, then, otherwise):
            first, second, common = _summands(then), _summands(otherwise), []
            for each in list(first):
                if each in second:
                    common.append(each)
                    first.remove(each)
                    second.remove(each)
            if common and (first or second):
                zero = Const(0, type_of(expr))
                return [*common, Select(test, _total(first or [zero]), _total(second or [zero]))]
    return [expr]


def _total(summands: Sequence[Expr]) -> Expr:
    return functools.reduce(lambda left, right: Apply(Op.ADD, (left, right)), summands)
