"""Where a traced run keeps what it sees: the shadows of variables, and the table of dependences.

Time is a count of operations. An element's shadow has its last write, and for each read in the
source the last one, and the first since that write in the current run of each loop around it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polyopt.nest.ir import Nest
from polyopt.profiling.findings import Proofs
from polyopt.profiling.outline import Outline, Site
from polyopt.runtime.jit.loading import Binary
from polyopt.runtime.records import Record

SITE_BITS = 16  # the low bits of a write's stamp, whose others are its time
TOLD_APART = 3  # the loops inside the one that carries a dependence for which it has a direction
DIRECTIONS = "=<>"


class Tally(Record):
    """The counts for each loop, summed over its runs."""

    iterations: int
    longest: int  # the most iterations of one run
    dependent: int  # the iterations that read what an earlier one wrote
    work: int
    path: int
    busy: int  # the time that epochs of speculation take if they cost nothing
    spawns: int
    commits: int
    squashes: int


class Row(NamedTuple):
    """An anti dependence is `exposed` if the value that was read came from before the loop."""

    kind: str
    source: Site
    sink: Site
    exposed: bool = False


@dataclass(frozen=True)
class Shadow:
    """Of a variable, or of arguments that overlap. A cell stands for `grain` bytes."""

    names: tuple[str, ...]
    grain: int
    writes: tuple[Site, ...]
    reads: tuple[Site, ...]  # those that a later statement may overwrite

    @property
    def write_depth(self) -> int:
        return max(len(site.path) for site in self.writes)

    @property
    def read_depth(self) -> int:
        return max((len(site.path) for site in self.reads), default=0)

    def counter(self, level: int) -> int:
        return 1 + level

    def ready(self, level: int) -> int:
        """When the write would happen if all iterations of that loop started at once."""
        return 1 + self.write_depth + level

    @property
    def first_reader(self) -> int:
        return 1 + 2 * self.write_depth

    def earliest(self, level: int) -> int:
        """Within a reader's words, a time, followed by the counters from that level inwards."""
        return 1 + sum(1 + self.read_depth - outer for outer in range(level))

    @property
    def reader_width(self) -> int:
        return self.earliest(self.read_depth)

    @property
    def width(self) -> int:
        return self.first_reader + len(self.reads) * self.reader_width


def ways(depth: int) -> int:
    """The direction vectors for each carrying loop, of a sink this deep."""
    count: int = len(DIRECTIONS) ** min(max(depth - 1, 0), TOLD_APART)
    return count


def columns(depth: int) -> int:
    """The first column is for a dependence that no loop carries."""
    return 1 + depth * ways(depth)


class Tables:
    """A sink has a row for each write to its shadow, and if it writes, two for each read."""

    def __init__(self, outline: Outline, overlaps: Sequence[tuple[str, ...]]) -> None:
        self.outline = outline
        self.shadows = tuple(_shadows(outline, overlaps))
        self.shadow_of = {name: each for each in self.shadows for name in each.names}
        self.starts: dict[Site, int] = {}
        self.entries = 0
        for site in outline.sites:
            if shadow := self.shadow_of.get(site.variable):
                self.starts[site] = self.entries
                rows = len(shadow.writes) + 2 * len(shadow.reads) * site.writes
                self.entries += rows * columns(len(site.path))
        self.depth = max(map(len, outline.loops), default=0)
        rank = max((len(each.shape) for each in outline.variables.values()), default=0)
        # The time, the source's counter in the carrying loop, the sink's counters, its subscripts.
        self.witness_width = 2 + self.depth + rank

    def row(self, sink: Site, number: int) -> Row:
        shadow = self.shadow_of[sink.variable]
        if number < len(shadow.writes):
            return Row("output" if sink.writes else "flow", shadow.writes[number], sink)
        reader, exposed = divmod(number - len(shadow.writes), 2)
        return Row("anti", shadow.reads[reader], sink, bool(exposed))


def _shadows(outline: Outline, overlaps: Sequence[tuple[str, ...]]) -> Iterator[Shadow]:
    shared = {name for group in overlaps for name in group}
    for names in (*overlaps, *((name,) for name in outline.variables if name not in shared)):
        sites = [site for site in outline.sites if site.variable in names]
        if writes := tuple(site for site in sites if site.writes):
            reads = tuple(site for site in sites if not site.writes and outline.sites[site])
            grain = min(outline.variables[name].type.size for name in names)
            yield Shadow(names, grain, writes, reads)


class Traceable(NamedTuple):
    """A nest's traced build, as the cache keeps it."""

    nest: Nest
    tables: Tables
    proofs: Proofs
    binary: Binary
