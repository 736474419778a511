"""Stream graphs: kernels joined by streams, from sources to sinks."""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.base.scalars import Scalar


@dataclass(frozen=True, eq=False)
class Stream:
    """A sequence of items, each of `count` numbers.

    Bools make a set of `count` parallel bit streams. It is stored a block of positions at a time:
    that block of the first stream, then of the second, and so on. A set of one is a plain bitmap,
    least significant bit first.
    """

    name: str
    scalar: Scalar
    count: int = 1

    @property
    def item_bits(self) -> int:
        return self.count * (1 if self.scalar is Scalar.BOOL else 8 * self.scalar.size)


class Body:
    """What a kernel computes: one of those below, a bit program, or code in the low IR."""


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


@dataclass(frozen=True)
class Kernel:
    name: str
    body: Body
    inputs: tuple[Stream, ...]
    outputs: tuple[Stream, ...]


@dataclass(frozen=True)
class Graph:
    """Kernels come after those that they read from. They may read a sink too."""

    sources: tuple[Stream, ...]
    kernels: tuple[Kernel, ...]
    sinks: tuple[Stream, ...]
