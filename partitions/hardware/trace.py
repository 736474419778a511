"""Which value each read sees, when the operations run in their cycles.

A *version* is a number for one value: an element as it was given, or one operation's result.
Hardware passes versions about, and never overwrites one that is still needed.

It assumes that the cycles keep the dependences, and that an operation reads all its operands before
it writes. Within one statement elements go by their spelling, so two names for one are refused.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.nest import walk
from polyopt.nest.analysis.dependences import Computation
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Access, Assign, Role, Variable
from polyopt.partitions.hardware.instances import Instances, Numbers
from polyopt.partitions.hardware.placement import Placement
from polyopt.partitions.hardware.signals import Signal, signals_of

NO_VERSION = -1


class Word(NamedTuple):
    """An element of an argument or a result, by its position in row-major order."""

    variable: Variable
    position: int


class Made(NamedTuple):
    signal: Signal
    operation: int


class Trace:
    """`versions` has each signal's in each operation, and `outputs` those left at the end."""

    def __init__(
        self,
        computation: Computation,
        instances: Mapping[Statement, Instances],
        placement: Placement,
        sizes: Mapping[str, int],
    ) -> None:
        self._instances, self._sizes, nest = instances, sizes, computation.nest
        self.signals = [each for s in instances if instances[s].count for each in signals_of(s)]
        self._origins: list[Variable | Signal] = [*nest.arguments]
        self._origins += [each for each in self.signals if each.is_result]
        self._firsts = [0, *itertools.accumulate(map(self._count, self._origins))]
        self.versions: dict[Signal, Numbers] = {}

        self.elements = elements = {each: self._elements(each) for each in self.signals}
        _require_apart(elements)
        ranks, by_variable = _ranks(instances, placement), defaultdict(list)
        for each in self.signals:
            by_variable[each.access.variable].append(each)
        outputs = {v: self._follow(v, own, elements, ranks) for v, own in by_variable.items()}

        same = self._copies(placement)
        self.versions = {each: same[versions] for each, versions in self.versions.items()}
        self.outputs = {
            Word(variable, position): int(same[version])
            for variable in (*nest.arguments, *nest.variables)
            if variable.role in (Role.ARGUMENT, Role.RESULT) and variable in outputs
            for position, version in outputs[variable]
        }

    def origin(self, version: int) -> Word | Made:
        at = bisect.bisect(self._firsts, version) - 1
        origin, number = self._origins[at], version - self._firsts[at]
        return Made(origin, number) if isinstance(origin, Signal) else Word(origin, number)

    def span_of(self, origin: Variable | Signal) -> range:
        at = self._origins.index(origin)
        return range(self._firsts[at], self._firsts[at + 1])

    def shape(self, variable: Variable) -> tuple[int, ...]:
        return tuple(max(extent.evaluate(self._sizes), 0) for extent in variable.shape)

    def _count(self, origin: Variable | Signal) -> int:
        if isinstance(origin, Signal):
            return self._instances[origin.statement].count
        return math.prod(self.shape(origin))

    def _elements(self, signal: Signal) -> Numbers:
        """By their position in the variable, and -1 where the signal is not reached."""
        instances, access = self._instances[signal.statement], signal.access
        position = np.zeros(instances.count, np.int64)
        subscripts = walk.affine_subscripts(access) or ()
        for subscript, extent in zip(subscripts, self.shape(access.variable), strict=True):
            position = position * extent + instances.values(subscript)
        return np.where(instances.where(signal.reach), position, -1)

    def _follow(
        self,
        variable: Variable,
        signals: list[Signal],
        elements: Mapping[Signal, Numbers],
        ranks: Mapping[Statement, Numbers],
    ) -> list[tuple[int, int]]:
        """Gives each read the write before it. Returns each element's last write, in order."""
        element = np.concatenate([elements[each] for each in signals])
        moment = np.concatenate([2 * ranks[each.statement] + each.is_result for each in signals])
        made = np.concatenate(
            [
                np.array(self.span_of(each)) if each.is_result else np.full_like(elements[each], -1)
                for each in signals
            ]
        )
        order = np.lexsort((moment, element))
        element, made = element[order], made[order]
        latest = np.maximum.accumulate(np.where(made >= 0, np.arange(len(made)), 0))
        is_written = (made[latest] >= 0) & (element[latest] == element)
        is_given = variable.role is Role.ARGUMENT
        given = self.span_of(variable).start + element if is_given else NO_VERSION
        seen = np.empty_like(made)
        seen[order] = np.where(element < 0, NO_VERSION, np.where(is_written, made[latest], given))
        cuts = np.cumsum([len(elements[each]) for each in signals])[:-1]
        self.versions.update(zip(signals, np.split(seen, cuts), strict=True))
        is_last = np.append(element[1:] != element[:-1], True) & is_written & (element >= 0)
        return list(zip(element[is_last].tolist(), made[latest][is_last].tolist(), strict=True))

    def _copies(self, placement: Placement) -> _Same:
        """A copy that no element runs is only another name for its operand."""
        same = _Same(
            self._firsts[-1], self._firsts[sum(isinstance(o, Variable) for o in self._origins)]
        )
        for signal in self.signals:
            node = signal.statement.node
            is_copy = isinstance(node, Assign) and isinstance(node.value, Access)
            if signal.is_result and is_copy and signal.statement not in placement.statements:
                assert isinstance(node, Assign) and isinstance(node.value, Access)
                own = (
                    s for s in self.signals if s.statement is signal.statement and not s.is_result
                )
                operand = next(own, None)
                source = (
                    self.span_of(node.value.variable).start
                    if operand is None
                    else self.versions[operand]
                )
                same.rename(self.span_of(signal), source)
        return same


class _Same:
    """Maps each version to the one that it is a copy of."""

    def __init__(self, count: int, first_made: int) -> None:
        self._first = first_made
        self._made = np.arange(first_made, count + 1)

    def rename(self, versions: range, sources: Numbers | int) -> None:
        self._made[versions.start - self._first : versions.stop - self._first] = sources
        while ((further := self[self._made]) != self._made).any():
            self._made = further

    def __getitem__(self, versions: Numbers | int) -> Numbers:
        made = np.maximum(np.asarray(versions) - self._first, 0)
        return np.where(np.asarray(versions) >= self._first, self._made[made], versions)


def _ranks(
    instances: Mapping[Statement, Instances], placement: Placement
) -> dict[Statement, Numbers]:
    """The order of all operations: by outermost loop, by cycle, and then as in the source."""
    depth, keys = max(len(each.order) for each in instances), []
    for statement, own in instances.items():
        columns = [own.values(each) for each in statement.order]
        placed, zeros = placement.statements.get(statement), np.zeros(own.count, np.int64)
        columns.insert(1, placed.cycles if placed else zeros)
        keys.append(np.stack(columns + [zeros] * (depth + 1 - len(columns))))
    ranks = np.argsort(np.lexsort(np.concatenate(keys, axis=1)[::-1]))
    cuts = np.cumsum([each.count for each in instances.values()])[:-1]
    return dict(zip(instances, np.split(ranks, cuts), strict=True))


def _require_apart(elements: Mapping[Signal, Numbers]) -> None:
    """An operation takes all its operands at once, so none may be one that it has just written."""
    for statement, own in itertools.groupby(elements, lambda signal: signal.statement):
        if sum(isinstance(each, Assign) for each in walk.nodes((statement.node,))) == 1:
            continue
        for a, b in itertools.combinations(own, 2):
            is_alias = (
                b.is_result and a.access != b.access and a.access.variable == b.access.variable
            )
            if is_alias and ((elements[a] == elements[b]) & (elements[a] >= 0)).any():
                raise SpecError(
                    "in hardware, the assignments under one condition cannot name one element in "
                    "two ways",
                    b.access.span or statement.span,
                    "Put the condition in a variable, and test it for each assignment.",
                )
