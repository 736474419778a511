"""Grammars, batches and several tables, against Numba and against the best tool for each."""

import ctypes
import functools

import numpy as np
import pyopal
import torch
from scoring_matrices import ScoringMatrix

import polyopt
from benchmarks.compilers import BY_HAND, NUMBA, jitted, yardstick
from benchmarks.figures import Figures
from benchmarks.nests import axes, tables, tensors
from benchmarks.timing import ALL, THREADS, Tool, compare, copies, our_kernels
from benchmarks.yardstick import inside

PYTORCH, PYOPAL = Tool("PyTorch", THREADS), Tool("pyopal")
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
TOLERANCE = 1e-4


def _zuker(seq, *energies):
    return yardstick("zuker.c", "zuker", returns=ctypes.c_int32)(seq, len(seq), *energies)


def _batched_cyk(t):
    yardstick("batches.c", "batched_cyk")(t, *t.shape[:2])


def _dtw_pairs(x, out):
    yardstick("batches.c", "dtw_pairs")(x, out, *x.shape)


def _batched_product(a, b, c):
    torch.from_numpy(c).baddbmm_(torch.from_numpy(a), torch.from_numpy(b))


def _convolution(x, w, y):
    x, w, y = map(torch.from_numpy, (x, w, y))
    found = torch.nn.functional.conv2d(x.permute(0, 3, 1, 2), w.permute(3, 2, 0, 1))
    y.permute(0, 3, 1, 2).add_(found)


def _opal(query, letters, starts, score, _):
    """Its database is built beforehand."""

    def spelled(codes):
        return "".join(AMINO_ACIDS[each] for each in codes)

    aligner = pyopal.Aligner(ScoringMatrix(score.tolist(), AMINO_ACIDS), gap_open=11, gap_extend=1)
    database = pyopal.Database(map(spelled, np.split(letters, starts[1:-1])), aligner.alphabet)
    text = spelled(query)

    def search(*arguments):
        arguments[-1][:] = [each.score for each in aligner.align(text, database)]

    return search


def _rivals(small):
    """A label, a nest, its arguments, and the rival by name."""
    made = axes.CASES | tables.CASES
    for function, rival in [
        (axes.pcfg_inside, {BY_HAND: inside.pcfg_inside}),
        (axes.batched_cyk, {BY_HAND: _batched_cyk}),
        (axes.dtw_pairs, {BY_HAND: _dtw_pairs}),
        (axes.batched_product, {PYTORCH: _batched_product}),
        (axes.convolution, {PYTORCH: _convolution}),
    ]:
        yield f"`{function.__name__}`", function, made[function](), rival
    proteins = made[axes.protein_search]()
    yield "`protein_search`", axes.protein_search, proteins, {PYOPAL: _opal(*proteins)}
    for n in (300,) if small else (1200, 2900):
        yield f"`zuker`, n = {n:,}", tables.zuker, tables._rna(n), {BY_HAND: _zuker}


def run(small):
    torch.set_num_threads(THREADS)
    race = functools.partial(compare, rounds=1 if small else 5, tolerance=TOLERANCE)
    rows = {}
    for label, function, arguments, rival in _rivals(small):
        contenders = {ALL: polyopt.kernel(function, threads=THREADS), **rival}
        for each in contenders.values():
            each(*copies(arguments)())  # which builds it
        rows[label] = race(contenders, copies(arguments))
    yield Figures("Nest", rows, "Grammars, batches and folding, against the best tool for each")

    # At its own size, Numba's run of the first takes minutes.
    cases = axes.CASES | {axes.pcfg_inside: lambda: axes._sentences(2, 16)}
    rows = {}
    for function, make in (cases | tables.CASES | tensors.CASES).items():
        arguments = make()
        contenders = our_kernels(polyopt.kernel(function)) | {NUMBA: jitted(function, arguments)}
        rows[f"`{function.__name__}`"] = race(contenders, copies(arguments))
    ratios = Figures("", rows).ratios(ALL)
    rows = {label: rows[label] for label in sorted(rows, key=ratios.get)}
    yield Figures("Nest, from the worst", rows, f"{len(rows)} nests with several axes or tables")
