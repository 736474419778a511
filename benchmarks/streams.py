"""Stream programs and Boolean nests as bit streams, against NumPy, SciPy and Numba."""

import numba
import numpy as np
import scipy.signal

from benchmarks.compilers import NUMBA, jitted
from benchmarks.figures import Figures
from benchmarks.timing import Tool, compare, our_kernels, ours
from examples import approximate, automaton, bounded_cyk
from examples.filter_bank import BANDS, bank
from polyopt import stream


@stream.kernel
def scale(src, dst, by):
    dst.push(src.pop() * by)


@stream.kernel
def shift(src, dst, by):
    dst.push(src.pop() + by)


@stream.kernel
def rectify(src, dst):
    dst.push(abs(src.pop()))


@stream.kernel
def square(src, dst):
    dst.push(src.pop() ** 2)


@stream.kernel
def clip(src, dst, top):
    dst.push(min(src.pop(), top))


chain = stream.pipeline(
    *(scale(0.5), shift(-0.25), rectify, scale(3.0), clip(2.5)),
    *(shift(-1.0), square, scale(0.75), shift(0.125), clip(1.5)),
)


@numba.njit
def fused_by_hand(samples, out):
    for at in range(len(samples)):
        x = min(abs(samples[at] * 0.5 - 0.25) * 3.0, 2.5)
        out[at] = min((x - 1.0) ** 2 * 0.75 + 0.125, 1.5)
    return out


def filter_bank(samples):
    def filtered(convolve):
        return lambda x: [convolve(x, taps[::-1], "valid") for taps in BANDS]

    peers = {Tool("NumPy"): filtered(np.convolve), Tool("SciPy"): filtered(scipy.signal.oaconvolve)}
    return compare(ours(bank.run) | peers, lambda: [samples], tolerance=1e-3)


def ten_kernels(samples):
    fused_by_hand(samples[:1], np.empty(1))
    # NumPy's own allocation has huge pages, which Numba's lacks.
    peer = {NUMBA: lambda x: fused_by_hand(x, np.empty_like(x))}
    return compare(ours(chain.run) | peer, lambda: [samples])


def bit_nests(size):
    random = np.random.default_rng(0)

    def drawn(tokens):
        picks = random.integers(len(tokens), size=min(size, 1 << 20))
        return np.resize(np.frombuffer(b"".join(tokens[at] for at in picks), np.uint8), size)

    def row(kernel, *arguments):
        peer = {NUMBA: jitted(kernel.py_func, arguments)}
        return compare(our_kernels(kernel) | peer, lambda: arguments)

    brackets, bases = drawn([b"(", b")"]), drawn([b"A", b"C", b"G", b"T"])
    words = drawn([*b"the of stream parallel bit in @ . com org mail example".split(), *[b" "] * 6])
    rules = bounded_cyk.balanced_brackets()
    return {
        "CYK with 4 rules, spans to 10": row(bounded_cyk.bounded_cyk, brackets, *rules, 10),
        "16 bases with 2 edits": row(approximate.approximate, bases, bases[1000:1016], 2),
        "An automaton of 11 states": row(automaton.automaton, words, *automaton.addresses()),
    }


def run(small):
    count, size = (200_000, 100_000) if small else (20_000_000, 4_000_000)
    samples = np.random.default_rng(0).standard_normal(count)
    rows = {
        "Four filters of 64 taps, float32": filter_bank(samples.astype(np.float32)),
        "Ten one-line kernels, float64": ten_kernels(samples),
    }
    yield Figures(f"Stream programs on {count:,} samples", rows)
    yield Figures(f"Boolean nests on {size:,} bytes", bit_nests(size))
