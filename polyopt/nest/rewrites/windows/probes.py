"""Testing beforehand that some expressions cannot fault, so that they may be evaluated anywhere.

The tests run before any argument is written. If one fails, the call goes to the careful variant,
which raises if and only if Python does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from polyopt.base.errors import AssumptionError, Fault, Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Condition, affine, all_of, at_most, maximum
from polyopt.nest.analysis.control import Reach, reached_parts, within
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Cast,
    Checked,
    Const,
    Expr,
    Holds,
    If,
    Index,
    Role,
    Select,
    Variable,
    type_of,
)
from polyopt.nest.points import EVERYTHING, NOTHING, Points, union, where
from polyopt.nest.rewrites.windows.shapes import tidied
from polyopt.nest.rewrites.windows.updates import NO, YES, guarded
from polyopt.nest.scanning import scan_set

_ELEMENT = "window.element"
_SMALL = 4096  # elements, which are all worth testing
_OVERFLOWS = {Op.ADD: Op.ADD_OVERFLOWS, Op.SUB: Op.SUB_OVERFLOWS, Op.MUL: Op.MUL_OVERFLOWS}
_DIVISIONS = (Op.DIV, Op.FLOORDIV, Op.MOD, Op.TRUNCDIV, Op.REM)


@dataclass
class Probes:
    """`changing` variables are written after the tests. Some scalars have known `definitions`."""

    changing: Collection[Variable]
    definitions: Mapping[Expr, Expr]
    tests: dict[tuple[str, ...], dict[Expr, Points]] = field(default_factory=dict)
    quick: dict[Expr, Points] = field(default_factory=dict)

    def can_test(self, expr: Expr) -> bool:
        risky = (each for each in walk.subexpressions(expr) if walk.faults_here(each))
        return all(self._is_known(self._resolved(each)) and _is_plain(each) for each in risky)

    def require(self, expr: Expr, names: Sequence[str], points: Points) -> None:
        """That it does not fault as the names range over the points."""
        if not walk.can_fault(expr := self._resolved(expr)):
            return
        tests, test = self.tests.setdefault(tuple(names), {}), self._is_safe(expr)
        tests[test] = tests.get(test, NOTHING) | points
        for part, reach in reached_parts(expr, Reach()):
            for each in _conditions(part) if walk.faults_here(part) else ():
                for test, elements in _by_element(each, names, points & reach.condition):
                    self.quick[test] = self.quick.get(test, NOTHING) | elements

    def code(self, fresh: Callable[[str], str], span: Span) -> Block:
        """The thorough tests run only if the quick ones, which ask for more, do not all pass."""
        thorough: Block = ()
        for names, tests in self.tests.items():
            whole = union(tests.values())
            parts = (_within(each.condition(whole), test) for test, each in tests.items())
            outcome = Access(Variable(fresh("window.safe"), Scalar.I32, Role.LOCAL))
            passed = Cast(_all(list(parts)), Scalar.I32)
            check = Assign(outcome, Checked(passed, 1, 1, Fault(AssumptionError, "", span)), span)
            thorough += scan_set(names, whole, EVERYTHING, (check,))
        if not thorough or NO in self.quick:
            return thorough
        sure = Access(Variable(fresh("window.sure"), Scalar.BOOL, Role.LOCAL))
        quick: Block = (Assign(sure, YES, span),)
        for test, elements in self.quick.items():
            axes = sorted(each for each in walk.names(test) if each.startswith(_ELEMENT))
            update = Assign(sure, Apply(Op.AND, (sure, test)), span)
            quick += scan_set(axes, elements, EVERYTHING, (update,))
        return (*quick, If(Apply(Op.NOT, (sure,)), thorough, (), span, seldom=True))

    def _resolved(self, expr: Expr) -> Expr:
        return walk.replace_parts(expr, self.definitions)

    def _is_known(self, expr: Expr) -> bool:
        return not any(each.variable in self.changing for each in walk.accesses(expr))

    def _is_safe(self, expr: Expr, passed: frozenset[Expr] = frozenset()) -> Expr:
        """A test that cannot fault, if the `passed` parts do not."""
        if expr in passed:
            return YES
        if not isinstance(expr, Select):
            tests = []
            for each in walk.operands(expr):
                tests.append(self._is_safe(each, passed))
                passed |= _sure_parts(each)
            return _all([*tests, *(_conditions(expr) if walk.faults_here(expr) else ())])
        choice, inside = expr.condition, passed | _sure_parts(expr.condition)
        then, otherwise = (self._is_safe(each, inside) for each in (expr.then, expr.otherwise))
        if self._is_known(choice):
            sides: list[Expr] = (
                [] if then == otherwise == YES else [Select(choice, then, otherwise)]
            )
        else:  # both must be safe
            first, second = (Reach().given(choice, way).condition for way in (True, False))
            sides = [_within(first, then), _within(second, otherwise)]
        return _all([self._is_safe(choice, passed), *sides])


def _by_element(test: Expr, names: Sequence[str], points: Points) -> list[tuple[Expr, Points]]:
    """A test of one element holds if it does for all that this may be, whatever guards it."""
    reads = [each for each in walk.accesses(test) if each.subscripts]
    if not reads:
        return [(NO, EVERYTHING)]
    array, subscripts = reads[0].variable, walk.affine_subscripts(reads[0])
    axes = [f"{_ELEMENT}{axis}" for axis in range(len(array.shape))]
    element = walk.element(array, *map(affine, axes))
    test = walk.replace_parts(test, {reads[0]: element})
    others = (each for each in walk.accesses(test) if each.subscripts and each != element)
    if any(others) or walk.can_fault(test) or not walk.names(test).isdisjoint(names):
        return [(NO, EVERYTHING)]
    if subscripts:
        return [(test, tidied(points.image(dict(zip(axes, subscripts, strict=True)), names)))]
    if array.role is not Role.ARGUMENT:  # it may be partly undefined
        return [(NO, EVERYTHING)]
    is_small = all_of(*(at_most(each, round(_SMALL ** (1 / len(axes)))) for each in array.shape))
    return [(Holds(is_small), EVERYTHING), (test, where(all_of(is_small, within(array, axes))))]


def _sure_parts(expr: Expr) -> frozenset[Expr]:
    return frozenset(part for part, reach in reached_parts(expr, Reach()) if reach == Reach())


def _within(condition: Condition, test: Expr) -> Expr:
    return test if condition == TRUE or test == YES else Select(Holds(condition), test, YES)


def _all(tests: Sequence[Expr]) -> Expr:
    return guarded([each for each in dict.fromkeys(tests) if each != YES], YES, NO)


def _is_plain(expr: Expr) -> bool:
    """Whether `_conditions` knows when it faults."""
    if not isinstance(expr, Apply) or type_of(expr).is_float:
        return True
    return expr.op in (*_OVERFLOWS, *_DIVISIONS, Op.NEG, Op.ABS)


def _conditions(expr: Expr) -> Iterator[Expr]:
    """If they all hold, the outermost operation does not fault. They may ask for a little more."""
    kind = type_of(expr)

    def compared(op: Op, value: Expr, limit: float) -> Expr:
        return Apply(op, (value, Const(type_of(value).number(limit), type_of(value))))

    match expr:
        case Access(variable, subscripts):
            for each, extent in zip(subscripts, variable.shape, strict=True):
                if not isinstance(each, Index):
                    ends = (each, Index(maximum(extent, 0)))
                    yield Apply(Op.LT, tuple(Cast(end, Scalar.U64) for end in ends))
        case Checked(value, low, high):
            yield compared(Op.GE, value, max(low, kind.lowest))
            yield compared(Op.LE, value, min(high, kind.highest))
        case Apply(op, operands) if kind.is_float:
            result = replace(expr, strict=None)
            finite = [compared(Op.LT, Apply(Op.ABS, (e,)), math.inf) for e in (*operands, result)]
            if op in _DIVISIONS:
                yield compared(Op.NE, operands[1], 0)
            yield Apply(Op.EQ, (result, result))
            yield guarded(finite[:-1], finite[-1], YES)
        case Apply(op, operands) if op in _OVERFLOWS:
            yield Apply(Op.NOT, (Apply(_OVERFLOWS[op], operands),))
        case Apply(op, operands):
            if kind.is_signed:
                yield compared(Op.NE, operands[0], kind.lowest)
            if op in _DIVISIONS:
                yield compared(Op.NE, operands[1], 0)
