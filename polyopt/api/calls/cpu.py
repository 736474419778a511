"""Writes, for one compiled nest, the Python function that packs its frame and boxes its results.

A loop over the arguments at every call would cost several times what this straight line does.
For `def total(x, n)` it reads:

    def bound(values, given, threads):
        x0, x1, = values
        e0_0, = x0.shape
        s0_0, = x0.strides
        x1 = int(x1)
        if not (e0_0 < LIMIT and -LIMIT < x1 < LIMIT): refuse(values)
        r0 = empty((1,), 'float64')
        entry(pack(word(id(x0) + DATA).value, e0_0, s0_0 // 8, x1, word(...).value), threads)
        return r0[0]
"""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polyopt.api.calls.target import Bound, Target, Warn
from polyopt.base.errors import InternalError, SpecError
from polyopt.base.scalars import Scalar
from polyopt.nest.ir import SIZE_LIMIT, Nest, Result, Role, Variable, extent_name
from polyopt.passes.compiled import Compiled
from polyopt.runtime.jit import loading

# `array.ctypes.data` takes a microsecond. NumPy's C ABI keeps that pointer right after the header.
_DATA_OFFSET = object.__basicsize__
_SLOT_FORMATS = {Scalar.BOOL: "?7x", Scalar.U64: "Q", Scalar.F32: "f4x", Scalar.F64: "d"}


class CpuTarget(Target[loading.Binary]):
    def compile(self, nest: Nest, careful: bool) -> Compiled[loading.Binary]:
        from polyopt.passes.cpu import compile_nest

        return compile_nest(nest, self.options, self.machine, careful)

    def bind(self, compiled: Compiled[loading.Binary], key: str, warn: Warn) -> Bound:
        return bind(compiled.nest, loading.load(compiled.code))


def bind(nest: Nest, entry: Callable[[bytes, int], object]) -> Bound:
    writer = _Writer()
    for position, argument in enumerate(nest.arguments):
        writer.argument(position, argument)
    writer.guard()
    for position, result in enumerate(v for v in nest.variables if v.role is Role.RESULT):
        writer.result(position, result)
    values = "".join(f"x{position}, " for position in range(len(nest.arguments)))
    lines = [
        "def bound(values, given, threads):",
        f"({values}) = values",
        *writer.lines,
        f"entry(pack({', '.join(writer.slots)}), threads)",
        f"return {writer.returned(nest.returns)}",
    ]
    scope: dict[str, Any] = {
        "DATA": _DATA_OFFSET,
        "LIMIT": SIZE_LIMIT,
        "empty": np.empty,
        "entry": entry,
        "pack": struct.Struct("=" + writer.formats).pack,
        "refuse": functools.partial(_refuse, nest),
        "word": ctypes.c_size_t.from_address,
    }
    exec(compile("\n    ".join(lines), f"<call of {nest.name}>", "exec"), scope)
    bound: Bound = scope["bound"]
    return bound


class _Writer:
    """Collects the function's text. No name of the user's appears in it."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.slots: list[str] = []
        self.formats = ""
        self._limits: list[str] = []
        self._sizes: dict[str, str] = {}
        self._boxed: dict[str, str] = {}

    def argument(self, position: int, variable: Variable) -> None:
        value = f"x{position}"
        self._boxed[variable.name] = f"given[{position}]"
        if variable.shape:
            self._array(position, variable)
        elif variable.role is Role.SIZE:
            self._sizes[variable.name] = value
            self.lines.append(f"{value} = int({value})")
            self._limits.append(f"-LIMIT < {value} < LIMIT")
            self._slot(value)
        else:
            if variable.type is Scalar.I64:
                self._limits.append(f"{Scalar.I64.lowest} <= {value} <= {Scalar.I64.highest}")
            self._slot(value, _SLOT_FORMATS.get(variable.type, "q"))

    def guard(self) -> None:
        if self._limits:
            self.lines.append(f"if not ({' and '.join(self._limits)}): refuse(values)")

    def result(self, position: int, variable: Variable) -> None:
        value = f"r{position}"
        shape = "".join(f"{extent.substitute(self._sizes)}, " for extent in variable.shape)
        self.lines.append(f"{value} = empty(({shape or '1,'}), {variable.type.value!r})")
        self._address(value)
        unwrap = "" if variable.shape else ".item()" if variable.weak else "[0]"
        self._boxed[variable.name] = value + unwrap

    def returned(self, returns: Result | tuple[Result, ...] | None) -> str:
        match returns:
            case None:
                return "None"
            case Result(choices, selector):
                boxed = [self._boxed[choice.name] for choice in choices]
                if selector is None:
                    return boxed[0]
                return f"({', '.join(boxed)},)[int({self._boxed[selector.name]})]"
            case _:
                return f"({''.join(f'{self.returned(each)}, ' for each in returns)})"

    def _array(self, position: int, variable: Variable) -> None:
        axes = range(len(variable.shape))
        extents = [f"e{position}_{axis}" for axis in axes]
        strides = [f"s{position}_{axis}" for axis in axes]
        self.lines.append(f"{', '.join(extents)}, = x{position}.shape")
        self.lines.append(f"{', '.join(strides)}, = x{position}.strides")
        self._address(f"x{position}")
        for axis, extent in enumerate(extents):
            self._sizes[extent_name(variable.name, axis)] = extent
            self._limits.append(f"{extent} < LIMIT")
            self._slot(extent)
        for stride in strides:
            self._slot(f"{stride} // {variable.type.size}")

    def _address(self, array: str) -> None:
        self._slot(f"word(id({array}) + DATA).value", "Q")

    def _slot(self, text: str, code: str = "q") -> None:
        self.slots.append(text)
        self.formats += code


def _refuse(nest: Nest, values: Sequence[Any]) -> None:
    require_in_range(nest, values)
    raise InternalError("arguments were refused for no reason")


def require_in_range(nest: Nest, values: Sequence[Any]) -> None:
    limit = f"2**{SIZE_LIMIT.bit_length() - 1}"
    for variable, value in zip(nest.arguments, values, strict=True):
        subject = f"argument '{variable.name}'"
        if variable.shape:
            if max(value.shape) >= SIZE_LIMIT:
                raise SpecError(f"{subject} has shape {value.shape}; extents must be below {limit}")
        elif variable.role is Role.SIZE:
            if abs(int(value)) >= SIZE_LIMIT:
                raise SpecError(
                    f"{subject} is used as a size, so its magnitude must be below {limit}"
                )
        elif variable.type is Scalar.I64 and not Scalar.I64.lowest <= value <= Scalar.I64.highest:
            wider = "np.uint64" if 0 < value <= Scalar.U64.highest else "float"
            raise SpecError(f"{subject} does not fit in int64; pass {wider}({variable.name})")
