"""The options `time` and `space`: a hierarchy of the user's choosing, if it is legal.

It assumes nothing of the functions: the checker decides.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from polyopt.base.errors import ScheduleError
from polyopt.base.options import Options
from polyopt.nest.affine import Affine
from polyopt.nest.affine_text import parse_affine
from polyopt.nest.analysis.dependences import Computation, Dependence, prime
from polyopt.nest.analysis.statements import Reference, Statement
from polyopt.nest.ir import Role
from polyopt.nest.printer import expression_text
from polyopt.nest.rewrites.expansion import expand
from polyopt.partitions.lattice.operations import Functions
from polyopt.partitions.layouts.hierarchy import alternating
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.checker import check_step
from polyopt.partitions.plan.plans import Level, Step
from polyopt.partitions.plan.violations import Violation


def impose(computation: Computation, options: Options) -> tuple[Computation, dict[int, Step]]:
    """The hierarchy of each outermost loop that has the variables named, by its index."""
    if options.layout == "blocked":
        raise ScheduleError(
            "the blocked layout makes its own partitions, so `time` and `space` cannot be imposed",
            hint="Leave out `layout`, or steer the blocked layout with `tile`.",
        )
    loops = list(dict.fromkeys(name for s in computation.statements for name in s.variables))
    sizes = [each.name for each in computation.nest.arguments if each.role is Role.SIZE]
    time, space = (
        None if texts is None else [parse_affine(text, loops + sizes) for text in texts]
        for texts in (options.time, options.space)
    )
    named = {name for value in (time or []) + (space or []) for name in value.names()} - set(sizes)
    while True:
        try:
            return computation, _steps(computation, named, time, space or [])
        except Violation as violation:
            broken = violation.dependence
            assert broken is not None
            if broken.variable in computation.private:
                expanded = expand(computation, [broken.variable])
                if len(expanded.private) < len(computation.private):
                    computation = expanded
                    continue
            raise _refusal(broken, time or [], space or []) from None


def _steps(
    computation: Computation, named: set[str], time: list[Affine] | None, space: list[Affine]
) -> dict[int, Step]:
    steps = {}
    for at, cell in enumerate(Cell.whole(computation).by_position(0)):
        if any(named <= set(each.variables) and each.loops for each in cell.statements):
            steps[at] = _hierarchy(cell, time, space)
            check_step(steps[at], cell)
    if not steps:
        listed = ", ".join(f"`{name}`" for name in sorted(named))
        raise ScheduleError(f"no statement is inside loops over all of {listed}")
    return steps


def _hierarchy(cell: Cell, time: list[Affine] | None, space: list[Affine]) -> Step:
    def in_space(inner: Cell) -> Step:
        return _levels(inner, "space", [everywhere(cell, value) for value in space], alternating)

    if time is not None:
        return _levels(cell, "time", [everywhere(cell, value) for value in time], in_space)
    # Without `time`, keep the time levels that the compiler would put before its own space level.
    chosen: list[Functions] = []
    step = alternating(cell)
    while isinstance(step, Level) and step.kind == "time":
        chosen.append(step.functions)
        step = step.inner
    return _levels(cell, "time", chosen, in_space)


def everywhere(cell: Cell, value: Affine) -> Functions:
    """The function for every statement.

    One that is outside a loop named takes that loop's first value, or its last if it comes after.
    """
    functions = {}
    for statement in cell.statements:
        own = value
        for other in cell.statements:
            depth = statement.shared_depth(other)
            after = statement.position[depth] > other.position[depth]
            for loop in reversed(other.loops[depth:]):
                if loop.variable not in statement.variables:
                    own = own.substitute({loop.variable: loop.stop if after else loop.start})
        functions[statement] = own
    return functions


def _levels(
    cell: Cell, kind: str, functions: Sequence[Functions], plan_inner: Callable[[Cell], Step]
) -> Step:
    if not functions:
        return plan_inner(cell)
    level = cell.level(functions[0], lambda inner: _levels(inner, kind, functions[1:], plan_inner))
    return replace(level, kind="space" if kind == "space" else "time")


def _refusal(broken: Dependence, time: list[Affine], space: list[Affine]) -> ScheduleError:
    source, sink = broken.source, broken.sink
    loops = [*source.variables, *map(prime, sink.variables)]
    subscripts = [value for value in broken.source_reference.element if value is not None]
    sizes = {name for value in subscripts + time + space for name in value.names()}
    first = broken.pairs.witness([*loops, *sorted(sizes - set(loops))])
    second = first | {name: first[prime(name)] for name in sink.variables}

    element = broken.variable.name
    if broken.variable.shape:
        known = zip(broken.source_reference.element, broken.sink_reference.element, strict=True)
        places = (
            a.evaluate(first) if a is not None else b.evaluate(second) if b is not None else "?"
            for a, b in known
        )
        element += f"[{', '.join(map(str, places))}]"

    def describe(statement: Statement, reference: Reference, values: dict[str, int]) -> str:
        span = reference.access.span
        text = f"`{span.text if span else expression_text(reference.access)}`"
        line = f" on line {span.line}" if span else ""
        at = ", ".join(f"{name}={values[name]}" for name in statement.variables)
        return f"{text}{line} {reference.use.value}s it at ({at})"

    asked = [f"{n}={list(map(str, v))}" for n, v in (("time", time), ("space", space)) if v]
    in_order = all(
        not value.names() <= first.keys() & second.keys()
        or value.evaluate(first) == value.evaluate(second)
        for value in time
    )
    outcome = "at once, on different processors" if in_order and space else "in the wrong order"
    given = ", ".join(f"{name}={value}" for name, value in first.items() if name not in loops)
    return ScheduleError(
        f"{' with '.join(asked)} breaks {broken.kind.phrase} on `{element}`: "
        f"{describe(source, broken.source_reference, first)}, and then "
        f"{describe(sink, broken.sink_reference, second)}"
        f"{f', for {given}' if given else ''}. They would run {outcome}",
        broken.sink_reference.access.span,
    )
