"""The steps of a route that make room for the results, and later objects of them.

A route has no branches, so it makes every choice of a result. That assumes that the numbers of a
view are zeros unless it was returned, and that nothing reads the elements of one that was not.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polyopt.api.calls.direct import abi
from polyopt.api.calls.direct.abi import Code
from polyopt.api.calls.direct.traces import Register, Trace, Untraceable
from polyopt.api.calls.outcomes import as_list
from polyopt.base.scalars import Scalar
from polyopt.frontend.python.capturing.forms import NAMED_TUPLES
from polyopt.nest.ir import (
    Listing,
    Nest,
    Result,
    Returns,
    Role,
    Variable,
    View,
    result_variables,
)
from polyopt.runtime.native.support import OWNER_WORDS

Operand = Register | int


class Results:
    def __init__(self, trace: Trace, nest: Nest, sizes: dict[str, Any]) -> None:
        self._trace, self._returns = trace, nest.returns
        self.addresses: list[Register] = []
        self.boxed: dict[str, Register] = {}
        self.viewable: dict[str, bool] = {}  # the plain arrays, and whether each can be written
        self._words: dict[str, Register] = {}
        self._variables = [each for each in nest.variables if each.role is Role.RESULT]
        # A route that has made an object has been chosen, so all of its tests come first.
        fixed = (each for each in self._variables if each.shape and not each.resized)
        shapes = {each: [extent.evaluate(sizes) for extent in each.shape] for each in fixed}
        for variable in self._variables:
            self.viewable[variable.name] = True
            if variable in shapes:
                array = self.boxed[variable.name] = self._empty(shapes[variable], variable.type)
                self.addresses.append(trace.step(Code.LOAD, array, abi.DATA))
            else:
                count = OWNER_WORDS + len(variable.shape) if variable.resized else 1
                words = self._words[variable.name] = trace.row([0] * count)
                self.addresses.append(trace.step(Code.ADDRESS, words))

    def finish(self) -> Operand:
        """What the call returns, once the kernel has run."""
        for each in self._variables:
            if each.resized:
                self.boxed[each.name] = self._adopted(each)
        return self._returned(self._returns, 1)

    def _returned(self, part: Variable | Returns, is_chosen: Operand) -> Operand:
        match part:
            case Variable():
                return self._box(part)
            case Result([items], named=key) if key:
                make = self._trace.object(functools.partial(tuple.__new__, NAMED_TUPLES[key]))
                return self._make("PyObject_CallOneArg", make, self._returned(items, is_chosen))
            case Result(choices, None):
                return self._returned(choices[0], is_chosen)
            case Result(choices, Variable(name)):
                return self._chosen(choices, self._words[name], is_chosen)
            case View():
                return self._view(part)
            case Listing(item):
                return self._list(item, is_chosen)
            case tuple():
                return self._tuple([self._returned(each, is_chosen) for each in part])
        return self._trace.object(None)

    def _chosen(
        self, choices: Sequence[Variable | Returns], which: Register, is_chosen: Operand
    ) -> Register:
        step, made = self._trace.step, []
        for at, each in enumerate(choices):
            is_own = step(Code.SELECT, step(Code.ADD, which, -at), 0, is_chosen)
            made.append(self._returned(each, is_own))
        offset = step(Code.MULTIPLY, which, 8)
        return step(Code.LOAD, step(Code.ADDRESS, self._trace.row(made)), offset)

    def _box(self, variable: Variable) -> Register:
        if variable.name not in self.boxed:
            if variable.name not in self._words:
                raise Untraceable
            self.boxed[variable.name] = self._number(self._words[variable.name], variable)
        return self.boxed[variable.name]

    def _adopted(self, variable: Variable) -> Register:
        """Without memory it has no elements, and NumPy is given some other address."""
        trace, first = self._trace, self._words[variable.name].number
        count = OWNER_WORDS + len(variable.shape)
        address, size, *shape = map(Register, range(first, first + count))
        owner = trace.step(Code.MAKE_OWNER, address, size)
        strides: list[Operand] = [variable.type.size]
        for extent in shape[:0:-1]:
            strides.insert(0, trace.step(Code.MULTIPLY, strides[0], extent))
        data = trace.step(Code.SELECT, address, address, owner)
        dtype = trace.object(np.dtype(variable.type.value))
        return self._array(owner, dtype, data, True, shape, strides)

    def _view(self, view: View) -> Register:
        if view.variable.name not in self.viewable:
            raise Untraceable
        step, base = self._trace.step, self._box(view.variable)

        def value(number: Variable | int) -> Operand:
            return number if isinstance(number, int) else self._words[number.name]

        data, table = (step(Code.LOAD, base, field) for field in (abi.DATA, abi.STRIDES))
        strides = [step(Code.LOAD, table, 8 * axis) for axis in range(len(view.origin))]
        for first, stride in zip(view.origin, strides, strict=True):
            data = step(Code.ADD, data, step(Code.MULTIPLY, value(first), stride))
        shape = [value(each.length) for each in view.axes]
        own = [
            0 if each.along is None else step(Code.MULTIPLY, value(each.step), strides[each.along])
            for each in view.axes
        ]
        dtype = step(Code.LOAD, base, abi.DTYPE)
        return self._array(base, dtype, data, self.viewable[view.variable.name], shape, own)

    def _array(
        self,
        base: Operand,
        dtype: Operand,
        data: Operand,
        writeable: bool,
        shape: Sequence[Operand],
        strides: Sequence[Operand],
    ) -> Register:
        """With no base, data or flags, NumPy finds it memory of its own."""
        trace, flags = self._trace, abi.WRITEABLE * writeable
        head = *abi.array_makers(), trace.object(np.ndarray), dtype, base, data, flags
        return trace.step(Code.MAKE_ARRAY, trace.row([*head, len(shape), *shape, *strides]))

    def _list(self, item: Returns, is_chosen: Operand) -> Register:
        """One that was not chosen has junk in its arrays, so only their length is taken."""
        trace, arrays = self._trace, result_variables(item)
        convert: Callable[[Any], Any] = functools.partial(as_list, item)
        if item == Result((arrays[0],)) and (arrays[0].weak or len(arrays[0].shape) == 1):
            convert, given = np.ndarray.tolist if arrays[0].weak else list, self._box(arrays[0])
        else:
            given = self._tuple(list(map(self._box, arrays)))
        function = trace.step(Code.SELECT, is_chosen, trace.object(convert), trace.object(len))
        return self._make("PyObject_CallOneArg", function, given)

    def _number(self, bits: Register, variable: Variable) -> Register:
        trace, scalar = self._trace, variable.type
        if scalar is Scalar.BOOL:
            true, false = (True, False) if variable.weak else (np.True_, np.False_)
            return trace.step(Code.SELECT, bits, trace.object(true), trace.object(false))
        if not variable.weak:
            kind = np.dtype(scalar.value).type
            number = trace.step(Code.MAKE, abi.allocator(kind), trace.object(kind), 0)
            trace.step(Code.STORE, number, abi.BODY, bits)
            return number
        if scalar.is_float:
            double = bits if scalar is Scalar.F64 else trace.step(Code.FLOAT_TO_DOUBLE, bits)
            return trace.step(Code.MAKE_FLOAT, double)
        if not scalar.is_signed:
            return self._make("PyLong_FromUnsignedLongLong", bits)
        if scalar.size < 8:  # the sign is spread by a way up to the top of the word, and back
            scale = 1 << 64 - 8 * scalar.size
            bits = trace.step(Code.DIVIDE, trace.step(Code.MULTIPLY, bits, scale), scale)
        return self._make("PyLong_FromLongLong", bits)

    def _empty(self, shape: Sequence[Operand], scalar: Scalar) -> Register:
        return self._array(0, self._trace.object(np.dtype(scalar.value)), 0, False, shape, ())

    def _tuple(self, items: Sequence[Register | int]) -> Register:
        return self._trace.step(Code.MAKE_TUPLE, self._trace.row(items), len(items))

    def _make(self, function: str, *operands: Register | int) -> Register:
        return self._trace.step(Code.MAKE, abi.python_function(function), *operands)
