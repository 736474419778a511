"""How each operand reaches each operation.

It is passed on from wherever that version was last in use nearby, which pipelines a read along its
reuse direction. What no tap serves waits in a queue, which is filled from the input stream or
straight from the result's element.

Each tap is checked against the trace at every operation that it serves. That assumes that a
statement has at most one operation in each element and cycle.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polyopt.nest import walk
from polyopt.nest.affine import Condition
from polyopt.nest.ir import Assign, Expr
from polyopt.partitions.hardware.instances import Flags, Numbers
from polyopt.partitions.hardware.limits import Unbuildable
from polyopt.partitions.hardware.placement import Placement
from polyopt.partitions.hardware.rules import decide
from polyopt.partitions.hardware.signals import Signal
from polyopt.partitions.hardware.taps import Holders, Tap
from polyopt.partitions.hardware.trace import NO_VERSION, Trace
from polyopt.partitions.lattice import linear

_SAMPLES = 8
# A tap of so few words is worth having for one operation. A longer one must serve a share of them.
_CHEAP_WORDS, _FAIR_SHARE = 4, 3


class Formula(NamedTuple):
    """A value that no data go into, worked out from the reader's loop variables.

    Its affine parts must fit the control logic. Larger values wait in the queue as constants.
    """

    value: Expr


@dataclass(frozen=True)
class Queue:
    """The element's own words, in the order in which it takes them."""


Source = Tap | Formula | Queue


@dataclass(frozen=True, eq=False)
class Route:
    """The first rule that holds names an operation's source. `chosen` has its position for each."""

    operand: Signal
    rules: tuple[tuple[Condition, Source], ...]
    chosen: Numbers


class Router:
    def __init__(self, placement: Placement, trace: Trace, holders: Holders) -> None:
        self._placement, self._trace, self._holders = placement, trace, holders

    def route(self, operand: Signal) -> Route:
        instances = self._placement.statements[operand.statement].instances
        is_idle = self._trace.versions[operand] == NO_VERSION
        served: dict[Source, Flags] = {
            formula: own
            for formula, own in self._formulas(operand)
            if instances.are_small(instances.control_in([formula.value]))
        }
        left = ~np.any([is_idle, *served.values()], axis=0)
        for broadcasts in (False, True):
            left = self._add_taps(operand, served, left, broadcasts)
        in_time = self._is_made_earlier(operand)
        if (left & ~in_time).any():
            raise Unbuildable(f"within a cycle, {operand.statement.name} needs a later statement")
        wires: dict[Source, Flags] = {
            k: v for k, v in served.items() if isinstance(k, Tap) and k.store.is_wire
        }
        # If the taps serve no tidy sets of operations, all that can wait does so in the queue.
        served[Queue()], wires[Queue()] = left, in_time
        for sources in (served, wires):
            if found := decide(instances, [each | is_idle for each in sources.values()]):
                rules = tuple((test, list(sources)[at]) for test, at in found)
                holds = [instances.where(test) for test, _ in rules]
                return Route(operand, rules, np.argmax(holds, axis=0))
        raise Unbuildable(f"the operands of {operand.statement.name} follow no pattern")

    def _formulas(self, operand: Signal) -> Iterator[tuple[Formula, Flags]]:
        versions, subscripts = self._trace.versions[operand], walk.affine_subscripts(operand.access)
        for signal in self._trace.signals:
            statement, node = signal.statement, signal.statement.node
            is_source = signal.is_result and signal.access.variable == operand.access.variable
            if not is_source or statement in self._placement.statements:
                continue
            assert isinstance(node, Assign)
            span = self._trace.span_of(signal)
            if not (served := (versions >= span.start) & (versions < span.stop)).any():
                continue
            theirs = {name: f"{name} there" for name in statement.variables}
            pairs = zip(walk.affine_subscripts(signal.access) or (), subscripts or (), strict=True)
            zeros = [written.substitute(theirs) - read for written, read in pairs]
            if not walk.names(node.value) & theirs.keys():
                yield Formula(node.value), served
            elif solved := linear.solve(zeros, list(theirs.values())):
                values = {name: solved[other] for name, other in theirs.items()}
                formula = Formula(walk.substitute_expression(node.value, values))
                yield formula, served & self._is_direct(operand, signal)

    def _is_direct(self, operand: Signal, result: Signal) -> Flags:
        """The operations that read the very element that was written, and not a copy of it."""
        span, versions = self._trace.span_of(result), self._trace.versions[operand]
        written = self._trace.elements[result][np.clip(versions - span.start, 0, len(span) - 1)]
        direct: Flags = written == self._trace.elements[operand]
        return direct

    def _add_taps(
        self, operand: Signal, served: dict[Source, Flags], left: Flags, broadcasts: bool
    ) -> Flags:
        """Adds the tap that serves the most operations, for as long as one is worth its words."""
        known: dict[Tap, Flags] = {}

        def gain(tap: Tap) -> tuple[int, int, int]:
            new, words = (
                int(np.count_nonzero(known[tap] & left)),
                tap.store.words(self._placement.clock),
            )
            is_worth_it = words <= _CHEAP_WORDS or new * _FAIR_SHARE >= len(waiting)
            return new * (1 + (words <= _CHEAP_WORDS)) * is_worth_it, -words, -any(tap.hop)

        while len(waiting := np.flatnonzero(left)):
            # The seed is fixed, so the same nest always gives the same design.
            picks = np.random.default_rng(0).choice(waiting, min(_SAMPLES, len(waiting)), False)
            for operation in {*picks.tolist(), int(waiting[-1])}:
                for tap in self._holders.nearby(operand, operation):
                    if tap not in known and tap.is_broadcast == broadcasts:
                        known[tap] = self._holders.serves(tap, operand)
            best = max(known, key=gain, default=None)
            if best is None or gain(best)[0] <= 0:
                break
            served[best], left = known[best], left & ~known[best]
        return left

    def _is_made_earlier(self, operand: Signal) -> Flags:
        """The operations whose operand is there to be had before their cycle."""
        versions = self._trace.versions[operand]
        cycles = self._placement.statements[operand.statement].cycles
        earlier = np.ones(len(versions), np.bool)
        for signal in (each for each in self._holders.signals if each.is_result):
            span = self._trace.span_of(signal)
            own = (versions >= span.start) & (versions < span.stop)
            made = self._placement.statements[signal.statement].cycles[versions[own] - span.start]
            earlier[own] = made < cycles[own]
        return earlier
