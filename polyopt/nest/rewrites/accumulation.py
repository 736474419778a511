"""Taking a reduction apart, so that partial results can gather away from its target.

A conversion moves from the terms of a minimum or maximum to its result only if it keeps distinct
values distinct and in order, and some update is sure to happen.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from polyopt.base.errors import SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.nest.analysis.reductions import PLAIN, SELECTIVE, neutral
from polyopt.nest.ir import (
    Apply,
    Assign,
    Cast,
    Checked,
    Const,
    Expr,
    Reduce,
    type_of,
)

_EXACT_INTEGERS = {Scalar.F32: 2**24, Scalar.F64: 2**53}


@dataclass(frozen=True)
class Accumulation:
    """A reduction taken apart: partial results gather elsewhere, and join the target later."""

    reduction: Reduce
    op: Op
    value: Expr
    wrappers: tuple[Cast | Checked, ...] = ()
    never_empty: bool = False

    @property
    def type(self) -> Scalar:
        return type_of(self.value)

    @property
    def start(self) -> Const:
        return neutral(self.op, self.type)

    def combine(self, partial: Expr) -> Assign | Reduce:
        for wrapper in reversed(self.wrappers):
            partial = replace(wrapper, value=partial)
        target, op, span = self.reduction.target, self.reduction.op, self.reduction.span
        if self.reduction.target_last and self.never_empty:
            return Assign(target, Apply(PLAIN[op], (partial, target)), span)
        return Reduce(target, op, partial, span)


def accumulation(reduction: Reduce, *, never_empty: bool) -> Accumulation:
    """If some update is sure to happen, a minimum is taken before widening, and not after."""
    op, value, wrappers = reduction.op, reduction.value, []
    while never_empty and op in SELECTIVE and isinstance(value, Cast | Checked):
        if not _keeps_order(value):
            break
        wrappers.append(value)
        value = value.value
    return Accumulation(reduction, op, value, tuple(wrappers), never_empty)


def _keeps_order(wrapper: Cast | Checked) -> bool:
    if isinstance(wrapper, Checked):
        # A limit of ours, unlike an error of Python's, matters only for the value that wins.
        return wrapper.fault.error is SpecError
    narrow, wide = type_of(wrapper.value), wrapper.type
    if wide.is_float:
        # Distinct values must stay distinct, as they do behind a limit that keeps them small.
        inner, exact = wrapper.value, _EXACT_INTEGERS[wide]
        is_small = isinstance(inner, Checked) and -exact <= inner.low and inner.high <= exact
        return narrow is not Scalar.BOOL and (
            narrow.size < wide.size or (narrow.is_integer and is_small)
        )
    return narrow.is_integer and wide.lowest <= narrow.lowest and narrow.highest <= wide.highest
