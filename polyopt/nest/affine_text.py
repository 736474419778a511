"""Affine expressions written as text, as in the options `time` and `space`."""

from __future__ import annotations

import ast
from collections.abc import Collection

from polyopt.base.errors import ScheduleError
from polyopt.nest.affine import Affine, affine
from polyopt.nest.ir import COEFFICIENT_LIMIT

_LONGEST = 500


def parse_affine(text: str, names: Collection[str]) -> Affine:
    if len(text) > _LONGEST:
        raise ScheduleError(f"an affine expression may have at most {_LONGEST} characters")
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError):
        raise ScheduleError(f"cannot read `{text}` as an expression") from None

    def read(node: ast.expr) -> Affine:
        value = convert(node)
        if any(abs(c) > COEFFICIENT_LIMIT for c in (value.constant, *dict(value.terms).values())):
            raise ScheduleError(f"`{text}` has a number above {COEFFICIENT_LIMIT}")
        return value

    def convert(node: ast.expr) -> Affine:
        match node:
            case ast.Constant(int(value)):
                return affine(int(value))
            case ast.Name(name) if name in names:
                return affine(name)
            case ast.Name(name):
                known = ", ".join(names)
                place = "" if name == text.strip() else f" in `{text}`"
                raise ScheduleError(f"`{name}`{place} is not one of the variables: {known}")
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return read(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, op, right):
                if (result := _combine(read(left), op, read(right))) is not None:
                    return result
        raise ScheduleError(
            f"`{text}` is not affine",
            hint="Add and subtract loop variables, and multiply them by whole numbers.",
        )

    return read(tree.body)


def _combine(left: Affine, op: ast.operator, right: Affine) -> Affine | None:
    match op:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult() if left.is_constant or right.is_constant:
            return right * left.constant if left.is_constant else left * right.constant
        case ast.FloorDiv() if right.is_constant and right.constant:
            return left // right.constant
        case ast.Mod() if right.is_constant and right.constant:
            return left % right.constant
    return None
