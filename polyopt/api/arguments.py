"""Works out the types of a call's arguments, and which of its arrays share memory."""

from __future__ import annotations

import array
import contextlib
import mmap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyopt.api.mapped import may_share_file
from polyopt.api.remote import Remote
from polyopt.base.errors import SpecError
from polyopt.base.scalars import ArrayType, NumberType, Scalar, Signature
from polyopt.nest.ir import Role, Variable, extent_name
from polyopt.runtime.memory import is_on_gpu

Array = NDArray[Any]
BUFFERS = (bytes, bytearray, memoryview, array.array, mmap.mmap)

# Deciding overlap exactly is NP-complete. Past this much work, NumPy answers that there may be one.
_OVERLAP_EFFORT: Any = 1000  # NumPy's stubs admit only its two special values

_SCALARS = {(np.dtype(scalar.value).kind, scalar.size): scalar for scalar in Scalar}
_PYTHON_NUMBERS = ((bool, Scalar.BOOL), (int, Scalar.I64), (float, Scalar.F64))


@dataclass(frozen=True)
class Argument:
    """One value of a call: as it was given, and for an array, as a plain view of its memory."""

    name: str
    given: object
    view: Array | None
    type: NumberType | ArrayType


def describe(name: str, value: object) -> Argument:
    """The argument with its type, or a `SpecError` that says what to pass instead."""
    if isinstance(value, Remote):
        return _array(name, value, value, weak=False)
    if isinstance(value, np.ndarray):
        return _array(name, value, _plain_view(name, value), weak=False)
    if isinstance(value, np.number | np.bool):
        scalar = _scalar(name, value.dtype, f"pass a Python number, such as float({name})")
        return Argument(name, value, None, NumberType(scalar, weak=False))
    for kind, scalar in _PYTHON_NUMBERS:
        if isinstance(value, kind):
            return Argument(name, value, None, NumberType(scalar, weak=True))
    if isinstance(value, BUFFERS) and not isinstance(value, np.generic):
        return _array(name, value, np.asarray(memoryview(value)), weak=True)
    if (view := borrowed(name, value)) is not value:
        return _array(name, value, view, weak=False)
    from polyopt.runtime.gpu.foreign import DeviceArray  # only to word the refusal

    if isinstance(value, str):
        hint = f"pass bytes, such as {name}.encode()"
    elif DeviceArray.of(value):
        hint = 'it is on a GPU, so use target="cuda"'
    elif isinstance(value, list | tuple | range) or hasattr(value, "__array__"):
        hint = f"pass a NumPy array, such as np.asarray({name})"
    else:
        hint = "pass a NumPy array, a buffer such as bytes, or a bool, int or float"
    raise SpecError(f"argument '{name}' has the unsupported type {type(value).__name__}; {hint}")


def borrowed(name: str, value: Any) -> Any:
    """The memory of another library's array on the host, or else the value itself."""
    is_numpys = isinstance(value, np.ndarray | np.generic)
    if is_numpys or not hasattr(value, "__dlpack__") or is_on_gpu(value):
        return value
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError) as error:
        kind = type(value).__name__
        raise SpecError(f"argument '{name}', a {kind}, cannot be used in place: {error}") from None


def describe_table(name: str, table: object) -> Argument:
    """A constant table from outside the function, where lists and tuples are allowed too."""
    if not isinstance(table, list | tuple):
        return describe(name, table)
    # A list may have been changed since the last call, and NumPy would quietly convert a mixture.
    items = np.array(table, dtype=object)
    kinds = set(map(type, items.flat))
    for kind, scalar in _PYTHON_NUMBERS:
        if kinds == {kind}:
            with contextlib.suppress(OverflowError):
                return _array(name, table, items.astype(scalar.value), weak=True)
    raise SpecError(
        f"'{name}' is not a rectangular table of all bools, all floats or all ints that fit in "
        f"int64; make it an array with np.array({name})"
    )


def _plain_view(name: str, value: Array) -> Array:
    kind = type(value)
    indexes_plainly = (
        kind.__getitem__ is np.ndarray.__getitem__ and kind.__setitem__ is np.ndarray.__setitem__
    )
    if not (indexes_plainly or kind is np.memmap):
        plain = f"{name}.filled()" if hasattr(value, "filled") else f"np.asarray({name})"
        raise SpecError(
            f"argument '{name}' is a {kind.__name__}, which has its own rules for indexing; "
            f"pass a plain array, such as {plain}"
        )
    return np.asarray(value)


def _array(name: str, given: object, view: Array, weak: bool) -> Argument:
    if view.ndim == 0:
        # Taking it for a scalar would lose the effect of `x += 1` on the caller's array.
        raise SpecError(
            f"argument '{name}' is an array of no dimensions; "
            f"pass {name}[()] for its value, or {name}.reshape(1) to write to it"
        )
    hints = {
        "c": f"pass {name}.real and {name}.imag as two arrays",
        "f": f"pass {name}.astype(np.{'float32' if view.itemsize < 4 else 'float64'})",
        "S": f"pass {name}.view(np.uint8)",
        "U": f"pass {name}.view(np.uint32)",
        "V": "pass each field as an array of its own",
    }
    hint = hints.get(view.dtype.kind, "pass an array of bool, integers, float32 or float64")
    scalar = _scalar(name, view.dtype, hint)
    unit_axis = _unit_axis(view) if is_native(view) else view.ndim - 1
    return Argument(name, given, view, ArrayType(scalar, view.ndim, unit_axis, weak))


def _scalar(name: str, dtype: np.dtype[Any], hint: str) -> Scalar:
    if (dtype.kind, dtype.itemsize) not in _SCALARS:
        raise SpecError(f"argument '{name}' has the unsupported dtype {dtype}; {hint}")
    return _SCALARS[dtype.kind, dtype.itemsize]


def _unit_axis(view: Array) -> int | None:
    """Any stride will do along an axis of length 1, so small arrays share the usual variants."""
    last = view.ndim - 1
    if view.flags.c_contiguous:
        return last
    if view.flags.f_contiguous:
        return 0
    for axis in range(last, -1, -1):
        if view.strides[axis] == view.itemsize and view.shape[axis] > 1:
            return axis
    return last if view.shape[last] == 1 else None


def is_native(view: Array) -> bool:
    """Whether compiled code can use the memory as it is."""
    return view.dtype.isnative and view.flags.aligned


def overlaps_itself(view: Array) -> bool:
    """Whether two subscripts may name one element. It errs towards yes."""
    if view.flags.forc:
        return False
    reach = view.itemsize
    for stride, extent in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if extent > 1 and stride < reach:
            return True
        reach += stride * (extent - 1)
    return False


def may_overlap(first: Array, second: Array) -> bool:
    return np.may_share_memory(first, second, _OVERLAP_EFFORT) or may_share_file(
        first, second, _OVERLAP_EFFORT
    )


def entangled(arguments: Sequence[Argument], written: Sequence[int]) -> set[int]:
    """The positions of the arrays that a write may reach other than by their own subscripts."""
    views = {at: each.view for at, each in enumerate(arguments) if each.view is not None}
    found = {at for at in written if overlaps_itself(views[at])}
    for at in written:
        for other, view in views.items():
            if other != at and may_overlap(views[at], view):
                found |= {at, other}
    return found


def require_writable(argument: Argument) -> None:
    """Raise what Python would at the first assignment, but before anything has run."""
    if argument.view is not None and not argument.view.flags.writeable:
        is_buffer = isinstance(argument.given, BUFFERS)
        copy = f"bytearray({argument.name})" if is_buffer else f"{argument.name}.copy()"
        raise (TypeError if is_buffer else ValueError)(
            f"argument '{argument.name}' is read-only, but the kernel writes to it; pass {copy}"
        )


def signature_of(arguments: Sequence[Argument]) -> Signature:
    return tuple(each.type for each in arguments)


def size_values(variables: Sequence[Variable], arguments: Sequence[Argument]) -> dict[str, int]:
    """The value of each name that a nest's affine expressions may use."""
    sizes = {}
    for variable, argument in zip(variables, arguments, strict=True):
        given: Any = argument.given
        if argument.view is not None:
            for axis, extent in enumerate(argument.view.shape):
                sizes[extent_name(variable.name, axis)] = extent
        elif variable.role is Role.SIZE:
            sizes[variable.name] = int(given)
    return sizes


def usable(argument: Argument, shared: bool) -> Any:
    """What compiled code is given: the number, the array's own memory, or else a native copy."""
    view = argument.view
    if view is None:
        return argument.given
    if is_native(view):
        return view
    if shared:
        raise SpecError(
            f"argument '{argument.name}' is misaligned or byte-swapped and also overlaps memory "
            "that the kernel writes; pass views of an aligned array in native byte order"
        )
    return view.astype(view.dtype.newbyteorder("="), order="C")
