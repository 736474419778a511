"""The order in which to sum the loops of a product away, one intermediate table at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

Loops = frozenset[str]


@dataclass(frozen=True)
class Sum:
    """A table over the `kept` loops. Its `operands` number the factors, and then earlier sums."""

    operands: tuple[int, ...]
    summed: Loops
    kept: Loops

    def work(self, trips: Mapping[str, float]) -> float:
        return size(self.summed | self.kept, trips)


def size(loops: Loops, trips: Mapping[str, float]) -> float:
    return math.prod(trips[each] for each in loops)


def cheapest_order(
    factors: Sequence[Loops], ties: Sequence[Loops], summed: Loops, trips: Mapping[str, float]
) -> list[Sum]:
    """Each factor has some loops, and each of the `ties` those of one bound of the domain."""

    def cost(order: list[Sum]) -> float:
        return sum(each.work(trips) + size(each.kept, trips) for each in order)

    return min(_orders(dict(enumerate(factors)), ties, summed, len(factors)), key=cost)


def _orders(
    factors: Mapping[int, Loops], ties: Sequence[Loops], summed: Loops, number: int
) -> Iterator[list[Sum]]:
    if not summed:
        yield []
    sums = dict.fromkeys(_sum(loop, factors, ties, summed) for loop in sorted(summed))
    for each in sums:
        left = {at: loops for at, loops in factors.items() if at not in each.operands}
        loose = [loops - each.summed for loops in ties]
        for rest in _orders(left | {number: each.kept}, loose, summed - each.summed, number + 1):
            yield [each, *rest]


def _sum(loop: str, factors: Mapping[int, Loops], ties: Sequence[Loops], summed: Loops) -> Sum:
    """It takes all the factors with this loop, and every loop that no other factor has."""
    operands = tuple(at for at, loops in factors.items() if loop in loops)
    own = frozenset[str]().union(*(factors[at] for at in operands))
    gone = (own & summed).difference(*(factors[at] for at in factors if at not in operands))
    return Sum(operands, gone, own.union(*(each for each in ties if each & gone)) - gone)
