"""Holds each stage of a compile against the one before it, and the first against Python."""

import random
from dataclasses import replace
from itertools import pairwise

import numpy as np

from polyopt.api.kernel import dispatcher_of
from polyopt.base.errors import AssumptionError, InternalError, ScheduleError, SpecError
from polyopt.base.machine import GPU, Machine
from polyopt.nest.affine import TRUE
from polyopt.nest.ir import Role, extent_name
from polyopt.passes import cpu, gpu
from polyopt.passes.nests import schedule
from tests.programs.interpreter import interpreted
from tests.programs.trials import (
    Mismatch,
    Unfit,
    difference,
    is_exact,
    is_excused,
    kernel_of,
    oracle,
    outcome,
    passed,
    settings,
)

# Its vectors are so short that small sizes fill several.
_NARROW = Machine("x86_64-unknown-linux-gnu", "x86-64", "", 16, 16, False)
_CHECKED = ("front end", "expectations", "dry run")


def sizes(program):
    """An edge case, then two ordinary ones that cross a few tiny tiles."""
    rng, most = random.Random(program.seed), 7 if program.depth > 2 else 10
    ranges = ((0, 2), (2, 5), (most - 2, most))
    return [(rng.randint(*each), rng.randint(*each)) for each in ranges]


def check_stages(program):
    """Says what ran."""
    with settings(program):
        dispatcher, nest, scheduled = compile_stages(program)
        stages = [("front end", nest), *(scheduled.stages or [("dry run", scheduled.nest)])]
        distinct = [stages[0], *(b for a, b in pairwise(stages) if a[1].body != b[1].body)]
        runners = [
            (name, _runner(program, dispatcher, each, name in _CHECKED)) for name, each in distinct
        ]
        python, tried = oracle(program), 0
        for at, (n, m) in enumerate(sizes(program)):
            args = program.arguments(n, m)
            expected = outcome(python, _copies(args))
            error = _error_at_entry(scheduled, dispatcher.bind(passed(program, args), {}))
            if error not in (None, AssumptionError) and not isinstance(expected, Exception):
                raise Mismatch("bounds", f"{error.__name__} at entry, for n, m = {n, m}")
            if isinstance(expected, IndexError) and not error:
                found = outcome(runners[-1][1], _copies(args))
                if not isinstance(found, Exception):
                    raise Mismatch("bounds", f"no IndexError, for n, m = {n, m}")
            if error or isinstance(expected, Exception) or not is_exact(program, expected):
                continue
            # Agreeing with Python, they agree with each other. Only the middle size runs them all.
            found = [outcome(run, _copies(args)) for _, run in runners[0 if at == 1 else -1 :]]
            if any(difference(expected, each) for each in found):
                _blame(runners, python, args, expected)
            else:
                tried += 1
    if not tried:
        raise Unfit("no size ran")
    is_late = any("budget" in each for each in scheduled.notices)
    return "past the budget" if is_late else f"in the {scheduled.plan.layout} layout"


def compile_stages(program):
    try:
        dispatcher = dispatcher_of(kernel_of(program, target="cpu"))
        values = dispatcher.bind(passed(program, program.arguments(*sizes(program)[1])), {})
        arguments = dispatcher.describe(values)
        nest = replace(dispatcher.nest(arguments), sizes=dispatcher.sizes(arguments))
        backend = gpu.backend(GPU) if "target" in program.options else cpu.backend(_NARROW)
        return dispatcher, nest, schedule(nest, dispatcher.options, backend)
    except SpecError as error:
        raise Unfit(error.message) from None
    except ScheduleError:
        if "time" in program.options:
            raise Unfit("the imposed partition is illegal") from None
        raise
    except InternalError as error:
        raise Mismatch("the compiler's own checks", error) from None


def _runner(program, dispatcher, nest, checked):
    run = interpreted(nest, checked)

    def call(*args):
        values = dispatcher.bind(passed(program, args), {})
        try:
            return run(*values)
        except AssertionError:  # it declines them, and must not have written any yet
            return interpreted(dispatcher.nest(dispatcher.describe(values)), True)(*values)

    return call


def _copies(args):
    return [each.copy() if np.ndim(each) else each for each in args]


def _error_at_entry(scheduled, values):
    """That of the first check which keeps the optimised code from running."""
    known = {}
    for variable, value in zip(scheduled.nest.arguments, values, strict=True):
        if variable.role is Role.SIZE:
            known[variable.name] = int(value)
        known |= {extent_name(variable.name, at): n for at, n in enumerate(np.shape(value))}
    failed = (each for each in scheduled.preconditions if each.violated.substitute(known) == TRUE)
    return next((each.fault.error for each in failed), None)


def _blame(runners, python, args, expected):
    for at, (name, run) in enumerate(runners):
        found = outcome(run, _copies(args))
        if at == 0 and is_excused(found, python, _copies(args)):
            return
        if detail := difference(expected, found):
            raise Mismatch(name, f"{detail}, for n, m = {args[-2:]}")
