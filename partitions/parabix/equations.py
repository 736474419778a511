"""Lines as equations between bit streams.

Each line makes a new version of its row: its value where it runs, and the version before elsewhere.
A read takes the version that is current at its moment, advanced by its distance.

A stream means nothing where its line does not run. Integers in arrays are taken to be bytes or
truth values, which each call checks, and a carried one to stay among the values found by induction.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Mapping

import numpy as np

from polyopt.base.scalars import Scalar
from polyopt.dataflow.bits.algebra import advance
from polyopt.dataflow.bits.ir import Algebra, Bits
from polyopt.nest.affine import Affine, Choice, Condition, affine, equal
from polyopt.nest.ir import Role
from polyopt.partitions.parabix import values
from polyopt.partitions.parabix.axis import Axis
from polyopt.partitions.parabix.lines import FLOAT, Line, Misfit, Origin, Read, Row, Unrolled
from polyopt.partitions.parabix.sources import Sources, period_of
from polyopt.partitions.parabix.terms import ITERATION, Kind, Term, in_iteration, reachable
from polyopt.partitions.parabix.values import Byte, Case, NotBoolean, Value
from polyopt.partitions.parabix.wiring import POSITION, Track

LONGEST_DISTANCE = 1 << 20
_NEARBY = 4096  # reads of an argument that lie this close share one track
_MOST_WEIGHTS = 16
_HEAVIEST = 1 << 20
_MOST_STATES = 64


class _MoreStates(Exception):
    """A carried scalar takes values that had no stream."""

    def __init__(self, row: Row, numbers: frozenset[int]) -> None:
        self.row, self.numbers = row, numbers


class _NoText(Exception):
    """The nest does not fit if the array holds bytes."""

    def __init__(self, array: str, misfit: Misfit) -> None:
        self.array, self.misfit = array, misfit


def formulate(algebra: Algebra, unrolled: Unrolled, axis: Axis) -> Equations:
    """An array of integers is a text, unless the nest is Boolean only if it holds 0 and 1.

    A carried integer is a flag, or else has a stream for each value that it can reach.
    """
    binary: dict[str, Misfit] = {}
    states: dict[Row, frozenset[int]] = {}
    while True:
        try:
            return Equations(algebra, unrolled, axis, binary, states)
        except _MoreStates as more:
            states[more.row] = more.numbers
        except _NoText as error:
            binary[error.array] = error.misfit
            states.clear()


class Equations:
    def __init__(
        self,
        algebra: Algebra,
        unrolled: Unrolled,
        axis: Axis,
        binary: Mapping[str, Misfit],
        states: Mapping[Row, frozenset[int]],
    ) -> None:
        self._algebra = algebra
        self._axis = axis
        self.binary = binary  # each with what is wrong if it holds more
        self._origins = unrolled.origins
        self._versions: dict[tuple[Row, int], Bits] = {}
        self._unknowns: dict[tuple[Row, int], Bits] = {}
        self._lowered: dict[Affine, dict[Term, Value]] = {}
        self._leads: dict[tuple[Track, int], int] = {}
        self._bytes: dict[Row, list[Case] | None] = {}
        self._consulted: set[Row] = set()
        self._states = {
            row: {number: algebra.variable() for number in sorted(numbers)}
            for row, numbers in states.items()
            if len(numbers) <= _MOST_STATES
        }
        self._unbounded = states.keys() - self._states.keys()
        self.definitions: dict[Bits, Bits] = {}
        self.sources = Sources(algebra, unrolled.terms)
        self.reach = 0  # the longest distance
        self.distances: dict[Origin, set[int]] = {}
        self.tallies: dict[Line, dict[int, Bits]] = {}  # the marks that count for each weight

        lines = sorted(unrolled.lines, key=lambda line: (line.moment[0], line.moment[2]))
        for line in lines:
            self._survey(line)
        tallies = set(unrolled.tallies)
        for line in lines:
            if line not in tallies:
                self._write(line)
        for line in unrolled.tallies:
            self._tally(line)
        self.definitions |= {x: self._versions[key] for key, x in self._unknowns.items()}
        self.outputs = [  # each with its final value, and where that is to be stored
            (
                row,
                self._version(row, len(row.writers)),
                algebra.union(self._mask(line.domain, line) for line in row.writers),
            )
            for row in unrolled.outputs
        ]

    def track(self, row: Row) -> Track:
        offset, pairs = self._axis.offsets[row], zip(row.start, row.direction, strict=True)
        start = tuple(affine(x - offset * step) for x, step in pairs)
        return Track(row.variable.name, start, row.direction)

    def _survey(self, line: Line) -> None:
        """An argument is loaded at the furthest position that is read, and advanced from there."""
        for leaf in line.leaves():
            if leaf.kind is Kind.INPUT:
                group, lead = self._input(leaf, line)
                self._leads[group] = max(lead, self._leads.get(group, lead))
            else:
                self._consulted.add(leaf.data.row)
        if line.guard.kind is not Kind.NUMBER:
            self._consulted.add(line.row)

    def _write(self, line: Line) -> None:
        row, number = line.row, line.row.version(line.moment)
        if self._delayed(row) is not None:
            return
        try:
            if self._enumerated(line):
                return
            value, guard = (self._flag(each, line) for each in (line.value, line.guard))
        except NotBoolean as error:
            why = "is given other values than 0 and 1"
            if row in self._unbounded:
                why = f"is carried along the stream, and may take over {_MOST_STATES} values"
            misfit = line.origin.misfit(why)
            raise (misfit if error.array is None else _NoText(error.array, misfit)) from None
        if number or (
            row.variable.role is Role.ARGUMENT and row.direction and row in self._consulted
        ):
            runs = self._mask(line.domain, line) & guard
            value = values.select(runs, value, self._version(row, number, line.origin))
        self._versions[row, number + 1] = value

    def _enumerated(self, line: Line) -> bool:
        """Whether the line sets a scalar with a few states, whose streams it then defines."""
        row = line.row
        if row.direction or not row.variable.type.is_integer or row in self._unbounded:
            return False
        found = values.histogram(self._algebra, self._value(line.value, line), line.value)
        states = self._states.get(row, {})
        if not found.keys() <= set(states or (0, 1)):
            raise _MoreStates(row, frozenset((*found, *states)))
        for number, unknown in states.items():
            self.definitions[unknown] = found.get(number, self._algebra.zeros)
        return bool(states)

    def _delayed(self, row: Row) -> list[Case] | None:
        """The value of a scalar that only keeps a byte for later, as in `last = text[p]`."""
        if row not in self._bytes:
            self._bytes[row] = None
            if not row.direction and row.variable.type is not Scalar.BOOL:
                (line,) = row.writers
                if all(x.kind is Kind.INPUT or self._delayed(x.data.row) for x in line.leaves()):
                    with contextlib.suppress(NotBoolean):
                        value = self._value(line.value, line)
                        self._bytes[row] = None if isinstance(value, Bits) else value
        return self._bytes[row]

    def _tally(self, line: Line) -> None:
        if line.value.type.is_float:
            raise line.origin.misfit(FLOAT)
        try:
            found = values.histogram(self._algebra, self._value(line.value, line), line.value)
            found.pop(0, None)
        except NotBoolean:
            found = None
        is_sum = ITERATION in line.coordinate.names()  # or else it fetches one element
        most, heaviest = (_MOST_WEIGHTS, _HEAVIEST) if is_sum else (values.MOST_CASES, math.inf)
        if found is None or len(found) > most or any(abs(x) > heaviest for x in found):
            raise line.origin.misfit("adds up numbers, and not marks")
        domain = self._mask(line.domain, line)
        self.tallies[line] = {weight: marks & domain for weight, marks in found.items()}

    def _version(self, row: Row, number: int, origin: Origin | None = None) -> Bits:
        key = row, number
        if number == 0:
            if origin is None or row.variable.role is not Role.ARGUMENT:
                return self._algebra.zeros
            return self.sources.track(self.track(row), 1, origin)[0]
        if key not in self._unknowns and key not in self._versions:
            self._unknowns[key] = self._algebra.variable()
        return self._unknowns[key] if key in self._unknowns else self._versions[key]

    def _iteration(self, line: Line) -> Affine:
        """The stream loop's variable in terms of the position."""
        return _iteration(line.coordinate, self._axis.offsets[line.row])

    def _mask(self, condition: Condition, line: Line) -> Bits:
        return self.sources.mask(_placed(condition, self._iteration(line)), line.origin)

    def _flag(self, term: Term, line: Line) -> Bits:
        return values.flag(self._algebra, self._value(term, line))

    def _value(self, root: Term, line: Line) -> Value:
        # Lines share a term only if they see it at the same positions.
        is_single = ITERATION not in line.coordinate.names()
        lowered = {} if is_single else self._lowered.setdefault(self._iteration(line), {})

        def is_open(term: Term) -> bool:
            if term not in lowered and term.known and term.type is Scalar.BOOL:
                lowered[term] = self._leaf(term, line)
            return term not in lowered

        for term in reachable([root], is_open):
            operands = [lowered[each] for each in term.operands]
            lowered[term] = (
                values.combine(self._algebra, term, operands)
                if operands
                else self._leaf(term, line)
            )
        return lowered[root]

    def _leaf(self, term: Term, line: Line) -> Value:
        everywhere = self._algebra.ones
        if term.kind is Kind.NUMBER:
            return [Case(everywhere, None, np.array([term.data], term.type.value))]
        if term.known and term.type is Scalar.BOOL:
            return self.sources.switch(term)
        if term.kind is Kind.HOLDS:
            return self._mask(term.data, line)
        if term.kind is Kind.INDEX:
            return self._number(term.data, everywhere, line)
        if term.kind is Kind.COMPUTED:
            read: Read = term.data
            distance = self._noted(self._axis.distance(line, read), read.origin)
            if (cases := self._delayed(read.row)) is not None:
                return [each.advanced(distance) for each in cases]
            if states := self._states.get(read.row):
                return [
                    Case(advance(marks, distance), None, np.array([number], term.type.value))
                    for number, marks in states.items()
                ]
            return advance(
                self._version(read.row, read.row.version(read.moment), read.origin), distance
            )
        origin, (group, lead) = self._origins[term], self._input(term, line)
        if term.type.is_float:
            raise origin.misfit(FLOAT)
        track, furthest = group[0], self._leads.get(group, lead)
        start = (x + furthest * step for x, step in zip(track.start, track.direction, strict=True))
        track, distance = track._replace(start=tuple(start)), self._noted(furthest - lead, origin)
        if term.type is Scalar.BOOL or track.array in self.binary:
            return advance(self.sources.track(track, 1, origin)[0], distance)
        byte = Byte(self.sources.track(track, 8, origin), distance, track.array)
        return [Case(everywhere, byte, np.arange(256).astype(term.type.value))]

    def _number(self, value: Affine, where: Bits, line: Line) -> list[Case]:
        """An affine value that only chooses among constants, such as `int(p > 0)` or `p % 3`."""
        for atom, c in value.terms:
            if isinstance(atom, Choice):
                test, rest = self._mask(atom.condition, line), value - Affine(((atom, c),))
                sides = ((atom.then, test), (atom.otherwise, ~test))
                return [y for x, on in sides for y in self._number(rest + x * c, where & on, line)]
        period = period_of(in_iteration(value, affine(POSITION)))
        if value.names() - {ITERATION} or not period or period > _MOST_STATES:
            raise line.origin.misfit("uses a position or a length as a number")
        return [
            Case(where & self._mask(equal(value, x), line), None, np.array([x], np.int64))
            for x in sorted({value.evaluate({ITERATION: at}) for at in range(period)})
        ]

    def _noted(self, distance: int, origin: Origin) -> int:
        if distance > LONGEST_DISTANCE:
            raise origin.misfit(f"lies over {LONGEST_DISTANCE:,} positions back")
        self.reach = max(self.reach, distance)
        self.distances.setdefault(origin, set()).add(distance)
        return distance

    def _input(self, term: Term, line: Line) -> tuple[tuple[Track, int], int]:
        """A group of nearby reads, and by how many positions this one leads the group's track."""
        name, subscripts = term.data
        placed = [in_iteration(each, self._iteration(line)) for each in subscripts]
        direction = tuple(each.coefficient(POSITION) for each in placed)
        pairs = [(x.substitute({POSITION: 0}), d) for x, d in zip(placed, direction, strict=True)]
        lead = next((x.constant // step for x, step in pairs if step), 0)
        track = Track(name, tuple(x - lead * step for x, step in pairs), direction)
        return (track, round(lead / _NEARBY)), lead


@functools.lru_cache(1024)
def _iteration(coordinate: Affine, offset: int) -> Affine:
    along = affine(POSITION) - offset
    sign = coordinate.coefficient(ITERATION)
    return (along - in_iteration(coordinate, Affine())) * sign if sign else along


@functools.lru_cache(1024)
def _placed(condition: Condition, iteration: Affine) -> Condition:
    return condition.substitute({ITERATION: iteration})
