"""Where a plan keeps each iteration's copy of a private array to itself, so that one will do."""

from __future__ import annotations

import itertools

from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Variable
from polyopt.partitions.plan.plans import Level, Series, Step, descend
from polyopt.partitions.plan.tiling import Tiling


def private_arrays(step: Step) -> list[Variable]:
    used = (each.variable for statement in step.statements for each in statement.references)
    return [each for each in dict.fromkeys(used) if each.copies]


def uses_of(array: Variable, step: Step) -> list[tuple[Statement, Reference]]:
    return [(s, each) for s in step.statements for each in s.references if each.variable == array]


def homes(array: Variable, step: Step) -> tuple[Level, ...] | None:
    """The outer levels in each of whose cells one copy lives, from its first use to its last."""
    uses = uses_of(array, step)
    users = list(dict.fromkeys(statement for statement, _ in uses))
    copy, *other_copies = {each.element[: array.copies] for _, each in uses}
    if other_copies or None in copy:
        return None
    named = {name for value in copy if value for name in value.names()}
    pending = named.intersection(name for each in users for name in each.variables)
    # A loop over blocks may lie around those that name the copy.
    inner = {
        name
        for each in users
        for name in itertools.takewhile(lambda name: name not in pending, each.variables[::-1])
    }
    found: list[Level] = []
    while pending:
        while isinstance(step, Series):
            step = next(each for each in step.steps if users[0] in each.statements)
        if not isinstance(step, Level) or not step.functions.keys() >= set(users):
            return None
        value, *others = {step.functions[each] for each in users}
        if others or value.names() & inner:
            return None
        pending -= {value.name, (-value).name}
        found.append(step)
        step = step.inner
    tilings = (each for each, _ in descend(step) if isinstance(each, Tiling))
    return None if any(each.on_gpu or array in each.folded for each in tilings) else tuple(found)
