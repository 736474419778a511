"""How a stage calls the members of a family. See `runtime.pipeline.families`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from polyopt.base.scalars import Scalar
from polyopt.codegen.low.parameters import fields
from polyopt.codegen.low.script import Array, Value
from polyopt.codegen.pipeline.kernels import Frame, KernelScript
from polyopt.runtime.pipeline.families import Call
from polyopt.runtime.records import words


class Family(NamedTuple):
    """A call takes the stage's windows for whole streams of this `length`."""

    script: KernelScript
    length: Value
    frame: Frame
    windows: Array  # their addresses
    state: Value  # its address
    outputs: Array  # of the latest call

    def call(self, table: Array, at: Value) -> tuple[Value, Value]:
        """Runs the call at this word. Gives the number of its outputs, and the word after it."""
        script, call, numbers = self.script, fields(table, at, Call), at + words(Call)
        whole = script.constant(True, Scalar.BOOL)
        with script.for_(0, call[Call.inputs]) as port:
            self.frame.show(port, self.windows[table[numbers + port]], self.length, whole)
        with script.for_(0, call[Call.outputs]) as number:
            address = self.outputs.address() + 8 * self.start(number)
            self.frame.show(call[Call.inputs] + number, address, self.length, ~whole)
        script.service("clear", self.state, 8 * call[Call.state_words])
        self.frame.invoke(call[Call.kernel], self.state, whole)
        return call[Call.outputs], numbers + call[Call.inputs]

    def start(self, output: Value) -> Value:
        """Its first word among the `outputs`."""
        return output * (self.length >> 6)


@contextmanager
def family(script: KernelScript, count: Value) -> Iterator[Family]:
    """`count` is a multiple of every member's block, and of the bits in a cache line."""
    ports, frame, state, outputs = (
        script.number(f"family {each}") for each in ("ports", "frame", "state", "outputs")
    )
    with (
        script.scratch(Scalar.I64, len(script.inputs)) as windows,
        script.scratch(Scalar.I64, state + frame) as own,
        script.scratch(Scalar.U64, outputs * (count >> 6)) as results,
    ):
        for at, each in enumerate(script.inputs):
            windows[at] = each.data.address()
        slots = Frame(own, state, own.address() + 8 * state, ports)
        yield Family(script, count, slots, windows, own.address(), results)
