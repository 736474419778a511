"""The nests in nests/, as they were written, against Numba and hand-written code."""

import ctypes

from numba.core.errors import NumbaError

import polyopt
from benchmarks.compilers import BY_HAND, NUMBA, jitted, yardstick
from benchmarks.figures import Figures
from benchmarks.nests import axes, ordinary, tables
from benchmarks.timing import ALL, Tool, compare, copies, our_kernels
from benchmarks.yardstick import inside

CPYTHON = Tool("Python")  # for a nest that Numba refuses
CASES = [
    # At its own size, a run of this takes minutes.
    *(axes.CASES | {axes.pcfg_inside: lambda: axes._sentences(2, 16)}).items(),
    *tables.CASES.items(),
    *ordinary.CASES.items(),
]
HAND_WRITTEN = {
    axes.pcfg_inside: inside.pcfg_inside,
    axes.batched_cyk: lambda t: yardstick("batches.c", "batched_cyk")(t, *t.shape[:2]),
    axes.dtw_pairs: lambda x, out: yardstick("batches.c", "dtw_pairs")(x, out, *x.shape),
    tables.zuker: lambda seq, *energies: yardstick("zuker.c", "zuker", returns=ctypes.c_int32)(
        seq, len(seq), *energies
    ),
}


def python_row(function, arguments, rounds):
    contenders = our_kernels(polyopt.kernel(function))
    contenders[ALL](*copies(arguments)())  # a refusal comes before any work for the peers
    try:
        contenders[NUMBA] = jitted(function, arguments)
    except NumbaError:
        contenders[CPYTHON] = function
    if function in HAND_WRITTEN:
        contenders[BY_HAND] = HAND_WRITTEN[function]
        contenders[BY_HAND](*copies(arguments)())  # which builds it
    return compare(contenders, copies(arguments), rounds, 1e-4)


def run(small):
    rows, refused, rounds = {}, [], 1 if small else 5
    for function, make in CASES:
        arguments, label = make(), f"`{function.__name__}`"
        try:
            rows[label] = python_row(function, arguments, rounds)
        except polyopt.SpecError:
            refused.append(label)
    by_hand = {
        label: {tool: times[tool] for tool in (ALL, BY_HAND)}
        for label, times in rows.items()
        if BY_HAND in times
    }
    for times in rows.values():
        times.pop(BY_HAND, None)
    ratios = Figures("", rows).ratios(ALL)
    rows = {label: rows[label] for label in sorted(rows, key=ratios.get)}
    headline = f"{len(rows)} untuned nests; {len(refused)} more are refused"
    yield Figures("Nest, from the worst", rows, headline)
    if refused:
        yield f"polyopt refuses {', '.join(refused)}."
    yield Figures("Nest", by_hand, f"{len(by_hand)} of them, against hand-written code")
