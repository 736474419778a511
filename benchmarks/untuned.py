"""The nests in nests/ordinary.py, as they were written, against Numba."""

from numba.core.errors import NumbaError

import polyopt
from benchmarks.compilers import NUMBA, jitted
from benchmarks.figures import Figures
from benchmarks.nests import ordinary
from benchmarks.timing import ALL, Tool, compare, copies, our_kernels

CPYTHON = Tool("Python")  # for a nest that Numba refuses


def python_row(function, arguments, rounds):
    contenders = our_kernels(polyopt.kernel(function))
    contenders[ALL](*copies(arguments)())  # a refusal comes before any work for the peers
    try:
        contenders[NUMBA] = jitted(function, arguments)
    except NumbaError:
        contenders[CPYTHON] = function
    return compare(contenders, copies(arguments), rounds, 1e-4)


def run(small):
    rows, refused = {}, []
    for function, make in ordinary.CASES.items():
        label = f"`{function.__name__}`"
        try:
            rows[label] = python_row(function, make(), 1 if small else 5)
        except polyopt.SpecError:
            refused.append(label)
    if rows:
        yield Figures("Nest", rows, f"{len(rows)} nests in ordinary Python")
    if refused:
        yield f"polyopt refuses {', '.join(refused)}."
