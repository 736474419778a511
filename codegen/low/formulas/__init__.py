"""The elementary functions as low IR, which every printer makes a function of.

Each is within 2 ulp, with or without fused multiply-add. A lane's value depends neither on its
neighbours nor on how many there are.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build, walk
from polyopt.codegen.low.formulas import angles, division, exponentials, logarithms, powers
from polyopt.codegen.low.formulas.terms import Sheet, Term
from polyopt.codegen.low.verify import arity

FUNCTIONS: dict[Op, Callable[..., Term]] = {
    Op.EXP: exponentials.exp,
    Op.EXP2: exponentials.exp2,
    Op.EXPM1: exponentials.expm1,
    Op.SINH: exponentials.sinh,
    Op.COSH: exponentials.cosh,
    Op.TANH: exponentials.tanh,
    Op.ERF: exponentials.erf,
    Op.LOG: logarithms.log,
    Op.LOG2: logarithms.log2,
    Op.LOG10: logarithms.log10,
    Op.LOG1P: logarithms.log1p,
    Op.LOGADDEXP: logarithms.logaddexp,
    Op.LOGADDEXP2: logarithms.logaddexp2,
    Op.POW: powers.power,
    Op.HYPOT: powers.hypot,
    Op.SIN: angles.sin,
    Op.COS: angles.cos,
    Op.TAN: angles.tan,
    Op.ASIN: angles.asin,
    Op.ACOS: angles.acos,
    Op.ATAN: angles.atan,
    Op.ATAN2: angles.atan2,
}


@dataclass(frozen=True)
class Formula:
    """Its body has only `Set` and `If`. If it `has_fma`, what is `fused` must round once.

    The parameters are the operator's first operands, without an exponent that is constant.
    """

    name: str
    parameters: tuple[low.Var, ...]
    body: low.Block
    result: low.Expr


@functools.cache
def formula(op: Op, expansion: low.Expansion, kind: low.Type, has_fma: bool) -> Formula:
    floats = kind if kind.scalar.is_float else replace(kind, scalar=Scalar.F64)
    sheet = Sheet(floats, has_fma, build.Code())
    parameters = tuple(low.Var(name, kind) for name in "ab"[: arity(op)])
    name, terms = op.name.lower(), list(map(sheet.term, parameters))
    if expansion.exponent is not None:
        name += "_" + f"{expansion.exponent:g}".replace("-", "minus_").replace(".5", "_half")
        parameters, result = parameters[:1], powers.constant_power(terms[0], expansion.exponent)
    elif expansion.is_whole:
        name, result = "whole_pow", powers.whole_power(*terms)
    elif kind.scalar.is_float:
        result = FUNCTIONS[op](*terms)
    else:
        result = division.divide(op, *terms)
    body = _needed(sheet.code.statements(), set(walk.registers([result.expr])))
    return Formula(f"own_{name}", parameters, body, result.expr)


def _needed(block: low.Block, read: set[low.Var]) -> low.Block:
    """Without the values that nothing reads later, of which a C compiler would warn."""
    kept = []
    for statement in reversed(block):
        if isinstance(statement, low.If):
            statement = replace(statement, then=_needed(statement.then, read))
        if not isinstance(statement, low.Set) or statement.var in read:
            read.update(walk.registers(walk.own(statement)))
            kept.append(statement)
    return tuple(reversed(kept))
