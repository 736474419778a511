"""The controller's counters, which scan the time hierarchy one cell in each cycle."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polyopt.nest.affine import Affine
from polyopt.nest.points import Points
from polyopt.partitions.hardware.instances import Instances, Numbers
from polyopt.partitions.hardware.limits import MOST_CYCLES, Unbuildable


def time_name(level: int) -> str:
    return f"time.{level}"


class Counter(NamedTuple):
    """Its bounds are functions of the counters before it. It always takes its first value."""

    first: Affine
    last: Affine


@dataclass(frozen=True, eq=False)
class Clock:
    """A *row* is one sweep of the last counter. `times` has each counter's value in each cycle."""

    counters: tuple[Counter, ...]
    times: tuple[Numbers, ...]
    rows: Numbers  # of each cycle
    starts: tuple[Numbers, ...]  # for each counter, where each of its sweeps begins among them all
    firsts: tuple[Numbers, ...]

    @classmethod
    def over(cls, busy: Points, levels: int, sizes: Mapping[str, int]) -> Clock:
        """`busy` are the times at which something runs."""
        names = [time_name(level) for level in range(levels)]
        cells, rows = Instances(1, {}, sizes), np.zeros(1, np.int64)
        counters, starts, firsts = [], [], []
        for level, name in enumerate(names):
            counter = Counter(busy.least(name, names[level:]), busy.greatest(name, names[level:]))
            first = cells.values(counter.first)
            trips = np.maximum(cells.values(counter.last) - first + 1, 1)
            if trips.sum() > MOST_CYCLES:
                raise Unbuildable(f"it takes more than {MOST_CYCLES:,} cycles")
            rows, start = np.repeat(np.arange(cells.count), trips), np.cumsum(trips) - trips
            own = first[rows] + np.arange(len(rows)) - start[rows]
            cells = Instances(len(rows), {**cells.only(rows).loops, name: own}, sizes)
            counters.append(counter)
            starts.append(start)
            firsts.append(first)
        return cls(tuple(counters), tuple(cells.loops.values()), rows, tuple(starts), tuple(firsts))

    @property
    def cycles(self) -> int:
        return len(self.rows)

    @property
    def row_span(self) -> range:
        """The values of the last counter."""
        return range(int(self.times[-1].min()), int(self.times[-1].max()) + 1)

    def cycle_of(self, times: Sequence[Numbers]) -> Numbers:
        cell = np.zeros(len(times[0]), np.int64)
        for time, start, first in zip(times, self.starts, self.firsts, strict=True):
            cell = start[cell] + time - first[cell]
        return cell

    def row_start(self, cycles: Numbers) -> Numbers:
        return self.starts[-1][self.rows[cycles]]

    def in_row_before(self, cycles: Numbers, offset: int) -> Numbers:
        """The cycle of the row before in which the last counter was so much less, or else -1."""
        row = self.rows[cycles] - 1
        found = self.starts[-1][row] + self.times[-1][cycles] - offset - self.firsts[-1][row]
        is_there = (row >= 0) & (found >= self.starts[-1][row]) & (found < self.row_start(cycles))
        return np.where(is_there, found, -1)
