"""Assembles a stream graph, a kernel at a time."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.ir import Algebra, Bits
from polyopt.dataflow.graph import (
    Body,
    Count,
    Filter,
    Graph,
    Kernel,
    Stream,
    Transpose,
    Untranspose,
)


class Assembly:
    def __init__(self) -> None:
        self.algebra = Algebra()
        self._sources: list[Stream] = []
        self._kernels: list[Kernel] = []
        self._sinks: list[Stream] = []

    def source(self, name: str, scalar: Scalar = Scalar.U8, count: int = 1) -> Stream:
        self._sources.append(Stream(name, scalar, count))
        return self._sources[-1]

    def sink(self, *streams: Stream) -> None:
        self._sinks += streams

    def kernel(
        self, name: str, body: Body, inputs: Sequence[Stream], outputs: Sequence[Stream]
    ) -> None:
        self._kernels.append(Kernel(name, body, tuple(inputs), tuple(outputs)))

    def read(self, stream: Stream) -> tuple[Bits, ...]:
        """The bit streams of a set, for use in the programs of later kernels."""
        return tuple(self.algebra.make(ir.Read(stream, at)) for at in range(stream.count))

    def transpose(self, text: Stream) -> tuple[Bits, ...]:
        basis = Stream("basis", Scalar.BOOL, 8)
        self.kernel("transpose", Transpose(), [text], [basis])
        return self.read(basis)

    def untranspose(self, basis: Stream) -> Stream:
        text = Stream(f"{basis.name} as bytes", Scalar.U8)
        self.kernel("untranspose", Untranspose(), [basis], [text])
        return text

    def count(self, marks: Stream) -> Stream:
        totals = Stream(f"count of {marks.name}", Scalar.I64, marks.count)
        self.kernel("count", Count(), [marks], [totals])
        return totals

    def filter(self, items: Stream, mask: Stream) -> Stream:
        """Deletes the items that the one bit stream of `mask` does not mark."""
        single = items.scalar.is_integer and items.count == 1
        if mask.item_bits != 1 or not (single or items.scalar is Scalar.BOOL):
            raise SpecError("a filter takes bit streams or single integers, and one bit stream")
        kept = Stream(f"{items.name} kept", items.scalar, items.count)
        self.kernel("delete", Filter(), [items, mask], [kept])
        return kept

    def program(self, name: str, /, **outputs: Sequence[Bits]) -> tuple[Stream, ...]:
        """A kernel that computes these sets from the sets that their expressions read."""
        groups = tuple(map(tuple, outputs.values()))
        roots = [each for group in groups for each in group]
        if any(each.free for each in roots):
            raise SpecError("a stream from inside the body of `when` or a loop is used outside it")
        reads = (each.node for each in ir.reachable(roots))
        inputs = tuple(dict.fromkeys(node.stream for node in reads if isinstance(node, ir.Read)))
        inputs = inputs or (self._first_set(),)  # even constants need a length
        streams = tuple(Stream(key, Scalar.BOOL, len(group)) for key, group in outputs.items())
        self.kernel(name, ir.Program(inputs, groups), inputs, streams)
        return streams

    def publish(self, name: str, streams: Sequence[Bits]) -> tuple[Bits, ...]:
        """The same streams, computed by a kernel of their own and read from its output."""
        wanted = [s for s in dict.fromkeys(streams) if not isinstance(s.node, ir.Constant)]
        if not wanted:
            return tuple(streams)
        (output,) = self.program(name, **{name: wanted})
        published = dict(zip(wanted, self.read(output), strict=True))
        return tuple(published.get(each, each) for each in streams)

    def graph(self, *more_sinks: Stream) -> Graph:
        """The graph so far, without the kernels that no sink depends on."""
        sinks = (*self._sinks, *more_sinks)
        needed, kept = set(sinks), []
        for kernel in reversed(self._kernels):
            if not needed.isdisjoint(kernel.outputs):
                needed.update(kernel.inputs)
                kept.append(kernel)
        return Graph(tuple(self._sources), tuple(reversed(kept)), sinks)

    def _first_set(self) -> Stream:
        streams = [*self._sources, *(each for kernel in self._kernels for each in kernel.outputs)]
        return next(each for each in streams if each.scalar is Scalar.BOOL)
