"""Facts about a nest that decide how to make data for it and how closely to check its results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import fields, is_dataclass

from polyopt.base.errors import Fault, PolyoptError
from polyopt.base.operators import LIBRARY_CALLS, Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import Affine
from polyopt.nest.analysis.reductions import as_reduction
from polyopt.nest.ir import (
    Apply,
    Assign,
    Cast,
    Loop,
    Nest,
    Reduce,
    Role,
    Variable,
    type_of,
)

# NumPy has its own versions of these, which differ from the C library's in the last place.
INEXACT = LIBRARY_CALLS | {Op.POW, Op.LOGADDEXP, Op.LOGADDEXP2}
_ORDERINGS = (Op.MIN, Op.MAX, Op.LT, Op.LE, Op.GT, Op.GE)


def named_errors(nest: Nest) -> tuple[type[Exception], ...]:
    """The classes that it names, as in `raise` and `assert`."""
    named = {part.error for part in _parts(nest.body) if isinstance(part, Fault)}
    return tuple(each for each in named if not issubclass(each, PolyoptError))


def mentioned_names(nest: Nest) -> frozenset[str]:
    """The names in the nest's bounds, subscripts, conditions and local shapes."""
    parts = _parts((nest.body, nest.variables))
    return frozenset().union(*(part.names() for part in parts if isinstance(part, Affine)))


def written_names(nest: Nest) -> frozenset[str]:
    parts = _parts(nest.body)
    return frozenset(p.target.variable.name for p in parts if isinstance(p, Assign | Reduce))


def sums_logarithms(nest: Nest) -> bool:
    updates = filter(None, (as_reduction(each, True) for each in walk.nodes(nest.body)))
    return any(each.op in (Op.LOGADDEXP, Op.LOGADDEXP2) for each in updates)


def calls_inexact_functions(nest: Nest) -> bool:
    parts = _parts(nest.body)
    return any(isinstance(p, Apply) and p.op in INEXACT and type_of(p).is_float for p in parts)


def compares_floats(nest: Nest) -> bool:
    applied = (part for part in _parts(nest.body) if isinstance(part, Apply))
    return any(each.op in _ORDERINGS and type_of(each.operands[0]).is_float for each in applied)


def has_unfilled_arrays(nest: Nest) -> bool:
    """Whether it makes an array whose elements start undefined. A fill has its loop's span."""
    loops = (part for part in _parts(nest.body) if isinstance(part, Loop))
    stores = ((loop, node) for loop in loops for node in loop.body if isinstance(node, Assign))
    filled = {node.target.variable for loop, node in stores if node.span == loop.span}
    return any(each.shape and each not in filled for each in nest.variables)


def uses_single_precision(nest: Nest) -> bool:
    parts = _parts((nest.arguments, nest.variables, nest.body))
    return any(isinstance(p, Variable | Cast) and p.type is Scalar.F32 for p in parts)


def _parts(root: object) -> Iterator[object]:
    """Everything in a tree, except an argument's shape, which every access to it repeats."""
    pending = [root]
    while pending:
        part = pending.pop()
        yield part
        if isinstance(part, tuple):
            pending += part
        elif is_dataclass(part) and not (isinstance(part, Variable) and part.role is Role.ARGUMENT):
            pending += (getattr(part, field.name) for field in fields(part))
