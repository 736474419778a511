"""The machine types of scalars, and the types of the arguments a kernel is specialised on."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum

Number = bool | int | float


class Scalar(Enum):
    """A machine type. Its value is NumPy's name for it."""

    BOOL = "bool"
    I8 = "int8"
    I16 = "int16"
    I32 = "int32"
    I64 = "int64"
    U8 = "uint8"
    U16 = "uint16"
    U32 = "uint32"
    U64 = "uint64"
    F32 = "float32"
    F64 = "float64"

    __hash__ = object.__hash__  # an enum's own is written in Python

    def __init__(self, name: str) -> None:
        self.is_float = name.startswith("float")
        self.is_signed = name.startswith("int")
        self.is_integer = "int" in name
        self.size = 1 if name == "bool" else int(self.name[1:]) // 8  # bytes in memory

    def __repr__(self) -> str:
        return self.value

    @property
    def lowest(self) -> Number:
        if self.is_float:
            return -math.inf
        return -(1 << (8 * self.size - 1)) if self.is_signed else self.number(0)

    @property
    def highest(self) -> Number:
        if self.is_float:
            return math.inf
        return True if self is Scalar.BOOL else (1 << (8 * self.size - self.is_signed)) - 1

    def number(self, value: Number) -> Number:
        """The value as the Python number that constants of this type hold."""
        if self.is_float:
            return float(value)
        return int(value) if self.is_integer else bool(value)


@dataclass(frozen=True)
class NumberType:
    """A scalar argument. A weak one is Python's own bool, int or float, as in NumPy's NEP 50."""

    scalar: Scalar
    weak: bool


class Holder(Enum):
    """What kind of object an array argument is, which decides what its operators mean."""

    ARRAY = "array"  # or a buffer
    LIST = "list"  # also nested
    TUPLE = "tuple"  # a table that is one or has some. It is taken for a list where both are alike
    EMPTY = "empty list"  # which says nothing of what its items would be
    STR = "str"

    __hash__ = object.__hash__


@dataclass(frozen=True)
class ArrayType:
    """An array argument.

    `unit_axis` is an axis along which neighbours are adjacent in memory, if there is one. The
    elements of a weak array, such as `bytes` or a `memoryview`, are read as Python numbers.
    """

    scalar: Scalar
    rank: int
    unit_axis: int | None
    weak: bool = False
    holder: Holder = Holder.ARRAY


Signature = tuple[NumberType | ArrayType, ...]
