"""How long a nest's loops are at given sizes, and from that, the sizes to plan a call for.

It needs no isl, as a call that is served from the cache must find its class too.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from polyopt.base.sizes import TINY, Sizes, coarsened, rounded
from polyopt.nest import walk
from polyopt.nest.affine import Affine
from polyopt.nest.analysis.work import WIDEST_STEP
from polyopt.nest.ir import Block, DataLoop, Loop, Nest, Variable, While, extent_name, stride_name

# In operations. Less than the first takes microseconds. From the second on, classes are narrow.
SMALL_WORK, _LARGE_WORK = 1 << 12, 1 << 19
_TURNS = 64  # of a `While`, though no call that has one counts as small
SMALL = Sizes(small=True)
# A window that reaches a tiny size each way.
_SHORT_LOOP = 2 * TINY + 1


def typical(value: Affine, sizes: Sizes, loops: Mapping[str, int] = {}) -> int:
    return value.evaluate({name: loops.get(name, sizes[name]) for name in value.names()})


def is_tiny(loop: Loop) -> bool:
    """Whether its length is a constant at which it is unrolled."""
    length = loop.stop - loop.start
    return length.is_constant and length.constant / loop.step <= TINY


def middles(loops: Sequence[Loop | DataLoop], sizes: Sizes) -> dict[str, int]:
    """The middle iteration of each of these nested loops, at the middle of those around it."""
    found: dict[str, int] = {}
    for loop in (each for each in loops if isinstance(each, Loop)):
        found[loop.variable] = typical(loop.start + loop.stop, sizes, found) // 2
    return found


def lengths(loops: Sequence[Loop | DataLoop], sizes: Sizes) -> list[float]:
    """The iterations of each of these nested loops, at the middle of those around it."""
    around = middles(loops, sizes)
    found: list[float] = []
    for loop in loops:
        if isinstance(loop, DataLoop):
            # It may run up to a size, or share the largest array out among the loops around it.
            first, last = (walk.names(each) - around.keys() for each in (loop.start, loop.stop))
            is_window = all(any(walk.accesses(each)) for each in (loop.start, loop.stop))
            names = first & last if is_window else first | last  # its reach, and not its clamps
            limit = min((sizes[name] for name in names if sizes[name] > 0), default=0)
            largest = max((size for _, size in sizes.typical), default=0)
            found.append(max(largest / math.prod(found), TINY / 2, limit / 2))
            continue
        length = loop.stop - loop.start
        # Two sizes of one class may well differ by more than it seems.
        names = length.names() - around.keys() if length.is_linear else frozenset()
        least = max((abs(sizes[name] / loop.step) for name in names), default=0) / 8
        found.append(max(typical(length, sizes, around) / loop.step, least, 1))
    return found


@dataclass(frozen=True)
class Outline:
    """The loops around each statement, and the sizes on which the best plan may depend."""

    arguments: tuple[Variable, ...]
    paths: tuple[tuple[Loop | DataLoop, ...], ...]
    names: frozenset[str]
    repeats: tuple[bool, ...]  # whether each path lies in a `While` that does

    @classmethod
    def of(cls, nest: Nest) -> Outline:
        placed = list(_paths(nest.body, (), False))
        paths = tuple(path for path, _ in placed)
        names: set[str] = set()
        for loop in {each for path in paths for each in path}:
            if isinstance(loop, Loop):
                names |= loop.start.names() | loop.stop.names()
            else:
                names |= walk.names(loop.start) | walk.names(loop.stop)
        for access in walk.block_accesses(nest.body):
            is_table = len(access.subscripts) > 1 or access.variable.made_in
            if is_table or walk.affine_subscripts(access) is None:
                names.update(*(extent.names() for extent in access.variable.shape))
        for node in walk.nodes(nest.body):
            if isinstance(node, Loop) and walk.exits(node.body):  # it may never be near its end
                own = (a for a in walk.block_accesses(node.body) if node.variable in walk.names(a))
                names.update(*(extent.names() for each in own for extent in each.variable.shape))
        return cls(nest.arguments, paths, frozenset(names), tuple(each for _, each in placed))

    def classify(self, values: Mapping[str, int], dense: Collection[str] = ()) -> Sizes:
        """The more work a call has, the more it is worth to plan for its very sizes.

        The `dense` arrays are in C's order, so that their extents tell their strides.
        """
        near = Sizes(tuple(sorted((n, rounded(v)) for n, v in values.items() if n in self.names)))
        measured = [(path, lengths(path, near)) for path in self.paths]
        pairs = zip(measured, self.repeats, strict=True)
        work = sum(math.prod(each) * (_TURNS if repeats else 1) for (_, each), repeats in pairs)
        if work < SMALL_WORK and not any(self.repeats):
            return SMALL
        if work < _LARGE_WORK:
            return Sizes(tuple((name, coarsened(size, 4)) for name, size in near.typical))
        deciding: set[str] = set()
        for path, trips in measured:
            for loop, count in zip(path, trips, strict=True):
                if isinstance(loop, Loop) and count <= _SHORT_LOOP:
                    deciding |= (loop.stop - loop.start).names() | _outer_names(loop, path)
        fixed = frozenset(n for n, size in near.typical if n in deciding and 0 < size <= TINY)
        typical = ((n, size if n in fixed else coarsened(size, 2)) for n, size in near.typical)
        strides = dict(self._short_strides(values, dense))
        return Sizes((*typical, *strides.items()), fixed.union(strides))

    def _short_strides(
        self, values: Mapping[str, int], dense: Collection[str]
    ) -> Iterator[tuple[str, int]]:
        """Those of the arrays whose rows are records of a few fields."""
        for array in self.arguments:
            names = [extent_name(array.name, axis) for axis in range(len(array.shape))][-2:]
            if array.name in dense and len(names) == 2 and self.names.issuperset(names):
                rows, fields = (values.get(each, 0) for each in names)
                if rows > TINY and 1 <= fields <= WIDEST_STEP:
                    yield stride_name(array.name, len(array.shape) - 2), fields


def _outer_names(loop: Loop, path: Sequence[Loop | DataLoop]) -> frozenset[str]:
    """Those in the bounds of the loops that this one's length depends on."""
    own = (loop.stop - loop.start).names()
    outer = (each for each in path if isinstance(each, Loop) and each.variable in own)
    return frozenset().union(*(each.start.names() | each.stop.names() for each in outer))


def operations(block: Block, sizes: Sizes) -> float:
    """Roughly how many statements it runs, if each `While` in it runs once."""
    return sum(math.prod(lengths(path, sizes)) for path, _ in _paths(block, (), False))


def guessed_sizes(
    block: Block, unknown: Collection[str], outer: Sequence[Loop | DataLoop], sizes: Sizes
) -> dict[str, int]:
    """Values for sizes from the data, at which each loop covers the axes that it walks.

    Loops that start from an offset share their axes out among the `outer` ones.
    """
    found = dict.fromkeys(unknown, 0)
    open_names, shares = set(unknown), math.prod(lengths(outer, sizes))
    loops = [each for each in walk.nodes(block) if isinstance(each, Loop)]
    for loop in loops:
        length, known = loop.stop - loop.start, dict(sizes.typical) | found
        walked = [
            (typical(extent, sizes), walk.names(subscript) | loop.start.names())
            for each in walk.block_accesses(loop.body)
            for subscript, extent in zip(each.subscripts, each.variable.shape, strict=True)
            if loop.variable in walk.names(subscript)
        ]
        wanted = min(
            (max(n / shares, TINY / 2) if names & found.keys() else n for n, names in walked),
            default=_SHORT_LOOP,
        )
        for name in sorted(length.names() & open_names, key=lambda n: n in loop.stop.names())[-1:]:
            missing = int(wanted) * loop.step - typical(length, sizes, known)
            found[name] = missing // slope if (slope := length.slope(name)) else int(wanted)
        open_names -= length.names()
    return found


def _paths(
    block: Block, outer: tuple[Loop | DataLoop, ...], repeats: bool
) -> Iterator[tuple[tuple[Loop | DataLoop, ...], bool]]:
    for node in block:
        if isinstance(node, Loop | DataLoop):
            yield from _paths(node.body, (*outer, replace(node, body=())), repeats)
        elif inner := walk.blocks(node):
            for side in inner:
                yield from _paths(
                    side, outer, repeats or (isinstance(node, While) and node.repeats)
                )
        else:
            yield outer, repeats
