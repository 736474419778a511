"""What Python and the native entry agree on, and where CPython and NumPy keep their fields."""

from __future__ import annotations

import array
import ctypes
import functools
import mmap
import sys
from enum import IntEnum, auto

import numpy as np

from polyopt.runtime.records import Record

MOST_VALUES = 64  # parameters, tables and the items of tuples
MOST_FIXED = 32  # functions and dtypes that one kernel's routes are for
MOST_AXES = 8
MOST_REGISTERS = 2048  # for the words of the values, and then one for each step
MOST_CONSTANTS = 256
MOST_OBJECTS = 128  # that a route makes
STRIDE_LIMIT = 1 << 44

# Offsets in bytes. A number's value, and an array's fields, come right after the header.
BODY = object.__basicsize__
TYPE = BODY - 8
DATA, RANK, SHAPE, STRIDES, BASE, DTYPE, FLAGS = range(BODY, BODY + 56, 8)
DTYPE_KIND, DTYPE_ORDER, DTYPE_SIZE = BODY + 8, BODY + 10, BODY + 24
C_CONTIGUOUS, F_CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x2, 0x100, 0x400

_ALLOCATOR_SLOT = 47  # Py_tp_alloc
_NEW_FROM_DESCR, _SET_BASE_OBJECT = 94, 282

IS_TUPLE = 1 << 26  # Py_TPFLAGS_TUPLE_SUBCLASS


class Form(IntEnum):
    """How a value is read. Its words are its address and then a number, or else these.

    An array, a buffer or a string gives the start of its data, the two ends of the memory that it
    spans, and the extent and the stride of each axis. A tuple gives only its items' words, and
    None, a function or a dtype gives none.
    """

    ARRAY = auto()
    BUFFER = auto()
    INT = auto()
    FLOAT = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    STR = auto()


# Exact types, the commonest first, with the bytes that a number has in its object.
KINDS: dict[type, tuple[Form, int]] = {
    np.ndarray: (Form.ARRAY, 0),
    float: (Form.FLOAT, 8),
    int: (Form.INT, 0),
    bool: (Form.INT, 0),
    bytes: (Form.BUFFER, 0),
    str: (Form.STR, 0),
    **{
        dtype.type: (form, dtype.itemsize)
        for form, codes in ((Form.FLOAT, "df"), (Form.SIGNED, "lihbq"), (Form.UNSIGNED, "BHILQ?"))
        for dtype in map(np.dtype, codes)
    },
    np.memmap: (Form.ARRAY, 0),
    **dict.fromkeys((bytearray, memoryview, array.array, mmap.mmap), (Form.BUFFER, 0)),
}


class Kind(Record):
    """An entry of `KINDS`. One of zeros ends the list."""

    type: int
    form: int
    spare_bits: int


class Watch(Record):
    """Something that must not have changed. The value of a name that was unbound is null."""

    holder: int
    name: int  # or an index
    borrow: int  # a C function that lends the value, given those two; if null, it is an attribute
    value: int


class Callee(Record):
    """One kernel. Each field is a count, or the address of an object or of a list of words."""

    function: int
    slow: int  # takes the call's own arguments if there is no route for them
    routes: int  # a dict from a key to a tuple of routes
    names: int
    parameters: int
    positional: int
    positional_only: int
    tables: int
    table_count: int
    watches: int
    watch_count: int
    kinds: int
    fixed: int  # None, and the functions and dtypes that are known, up to a null
    words: int  # a dict of the strings that are part of the form
    longest_word: int
    ascii_header: int  # these are 0 if strings cannot be read
    other_header: int
    exception: int  # the class


class Code(IntEnum):
    """What a step does with its operands a to d, which are registers. It sets one of its own."""

    AT_MOST = auto()  # the route is not for this call unless a <= b
    CURRENT = auto()  # nor unless the watches of the `Callee` at a hold
    APART = auto()  # whether the ranges from a to b and from c to d have nothing in common
    COPY = auto()
    ADD = auto()
    MULTIPLY = auto()
    DIVIDE = auto()  # down, by a positive b
    REMAINDER = auto()
    SELECT = auto()  # b if a else c
    LOAD = auto()  # from the address a + b
    STORE = auto()  # c at that address
    ADDRESS = auto()  # of the register a
    INT_TO_DOUBLE = auto()
    DOUBLE_TO_FLOAT = auto()
    FLOAT_TO_DOUBLE = auto()
    MAKE = auto()  # the new object a(b, c, d, 0), for a C function
    MAKE_FLOAT = auto()
    MAKE_TUPLE = auto()  # of b objects, in the registers from a on
    MAKE_OWNER = auto()  # of the memory at a, of b bytes, that a kernel has surrendered
    MAKE_ARRAY = auto()  # from the `Maker` in the registers from a on
    # Runs the kernel a, unless that is null, with c threads on the frame in the registers from b
    # on. If it stops early, the callable d gets its report and may raise. Gives whether it did.
    RUN = auto()
    RETURN = auto()


class Maker(Record):
    """An array. Its extents follow, and then its strides if it lies in memory that a base keeps."""

    new: int  # NumPy's PyArray_NewFromDescr
    set_base: int  # and its PyArray_SetBaseObject
    type: int
    dtype: int
    base: int
    data: int
    flags: int
    rank: int


class Step(Record):
    """A route is a count of constants, the constants, and steps. Registers below 0 hold those."""

    code: int
    a: int
    b: int
    c: int
    d: int


@functools.cache
def python_function(name: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


@functools.cache
def array_makers() -> tuple[int, int]:
    """The first two fields of a `Maker`, from the table that is NumPy's binary interface."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
    capsule = sys.modules["numpy._core._multiarray_umath"]._ARRAY_API
    table = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    return _read(table + 8 * _NEW_FROM_DESCR, 8), _read(table + 8 * _SET_BASE_OBJECT, 8)


@functools.cache
def allocator(kind: type) -> int:
    """The C function that makes an instance, given the type and 0."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_int)
    address: int = prototype(("PyType_GetSlot", ctypes.pythonapi))(kind, _ALLOCATOR_SLOT)
    return address


@functools.cache
def is_as_described() -> bool:
    """Whether this process keeps its objects so, and has a GIL to guard them."""
    if sys.implementation.name != "cpython" or "t" in sys.abiflags:
        return False
    if any(kind.__basicsize__ < BODY + 8 for kind, (_, size) in KINDS.items() if size):
        return False
    view = np.zeros((5, 3), ">i2")[1:]
    numbers = 0.1, np.int8(-3), np.float32(0.1), np.True_
    fields = [
        (view, TYPE, 8, id(np.ndarray)),
        (view, DATA, 8, view.ctypes.data),
        (view, RANK, 4, 2),
        (view, BASE, 8, id(view.base)),
        (view, DTYPE, 8, id(view.dtype)),
        (view, FLAGS, 4, C_CONTIGUOUS | ALIGNED | WRITEABLE),
        (view.dtype, DTYPE_KIND, 1, ord("i")),
        (view.dtype, DTYPE_ORDER, 1, ord(">")),
        (view.dtype, DTYPE_SIZE, 8, 2),
    ]
    return (
        all(_read(id(each) + offset, size) == wanted for each, offset, size, wanted in fields)
        and [_read(_read(id(view) + at, 8) + 8, 8) for at in (SHAPE, STRIDES)] == [3, 2]
        and all(ctypes.string_at(id(x) + BODY, 8).startswith(np.array(x).data) for x in numbers)
    )


def _read(address: int, size: int) -> int:
    return int.from_bytes(ctypes.string_at(address, size), "little")
