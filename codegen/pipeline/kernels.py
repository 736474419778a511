"""The calling convention of stream kernels, and the way to write one in the low IR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.script import Array, Script, Value
from polyopt.dataflow.graph import Body, Stream
from polyopt.runtime.pipeline.compiled import Contract, Rate


@dataclass(frozen=True, eq=False)
class Routine(Body):
    """A kernel in the low IR."""

    function: low.Function
    contract: Contract


@dataclass(frozen=True)
class Window:
    """The stretch of a stream that one call works on. A set of bit streams shows as uint64 words.

    For an exact rate, `count` is the items of all the call's firings. Only at the end of the stream
    may the last firing be partial. Its inputs are then followed by zeros as far as it may read, its
    outputs have room for a whole firing, and it must write zeros to bit streams past their count.
    For any other rate, `count` is the items there are, or that there is room for.
    """

    data: Array
    count: Value
    report: Array
    slot: int

    def is_last(self) -> Value:
        """At a rate that is not exact, and before `used`: whether this window ends an input."""
        return self.report[self.slot] < 0

    def used(self, items: Value | int) -> None:
        """Reports how many items were taken or given, at a rate that is not exact. Else none."""
        self.report[self.slot] = items


class KernelScript(Script):
    """One call of a kernel, which is any number of firings.

    `state` is uint64 words, aligned to a cache line, that are zero at the start of the streams.
    `last` says that the inputs' windows reach their ends. A kernel gets such a call exactly once,
    if need be with nothing in the windows, unless it asks for more with `finish`.
    """

    def __init__(self, inputs: Sequence[Stream], outputs: Sequence[Stream]) -> None:
        super().__init__()
        self.state = self.array("%state", Scalar.U64)
        self._report = self.array("%report", Scalar.I64)
        self.last = self.scalar("%last", Scalar.BOOL)
        windows = [self._window(at, each) for at, each in enumerate([*inputs, *outputs])]
        self.inputs, self.outputs = windows[: len(inputs)], windows[len(inputs) :]
        self._arguments: list[str] = []

    def table(self, name: str, scalar: Scalar) -> Array:
        """A read-only array, whose address the caller of the pipeline gives under this name."""
        self._arguments.append(name)
        return self.array(f"%argument{len(self._arguments)}", scalar)

    def number(self, name: str) -> Value:
        """An int64 that the caller of the pipeline gives under this name."""
        self._arguments.append(name)
        return self.scalar(f"%argument{len(self._arguments)}")

    def finish(self, done: Value) -> None:
        """Says whether the outputs are complete, which by default they are after `last`.

        Kernels before this one then stop too, unless others need them. Not for stateless kernels.
        """
        self._report[0] = done.cast(Scalar.I64)

    def routine(
        self,
        inputs: Sequence[Rate],
        outputs: Sequence[Rate],
        state_words: int = 0,
        padded: bool = True,
    ) -> Routine:
        arguments = tuple(self._arguments)
        contract = Contract(tuple(inputs), tuple(outputs), state_words, padded, arguments)
        return Routine(self.function("stage"), contract)

    def _window(self, at: int, stream: Stream) -> Window:
        scalar = Scalar.U64 if stream.is_bits else stream.scalar
        data, count = self.array(f"%stream{at}", scalar), self.scalar(f"%count{at}")
        return Window(data, count, self._report, 1 + at)


class Frame:
    """The other side of `KernelScript`: a call's report, and then its parameters.

    They start at word `at`, and take `tables.frame_words` for a kernel of at most so many `ports`.
    """

    def __init__(self, words: Array, at: Value, address: Value, ports: Value) -> None:
        self._words, self._report, self._slots = words, at, at + 1 + ports
        self._addresses = address, address + 8 * (1 + ports)

    def show(self, port: Value, address: Value, count: Value, is_last: Value) -> None:
        slot = self._slots + 3 + 2 * port
        self._words[slot], self._words[slot + 1] = address, count
        self._words[self._report + 1 + port] = is_last.choose(-1, 0)

    def give(self, ports: Value, number: Value, argument: Value) -> None:
        """To a kernel that has so many ports."""
        self._words[self._slots + 3 + 2 * ports + number] = argument

    def invoke(self, kernel: Value, state: Value, last: Value) -> None:
        words, (report, slots) = self._words, self._addresses
        words[self._slots], words[self._slots + 1] = state, report
        words[self._slots + 2] = words[self._report] = last.cast(Scalar.I64)
        words.script.service("invoke", kernel, slots)

    def used(self, port: Value) -> Value:
        return self._words[self._report + 1 + port].max(0)

    def has_finished(self) -> Value:
        return self._words[self._report].ne(0)
