"""The frame of a stream kernel whose body is a firing: its windows, constants and local arrays."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.firings.firing import Firing
from polyopt.dataflow.graph import Stream
from polyopt.nest.ir import Variable
from polyopt.runtime.pipeline.compiled import Rate


def fixed_rates(firing: Firing) -> tuple[tuple[Rate, ...], tuple[Rate, ...]]:
    """Of its inputs, and of its outputs."""
    assert firing.rates
    pops, peeks, pushes = firing.rates
    inputs = (Rate(each, seen - each) for each, seen in zip(pops, peeks, strict=True))
    return tuple(inputs), tuple(map(Rate, pushes))


def row_major(firing: Firing) -> list[low.Stmt]:
    """Gives the arrays that are passed their strides, and loads the numbers that are."""
    code: list[low.Stmt] = []
    for each in firing.arguments:
        if not each.shape:
            code.append(
                low.Set(SCALAR.register(each), low.Load(arrays.buffer_of(each), build.index(0)))
            )
        for axis in range(len(each.shape) - 1):
            inner = replace(each, shape=each.shape[axis + 1 :])
            code.append(low.Set(arrays.stride_parameter(each, axis), arrays.element_count(inner)))
    return code


@contextlib.contextmanager
def allocated(variables: Sequence[Variable], code: build.Code) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for each in variables:
            shape = arrays.buffer_of(each), arrays.element_count(each)
            stack.enter_context(code.inside(functools.partial(low.Allocate, *shape)))
        yield


class FiringScript(KernelScript):
    """Its windows and tables are the buffers that the firing's own variables lower to."""

    def __init__(self, firing: Firing) -> None:
        sides = firing.inputs, firing.outputs
        super().__init__(*([Stream(x.name, x.type, bytewise=True) for x in own] for own in sides))
        given = [each.data for each in (*self.inputs, *self.outputs)]
        given += [self.table(key, each.type) for each, key in firing.arguments.items()]
        own = map(arrays.buffer_of, (*firing.ports, *firing.arguments))
        self._own: dict[low.Buffer | low.Var, low.Buffer] = dict(
            zip((each.buffer for each in given), own, strict=True)
        )
        self.code.add(*row_major(firing))

    def finished(self, inputs: Sequence[Rate], outputs: Sequence[Rate], in_order: bool) -> Routine:
        """The state is in the caller's arrays. A word of our own keeps the firings `in_order`."""
        routine = self.routine(inputs, outputs, int(in_order), padded=False)
        parameters = tuple(self._own.get(each, each) for each in routine.function.parameters)
        return replace(routine, function=replace(routine.function, parameters=parameters))
