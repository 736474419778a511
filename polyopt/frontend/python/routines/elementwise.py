"""Routines on each element, which take numbers as well as arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.frontend.python.routines.intrinsics import extreme, refuse, require


def clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    above = a if a_min is None else np.maximum(a, _bound(a, a_min, False))
    return np.copy(above) if a_max is None else np.minimum(above, _bound(a, a_max, True))


def _bound(a: Any, bound: Any, is_top: Any) -> Any:
    """A Python int may lie beyond the range of the elements."""
    kind = np.result_type(a)
    if bound.ndim > 0 or kind.kind == "f" or kind != np.result_type(a, bound):
        return bound
    return min(bound, extreme(kind, True)) if is_top else max(bound, extreme(kind, False))


def sign(x: Any) -> Any:
    kind = np.result_type(x).type
    below = np.where(x < 0, np.negative(kind(1)), np.where(x == 0, kind(0), x))
    return np.where(x > 0, kind(1), below)


def round(a: Any, decimals: Any = 0) -> Any:
    kind = np.result_type(a)
    if kind.kind == "b":
        refuse("NumPy rounds bools in float16, which is not supported", "Convert them first.")
    if kind.kind != "f":
        require(decimals >= 0, SpecError, "integers cannot be rounded to tens here")
        return kind.type(a)
    if decimals == 0:
        return np.rint(a)
    scale = kind.type(10.0 ** abs(decimals))
    factor, divisor = (scale, kind.type(1)) if decimals > 0 else (kind.type(1), scale)
    return np.rint(a * factor / divisor) / factor * divisor


def logical_and(x1: Any, x2: Any) -> Any:
    return np.bool(x1) & np.bool(x2)


def logical_or(x1: Any, x2: Any) -> Any:
    return np.bool(x1) | np.bool(x2)


def logical_xor(x1: Any, x2: Any) -> Any:
    return np.bool(x1) ^ np.bool(x2)


def logical_not(x: Any) -> Any:
    return ~np.bool(x)


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    wanted = np.multiply(b, 1.0)
    is_near = np.abs(a - wanted) <= atol + rtol * np.abs(wanted)
    return (is_near & np.isfinite(wanted)) | np.equal(a, wanted)


def real(val: Any) -> Any:
    return val


def deg2rad(x: Any) -> Any:
    return np.multiply(x, np.pi / 180)


def rad2deg(x: Any) -> Any:
    return np.multiply(x, 180 / np.pi)
