"""Where a plan keeps each iteration's copy of a private array to itself, so that one will do."""

from __future__ import annotations

from polyopt.nest.ir import Variable
from polyopt.partitions.plan.plans import Level, Series, Step


def private_arrays(step: Step) -> list[Variable]:
    used = (each.variable for statement in step.statements for each in statement.references)
    return [each for each in dict.fromkeys(used) if each.copies]


def homes(array: Variable, step: Step) -> tuple[Level, ...] | None:
    """The outer levels in each of whose cells one copy lives, from its first use to its last."""
    users = [s for s in step.statements if any(r.variable == array for r in s.references)]
    pending = set(users[0].variables[: array.copies])
    inner = {name for each in users for name in each.variables[array.copies :]}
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
    return tuple(found)
