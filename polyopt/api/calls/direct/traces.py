"""Integers and arrays that stand in for those of one call, and record what is done with them.

Ordinary Python runs on them. Arithmetic becomes the steps of a route, and each comparison becomes a
test that a later call would have gone the same way, unless the call's key already says so.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from polyopt.api.calls.direct import abi
from polyopt.api.calls.direct.abi import Code
from polyopt.base.scalars import Scalar
from polyopt.base.sizes import TINY

_LOWEST, _HIGHEST = int(Scalar.I64.lowest), int(Scalar.I64.highest)


class Untraceable(Exception):
    """No route can do what this call does, so Python will go on serving it."""


class Trace:
    """A route as it grows. Its own registers follow those that the values have filled."""

    def __init__(self, filled: int) -> None:
        self.kept: list[object] = []  # all whose addresses the route holds
        self._filled = filled
        self._constants: dict[int, int] = {}
        self._steps: list[tuple[int, ...]] = []
        self._objects = 0

    def step(self, code: Code, *operands: Register | int) -> Register:
        registers = [self._register(each) for each in operands]
        self._steps.append((code, *registers, *[0] * (4 - len(operands))))
        self._objects += 2 if code is Code.RUN else code.name.startswith("MAKE")
        return Register(self._filled + len(self._steps) - 1)

    def row(self, items: Sequence[Register | int]) -> Register:
        """The first of consecutive registers that hold these."""
        sources = [Register(self._register(each)) for each in items or [0]]
        return [self.step(Code.COPY, each) for each in sources][0]  # noqa: RUF015

    def object(self, value: object) -> int:
        self.kept.append(value)
        return id(value)

    def route(self) -> bytes:
        is_long = self._filled + len(self._steps) > abi.MOST_REGISTERS
        if is_long or len(self._constants) > abi.MOST_CONSTANTS or self._objects > abi.MOST_OBJECTS:
            raise Untraceable
        steps = (word for step in self._steps for word in step)
        words = [len(self._constants), *reversed(self._constants), *steps]
        return struct.pack(f"{len(words)}q", *words)

    def _register(self, operand: Register | int) -> int:
        if isinstance(operand, Number):
            if operand.low == operand.high and _LOWEST <= operand.low <= _HIGHEST:
                return self._register(operand.low)
            if operand.pending:  # only what is used is computed
                code, *operands = operand.pending
                _require_words(operand, *operands)
                operand.number, operand.pending = self.step(code, *operands).number, ()
        if isinstance(operand, Register):
            return operand.number
        _require_words(operand)
        return self._constants.setdefault(int(operand), ~len(self._constants))


class Register:
    def __init__(self, number: int) -> None:
        self.number = number


class Number(Register):
    """An integer, with its value in this call and its bounds in any that gets this far."""

    def __init__(self, trace: Trace, number: int, value: int, low: int, high: int) -> None:
        super().__init__(number)
        self.trace, self.value, self.low, self.high = trace, value, low, high
        self.pending: tuple[Any, ...] = ()

    def __add__(self, other: Number | int) -> Number:
        return self if _bounds(other) == (0, 0) else self._apply(Code.ADD, operator.add, other)

    def __mul__(self, other: Number | int) -> Number:
        return self if _bounds(other) == (1, 1) else self._apply(Code.MULTIPLY, operator.mul, other)

    __radd__, __rmul__ = __add__, __mul__

    def __floordiv__(self, other: Number | int) -> Number:
        return self._apply(Code.DIVIDE, operator.floordiv, _positive(other))

    def __mod__(self, other: Number | int) -> Number:
        remainder = self._apply(Code.REMAINDER, operator.mod, _positive(other))
        if self.low < self.high or _bounds(other)[0] < _bounds(other)[1]:
            remainder.low, remainder.high = 0, _bounds(other)[1] - 1
        return remainder

    def __divmod__(self, other: Number | int) -> tuple[Number, Number]:
        return self // other, self % other

    def __neg__(self) -> Number:
        return self * -1

    def __sub__(self, other: Number | int) -> Number:
        return self + -other

    def __abs__(self) -> Number:
        return self if self >= 0 else -self

    def __le__(self, other: Number | int) -> bool:
        return _at_most(self, other)

    def __ge__(self, other: Number | int) -> bool:
        return _at_most(other, self)

    def __lt__(self, other: Number | int) -> bool:
        return not self >= other

    def __gt__(self, other: Number | int) -> bool:
        return not self <= other

    def __eq__(self, other: Any) -> bool:
        return self is other or (self <= other and self >= other)

    def __bool__(self) -> bool:
        return self != 0

    def __repr__(self) -> str:
        return str(self.value)

    def _apply(self, code: Code, apply: Callable[[int, int], int], other: Number | int) -> Number:
        corners = [apply(a, b) for a in _bounds(self) for b in _bounds(other)]
        value = apply(self.value, value_of(other))
        result = Number(self.trace, 0, value, min(corners), max(corners))
        result.pending = code, self, other
        return result


def value_of(number: Number | int) -> int:
    """In this call alone."""
    return number.value if isinstance(number, Number) else number


def bucket(value: int) -> tuple[int, int]:
    """The least and the greatest integer that are `rounded` as this one is."""
    if value <= TINY:
        return (value, value) if value >= 0 else (_LOWEST, -1)
    return max(1 << value.bit_length() - 1, TINY + 1), (1 << value.bit_length()) - 1


def _bounds(number: Number | int) -> tuple[int, int]:
    return (number.low, number.high) if isinstance(number, Number) else (number, number)


def _positive(divisor: Number | int) -> Number | int:
    if divisor <= 0:
        raise Untraceable
    return divisor


def _require_words(*numbers: Number | int) -> None:
    if not all(_LOWEST <= bound <= _HIGHEST for each in numbers for bound in _bounds(each)):
        raise Untraceable


def _at_most(small: Number | int, large: Number | int) -> bool:
    if value_of(small) > value_of(large):
        small, large = (large + 1, small) if isinstance(large, int) else (large, small - 1)
        return not _at_most(small, large)
    if _bounds(small)[1] > _bounds(large)[0]:
        _require_words(small, large)
        trace = next(each.trace for each in (small, large) if isinstance(each, Number))
        trace.step(Code.AT_MOST, small, large)
        if isinstance(small, Number):
            small.high = min(small.high, _bounds(large)[1])
        if isinstance(large, Number):
            large.low = max(large.low, _bounds(small)[0])
    return True


@dataclass(frozen=True)
class Flags:
    c_contiguous: bool
    forc: bool


@dataclass(frozen=True, eq=False)
class View:
    """As much of an array as it takes to give it other axes, and to find what it overlaps."""

    data: Number
    ends: tuple[Register, Register]  # of the memory that the argument spans
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    itemsize: int
    flags: Flags

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    def reshape(self, *shape: Any) -> View:
        """Of a view that has one axis, or is contiguous."""
        step = self.itemsize if self.flags.c_contiguous else self.strides[0]
        strides = (step * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return replace(self, shape=shape, strides=tuple(strides))

    def __getitem__(self, start: slice) -> View:
        """The first so many, along the first axis, of which there are no fewer."""
        return replace(self, shape=(start.stop, *self.shape[1:]))

    def restrided(self, shape: tuple[Any, ...], strides: tuple[Any, ...]) -> View:
        return replace(self, shape=shape, strides=strides, flags=Flags(False, False))
