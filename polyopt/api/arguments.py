"""Works out the types of a call's arguments, and which of its arrays share memory."""

from __future__ import annotations

import array
import mmap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyopt.api import sequences
from polyopt.api.mapped import may_share_file
from polyopt.api.remote import Remote
from polyopt.base.errors import SpecError
from polyopt.base.scalars import ArrayType, Holder, NumberType, Scalar, Signature
from polyopt.frontend.python.capturing.gathering import pieces_of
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
    """One value of a call: as it was given, and for an array, as a plain view of its memory.

    A list's view is a copy.
    """

    name: str
    given: object
    view: Array | None
    type: NumberType | ArrayType


def describe(name: str, value: object, rank: int = 1) -> Argument:
    """The argument with its type, or a `SpecError` that says what to pass instead.

    `rank` is what to make of an empty list.
    """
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
    if isinstance(value, str):
        return _array(name, value, sequences.letters(value), True, Holder.STR)
    if isinstance(value, list | tuple):
        copy, weak = sequences.numbers(f"'{name}'", value, rank)
        holder = Holder.TUPLE if sequences.has_tuples(value) else Holder.LIST
        return _array(name, value, copy, weak, holder if copy.size else Holder.EMPTY)
    if (view := borrowed(name, value)) is not value:
        return _array(name, value, view, weak=False)
    from polyopt.runtime.gpu.foreign import DeviceArray  # only to word the refusal

    if DeviceArray.of(value):
        hint = 'it is on a GPU, so use target="cuda"'
    elif isinstance(value, Sequence) or hasattr(value, "__array__"):
        hint = f"pass a NumPy array, such as np.asarray({name})"
    else:
        hint = "pass a NumPy array, a number, a str, a buffer such as bytes, a list or a tuple"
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


def _array(
    name: str, given: object, view: Array, weak: bool, holder: Holder = Holder.ARRAY
) -> Argument:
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
    return Argument(name, given, view, ArrayType(scalar, view.ndim, unit_axis, weak, holder))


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


def with_shared_copies(arguments: Sequence[Argument]) -> list[Argument]:
    """A list that is given twice has one copy, so that a write to one is seen in the other."""
    first: dict[int, Argument] = {}
    return [
        replace(each, view=first[id(each.given)].view, type=first[id(each.given)].type)
        if isinstance(each.given, list)
        and first.setdefault(id(each.given), each) is not each
        and each.view is not None
        and each.view.size
        else each
        for each in arguments
    ]


def require_own_rows(arguments: Sequence[Argument], written: Sequence[int]) -> None:
    """A copy cannot follow a write to a row that is also elsewhere, and a tuple takes none."""
    lists = {at: each for at, each in enumerate(arguments) if isinstance(each.given, list | tuple)}
    for argument in (lists[at] for at in written if at in lists):
        rows = sequences.rows(argument.given)
        if tuple in map(type, rows):
            raise TypeError(
                f"argument '{argument.name}' has tuples, but the kernel writes to it; pass lists"
            )
        own = set(map(id, rows))
        others = (each.given for each in lists.values() if each.given is not argument.given)
        if len(own) < len(rows) or any(id(x) in own for o in others for x in sequences.rows(o)):
            raise SpecError(
                f"argument '{argument.name}' is written, but one of its rows is the same list as "
                "another; make each row afresh, as in [[0] * n for _ in range(m)]"
            )


def copied_pieces(values: Iterable[object]) -> Iterator[object]:
    """The items of each list of arrays or of uneven rows, of which a call has only a copy."""
    for value in values:
        yield from copied_pieces(value) if isinstance(value, tuple) else pieces_of(value) or ()


def is_among(value: object, pieces: Sequence[object]) -> bool:
    """Whether a write to the value may change one of them."""
    if isinstance(value, list):
        return not set(map(id, pieces)).isdisjoint(map(id, sequences.rows(value)))
    view = np.asarray(memoryview(value)) if isinstance(value, BUFFERS) else borrowed("", value)
    return isinstance(view, np.ndarray) and any(
        may_overlap(each, view) for each in pieces if isinstance(each, np.ndarray)
    )


def require_apart(argument: Argument, pieces: Sequence[object]) -> None:
    if pieces and is_among(argument.given, pieces):
        raise SpecError(
            f"argument '{argument.name}' is written, but is also part of a list that is given; "
            "pass a copy"
        )


def write_back(argument: Argument, used: Array) -> None:
    """Brings what compiled code has written to the caller, if it had a copy."""
    if isinstance(argument.given, list | tuple):
        sequences.write_back(argument.given, used, argument.type.weak)
    elif argument.view is not None and argument.view is not used:
        argument.view[...] = used


def like(argument: Argument, array: Array) -> object:
    """The array as the same kind of object as the argument."""
    if isinstance(argument.given, str):
        return "".join(map(chr, array.tolist()))
    if isinstance(argument.given, list | tuple):
        return sequences.nested(array, argument.type.weak)
    return array.data if argument.type.weak else array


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
