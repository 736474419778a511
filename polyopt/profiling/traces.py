"""The memory that a traced run writes into, and what is read from it afterwards."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from polyopt.base.speculation import Speculation
from polyopt.profiling.outline import Branch, Path, Site
from polyopt.profiling.tables import DIRECTIONS, TOLD_APART, Shadow, Tables, Tally, columns, ways
from polyopt.runtime import memory, records

Array = NDArray[Any]
Element = tuple[str, tuple[int, ...]]

_MOST_HUGE = 128 << 20  # bytes; huge pages are quick to fill, but waste a sparse shadow


class Edge(NamedTuple):
    """`direction` has a sign for each loop around both ends: how the source's turn compares."""

    kind: str
    source: Site
    sink: Site
    direction: str

    @property
    def level(self) -> int:
        """That of the loop that carries it, or else the number of loops around both ends."""
        return len(self.direction) - len(self.direction.lstrip("="))


class Witness(NamedTuple):
    """One instance of an edge."""

    time: int
    source_counter: int  # of the loop that carries it
    counters: tuple[int, ...]  # the sink's
    subscripts: tuple[int, ...]


class Sighting(NamedTuple):
    edge: Edge
    exposed: bool
    times: int
    witness: Witness


@dataclass(frozen=True)
class Trace:
    sightings: Sequence[Sighting]
    tallies: Mapping[Path, Tally]
    taken: frozenset[tuple[Branch, bool]]

    @property
    def operations(self) -> int:
        return sum(each.work for path, each in self.tallies.items() if len(path) == 1)


class Recording:
    """For one run on these arrays. Edges on the `watched` element have their last as witness."""

    def __init__(
        self,
        tables: Tables,
        arrays: Mapping[str, Array],
        sizes: Mapping[str, int],
        speculation: Speculation,
        watched: Element | None = None,
    ) -> None:
        self._tables, self._arrays, self._sizes = tables, arrays, sizes
        outline = tables.outline
        self._tallies = np.zeros((len(outline.loops), records.words(Tally)), np.int64)
        self._taken = np.zeros((len(outline.branches), 2), np.int64)
        self._counts = _zeros(tables.entries)
        self._witnesses = _zeros(tables.entries * tables.witness_width)
        self._shadows: list[Array] = []
        shadow_slots, watched_cell = [], -1
        for number, shadow in enumerate(tables.shadows):
            cells, origins = self._extent(shadow)
            self._shadows.append(_zeros(cells * shadow.width))
            shadow_slots += [self._shadows[-1].ctypes.data, *origins.values()]
            if watched and watched[0] in origins:
                cell = origins[watched[0]] + self._offset(shadow, *watched)
                watched_cell = cell * len(tables.shadows) + number
        slots = [
            *(self._tallies.ctypes.data, self._taken.ctypes.data),
            *(speculation.cores, speculation.task),
            *(self._counts.ctypes.data, self._witnesses.ctypes.data, watched_cell),
            *shadow_slots,
        ]
        self.parameters = struct.pack(f"={len(slots)}q", *slots)

    def trace(self) -> Trace:
        outline = self._tables.outline
        tallies = {
            path: Tally(*words)
            for path, words in zip(outline.loops, self._tallies.tolist(), strict=True)
        }
        taken = ((outline.branches[at], bool(side)) for at, side in np.argwhere(self._taken))
        return Trace(list(self._sightings()), tallies, frozenset(taken))

    def _extent(self, shadow: Shadow) -> tuple[int, dict[str, int]]:
        """The number of cells, and that of each variable's first element."""
        if shadow.names[0] not in self._arrays:
            return math.prod(self._shape(shadow.names[0])), {shadow.names[0]: 0}
        views = {name: self._arrays[name] for name in shadow.names}
        lows, highs = zip(*map(byte_bounds, views.values()), strict=True)
        origins = {n: (view.ctypes.data - min(lows)) // shadow.grain for n, view in views.items()}
        return (max(highs) - min(lows)) // shadow.grain, origins

    def _shape(self, name: str) -> list[int]:
        shape = self._tables.outline.variables[name].shape
        return [max(extent.evaluate(self._sizes), 0) for extent in shape]

    def _offset(self, shadow: Shadow, name: str, subscripts: tuple[int, ...]) -> int:
        if name not in self._arrays:
            return int(np.ravel_multi_index(subscripts, self._shape(name)))
        return int(np.dot(subscripts, self._arrays[name].strides)) // shadow.grain

    def _sightings(self) -> Iterator[Sighting]:
        tables = self._tables
        sinks, starts = list(tables.starts), list(tables.starts.values())
        witnesses = self._witnesses.reshape(-1, tables.witness_width)
        for entry in np.flatnonzero(self._counts).tolist():
            sink = sinks[np.searchsorted(starts, entry, side="right") - 1]
            number, column = divmod(entry - tables.starts[sink], columns(len(sink.path)))
            row = tables.row(sink, number)
            time, source_counter, *words = witnesses[entry].tolist()
            rank = len(tables.outline.variables[sink.variable].shape)
            counters, subscripts = words[: len(sink.path)], words[tables.depth :][:rank]
            yield Sighting(
                Edge(row.kind, row.source, sink, _direction(row.source.path, sink.path, column)),
                row.exposed,
                int(self._counts[entry]),
                Witness(time, source_counter, tuple(counters), tuple(subscripts)),
            )


def _direction(source: Path, sink: Path, column: int) -> str:
    shared = sum(source[: at + 1] == sink[: at + 1] for at in range(min(len(source), len(sink))))
    if not column:
        return "=" * shared
    level, code = divmod(column - 1, ways(len(sink)))
    base = len(DIRECTIONS)
    inner = "".join(DIRECTIONS[code // base**place % base] for place in range(TOLD_APART))
    return f"{'=' * level}<{inner}".ljust(shared, "*")[:shared]


def _zeros(count: int) -> Array:
    is_small = 8 * count <= _MOST_HUGE
    return np.frombuffer(memory.zeros(8 * count, is_small, sparse=not is_small), np.int64)
