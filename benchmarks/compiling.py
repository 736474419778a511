"""What it costs to start: a process that calls a nest once, and a call that has little to do."""

import functools
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numba
import numpy as np

import polyopt
from benchmarks.figures import Figures, marked
from benchmarks.nests import cliffs, everyday
from benchmarks.timing import ONE, Tool, agree, compare, table

NUMBA = Tool("Numba")
PROGRAM = """
import {module}
from {source} import CASES

function, make = CASES[{case!r}]
arguments = make({size})
result = {module}.{decorator}(function)(*arguments)
print({shown})
"""
COMPILERS = {ONE: ("polyopt", "kernel(threads=1)"), NUMBA: ("numba", "njit(cache=True)")}
INTERVALS = ["sum_product", "nussinov", "partition_function"]
SPAN, TINY = 200, 1e-5

SCALE_IN_C = "void scale(int n, double *x, double a) { for (int i = 0; i < n; i++) x[i] *= a; }"
CALLS = {
    "Contiguous": "scale(x, 1.0)",
    "Strided": "scale(strided, 1.0)",
    "With a keyword": "scale(x, a=1.0)",
    "From C source": "counted(3, x, 1.0)",
    "With a default and a result": "total(x)",
    "On bytes": "total(b'abc', 2)",
    "Returning an array": "doubled(x)",
}


def scale(x, a):
    for i in range(len(x)):
        x[i] *= a


def counted(n, x, a):
    for i in range(n):
        x[i] *= a


def total(x, weight=1):
    result = 0.0
    for i in range(len(x)):
        result += weight * x[i]
    return result


def doubled(x):
    y = np.empty(len(x))
    for i in range(len(x)):
        y[i] = 2 * x[i]
    return y


def process(source, case, size, shown, module, decorator, cache):
    """An installed package has its bytecode, so this one must be allowed to keep it too."""
    program = PROGRAM.format(**locals())
    own = {"POLYOPT_CACHE_DIR": cache, "NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.check_output([sys.executable, "-c", program], env=os.environ | own)


def processes(*program):
    return {tool: functools.partial(process, *program, *each) for tool, each in COMPILERS.items()}


def first_calls(small, folder):
    def empty():
        return [tempfile.mkdtemp(dir=folder)]

    rows = {}
    for name in INTERVALS[1:2] if small else INTERVALS:
        runs = processes("tests.programs.intervals", name, SPAN, "f'{arguments[-2].sum():.6g}'")
        rows[f"`{name}`, an empty cache"] = compare(runs, empty)
    full = empty()
    for fill in runs.values():
        fill(*full)
    rows[f"`{name}`, cached"] = compare(runs, lambda: full)
    yield Figures("A process with one call", rows)

    for title, size in [] if small else [("at their sizes", 1), ("on tiny inputs", TINY)]:
        rows = {}
        for module in everyday, cliffs:
            for at, (function, _) in enumerate(module.CASES):
                runs = processes(module.__name__, at, size, "result is None")
                rows[f"{len(rows) + 1}. `{function.__name__}`"] = compare(runs, empty)
        yield Figures(f"An empty cache, ordinary nests {title}", rows, folded=True)


def short_calls(small, folder):
    (file := Path(folder, "scale.c")).write_text(SCALE_IN_C)
    values = {"x": np.arange(3.0), "strided": np.arange(6.0)[::2]}
    ours, theirs = (
        values | {each.__name__: compiled(each) for each in (scale, counted, total, doubled)}
        for compiled in (polyopt.kernel, numba.njit)
    )
    ours["counted"] = polyopt.load(file)
    count, rows = 100 if small else 20_000, []
    for label, call in list(CALLS.items())[: 1 if small else None]:
        for _ in range(2):  # the first call of a kind takes another way
            if not agree(eval(call, ours), eval(call, theirs), 1e-9):
                raise SystemExit(f"{call} disagrees with Numba")
        timers = [timeit.Timer(call, globals=each) for each in (ours, theirs)]
        rounds = [[each.timeit(count) / count for each in timers] for _ in range(15)]
        own, peer = np.median(rounds, axis=0)
        rows.append([label, f"{own * 1e9:.0f} ns", f"{peer * 1e9:.0f} ns", marked(peer / own)])
    return table(["A call on 3 elements", ONE, NUMBA, "Ratio (1)"], rows)


def run(small):
    with tempfile.TemporaryDirectory() as folder:
        yield from first_calls(small, folder)
        yield short_calls(small, folder)
