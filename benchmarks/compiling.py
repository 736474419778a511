"""A whole process that calls one small nest once, with an empty cache and with a full one."""

import functools
import os
import subprocess
import sys
import tempfile

from benchmarks.figures import Figures
from benchmarks.timing import ONE, Tool, compare

PROGRAM = """
import {module}
from tests.programs.intervals import CASES

function, make = CASES["{name}"]
arguments = make(10)
{module}.{decorator}(function)(*arguments)
print(f"{{arguments[-2].sum():.6g}}")
"""
COMPILERS = {
    ONE: ("polyopt", "kernel(threads=1)"),
    Tool("Numba"): ("numba", "njit(cache=True)"),
}


def process(module, decorator, name, cache):
    program = PROGRAM.format(module=module, decorator=decorator, name=name)
    caches = {"POLYOPT_CACHE_DIR": cache, "NUMBA_CACHE_DIR": cache}
    return subprocess.check_output([sys.executable, "-c", program], env=os.environ | caches)


def run(small):
    rows = {}
    for name in ["nussinov"] if small else ["sum_product", "nussinov", "partition_function"]:
        runs = {tool: functools.partial(process, *each, name) for tool, each in COMPILERS.items()}
        rows[f"`{name}`, an empty cache"] = compare(runs, lambda: [tempfile.mkdtemp()])
    cache = tempfile.mkdtemp()
    for fill in runs.values():
        fill(cache)
    rows[f"`{name}`, cached"] = compare(runs, lambda: [cache])
    yield Figures("A process with one call", rows)
