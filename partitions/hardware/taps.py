"""Taps: the ways in which an element can keep a signal for itself or a neighbour to use later."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from polyopt.partitions.hardware.clock import Clock
from polyopt.partitions.hardware.instances import Flags, Numbers
from polyopt.partitions.hardware.placement import Placement
from polyopt.partitions.hardware.signals import Signal
from polyopt.partitions.hardware.trace import NO_VERSION, Trace


class Keeping(Enum):
    DELAYED = "delayed"  # by so many cycles, in a shift register; by none, it is a wire
    HELD = "held"  # its latest value
    ROW_END = "from the end of the row before"
    ROW = "from the row before"  # in a memory, by the last counter less so much


class Store(NamedTuple):
    signal: Signal
    keeping: Keeping
    amount: int = 0

    @property
    def is_wire(self) -> bool:
        return self.keeping is Keeping.DELAYED and not self.amount

    @property
    def banks(self) -> int:
        """A slot of the row before that this row has already reached needs a second memory."""
        return 1 + (self.amount > 0)

    def words(self, clock: Clock) -> int:
        sizes = {Keeping.DELAYED: self.amount, Keeping.ROW: self.banks * len(clock.row_span)}
        return sizes.get(self.keeping, 1 + (self.keeping is Keeping.ROW_END))


class Tap(NamedTuple):
    """The store of the element whose place is this one's less `hop`."""

    store: Store
    hop: tuple[int, ...]

    @property
    def is_broadcast(self) -> bool:
        return self.store.is_wire and any(self.hop)


class Holders:
    """Knows where and when each version is in some element's hands."""

    def __init__(self, placement: Placement, trace: Trace) -> None:
        self._placement, self._trace, self._clock = placement, trace, placement.clock
        self.signals = [each for each in trace.signals if each.statement in placement.statements]
        self._position = {element: at for at, element in enumerate(placement.elements)}
        self._neighbours: dict[tuple[int, ...], Numbers] = {}
        # Each statement's operations in the order of their elements, and then of their cycles.
        self._sorted = {}
        for statement, placed in placement.statements.items():
            order = np.argsort(keys := placed.elements * self._clock.cycles + placed.cycles)
            self._sorted[statement] = keys[order], order
        self._by_version = {each: np.argsort(trace.versions[each]) for each in self.signals}

    def behind(self, hop: tuple[int, ...]) -> Numbers:
        """For each element, the one that a hop comes from, or else -1."""
        if hop not in self._neighbours:
            places = (
                (array, tuple(a - b for a, b in zip(place, hop, strict=False)))
                for array, place in self._placement.elements
            )
            self._neighbours[hop] = np.array([self._position.get(each, -1) for each in places])  # type: ignore[call-overload]
        return self._neighbours[hop]

    def serves(self, tap: Tap, operand: Signal) -> Flags:
        """The operations for which the tap has the right version."""
        (signal, keeping, amount), clock = tap.store, self._clock
        placed = self._placement.statements[operand.statement]
        if keeping is Keeping.ROW:
            latest = clock.in_row_before(placed.cycles, amount)
        elif keeping is Keeping.ROW_END:
            latest = clock.row_start(placed.cycles) - 1
        else:
            latest = placed.cycles - (amount if keeping is Keeping.DELAYED else 1)
        element = self.behind(tap.hop)[placed.elements]
        keys, order = self._sorted[signal.statement]
        wanted = element * clock.cycles + latest
        at = np.searchsorted(keys, wanted, side="right") - 1
        is_kept = keeping in (Keeping.HELD, Keeping.ROW_END)
        is_there = keys[at] // clock.cycles == element if is_kept else keys[at] == wanted
        is_right = self._trace.versions[signal][order[at]] == self._trace.versions[operand]
        served: Flags = is_there & is_right & (at >= 0) & (latest >= 0) & (element >= 0)
        return served

    def nearby(self, operand: Signal, operation: int) -> Iterator[Tap]:
        """Taps on the element and its neighbours that may serve one operation."""
        placement, version = self._placement, self._trace.versions[operand][operation]
        reader = placement.statements[operand.statement]
        cycle, here = int(reader.cycles[operation]), placement.elements[reader.elements[operation]]
        for signal in self.signals if version != NO_VERSION else ():
            versions, order = self._trace.versions[signal], self._by_version[signal]
            first, stop = np.searchsorted(versions, [version, version + 1], sorter=order)
            holder, own = placement.statements[signal.statement], order[first:stop]
            own = own[holder.cycles[own] <= cycle]
            seen: dict[int, int] = {}
            for at in own[np.argsort(-holder.cycles[own])].tolist():
                there = placement.elements[element := int(holder.elements[at])]
                hop = tuple(a - b for a, b in zip(here.place, there.place, strict=False))
                seen[element] = seen.get(element, 0) + 1
                is_near = there.array == here.array and max(map(abs, hop), default=0) <= 1
                if is_near and seen[element] <= 2:
                    taps = self._taps(signal, hop, int(holder.cycles[at]), cycle)
                    yield from (each for each in taps if self._is_acyclic(each, operand))

    def _taps(self, signal: Signal, hop: tuple[int, ...], then: int, now: int) -> Iterator[Tap]:
        clock = self._clock
        yield Tap(Store(signal, Keeping.DELAYED, now - then), hop)
        if then < now:
            yield Tap(Store(signal, Keeping.HELD), hop)
        if clock.rows[then] < clock.rows[now]:
            yield Tap(Store(signal, Keeping.ROW_END), hop)
        if clock.rows[then] + 1 == clock.rows[now]:
            offset = int(clock.times[-1][now] - clock.times[-1][then])
            yield Tap(Store(signal, Keeping.ROW, offset), hop)

    def _is_acyclic(self, tap: Tap, operand: Signal) -> bool:
        """A wire leads to a later signal of its element, or to the same one of a later element."""
        signal = tap.store.signal
        if not tap.store.is_wire:
            return True
        if signal is operand:
            return tap.hop > (0,) * len(tap.hop)
        return not tap.is_broadcast and self.signals.index(signal) < self.signals.index(operand)
