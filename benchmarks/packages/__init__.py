"""The jitted functions with loops of five packages, as they are: how many compile, and how fast."""

import contextlib
import copy
import inspect
import io
import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor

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
_SMALL_STRIDE = 30  # a small run takes one function in so many
_TIMED_STRIDE = 8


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


def verdict(name):
    """Whether it compiles, which includes being right if it can be called, and else any fault."""
    function = Jitted.found[name]
    try:
        translate(function)
        if function.arguments is None:
            polyopt.kernel(function).emit("llvm", **next(candidates(function)))
            return True, None
        fault = difference(polyopt.kernel(function), function.arguments)
    except (polyopt.SpecError, OverflowError):  # also a stated limit that only the run has met
        return False, None
    except Exception as error:
        fault = type(error).__name__
    return not fault, fault


def times(function, arguments, rounds):
    """Numba has the options that the package gives it. polyopt goes first, as it tests bounds."""
    args, kwargs = arguments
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
        function.dispatcher(*for_numba())  # or else its compiling would be timed
        return found | compare({peer: function.dispatcher}, for_numba, rounds, 0)
    return None


def shares(functions, compiled):
    def row(label, chosen):
        count = sum(each in compiled for each in chosen)
        return label, len(chosen), count, f"{count / max(len(chosen), 1):.0%}"

    packages = sorted({each.package for each in functions})
    rows = [row(name, [x for x in functions if x.package == name]) for name in packages]
    for origin in CALLED, GUESSED, TYPED:
        rows.append(row(origin, [x for x in functions if (x.origin or TYPED) == origin]))
    return table(["Functions", "Found", "Compile", "Share"], [*rows, row("All", functions)])


def run(small):
    warnings.simplefilter("ignore")
    functions = record()[:: _SMALL_STRIDE if small else 1]
    with ProcessPoolExecutor(THREADS, multiprocessing.get_context("fork")) as pool:
        verdicts = list(pool.map(verdict, [each.name for each in functions]))
    faults = {x: fault for x, (_, fault) in zip(functions, verdicts, strict=True) if fault}
    compiled = [x for x, (compiles, _) in zip(functions, verdicts, strict=True) if compiles]
    checked, rows = [each for each in compiled if each.arguments], {}
    numba.set_num_threads(min(THREADS, numba.config.NUMBA_NUM_THREADS))
    for each in checked[::_TIMED_STRIDE]:
        arguments = enlarged(each.py_func, each.arguments)
        try:
            if fault := difference(polyopt.kernel(each), arguments):
                faults[each] = f"{fault}, when larger"
            elif found := times(each, arguments, 1 if small else 5):
                rows[f"{each.package} `{each.__name__}`"] = found
        except (polyopt.SpecError, OverflowError):
            continue
    yield shares(functions, [each for each in compiled if each not in faults])
    agreeing = sum(each not in faults for each in checked)
    wrong = ", ".join(f"`{each.name}` ({fault})" for each, fault in faults.items())
    yield f"{agreeing} were called, and agree with the plain function." + (
        f" These do not, and are not counted: {wrong}." if wrong else ""
    )
    yield Figures("Function", rows, f"{len(rows)} jitted functions of five packages", folded=True)
