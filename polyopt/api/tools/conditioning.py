"""Finds out whether rounding can explain a difference, by running the nest with worse rounding.

The runs are of the nest as written, printed as Python, so no optimisation has a part in them.
"""

from __future__ import annotations

import ast
import functools
import itertools
import math
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from types import CodeType
from typing import Any

import numpy as np

from polyopt.api.arguments import Argument
from polyopt.api.tools.agreement import Outcome, Reference, as_array
from polyopt.api.tools.survey import INEXACT
from polyopt.base.operators import Op
from polyopt.nest import walk
from polyopt.nest.ir import Apply, Const, Expr, Nest, type_of
from polyopt.nest.printer import to_python

SUMS = frozenset({Op.ADD, Op.SUB, Op.LOGADDEXP, Op.LOGADDEXP2})

_PLACES = 4  # how many units in the last place each operation is put off by
# The operations are all put off the same way, which is far worse than chance. Even so, a function
# such as `sin` may happen to move less than it could.
_MARGIN = 16
# The runs may take this long, and this many times as long as the reference did. They have loops
# where that may have had NumPy's functions, and with worse rounding a `while` may never end.
_SECONDS, _TIMES = 5, 200


class TooSlowError(BaseException):
    """No nest's `raise` can be taken for it."""


def explains(
    reference: Reference, actual: Outcome, nest: Nest, tables: list[Argument], ops: Collection[Op]
) -> bool:
    """Whether errors in these float operators can move the first wrong value as far as it is."""
    deadline = time.thread_time() + _SECONDS + _TIMES * reference.seconds
    turns = itertools.count()

    def poll() -> None:
        if not next(turns) % 1024 and time.thread_time() > deadline:
            raise TooSlowError

    def outcome(changed: Nest) -> Outcome:
        scope: dict[str, Any] = {"__poll__": poll}
        exec(_polling(to_python(replace(changed, name="nest"))), scope)
        return reference.observe(lambda values: scope["nest"](*values, *(t.given for t in tables)))

    disturbed = list(_disturbed(nest, ops))
    if disturbed[0] == nest:
        return False
    expected, plain = reference.outcome, outcome(nest)
    *rounded, shrunk, overflowing = map(outcome, disturbed)
    if expected.error or actual.error or plain.error:
        return any(type(each.error) is not type(plain.error) for each in rounded)
    if not all(map(reference.is_shaped_like, (actual, plain))):
        return len(set(map(reference.is_shaped_like, (plain, *rounded)))) > 1
    if (difference := reference.first_difference(actual)) is None:
        return False
    name, index = difference

    def element(of: Outcome) -> float:
        return float(as_array(of.values[name])[index])

    gap, start = abs(element(actual) - element(expected)), element(plain)
    ends = [element(each) for each in filter(reference.is_shaped_like, rounded)]
    if np.isfinite(gap):
        return any(not _MARGIN * abs(end - start) < gap for end in ends if np.isfinite(start))
    # One side has overflowed if the terms are huge, and it depends on which have cancelled by then.
    extremes = (element(each) for each in (overflowing, shrunk) if reference.is_shaped_like(each))
    return any(np.isfinite(end) != np.isfinite(start) for end in (*ends, *extremes))


def _polling(text: str) -> CodeType:
    """With a call of `__poll__` in each loop."""
    module = ast.parse(text)
    for node in ast.walk(module):
        if isinstance(node, ast.For | ast.While):
            node.body[:0] = ast.parse("__poll__()").body
    return compile(module, "<nest>", "exec")


def _disturbed(nest: Nest, ops: Collection[Op]) -> Iterator[Nest]:
    """The nest with those operators rounded badly in each direction.

    In the last but one no sum can overflow, and in the last no terms cancel.
    """
    off = _PLACES
    for places in ((off, 0), (-off, 0), (0, off), (0, -off), (-math.inf, -math.inf), None):
        change = functools.partial(_disturb, ops=ops, places=places)
        yield replace(nest, body=walk.map_expressions(nest.body, change))


def _disturb(expr: Expr, ops: Collection[Op], places: tuple[float, float] | None) -> Expr:
    expr = walk.map_operands(expr, functools.partial(_disturb, ops=ops, places=places))
    if not (isinstance(expr, Apply) and expr.op in ops and type_of(expr).is_float):
        return expr
    if expr.op in INEXACT:
        return _scaled(expr, sum(places or ()))
    if places is None:
        return Apply(Op.ADD, tuple(Apply(Op.ABS, (each,)) for each in expr.operands))
    return replace(expr, operands=tuple(map(_scaled, expr.operands, places)))


def _scaled(expr: Expr, places: float) -> Expr:
    scalar = type_of(expr)
    factor = max(1 + places * float(np.finfo(scalar.value).eps), 0.25)
    return Apply(Op.MUL, (expr, Const(factor, scalar))) if places else expr
