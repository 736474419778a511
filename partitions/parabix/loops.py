"""Which loops run along the stream, which unroll, and so which arguments must be known.

The sizes of the first call only steer the choice. A plan is reused for every call that agrees on
its `Specialisation`, so that must name each size and value which unrolling takes as a constant.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from polyopt.nest import walk
from polyopt.nest.affine import Affine, Extremum, affine
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Const,
    Expr,
    Index,
    Loop,
    Nest,
    Node,
    Role,
    Variable,
)
from polyopt.partitions.parabix.sources import period_of
from polyopt.partitions.parabix.wiring import POSITION

_SHORT = 32  # up to this many iterations, a loop's length does not show that it is the stream
_LONGEST_TABLE = 256
_TOO_LONG_TO_UNROLL = 4096
_NOMINAL = 1 << 30

Path = tuple[Loop, ...]


class Specialisation(NamedTuple):
    """The sizes, and the scalar and array arguments, whose values a plan is compiled for."""

    sizes: tuple[str, ...]
    values: tuple[str, ...]


@dataclass(frozen=True)
class Streaming:
    """One choice of stream loops, which are known by their identities."""

    seed: Loop
    length: int
    loops: frozenset[int]
    axes: frozenset[tuple[Variable, int]]  # those that the stream loops move along
    specialisation: Specialisation
    merit: tuple[int, ...]  # how much it looks like the stream, whatever the sizes


def placed(block: Block, path: Path = ()) -> Iterator[tuple[Node, Path]]:
    """Each node, with the loops around it."""
    for node in block:
        yield node, path
        for inner in walk.blocks(node):
            yield from placed(inner, (*path, node) if isinstance(node, Loop) else path)


def spans(start: Affine, stop: Affine, step: int) -> list[tuple[Affine, Affine]]:
    """Pairs of a first value and a distance, each of which covers a loop with these bounds."""
    sign = 1 if step > 0 else -1
    firsts = _operands(start * sign, "max") if abs(step) == 1 else [start * sign]
    return [(a * sign, b - a) for a in firsts for b in _operands(stop * sign, "min")]


def _operands(value: Affine, kind: str) -> list[Affine]:
    """Expressions of which this is the least, or the greatest."""
    for atom, c in value.terms:
        if isinstance(atom, Extremum) and (atom.kind == kind) == (c > 0):
            rest = value - Affine(((atom, c),))
            return [x for each in atom.operands for x in _operands(rest + each * c, kind)]
    return [value]


def choices(nest: Nest, sizes: Mapping[str, int]) -> list[Streaming]:
    """A choice for each loop, the likeliest first."""
    survey = _Survey(nest, sizes)
    found: dict[frozenset[int], Streaming] = {}
    seeds = [path for path in survey.paths if not only_fills(path[-1])] or survey.paths
    for path in sorted(seeds, key=lambda path: -sum(1 for _ in walk.nodes(path[-1].body))):
        choice = survey.choice(path)
        found.setdefault(choice.loops, choice)
    return sorted(
        found.values(),
        key=lambda each: (each.length * (each.length > _SHORT), each.merit, each.length),
        reverse=True,
    )


def only_fills(loop: Loop) -> bool:
    nodes = (each for each in walk.nodes(loop.body) if not isinstance(each, Loop))
    return all(isinstance(each, Assign) and isinstance(each.value, Const) for each in nodes)


def trips(path: Path, sizes: Mapping[str, int]) -> int:
    """Roughly the most iterations that the innermost loop has."""
    most = 0
    for late in (False, True):
        values, count = dict(sizes), 0
        for loop in path:
            turns = range(loop.start.evaluate(values), loop.stop.evaluate(values), loop.step)
            values[loop.variable], count = turns[-late] if turns else turns.start, len(turns)
        most = max(most, count)
    return most


class _Survey:
    def __init__(self, nest: Nest, sizes: Mapping[str, int]) -> None:
        self._nest = nest
        self._sizes = sizes
        self._written = walk.written(nest.body)
        nodes = list(placed(nest.body))
        self.paths = [(*path, node) for node, path in nodes if isinstance(node, Loop)]
        expressions = [(e, path) for node, path in nodes for e in walk.own_expressions(node)]
        self._accesses: list[tuple[Access, Path]] = [
            (access, path) for expr, path in expressions for access in walk.accesses(expr)
        ]
        bounds = (path[-1].start.names() | path[-1].stop.names() for path in self.paths)
        self._mentioned = frozenset[str]().union(*bounds, *(walk.names(e) for e, _ in expressions))

    def choice(self, seed: Path) -> Streaming:
        long = self._long_sizes(seed[-1])
        nominal = {name: _NOMINAL if name in long else v for name, v in self._sizes.items()}
        streams = [seed]
        while more := self._another(streams, nominal):
            streams.append(more)
        loops = frozenset(id(path[-1]) for path in streams)
        axes = self._axes(loops)
        arrays = {array for array, _ in axes}
        last = sum(d == len(v.shape) - 1 for v, d in axes if v.type.size == 1 or v in self._written)
        long = long.union(*(self._long_sizes(path[-1], long) for path in streams))
        return Streaming(
            seed[-1],
            trips(seed, self._sizes),
            loops,
            axes,
            self._specialisation(loops, axes, long),
            (len(arrays & self._written), last),
        )

    def _long_sizes(self, loop: Loop, known: frozenset[str] = frozenset()) -> frozenset[str]:
        """The sizes that make the loop long."""
        found = set()
        for _, distance in spans(loop.start, loop.stop, loop.step):
            names = [n for n in sorted(distance.names()) if n in self._sizes]
            if growing := [n for n in names if distance.coefficient(n) >= 0]:
                found.add(max(growing, key=lambda n: (n in known, self._sizes[n])))
        return frozenset(found)

    def _axes(self, loops: frozenset[int]) -> frozenset[tuple[Variable, int]]:
        return frozenset(
            (access.variable, axis)
            for access, path in self._accesses
            for moving in [_moving(path, loops)]
            for axis, subscript in enumerate(access.subscripts)
            if _moves(subscript, moving)
        )

    def _another(self, streams: list[Path], nominal: Mapping[str, int]) -> Path | None:
        """A further loop that moves along the same axis of some array, or is as long."""
        loops = frozenset(id(path[-1]) for path in streams)
        around = {id(loop) for path in streams for loop in path}
        free = [
            path
            for path in self.paths
            if id(path[-1]) not in around and loops.isdisjoint(map(id, path))
        ]
        axes = self._axes(loops)
        movers = {
            id(loop)
            for access, path in self._accesses
            for axis, subscript in enumerate(access.subscripts)
            for loop in path
            if (access.variable, axis) in axes and loop.variable in walk.names(subscript)
        }
        as_long = min(_TOO_LONG_TO_UNROLL, max(_LONGEST_TABLE, trips(streams[0], self._sizes) // 2))
        wanted = [x for x in free if id(x[-1]) in movers or trips(x, nominal) > as_long]
        return max(wanted, key=lambda path: (trips(path, nominal), len(path)), default=None)

    def _specialisation(
        self, loops: frozenset[int], axes: frozenset[tuple[Variable, int]], long: frozenset[str]
    ) -> Specialisation:
        fixed = set(self._mentioned - long)
        for path in self.paths:
            loop = path[-1]
            if id(loop) not in loops:
                needs = (d.names() & long for _, d in spans(loop.start, loop.stop, loop.step))
                fixed |= min(needs, key=len)
        streamed, values = {array for array, _ in axes}, set()
        for access, _ in self._accesses:
            array = access.variable
            if array not in streamed or walk.affine_subscripts(access) is None:
                for axis, extent in enumerate(array.shape):
                    if (array, axis) not in axes:
                        fixed |= extent.names()
            if array not in streamed and array.role is Role.ARGUMENT and array not in self._written:
                values.add(array.name)
        return Specialisation(tuple(sorted(fixed & self._sizes.keys())), tuple(sorted(values)))


def _moving(path: Path, loops: frozenset[int]) -> dict[str, Affine]:
    """How the stream loop's variable follows the position, and those of windows that move too."""
    moving: dict[str, Affine] = {}
    for loop in path:
        if id(loop) in loops:
            moving[loop.variable] = affine(POSITION)
        elif moving.keys() & loop.start.names() and moving.keys() & loop.stop.names():
            start, stop = loop.start.substitute(moving), loop.stop.substitute(moving)
            covers = spans(start, stop, loop.step)
            first, _ = min(covers, key=lambda each: POSITION in each[1].names())
            moving[loop.variable] = first + affine(loop.variable)
    return moving


def _moves(subscript: Expr, moving: Mapping[str, Affine]) -> bool:
    """Neither the length of a window does, nor the `p % 2` of rows that take turns."""
    if moving.keys().isdisjoint(walk.names(subscript)):
        return False
    if isinstance(subscript, Index):
        value = subscript.value.substitute(moving)
        return POSITION in value.names() and not period_of(value)
    return not any(x.subscripts and walk.names(x) & moving.keys() for x in walk.accesses(subscript))


def constants(sizes: Mapping[str, int], names: tuple[str, ...]) -> dict[str, Affine]:
    return {name: affine(sizes[name]) for name in names}
