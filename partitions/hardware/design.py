"""A whole design: its elements, what each keeps, the links among them, and what it all costs."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from polyopt.base.errors import ScheduleError
from polyopt.base.locks import cached_property
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.hardware.instances import Instances
from polyopt.partitions.hardware.limits import MOST_TABLE_WORDS, MOST_WORDS, Unbuildable
from polyopt.partitions.hardware.placement import place
from polyopt.partitions.hardware.routing import Queue, Route, Router
from polyopt.partitions.hardware.schedules import Schedule
from polyopt.partitions.hardware.signals import Signal, is_fixed
from polyopt.partitions.hardware.taps import Holders, Keeping, Store, Tap
from polyopt.partitions.hardware.trace import NO_VERSION, Made, Trace, Word


class Link(NamedTuple):
    """From one element to another, by their positions. `store` is what the first one sends."""

    source: int
    target: int
    store: Store


def bits_of(scalar: Scalar) -> int:
    return 1 if scalar is Scalar.BOOL else 8 * scalar.size


class Design:
    """`taps` has the elements that use each tap of each operand, and `queues` their versions."""

    def __init__(
        self,
        computation: Computation,
        schedules: Sequence[Schedule],
        instances: Mapping[Statement, Instances],
        sizes: Mapping[str, int],
    ) -> None:
        self.nest, self.sizes, self.instances = computation.nest, sizes, instances
        self.placement = place(schedules, instances, sizes)
        self.trace = Trace(computation, instances, self.placement, sizes)
        if not self.trace.outputs:
            raise ScheduleError(f"at these sizes `{self.nest.name}` has no results")
        self.holders = Holders(self.placement, self.trace)
        router = Router(self.placement, self.trace, self.holders)
        self.routes = {s: router.route(s) for s in self.holders.signals if not s.is_result}
        self.taps: dict[tuple[Signal, Tap], set[int]] = defaultdict(set)
        self.queues: dict[tuple[Signal, int], list[int]] = defaultdict(list)
        for route in self.routes.values():
            self._follow(route)
        if sum(map(len, self.queues.values())) > MOST_WORDS:
            raise Unbuildable(f"more than {MOST_WORDS:,} words would wait in queues")

        read = (a for s in self.placement.statements for a in walk.block_accesses((s.node,)))
        self.fixed = list(dict.fromkeys(each.variable for each in read if is_fixed(each)))
        for each in self.fixed:
            if math.prod(self.trace.shape(each)) > MOST_TABLE_WORDS:
                raise ScheduleError(
                    f"`{each.name}` is read at subscripts that depend on the data, so in hardware "
                    f"it can have at most {MOST_TABLE_WORDS:,} elements"
                )

    def _follow(self, route: Route) -> None:
        operand, placed = route.operand, self.placement.statements[route.operand.statement]
        versions = self.trace.versions[operand]
        queued = np.isin(route.chosen, [n for n, (_, s) in enumerate(route.rules) if s == Queue()])
        for at in np.flatnonzero(queued)[np.argsort(placed.cycles[queued])].tolist():
            self.queues[operand, int(placed.elements[at])].append(int(versions[at]))
        for number, (_, source) in enumerate(route.rules):
            users = placed.elements[(route.chosen == number) & (versions != NO_VERSION)]
            if isinstance(source, Tap):
                self.taps[operand, source].update(np.unique(users).tolist())

    @cached_property
    def inputs(self) -> list[Word]:
        """What is loaded, in order: the elements of each argument that anything needs."""
        versions = {v for each in self.queues.values() for v in each} | {
            *self.trace.outputs.values()
        }
        versions |= {version for each in self.fixed for version in self.trace.span_of(each)}
        origins = map(self.trace.origin, sorted(versions - {NO_VERSION}))
        return [each for each in origins if isinstance(each, Word)]

    def maker(self, version: int) -> tuple[Signal, int, int] | None:
        """The result, element and cycle in which a version is computed, if it is in any."""
        made = None if version == NO_VERSION else self.trace.origin(version)
        if not isinstance(made, Made) or made.signal.statement not in self.placement.statements:
            return None
        placed = self.placement.statements[made.signal.statement]
        return made.signal, int(placed.elements[made.operation]), int(placed.cycles[made.operation])

    @cached_property
    def uses(self) -> set[Link]:
        """Every store that some element draws on, its own included."""
        found = {
            Link(int(self.holders.behind(tap.hop)[user]), user, tap.store)
            for (_, tap), users in self.taps.items()
            for user in users
        }
        for (_, user), versions in self.queues.items():
            makers = filter(None, map(self.maker, versions))
            found |= {Link(at, user, Store(signal, Keeping.DELAYED)) for signal, at, _ in makers}
        return found

    @cached_property
    def exported(self) -> set[tuple[int, Store]]:
        """The stores that leave their elements: by a link, or for a queue or the results."""
        versions = [*self.trace.outputs.values(), *(v for own in self.queues.values() for v in own)]
        makers = filter(None, map(self.maker, versions))
        captured = {(element, Store(signal, Keeping.DELAYED)) for signal, element, _ in makers}
        return captured | {(each.source, each.store) for each in self.links}

    @property
    def links(self) -> list[Link]:
        return [each for each in self.uses if each.source != each.target]

    @cached_property
    def longest_link(self) -> int:
        """In elements along either axis. A broadcast counts as one link, as long as its line."""
        elements = self.placement.elements
        ends = ((elements[each.source], elements[each.target]) for each in self.links)
        spans = (_span([a.place, b.place]) for a, b in ends if a.array == b.array)
        return max((*spans, *self._broadcasts()), default=0)

    @property
    def is_systolic(self) -> bool:
        """Whether every link joins neighbours and takes time."""
        return self.longest_link <= 1 and not any(self._broadcasts())

    def _broadcasts(self) -> Iterator[int]:
        """How far apart the elements are that get one value at once, or that each load it."""
        places = [each.place for each in self.placement.elements]
        for operand, route in self.routes.items():
            placed, versions = (
                self.placement.statements[operand.statement],
                self.trace.versions[operand],
            )
            lines = [
                n for n, (_, s) in enumerate(route.rules) if isinstance(s, Tap) and s.is_broadcast
            ]
            wired = np.isin(route.chosen, lines) & (versions != NO_VERSION)
            moments = zip(versions[wired].tolist(), placed.cycles[wired].tolist(), strict=True)
            yield max(Counter(moments).values(), default=0)
        loaders = defaultdict(list)
        for (operand, element), queued in self.queues.items():
            for version in queued:
                if version != NO_VERSION and isinstance(self.trace.origin(version), Word):
                    loaders[operand, version].append(places[element])
        yield from map(_span, loaders.values())

    @cached_property
    def memory_bits(self) -> int:
        """Of data, in stores, queues, tables and the results that wait to be unloaded."""
        kept: dict[tuple[int, Signal, object], int] = defaultdict(int)
        for element, _, store in self.uses:
            (signal, keeping, _), count = store, store.words(self.placement.clock)
            # Delays share one shift register, and a row's end is taken from the latest value.
            kind = Keeping.HELD if keeping is Keeping.ROW_END else keeping
            key = element, signal, (kind, store.banks) if kind is Keeping.ROW else kind
            kept[key] = max(kept[key], count)
        words = [(signal.access.variable, count) for (_, signal, _), count in kept.items()]
        words += [(operand.access.variable, len(own)) for (operand, _), own in self.queues.items()]
        words += [(each, len(self.trace.span_of(each))) for each in self.fixed]
        words += [(each.variable, 1) for each in self.trace.outputs]
        return sum(bits_of(variable.type) * count for variable, count in words)


def _span(places: Sequence[tuple[int, ...]]) -> int:
    return max((max(axis) - min(axis) for axis in zip(*places, strict=True)), default=0)
