"""The parameters of a C kernel, and how the values of a call are made to fit them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Number, Scalar
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import extent_name

Array = NDArray[Any]
Sizes = Mapping[str, int]
Restride = Callable[[Array, tuple[int, ...], tuple[int, ...]], Array]


@dataclass(frozen=True)
class Wrap:
    """Sizes at which a loop would not run as its bounds read."""

    sizes: Condition
    problem: str
    span: Span


@dataclass(frozen=True)
class Folding:
    """How a flat array is cut into rows."""

    extents: tuple[Affine, ...]  # after the first
    strays: Condition  # the sizes at which a subscript leaves its row
    overruns: Condition  # the shapes, by the names of their extents, that are too small


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    scalar: Scalar
    span: Span
    extents: tuple[Affine | None, ...] = ()
    folding: Folding | None = None
    default: Number | Array | None = None
    first: Number | None = None  # if it carries state from call to call: its value at the first

    def refusal(self, problem: str, hint: str) -> SpecError:
        return SpecError(f"argument '{self.name}' {problem}", self.span, hint)

    def wrong_type(self, found: str) -> SpecError:
        wanted = self.scalar.value
        problem = f"is declared as an array of {wanted}, but is {found}"
        return self.refusal(problem, f"Pass one made with dtype=np.{wanted}.")


@dataclass(frozen=True)
class Interface:
    parameters: tuple[Parameter, ...]
    wraps: tuple[Wrap, ...]
    apart: tuple[tuple[str, str], ...]  # an array in a loop's bound, and one that the loop writes

    def conform(self, given: Sequence[object]) -> tuple[object, ...]:
        values: dict[str, Any] = {
            each.name: (_array if each.extents else _number)(each, value)
            for each, value in zip(self.parameters, given, strict=True)
        }
        arranged = self.arrange([*values.values()], functools.partial(as_strided, subok=True))
        for read, written in self.apart:
            if read in values and np.shares_memory(values[read], values[written]):
                message = f"'{written}' overlaps '{read}', which holds the bounds of its loop"
                raise SpecError(message, hint=f"Pass {read}.copy().")
        return arranged

    def arrange(self, given: Sequence[Any], restride: Restride) -> tuple[object, ...]:
        values = {each.name: value for each, value in zip(self.parameters, given, strict=False)}
        integers = (each for each in self.parameters if not (each.extents or each.scalar.is_float))
        sizes = {each.name: _fitted(each, values[each.name]) for each in integers}
        values |= sizes
        for wrap in self.wraps:
            if wrap.sizes.holds(sizes):
                hint = "Pass other sizes, or use int or long and a condition such as i < n."
                raise SpecError(f"at these sizes {wrap.problem}", wrap.span, hint)
        folded = {
            each.name: _folded(each, each.folding, values[each.name], sizes, restride)
            for each in self.parameters
            if each.folding
        }
        # There is one nest with all the rows, and one with none.
        if any(each is None for each in folded.values()):
            folded = {}
        for each in self.parameters:
            if each.name in folded:
                values[each.name] = folded[each.name]
            elif each.extents:
                values[each.name] = _shaped(each, values[each.name], sizes)
        return (*values.values(), *given[len(values) :])


def _number(parameter: Parameter, value: object) -> Number:
    scalar = parameter.scalar
    if value is None and parameter.first is not None:
        raise parameter.refusal(
            "is missing: C keeps its value from one call to the next, and a kernel does not",
            f"Pass {parameter.name}={parameter.first} at first, then what the last call returned.",
        )
    if not isinstance(value, (Real if scalar.is_float else Integral) | np.bool):
        wanted = "a number" if scalar.is_float else "an integer"
        problem = f"is declared as {scalar.value}, but is a {type(value).__name__}"
        raise parameter.refusal(problem, f"Pass {wanted}.")
    given: Any = value
    if scalar is Scalar.F32:
        with np.errstate(over="ignore"):
            return float(np.float32(given))
    return scalar.number(given)


def _fitted(parameter: Parameter, number: int) -> int:
    if (scalar := parameter.scalar) is Scalar.BOOL:
        return bool(number)
    if not scalar.lowest <= number <= scalar.highest:
        hint = f"Pass a value from {scalar.lowest} to {scalar.highest}."
        raise parameter.refusal(f"does not fit in {scalar.value}", hint)
    return number


def _array(parameter: Parameter, value: Any) -> Array:
    is_buffer = not isinstance(value, np.ndarray)
    try:
        array: Array = np.asarray(memoryview(value)) if is_buffer else value
    except TypeError:
        raise parameter.wrong_type(f"a {type(value).__name__}") from None
    if array.ndim == 0:
        raise parameter.wrong_type("a single number")
    # Text is bytes whether or not char is signed.
    if parameter.scalar.size == 1 == array.itemsize and array.dtype.kind in "uS":
        return array.view(parameter.scalar.value) if parameter.scalar.is_integer else array
    if array.dtype.name != parameter.scalar.value:
        raise parameter.wrong_type(f"an array of {array.dtype}")
    return array


def _shaped(parameter: Parameter, array: Array, sizes: Sizes) -> Array:
    """The array with its declared rank. As in C, the first extent says nothing."""
    rank, declared = len(parameter.extents), parameter.extents[1:]
    inner = [max(each.evaluate(sizes), 0) if each else None for each in declared]
    shown = "[]" + "".join(f"[{'' if each is None else each}]" for each in inner)
    problem = f"is declared as {parameter.name}{shown}, but has the shape {array.shape}"
    if array.ndim == rank:
        for extent, wanted, found in zip(declared, inner, array.shape[1:], strict=True):
            # A constant extent is a capacity, of which a call may use less.
            if (
                extent
                and wanted is not None
                and (found > wanted or (found < wanted and extent.terms))
            ):
                raise parameter.refusal(problem, "Pass an array of that shape, or a slice of one.")
        return array
    known = [each for each in inner if each is not None]
    row = math.prod(known)
    if len(known) < len(inner) or (array.size % row if row else array.size):
        raise parameter.refusal(problem, f"Pass an array with {rank} axes.")
    if array.ndim > 1 and not array.flags.c_contiguous:
        hint = f"Pass np.ascontiguousarray({parameter.name})."
        raise parameter.refusal(f"{problem} and is not contiguous", hint)
    return array.reshape(array.size // max(row, 1), *known)


def _folded(
    parameter: Parameter, folding: Folding, array: Array, sizes: Sizes, restride: Restride
) -> Array | None:
    """A view of the rows, unless the subscripts need the array flat."""
    if folding.strays.holds(sizes):
        return None
    inner = tuple(max(each.evaluate(sizes), 0) for each in folding.extents)
    if array.shape[1:] == inner:
        return array
    flat, row = _shaped(parameter, array, sizes), math.prod(inner)
    rows, rest = divmod(flat.size, row) if row else (0, 0)

    def fits(*shape: int) -> bool:
        extents = {extent_name(parameter.name, axis): n for axis, n in enumerate(shape)}
        return not folding.overruns.holds({**sizes, **extents})

    if not rest or fits(rows, *inner):
        return flat[: rows * row].reshape(rows, *inner)
    if len(inner) == 1 and fits(rows + 1, rest):  # a block of a larger matrix ends in mid-row
        return restride(flat, (rows + 1, rest), (row * flat.strides[0], *flat.strides))
    return None
