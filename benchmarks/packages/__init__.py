"""The jitted functions with loops of five packages, as they are: how many compile, and how fast."""

import contextlib
import copy
import inspect
import io
import sys
import warnings
from collections import Counter

import numba

import polyopt
from benchmarks.figures import Figures
from benchmarks.packages import finding
from benchmarks.packages.checking import difference
from benchmarks.packages.drivers import DRIVERS
from benchmarks.packages.enlarging import enlarged
from benchmarks.packages.finding import CALLED, GUESSED, Jitted, Overdue, in_python, limited
from benchmarks.packages.guessing import candidates, guess
from benchmarks.timing import THREADS, Tool, compare, our_kernels, table
from polyopt.api.kernel import dispatcher_of

TYPED = "Guessed types"
_DRIVER_SECONDS = 3
_SAMPLED = 40  # in a small run, one function in so many is timed


def record():
    """The functions, each with the arguments of a call if one could be made."""
    with in_python(), contextlib.redirect_stdout(io.StringIO()):
        finding.import_all()
        for call in (call for driver in DRIVERS for call in driver()):
            with contextlib.suppress(Exception, Overdue), limited(_DRIVER_SECONDS):
                call()
        Jitted.source = GUESSED
        for each in finding.with_loops():
            if Jitted.found[each.name].arguments is None:
                guess(each)
    return finding.with_loops()


def translate(function):
    """Raises what stands in the way. A function that never ran gets the likeliest types."""
    args, kwargs = function.arguments or ((), next(candidates(function)))
    dispatcher, values = dispatcher_of(polyopt.kernel(function)).prepare(args, kwargs)
    return dispatcher.nest(dispatcher.describe(values))


def compiles(function):
    """It must also be right, if it can be called."""
    try:
        translate(function)
        if function.arguments is None:
            polyopt.kernel(function).emit("llvm", **next(candidates(function)))
        elif wrong := difference(polyopt.kernel(function), function.arguments):
            raise SystemExit(f"{function.name}: {wrong}")
    except (polyopt.SpecError, OverflowError):  # also a limit that only the run has met
        return False
    return True


def times(function, rounds):
    """Numba has the options that the package gives it. polyopt goes first, as it tests bounds."""
    args, kwargs = enlarged(function.py_func, function.arguments)
    bound = inspect.signature(function.py_func).bind(*args, **kwargs)
    kernel = polyopt.kernel(function)

    def numbas(value):
        is_arrays = isinstance(value, list) and value and hasattr(value[0], "shape")
        return numba.typed.List(value) if is_arrays else value

    def for_numba():
        return list(map(numbas, copy.deepcopy(bound.args)))

    found = compare(our_kernels(kernel), lambda: copy.deepcopy(bound.args), rounds, 0)
    peer = Tool("Numba", THREADS if function.targetoptions.get("parallel") else 1)
    with contextlib.suppress(numba.core.errors.NumbaError, TypeError):  # it refuses a guess
        return found | compare({peer: function.dispatcher}, for_numba, rounds, 0)
    return None


def shares(functions, compiled):
    def row(label, chosen):
        count = sum(each in compiled for each in chosen)
        return label, len(chosen), count, f"{count / max(len(chosen), 1):.0%}"

    packages = sorted(Counter(each.package for each in functions))
    rows = [row(name, [x for x in functions if x.package == name]) for name in packages]
    for origin in CALLED, GUESSED, TYPED:
        rows.append(row(origin, [x for x in functions if (x.origin or TYPED) == origin]))
    return table(["Functions", "Found", "Compile", "Share"], [*rows, row("All", functions)])


def run(small):
    warnings.simplefilter("ignore")
    numba.set_num_threads(min(THREADS, numba.config.NUMBA_NUM_THREADS))
    functions = record()[:: _SAMPLED // 4 if small else 1]
    compiled = [each for each in functions if compiles(each)]
    checked = [each for each in compiled if each.arguments]
    yield shares(functions, compiled)
    yield f"All {len(checked)} that compile and can be called agree with the plain function."
    rows = {}
    for each in checked[:: 4 if small else 1]:
        print(each.name, file=sys.stderr)
        if found := times(each, 1 if small else 5):
            rows[f"`{each.package}` `{each.__name__}`"] = found
    yield Figures("Function", rows, f"{len(rows)} jitted functions of five packages", folded=True)
