"""Writes a GPU kernel in the script form of the low IR."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.low.script import Array, Script, Value


class KernelScript(Script):
    """What one thread does. `scratch` is the thread's own, and of a constant size."""

    def __init__(self, threads: int) -> None:
        super().__init__()
        self.threads = threads
        self.thread, self.block = Value(self, low.THREAD), Value(self, low.BLOCK)
        self.blocks = Value(self, low.BLOCKS)
        self.lane, self.warp = self.thread % low.WARP, self.thread // low.WARP
        self._aligned: set[low.Buffer] = set()

    def aligned_array(self, name: str, scalar: Scalar) -> Array:
        """A parameter whose address is a multiple of `low.ALIGNMENT`."""
        self._aligned.add((array := self.array(name, scalar)).buffer)
        return array

    def kernel(self, name: str) -> low.Kernel:
        return low.Kernel(self.function(name), self.threads, frozenset(self._aligned))

    @contextmanager
    def shared(self, scalar: Scalar, count: int) -> Iterator[Array]:
        buffer, size = low.Buffer(self.code.register(low.INDEX).name, scalar), build.index(count)
        with self.code.inside(lambda body: low.Allocate(buffer, size, body, shared=True)):
            yield Array(self, buffer)

    def barrier(self, warp_only: bool = False) -> None:
        self.code.add(low.Barrier(warp_only))

    def exchange(self, value: Value, lane: Value | int) -> Value:
        """The value that another lane of the warp has."""
        result = self.code.register(value.type)
        self.code.add(low.Exchange(result, value.expr, build.cast(self.expr(lane), Scalar.I64)))
        return Value(self, result)

    def ballot(self, condition: Value) -> Value:
        result = self.code.register(low.Type(Scalar.U32))
        self.code.add(low.Ballot(result, condition.expr))
        return Value(self, result)

    def atomic(self, op: Op, array: Array, index: Value | int, value: Value | int) -> Value:
        """Updates an element, and gives what it held before."""
        buffer, at = array.buffer, build.cast(self.expr(index), Scalar.I64)
        result = self.code.register(low.Type(buffer.scalar))
        self.code.add(low.Atomic(result, op, buffer, at, self.expr(value, buffer.scalar)))
        return Value(self, result)
