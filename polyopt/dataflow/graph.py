"""Stream graphs: kernels joined by streams, from sources to sinks."""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.base.scalars import Scalar


@dataclass(frozen=True, eq=False)
class Stream:
    """A sequence of items, each of `count` numbers.

    Bools make a set of `count` parallel bit streams. It is stored a block of positions at a time:
    that block of the first stream, then of the second, and so on. A set of one is a plain bitmap,
    least significant bit first. Only if they are `bytewise` do bools take a byte each, as in NumPy.
    """

    name: str
    scalar: Scalar
    count: int = 1
    bytewise: bool = False

    @property
    def is_bits(self) -> bool:
        return self.scalar is Scalar.BOOL and not self.bytewise

    @property
    def item_bits(self) -> int:
        return self.count * (1 if self.is_bits else 8 * self.scalar.size)


class Body:
    """What a kernel computes: one of those below, a bit program, a firing, or low IR."""


@dataclass(frozen=True)
class Transpose(Body):
    """From bytes to their eight basis bit streams. Stream k has the bits of value 2**k."""


@dataclass(frozen=True)
class Untranspose(Body):
    """From a set of up to eight bit streams to bytes. Those that it lacks count as zero."""


@dataclass(frozen=True)
class Count(Body):
    """From a set of bit streams to one last item, with the number of marks in each as an int64."""


@dataclass(frozen=True)
class Filter(Body):
    """From a set of bit streams or a stream of integers, and a mask, to the items that it marks.

    The inputs have one length. If the output is a sink, it needs room for two blocks to spare.
    """


@dataclass(frozen=True, eq=False)
class Kernel:
    """Fusion needs its `members`: the positions of the program's kernels that it stands for."""

    name: str
    body: Body
    inputs: tuple[Stream, ...]
    outputs: tuple[Stream, ...]
    members: tuple[int, ...] = ()


@dataclass(frozen=True)
class Graph(Body):
    """Kernels come after those that they read from. They may read a sink too.

    As the body of a kernel, it gives one item for each that it takes.
    """

    sources: tuple[Stream, ...]
    kernels: tuple[Kernel, ...]
    sinks: tuple[Stream, ...]

    def numbers(self) -> dict[Stream, int]:
        """Of every stream, in the order in which they begin."""
        made = (each for kernel in self.kernels for each in kernel.outputs)
        return {stream: at for at, stream in enumerate([*self.sources, *made])}
