"""Loops that follow one another, and the order of a block in which two of them change places."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from polyopt.nest import walk
from polyopt.nest.ir import Block, Variable
from polyopt.profiling import idioms
from polyopt.profiling.idioms import AnyLoop


@dataclass(frozen=True)
class Pair:
    """`swapped` lists the positions in the block, unless a statement ties the loops together."""

    first: AnyLoop
    second: AnyLoop
    swapped: tuple[int, ...] | None


def neighbours(block: Block) -> Iterator[Pair]:
    loops = [
        (at, node)
        for at, node in enumerate(block)
        if isinstance(node, AnyLoop) and idioms.is_written_loop(node)
    ]
    for (start, first), (end, second) in itertools.pairwise(loops):
        yield Pair(first, second, _swapped(block, start, end))


def _swapped(block: Block, start: int, end: int) -> tuple[int, ...] | None:
    """What lies between goes ahead of both loops, except for what finishes the first one's work."""

    def nodes(positions: list[int]) -> Block:
        return tuple(block[at] for at in positions)

    if walk.exits(block[start : end + 1]):
        return None
    ahead: list[int] = []
    first = [start]
    for at in range(start + 1, end):
        (first if _conflict(nodes(first), nodes([at])) else ahead).append(at)
    if _conflict(nodes(first[1:]), nodes([end])):
        return None
    return (*range(start), *ahead, end, *first, *range(end + 1, len(block)))


def _conflict(first: Block, second: Block) -> bool:
    def used(block: Block) -> set[Variable]:
        return set(idioms.mentions(block))

    return bool(walk.written(first) & used(second) or walk.written(second) & used(first))
