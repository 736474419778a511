"""Rough figures for the work in a piece of a nest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from polyopt.base.operators import LIBRARY_CALLS, Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.analysis.reductions import as_contest
from polyopt.nest.ir import Access, Apply, Block, Cast, Const, Expr, Index, Node, Role, type_of

_CALLS = LIBRARY_CALLS | {Op.POW, Op.LOGADDEXP, Op.LOGADDEXP2}
_BY_LANE = {Op.CBRT, Op.ASINH, Op.ACOSH, Op.ATANH, Op.ERFC}  # the others have formulas
_DIVISIONS = {Op.FLOORDIV, Op.MOD, Op.TRUNCDIV, Op.REM}
# Elements up to so many apart are reached by whole vectors and shuffles.
WIDEST_STEP = 4


def _values(expr: Expr) -> Iterator[Expr]:
    """The subexpressions that need a lane; affine subscripts do not."""
    yield expr
    if isinstance(expr, Access) and expr.variable.role is Role.SCRATCH:
        return
    for operand in walk.operands(expr):
        if not (isinstance(expr, Access | Cast) and isinstance(operand, Index)):
            yield from _values(operand)


def arithmetic_cycles(expr: Expr, lanes: int = 1) -> float:
    cycles = 0.0
    for part in _values(expr):
        match part:
            case Apply(Op.POW, (_, Const(2 | 3 | 4))):
                cycles += 0.8 / lanes
            case Apply(Op.LOGADDEXP | Op.LOGADDEXP2):
                cycles += 60 / lanes
            case Apply(op) if op in _CALLS:
                cycles += 25 if op in _BY_LANE else 25 / lanes
            case Apply(Op.FLOORDIV | Op.MOD, (_, divisor)) if not (
                isinstance(divisor, Const) or type_of(part).is_float
            ):
                cycles += min(8, 16 / lanes)
            case Apply(op, (_, divisor)) if op in _DIVISIONS and not isinstance(divisor, Const):
                cycles += 8
            case Apply(Op.DIV | Op.SQRT):
                cycles += 5 / lanes
            case Access() | Const():
                pass
            case _:
                cycles += 0.4 / lanes
    return cycles


def latency(expr: Expr, start: Access) -> float:
    """The cycles from an access to the value of an expression, or -inf if it is not in it."""
    if expr == start:
        return 0
    before = max((latency(operand, start) for operand in walk.operands(expr)), default=-math.inf)
    match expr:
        case Apply(Op.POW, (_, Const(2 | 3 | 4))):
            return before + 6
        case Apply(Op.LOGADDEXP | Op.LOGADDEXP2):
            return before + 130
    if isinstance(expr, Apply) and expr.op in _CALLS | _DIVISIONS | {Op.DIV, Op.SQRT}:
        return before + (40 if expr.op in _CALLS else 13)
    return before + (3 if type_of(expr).is_float else 1)


def is_costly(expr: Expr) -> bool:
    """Whether computing the value takes clearly longer than loading it."""
    return arithmetic_cycles(expr) >= 4


def lane_bytes(block: Block) -> int:
    """The size of a lane. Values between loads and stores may take two registers each.

    So may the notes of a contest.
    """

    def unnoted(node: Node) -> Block:
        return (contest.reduction if (contest := as_contest(node)) else node,)

    plain = walk.rewrite_nodes(block, unnoted)
    values = (part for expr in walk.expressions(plain) for part in _values(expr))
    stored = (type_of(each).size for each in values if isinstance(each, Access) and each.subscripts)
    widest = widest_bytes(walk.expressions(block))
    return max(widest // 2, max(stored, default=widest))


def widest_bytes(expressions: Iterable[Expr]) -> int:
    """The size of the widest value, which decides how many iterations fit in a vector."""
    kinds = {type_of(part) for expr in expressions for part in _values(expr)}
    return max((kind.size for kind in kinds), default=Scalar.I64.size)
