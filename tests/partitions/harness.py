"""Runs the compiler's stages on a plain function, and holds their results against Python."""

import copy
import warnings
from dataclasses import replace

import numpy as np

import polyopt
from polyopt.api.kernel import dispatcher_of
from polyopt.base.errors import ScheduleError, SpecError
from polyopt.base.machine import Machine
from polyopt.base.options import Options
from polyopt.frontend.limits import is_wrap
from polyopt.nest.analysis import bounds
from polyopt.nest.analysis.dependences import analyse
from polyopt.nest.rewrites.temporaries import substitute_temporaries
from polyopt.passes import cpu
from polyopt.passes.nests import schedule
from polyopt.runtime import host
from tests.frontend.python.harness import outcome
from tests.programs.interpreter import interpreted

# Plans are asserted for one machine, whatever the host is.
AVX2 = Machine("x86_64-unknown-linux-gnu", "haswell", "+avx2,+fma", 32, 16, False)


def nest_of(function, *args):
    """The nest that a call compiles, which knows the axis along which each array is contiguous."""
    dispatcher = dispatcher_of(polyopt.kernel(function))
    return dispatcher.nest(dispatcher.describe(args))


def computation_of(function, *args, reassociate=True):
    nest = bounds.without_assumed_checks(nest_of(function, *args))
    return analyse(substitute_temporaries(nest), reassociate)


def plan_of(function, *args, **options):
    return scheduled(function, *args, **options).plan


def scheduled(function, *args, **options):
    return schedule(nest_of(function, *args), Options().updated(options), cpu.backend(AVX2))


def runnable(cpu):
    """The processor if the host can run its code, and otherwise the host."""
    try:
        host.require_runnable(host.machine(cpu))
    except ScheduleError:
        return None
    return cpu


def assert_same(expected, found, tolerance=0.0, context=""):
    """Compares two outcomes: exceptions by their type, and arrays whole."""
    if isinstance(expected, Exception) or isinstance(found, Exception):
        assert type(found) is type(expected), f"{found!r}, not {expected!r}\n{context}"
    elif isinstance(expected, tuple):
        for left, right in zip(expected, found, strict=True):
            assert_same(left, right, tolerance, context)
    elif expected is not None:
        expected, found = np.asarray(expected), np.asarray(found)
        if tolerance and expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, rtol=tolerance, err_msg=context)
        else:
            np.testing.assert_array_equal(found, expected, err_msg=context)


def assert_agrees(function, candidate, args, tolerance=0.0, context=""):
    assert_same(outcome(function, args), outcome(candidate, args), tolerance, context)


def after(function, args):
    """Copies of the arguments, as a call leaves them."""
    args = copy.deepcopy(args)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        function(*args)
    return args


def check_program(program):
    """Compiles a generated program, and also interprets its plan in another legal order."""
    function = program.function()
    options = program.options | {"cpu": runnable(program.options["cpu"])}
    kernel = polyopt.kernel(function, **options)
    try:
        plan = scheduled(function, *program.arguments(5), **options)
    except ScheduleError:
        if "time" not in options:
            raise
        return check_program(replace(program, options={"cpu": None, "reassociate": False}))
    scrambled = interpreted(plan.nest)
    for n in program.sizes:
        args = program.arguments(n)
        expected = outcome(function, args)
        if not program.tolerance and options.get("reassociate", True) and has_rounded(expected):
            continue
        candidates = [kernel]
        if n <= 9 and not isinstance(expected, Exception):
            candidates.append(scrambled)
        for candidate in candidates:
            found = outcome(candidate, args)
            # A limit of polyopt's may stop a run, but nothing may be wrong.
            if not (isinstance(found, SpecError) or has_wrapped(found)):
                assert_same(expected, found, program.tolerance, f"{candidate}, n = {n}\n{program}")
    return plan


def has_wrapped(found):
    """Compiled code stops where Python goes on with an integer that has wrapped unasked."""
    return isinstance(found, OverflowError) and (is_wrap(found) or "between" in str(found))


def has_rounded(result):
    if isinstance(result, tuple):
        return any(map(has_rounded, result))
    values = np.asarray(result)
    return values.dtype.kind == "f" and np.any(np.isfinite(values) & (np.abs(values) > 2**40))
