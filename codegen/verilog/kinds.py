"""The kinds of element in a design, and the names by which modules know their values."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from polyopt.codegen.verilog.text import Names
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Condition
from polyopt.nest.analysis.statements import Statement
from polyopt.nest.ir import Variable
from polyopt.partitions.hardware.design import Design
from polyopt.partitions.hardware.routing import Queue, Source
from polyopt.partitions.hardware.signals import Signal
from polyopt.partitions.hardware.taps import Keeping, Store, Tap

AXES = "XY"


@dataclass(frozen=True)
class Kind:
    """The elements that run the same statements. It has only the rules that some of them use."""

    module: str
    members: frozenset[int]
    statements: tuple[Statement, ...]
    rules: dict[Signal, list[tuple[Condition, Source]]]
    stores: tuple[Store, ...]
    exports: tuple[Store, ...]
    fixed: tuple[Variable, ...]

    @property
    def links(self) -> list[Tap]:
        sources = (source for own in self.rules.values() for _, source in own)
        return list(dict.fromkeys(s for s in sources if isinstance(s, Tap) and any(s.hop)))

    @property
    def queued(self) -> list[Signal]:
        return [operand for operand, own in self.rules.items() if any(s == Queue() for _, s in own)]


def kinds_of(design: Design, stem: str) -> list[Kind]:
    runs: dict[int, list[Statement]] = defaultdict(list)
    for statement in dict.fromkeys(each.statement for each in design.holders.signals):
        for element in np.unique(design.placement.statements[statement].elements).tolist():
            runs[element].append(statement)
    members = defaultdict(set)
    for element, statements in sorted(runs.items()):
        members[tuple(statements)].add(element)
    numbers = range(len(members)) if len(members) > 1 else [""]
    return [
        _kind(design, f"{stem}_element{number}", frozenset(own), statements)
        for number, (statements, own) in zip(numbers, members.items(), strict=True)
    ]


def _kind(
    design: Design, module: str, members: frozenset[int], statements: tuple[Statement, ...]
) -> Kind:
    rules = {}
    for operand, route in design.routes.items():
        if operand.statement in statements:
            is_own = np.isin(design.placement.statements[operand.statement].elements, [*members])
            is_own &= design.trace.versions[operand] >= 0
            used = {*route.chosen[is_own].tolist()}
            # An operation with no version still takes its turn at a queue.
            has_queue = any((operand, each) in design.queues for each in members)
            own = [
                r for n, r in enumerate(route.rules) if n in used or (has_queue and r[1] == Queue())
            ]
            rules[operand] = [*own[:-1], *((TRUE, source) for _, source in own[-1:])]

    def in_order(stores: set[Store]) -> tuple[Store, ...]:
        signals, ways = design.holders.signals, list(Keeping)
        return tuple(sorted(stores, key=lambda s: (signals.index(s[0]), ways.index(s[1]), s[2])))

    exports = {store for element, store in design.exported if element in members}
    read = {access.variable for access in walk.block_accesses(tuple(s.node for s in statements))}
    fixed = tuple(each for each in design.fixed if each in read)
    stores = in_order({each.store for each in design.uses if each.source in members})
    return Kind(module, members, statements, rules, stores, in_order(exports), fixed)


class Vocabulary:
    """One name for each signal, store, link and table, which is the same in every module."""

    def __init__(self, design: Design) -> None:
        self.names = Names()
        self._known: dict[object, str] = {}
        for _, own in itertools.groupby(
            design.holders.signals, lambda s: (s.statement, s.is_result)
        ):
            for at, each in enumerate(own):
                role = f"out{at or ''}" if each.is_result else f"in{at}"
                parts = each.statement.name.lower(), each.access.variable.name, role
                self._known[each] = self.names.fresh(*parts)

    def of(self, thing: Signal | Store | Tap | Variable) -> str:
        if thing not in self._known:
            self._known[thing] = self._name(thing)
        return self._known[thing]

    def queue(self, operand: Signal) -> tuple[str, str]:
        """The word at its head, and the signal that takes that word."""
        head, take = ((operand, each) for each in ("queued", "take"))
        for key in (head, take):
            if key not in self._known:
                self._known[key] = self.names.fresh(self.of(operand), key[1])
        return self._known[head], self._known[take]

    def _name(self, thing: Signal | Store | Tap | Variable) -> str:
        match thing:
            case Tap(store, hop) if any(hop):
                sides = (
                    f"{axis.lower()}{'m' if step > 0 else 'p'}"
                    for axis, step in zip(AXES, hop, strict=False)
                    if step
                )
                return self.names.fresh(self.of(store), "from", "".join(sides))
            case Tap(store):
                return self.of(store)
            case Store(signal, keeping, amount) if not thing.is_wire:
                ending = {
                    Keeping.DELAYED: f"d{amount}",
                    Keeping.HELD: "held",
                    Keeping.ROW_END: "row end",
                    Keeping.ROW: f"row {'m' if amount > 0 else 'p'}{abs(amount)}"
                    if amount
                    else "row",
                }
                return self.names.fresh(self.of(signal), ending[keeping])
            case Store(signal):
                return self.of(signal)
        assert isinstance(thing, Variable)
        return self.names.fresh("given", thing.name)
