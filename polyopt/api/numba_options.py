"""Reads what Numba's decorators are given, so that `polyopt.kernel` can take their place."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from polyopt.frontend.python.capturing.jitted import is_numbas

# With any value, these ask for what polyopt always does, or for something that changes no result.
_HARMLESS = frozenset(
    {
        *("boundscheck", "cache", "debug", "fastmath", "forceinline", "forceobj", "inline"),
        *("looplift", "no_cfunc_wrapper", "no_cpython_wrapper", "no_rewrites", "nogil"),
        *("nopython", "parallel", "_nrt"),
    }
)
_OPTIONS = _HARMLESS | {"error_model", "locals"}

# A number, and not an array of them, of a type that Python's own numbers do not have.
_NARROW = re.compile(
    r"(?<!Array\()\b(f4|i[124]|u[1248]|float32|u?int(8|16|32|c)|uint(64|p)?)\b(?! *\[)"
)
_DIVISION = (
    "error_model='numpy' has no effect: a division of Python's numbers by zero raises "
    "ZeroDivisionError, as in Python. For an infinity, make one side an np.float64"
)


def is_signature(value: object) -> bool:
    """Whether it is one or more of Numba's signatures, as text, objects or a tuple of types."""
    if isinstance(value, list | tuple):
        return all(map(is_signature, value))
    if isinstance(value, str):
        return "(" in value or "[" in value
    return is_numbas(value) and type(value).__name__ != "DUFunc" and not hasattr(value, "py_func")


def own_options(options: Mapping[str, object]) -> dict[str, object]:
    """polyopt's, with those that Numba's imply."""
    implied = {"reassociate": False} if options.get("fastmath") is False else {}
    return implied | {name: value for name, value in options.items() if name not in _OPTIONS}


def options_of(function: object) -> dict[str, object]:
    """Of those that a jitted function was made with, the ones that may need a notice."""
    if not is_numbas(function):
        return {}
    error_model = getattr(function, "targetoptions", {}).get("error_model")
    return {"error_model": error_model, "locals": getattr(function, "locals", None)}


def signature_of(function: object) -> object:
    """Those that a jitted function was declared with, and not those that calls have added."""
    is_declared = is_numbas(function) and not getattr(function, "_can_compile", True)
    return getattr(function, "nopython_signatures", None) if is_declared else None


def notices(signature: object, options: Mapping[str, object]) -> Iterator[str]:
    """Where Numba would compute something else than the Python function does."""
    if options.get("error_model") == "numpy":
        yield _DIVISION
    declared = options.get("locals")
    if isinstance(declared, Mapping) and declared:
        name, kind = next(iter(declared.items()))
        yield (
            "`locals` has no effect: a variable has the type that it has in Python. "
            f"Convert its values instead, as in {name} = np.{kind}(...)"
        )
    if narrow := _NARROW.search(str(signature)):
        yield (
            f"the signature has no effect, so no argument or result is converted to {narrow[0]}. "
            "Where that matters, convert it with a NumPy type"
        )
