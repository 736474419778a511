"""A compiled stream graph, as the cache keeps it. Loading one needs none of the compiler."""

from __future__ import annotations

from typing import NamedTuple

from polyopt.runtime.jit.loading import Binary


class Rate(NamedTuple):
    """How one firing of a kernel uses one of its streams.

    It takes or gives `items`, and may read `ahead` more. If the rate is not `exact`, that is only
    the least that must be there: the kernel is shown more if there is more, and reports its use.
    """

    items: int
    ahead: int = 0
    exact: bool = True


class Contract(NamedTuple):
    """What the driver must know of a kernel to call it.

    A kernel with no state and only exact rates may run on several threads at once. If it is
    `padded`, it also fires on the items left at the end of its inputs, with zeros after them.
    """

    inputs: tuple[Rate, ...]
    outputs: tuple[Rate, ...]
    state_words: int = 0
    padded: bool = True
    arguments: tuple[str, ...] = ()

    @property
    def exact(self) -> bool:
        return all(rate.exact for rate in self.inputs + self.outputs)

    @property
    def stateless(self) -> bool:
        return self.exact and not self.state_words

    @property
    def tail(self) -> int:
        """The most firings that may be left when a whole one no longer fits in the input."""
        needs = (-(-(r.items + r.ahead - 1) // r.items) for r in self.inputs if r.exact)
        return max(needs, default=0) if self.padded else 0


class StreamBuffer(NamedTuple):
    """A stream in memory, where it takes up whole multiples of `granule` items.

    It has about `scale` items for each of a source. Its ring buffer holds the segments under way
    and `slack` items more, and its first `margin` items are repeated after its end, so that no
    firing has to wrap round.
    """

    name: str
    item_bits: int
    granule: int
    scale: float = 1.0
    slack: int = 0
    margin: int = 0

    def size(self, items: int) -> int:
        """The bytes that hold so many items."""
        return -(-items // self.granule) * self.granule * self.item_bits // 8


class Stage(NamedTuple):
    name: str
    binary: Binary
    contract: Contract
    inputs: tuple[int, ...]  # positions among the channels
    outputs: tuple[int, ...]


class CompiledGraph(NamedTuple):
    channels: tuple[StreamBuffer, ...]
    stages: tuple[Stage, ...]
    sources: tuple[int, ...]
    sinks: tuple[int, ...]
    block_bits: int
    driver: Binary
