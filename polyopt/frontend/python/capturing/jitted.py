"""What Numba's objects stand for. They are known by their looks, so Numba is never imported."""

from __future__ import annotations

from types import FunctionType

import numpy as np

from polyopt.base.scalars import Scalar

_TYPES = {scalar.value: np.dtype(scalar.value).type for scalar in Scalar}


def plain(value: object) -> object:
    """The function inside a kernel or a jitted one, `range` for `prange`, or NumPy's type."""
    if isinstance(function := getattr(value, "py_func", None), FunctionType):
        return function
    if not is_numbas(value):
        return value
    if isinstance(value, type):
        return range if value.__name__ == "prange" else value
    if is_vectorized(value):
        return plain(getattr(value, "_dispatcher", None)) or value
    return _TYPES.get(str(value), value)


def is_vectorized(value: object) -> bool:
    return is_numbas(value) and type(value).__name__ == "DUFunc"


def is_numbas(value: object) -> bool:
    kind = value if isinstance(value, type) else type(value)
    return str(kind.__module__).partition(".")[0] == "numba"
