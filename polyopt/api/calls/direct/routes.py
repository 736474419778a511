"""Writes down, as a route for the native entry, what Python has just done with a call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from polyopt.api.arguments import Argument, is_native, overlaps_itself
from polyopt.api.calls.cpu import CpuCall, array_slots
from polyopt.api.calls.direct import abi
from polyopt.api.calls.direct.abi import Code, Form
from polyopt.api.calls.direct.boxing import Results
from polyopt.api.calls.direct.traces import (
    Flags,
    Number,
    Register,
    Trace,
    Untraceable,
    View,
    bucket,
    value_of,
)
from polyopt.api.mapped import may_be_mapped, root_of
from polyopt.api.sequences import letters
from polyopt.base.scalars import Scalar
from polyopt.frontend.source import Arrange
from polyopt.nest.ir import SIZE_LIMIT, Role, extent_name
from polyopt.runtime.native.support import MAX_THREADS

_EXACT_IN_DOUBLE = 1 << 53
_ADDRESS_LIMIT = 1 << 60


@dataclass(frozen=True)
class Served:
    """A call that has run."""

    given: Sequence[object]  # the values and then the tables, before they were made to conform
    arguments: Sequence[Argument]
    written: Sequence[int]
    tried: Sequence[CpuCall]  # in order: all but the last declined
    is_entangled: bool


def route(
    trace: Trace, served: Served, words: Sequence[int], arrange: Arrange | None, threads: int
) -> None:
    """`words` are what the entry read. Raises `Untraceable` if there can be no route."""
    nest = served.tried[0].nest
    registers = (Number(trace, at, word, word, word) for at, word in enumerate(words))
    objects, values = [], []
    for given, variable in zip(served.given, nest.arguments, strict=True):
        if (address := next(registers)).value != id(given):
            raise Untraceable
        objects.append(Register(address.number))
        values.append(_stand_in(given, registers))
        if variable.role is Role.SIZE and not -SIZE_LIMIT < values[-1] < SIZE_LIMIT:
            raise Untraceable
    _require_overlap_as_seen(trace, served, values, words)
    if arrange:
        values = _arranged(served, values, arrange)
    if not served.is_entangled and any(overlaps_itself(values[at]) for at in served.written):
        raise Untraceable

    frame: list[Register | int] = []
    sizes: dict[str, Any] = {}
    for variable, value, given in zip(nest.arguments, values, served.given, strict=True):
        if variable.shape:
            sizes |= {extent_name(variable.name, d): n for d, n in enumerate(value.shape)}
            frame += [value.data, *array_slots(value)]
        else:
            sizes[variable.name] = value
            frame.append(_converted(trace, value, given, variable.type))
    results = Results(trace, nest, sizes)
    # An argument can be handed back only if it was not replaced.
    pairs = zip(nest.arguments, objects, served.given, served.arguments, strict=True)
    results.boxed |= {v.name: address for v, address, was, now in pairs if was is now.given}
    plain = zip(nest.arguments, served.given, strict=True)
    results.viewable |= {v.name: x.flags.writeable for v, x in plain if type(x) is np.ndarray}
    start = trace.row([*frame, *results.addresses])

    declined: Register | int = 1
    for each in served.tried:
        code = each.entry.address
        kernel = code if isinstance(declined, int) else trace.step(Code.SELECT, declined, code, 0)
        judge = trace.object(each.judge)
        declined = trace.step(Code.RUN, kernel, start, min(threads, MAX_THREADS), judge)
    trace.step(Code.AT_MOST, declined, 0)
    trace.step(Code.RETURN, results.finish())


def _stand_in(given: Any, registers: Iterator[Number]) -> Any:
    """Each register's bounds are what the key says of it."""

    def within(number: Number, low: int, high: int) -> Number:
        number.low, number.high = low, high
        return number

    def take(is_signed: bool = True) -> Number:
        number = next(registers)
        number.value = number.value if is_signed else number.value % (1 << 64)
        return within(number, *bucket(number.value))

    form, _ = abi.KINDS[type(given)]
    if form is Form.FLOAT:
        return Register(next(registers).number)
    if form not in (Form.ARRAY, Form.BUFFER, Form.STR):
        return take(form is not Form.UNSIGNED)
    real = (
        given
        if form is Form.ARRAY
        else letters(given)
        if form is Form.STR
        else np.asarray(memoryview(given))
    )
    data = within(next(registers), 0, _ADDRESS_LIMIT)
    ends = Register(next(registers).number), Register(next(registers).number)
    shape, strides = [], []
    for _ in range(real.ndim):
        shape.append(take())
        stride = next(registers)
        is_unit = stride.value == real.itemsize
        strides.append(stride if is_unit else within(stride, -abi.STRIDE_LIMIT, abi.STRIDE_LIMIT))
    if not is_native(real) or any(extent >= SIZE_LIMIT for extent in shape):
        raise Untraceable
    flags = Flags(real.flags.c_contiguous, real.flags.forc)
    return View(data, ends, tuple(shape), tuple(strides), real.itemsize, flags)


def _require_overlap_as_seen(
    trace: Trace, served: Served, values: Sequence[Any], words: Sequence[int]
) -> None:
    """Each pair that was apart must stay so, and each that was not must surely overlap."""
    views = {at: each for at, each in enumerate(values) if isinstance(each, View)}
    trace.kept += [type(root_of(served.given[at])) for at in views]  # the key has their addresses
    overlap = False
    for (at, one), (other_at, other) in combinations(views.items(), 2):
        if at not in served.written and other_at not in served.written:
            continue
        if may_be_mapped(served.given[at]) and may_be_mapped(served.given[other_at]):
            raise Untraceable
        ends = (*one.ends, *other.ends)
        low, high, other_low, other_high = (words[each.number] for each in ends)
        is_apart = high <= other_low or other_high <= low
        if Number(trace, trace.step(Code.APART, *ends).number, is_apart, 0, 1):
            continue
        if (one.flags.forc and other.flags.forc) or one.data == other.data:
            overlap = True
        elif not _interleave(one, other):
            raise Untraceable
    if overlap != served.is_entangled:
        raise Untraceable


def _interleave(one: View, other: View) -> bool:
    """Whether each keeps to its own part of a period, as the columns of one table do."""
    period = max(map(abs, one.strides))
    if not period:
        return False
    parts = []
    for view in one, other:
        start, length = view.data, view.itemsize
        for extent, stride in zip(view.shape, view.strides, strict=True):
            if stride % period:
                start += min(stride, 0) * (extent - 1)
                length += abs(stride) * (extent - 1)
        parts.append((start, length))
    (start, length), (other_start, other_length) = parts
    gap = (other_start - start) % period
    return bool(gap >= length and gap + other_length <= period)


def _arranged(served: Served, values: Sequence[Any], arrange: Arrange) -> list[Any]:
    """The variant was chosen for the new extents, of which the key knows nothing."""
    arranged: list[Any] = list(arrange(values, View.restrided))
    for view, argument in zip(arranged, served.arguments, strict=True):
        if argument.view is not None:
            if tuple(map(value_of, view.shape)) != argument.view.shape:
                raise Untraceable
            for extent in view.shape:
                low, high = bucket(value_of(extent))
                if not low <= extent <= high:
                    raise Untraceable
    return arranged


def _converted(trace: Trace, value: Any, given: object, wanted: Scalar) -> Register | int:
    """A number's slot in the frame. Only C declares a type that the number may not have."""
    is_single = type(given) is np.float32
    if not wanted.is_float or (is_single and wanted is Scalar.F32):
        slot: Register | int = value
        return slot
    if is_single:
        value = trace.step(Code.FLOAT_TO_DOUBLE, value)
    elif isinstance(value, Number):
        if not -_EXACT_IN_DOUBLE <= value <= _EXACT_IN_DOUBLE:
            raise Untraceable
        value = trace.step(Code.INT_TO_DOUBLE, value)
    return trace.step(Code.DOUBLE_TO_FLOAT, value) if wanted is Scalar.F32 else value
