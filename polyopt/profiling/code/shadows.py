"""The code beside each access, which finds its dependences in the shadow and leaves its mark."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.script import Array, Script, Value
from polyopt.profiling.code.timing import Run
from polyopt.profiling.outline import Site
from polyopt.profiling.tables import (
    DIRECTIONS,
    SITE_BITS,
    TOLD_APART,
    Shadow,
    Tables,
    columns,
    ways,
)


@dataclass(frozen=True)
class _Cell:
    """One access to one cell of a shadow."""

    site: Site
    shadow: Shadow
    words: Array
    at: Value
    subscripts: Sequence[Value]
    is_watched: Value

    def __getitem__(self, word: Value | int) -> Value:
        return self.words[self.at + word]

    def __setitem__(self, word: Value | int, value: Value) -> None:
        self.words[self.at + word] = value


class Shadows:
    """A dependence's witness is its first instance, or else its last on the `watched` cell."""

    def __init__(self, script: Script, tables: Tables, clock: Value, runs: Sequence[Run]) -> None:
        self._script, self._tables, self._clock, self._runs = script, tables, clock, runs
        self._counts = script.array("%counts", Scalar.I64)
        self._witnesses = script.array("%witnesses", Scalar.I64)
        self._watched = script.scalar("%watched")
        self._words: dict[str, tuple[int, Array, Value]] = {}
        for number, shadow in enumerate(tables.shadows):
            words = script.array(f"%shadow.{number}", Scalar.I64)
            for name in shadow.names:
                self._words[name] = number, words, script.scalar(f"%origin.{name}")

    def read(self, site: Site, index: Value, subscripts: Sequence[Value], lingers: bool) -> None:
        for cell in self._cells(site, index, subscripts):
            written = self._follow_write(cell)
            for level, run in enumerate(self._runs[: cell.shadow.write_depth]):
                if site.variable not in run.inductions:
                    run.wait(run.carries(written), written, cell[cell.shadow.ready(level)])
            if lingers:
                self._mark_read(cell, written)

    def write(self, site: Site, index: Value, subscripts: Sequence[Value]) -> None:
        for cell in self._cells(site, index, subscripts):
            shadow, written = cell.shadow, self._follow_write(cell)
            if shadow.reads:
                with self._script.for_(0, len(shadow.reads)) as reader:
                    self._follow_reads(cell, reader, written)
            cell[0] = self._clock << SITE_BITS | shadow.writes.index(site)
            for level, run in enumerate(self._runs):
                cell[shadow.counter(level)] = run.counter
                cell[shadow.ready(level)] = run.own_time()

    def _cells(self, site: Site, index: Value, subscripts: Sequence[Value]) -> Iterator[_Cell]:
        shadow = self._tables.shadow_of[site.variable]
        number, words, origin = self._words[site.variable]
        variable = self._tables.outline.variables[site.variable]
        parts = variable.type.size // shadow.grain
        for part in range(parts):
            cell = origin + index * parts + part if variable.shape else index
            is_watched = self._watched.eq(cell * len(self._tables.shadows) + number)
            yield _Cell(site, shadow, words, cell * shadow.width, subscripts, is_watched)

    def _follow_write(self, cell: _Cell) -> Value:
        """Notes the dependence on the last write, and gives its time."""
        shadow, stamp = cell.shadow, cell[0]
        time = stamp >> SITE_BITS
        with self._script.if_(stamp.ne(0)):
            runs = self._runs[: shadow.write_depth]
            counters = [cell[shadow.counter(level)] for level in range(len(runs))]
            column = source = self._script.constant(0)
            for level, run in enumerate(runs):
                carries = run.carries(time)
                column = carries.choose(self._column(level, counters[level:]), column)
                source = carries.choose(counters[level], source)
            row = stamp & (1 << SITE_BITS) - 1 if len(shadow.writes) > 1 else 0
            self._note(cell, row, column, source)
        return time

    def _mark_read(self, cell: _Cell, written: Value) -> None:
        shadow = cell.shadow
        reader = shadow.first_reader + shadow.reads.index(cell.site) * shadow.reader_width
        cell[reader] = self._clock
        for level, run in enumerate(self._runs):
            earliest = reader + shadow.earliest(level)
            with self._script.if_(cell[earliest] < written.max(run.began)):
                cell[earliest] = self._clock
                for offset, inner in enumerate(self._runs[level:], 1):
                    cell[earliest + offset] = inner.counter

    def _follow_reads(self, cell: _Cell, number: Value, written: Value) -> None:
        script, shadow = self._script, cell.shadow
        reader = number * shadow.reader_width + shadow.first_reader
        row = number * 2 + len(shadow.writes)
        runs, last = self._runs[: shadow.read_depth], cell[reader]
        with script.if_(last >= written.max(1)):
            is_carried = script.constant(False, Scalar.BOOL)
            for level, run in enumerate(runs):
                is_carried |= run.carries(last)
                earliest = reader + shadow.earliest(level)
                time = cell[earliest]
                with script.if_(run.carries(time) & (time >= written)):
                    counters = [cell[earliest + 1 + n] for n in range(len(runs) - level)]
                    exposed = (written < run.began).cast(Scalar.I64)
                    column = self._column(level, counters)
                    self._note(cell, row + exposed, column, counters[0])
            with script.if_(~is_carried):
                self._note(cell, row, 0, script.constant(0))

    def _column(self, level: int, counters: Sequence[Value]) -> Value:
        """For a source with these counters, from the carrying loop inwards."""
        column = self._script.constant(1 + level * ways(len(self._runs)))
        inner = zip(counters[1 : 1 + TOLD_APART], self._runs[level + 1 :], strict=False)
        for place, (counter, run) in enumerate(inner):
            earlier = counter < run.counter if run.step > 0 else counter > run.counter
            digit = counter.eq(run.counter).choose(0, earlier.choose(1, 2))
            column += digit * len(DIRECTIONS) ** place
        return column

    def _note(self, cell: _Cell, row: Value | int, column: Value | int, source: Value) -> None:
        script, tables = self._script, self._tables
        entry = script.constant(tables.starts[cell.site]) + row * columns(len(self._runs)) + column
        count = self._counts[entry]
        self._counts[entry] = count + 1
        is_witness = count.eq(0) | cell.is_watched
        with script.code.inside(lambda body: low.If(is_witness.expr, body, seldom=True)):
            at = entry * tables.witness_width
            for word, value in enumerate((self._clock, source, *(r.counter for r in self._runs))):
                self._witnesses[at + word] = value
            for word, value in enumerate(cell.subscripts, 2 + tables.depth):
                self._witnesses[at + word] = value
