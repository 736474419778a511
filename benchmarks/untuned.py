"""The nests in nests/ordinary.py and arrays.py, against Numba and plain loops."""

import numpy as np
from numba.core.errors import NumbaError

import polyopt
from benchmarks.compilers import NUMBA, jitted
from benchmarks.figures import Figures
from benchmarks.nests import arrays, ordinary
from benchmarks.timing import (
    OURS,
    Tool,
    compare,
    copies,
    milliseconds,
    our_kernels,
    race,
    table,
)

CPYTHON = Tool("Python")  # for a nest that Numba refuses


def python_row(function, arguments, rounds):
    contenders = our_kernels(polyopt.kernel(function))
    try:
        contenders[NUMBA] = jitted(function, arguments)
    except NumbaError:
        if function in ordinary.BY_LOOPS:
            contenders[NUMBA] = jitted(ordinary.BY_LOOPS[function], arguments)
        else:
            contenders[CPYTHON] = function
    return compare(contenders, copies(arguments), rounds, 1e-4)


def loops_row(function, arguments, rounds):
    """The times of the nest and of its plain loops, and the first over the second."""
    plain = polyopt.kernel(ordinary.BY_LOOPS[function])
    codes = [np.frombuffer(x.encode("latin-1"), np.uint8) for x in arguments if isinstance(x, str)]
    cells = []
    for tool, kernel in our_kernels(polyopt.kernel(function)).items():
        loops = plain.options(threads=tool.threads)
        contenders = {tool: kernel, "loops": lambda *given, loops=loops: loops(*codes or given)}
        own, other = race(contenders, copies(arguments), rounds).values()
        cells += milliseconds(own), milliseconds(other), f"{own / other:.2f}"
    return f"`{function.__name__}`", *cells


def run(small):
    rounds = 1 if small else 5
    for module, title in (ordinary, "ordinary Python"), (arrays, "NumPy's style"):
        rows = {
            f"`{f.__name__}`": python_row(f, make(), rounds) for f, make in module.CASES.items()
        }
        yield Figures("Nest", rows, f"{len(rows)} nests in {title}")
    columns = ("As written", "Plain loops", "Time over the loops'")
    yield table(
        ["Nest", *(f"{each} ({tool.threads})" for tool in OURS for each in columns)],
        [loops_row(each, ordinary.CASES[each](), rounds) for each in ordinary.BY_LOOPS],
    )
