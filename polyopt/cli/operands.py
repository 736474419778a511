"""Reads the SPEC and NAME=VALUE operands of the commands that take a loop nest."""

from __future__ import annotations

import contextlib
import itertools
import re
import sys
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polyopt.api.kernel import Kernel, load
from polyopt.api.tools.samples import Random
from polyopt.apps.specs import BUILT_IN
from polyopt.base.errors import InputError, is_outcome
from polyopt.base.scalars import Scalar

_DTYPES = {scalar.value: scalar for scalar in Scalar}
_ALIASES = {"int": "int64", "float": "float64", "double": "float64", "single": "float32"}
_SHAPE = re.compile(r"[0-9]{1,18}(x[0-9]{1,18}){0,31}")


def find_kernel(
    spec: str, defines: Sequence[str] = (), folders: Sequence[str] = ()
) -> Kernel[..., Any]:
    if spec in BUILT_IN:
        return Kernel(BUILT_IN[spec])
    path, function = split_spec(spec)
    if not Path(path).suffix:
        raise InputError(f"'{spec}' is neither a .py or .c file nor one of {', '.join(BUILT_IN)}")
    with contextlib.redirect_stdout(sys.stderr):  # whatever the file prints is not our result
        return load(path, function or None, defines, folders)


def split_spec(spec: str) -> tuple[str, str]:
    """The file, and the name after its colon if there is one."""
    path, _, name = spec.rpartition(":")
    return (path, name) if path and name.isidentifier() else (spec, "")


def read_values(operands: Sequence[str]) -> dict[str, object]:
    return {name: _value(name, text) for name, text in _assignments(operands).items()}


def read_cases(operands: Sequence[str]) -> list[dict[str, object]]:
    """One set of values for each combination of the operands' comma-separated choices."""
    choices = {
        name: [_value(name, item) for item in ([text] if _is_file(text) else text.split(","))]
        for name, text in _assignments(operands).items()
    }
    return [dict(zip(choices, case, strict=True)) for case in itertools.product(*choices.values())]


@contextlib.contextmanager
def kernel_errors() -> Iterator[None]:
    """Report what the user's function raises, such as an `IndexError`, as bad input."""
    try:
        yield
    except Exception as error:
        if not is_outcome(error):
            raise
        raise InputError(f"{type(error).__name__}: {error}") from error


def _assignments(operands: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for operand in operands:
        name, equals, text = operand.partition("=")
        if not (equals and name.isidentifier()):
            raise InputError(f"expected NAME=VALUE, such as n=100, not '{operand}'")
        if name in found:
            raise InputError(f"'{name}' is given twice")
        found[name] = text
    return found


def _is_file(text: str) -> bool:
    return text.lower().endswith(".npy")


def _value(name: str, text: str) -> object:
    if _is_file(text):
        return _read_array(text)
    dtype, colon, shape = text.partition(":")
    dtype = _ALIASES.get(dtype, dtype)
    if dtype in _DTYPES:
        if colon and not _SHAPE.fullmatch(shape):
            raise InputError(f"{name}={text}: write a shape as in {name}={dtype}:30x40")
        return Random(_DTYPES[dtype], tuple(map(int, shape.split("x"))) if colon else None)
    if text.startswith("str:"):
        return text.removeprefix("str:")
    if text.lower() == "none":
        return None
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return number(text)
    raise InputError(
        f"{name}={text}: expected a number, none, str:TEXT, a .npy file or a dtype "
        f"({', '.join(_DTYPES)})"
    )


def _read_array(name: str) -> object:
    try:
        with Path(name).expanduser().open("rb") as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
    except (SyntaxError, tokenize.TokenError):  # NumPy reads the header as Python
        raise InputError(f"{name} is not a .npy file of numbers: its header is damaged") from None
    except (ValueError, EOFError) as error:
        raise InputError(f"{name} is not a .npy file of numbers: {error}") from None
    return array if array.ndim else array[()]
