"""A compiled stream graph, as the cache keeps it. Loading one needs none of the compiler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from polyopt.runtime.jit.loading import Binary

if TYPE_CHECKING:
    import typing_extensions  # for the default, which `typing` has only from Python 3.13

    Code = typing_extensions.TypeVar("Code", default=Binary)
else:
    Code = TypeVar("Code")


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

    dtype: str
    item_bits: int
    granule: int
    scale: float = 1.0
    slack: int = 0
    margin: int = 0

    def size(self, items: int) -> int:
        """The bytes that hold so many items."""
        return -(-items // self.granule) * self.granule * self.item_bits // 8


class Stage(NamedTuple, Generic[Code]):
    name: str
    code: Code
    contract: Contract
    inputs: tuple[int, ...]  # positions among the buffers
    outputs: tuple[int, ...]

    def firings(self, lengths: Mapping[int, int]) -> int:
        """The whole ones, if its rates are exact and the buffers have these lengths."""
        uses = zip(self.inputs, self.contract.inputs, strict=True)
        return max(min((lengths[each] - rate.ahead) // rate.items for each, rate in uses), 0)


class CompiledGraph(NamedTuple, Generic[Code]):
    """For a CPU, each stage's code is a `Binary`. A GPU has its own kinds, and no `driver`."""

    buffers: tuple[StreamBuffer, ...]  # of which the sources are the first
    stages: tuple[Stage[Code], ...]
    sources: tuple[int, ...]
    sinks: tuple[int, ...]
    block_bits: int
    driver: Binary | None = None

    def lengths(self, given: Sequence[int]) -> dict[int, int] | None:
        """Of every buffer, from those of the sources, if all rates are exact."""
        lengths = dict(zip(self.sources, given, strict=True))
        for stage in self.stages:
            if not (contract := stage.contract).exact:
                return None
            uses = [*zip(stage.inputs, contract.inputs, strict=True)]
            for output, (items, _, _) in zip(stage.outputs, contract.outputs, strict=True):
                with_tail = min(-(-lengths[each] * items // rate.items) for each, rate in uses)
                lengths[output] = with_tail if contract.padded else stage.firings(lengths) * items
        return lengths
