"""Stream programs on 100 million samples, against SciPy, NumPy and Numba."""

import argparse
import functools
import statistics

import numba
import numpy as np
import scipy.signal

from benchmarks.timing import THREADS, milliseconds, print_table, seconds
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


def rows(title, peers, graph, samples, rounds, tolerance):
    """Every contender makes a new output, and is checked against the first."""
    ours = {
        f"polyopt, {n} thread{'s' * (n > 1)}": functools.partial(graph.run, threads=n)
        for n in (1, THREADS)
    }
    contenders, expected = peers | ours, None
    for name, run in contenders.items():
        found = np.atleast_2d(run(samples))
        expected = found if expected is None else expected
        for pair in zip(found, expected, strict=True):
            if not np.allclose(*pair, rtol=0, atol=tolerance):
                raise SystemExit(f"{name} disagrees on {title}")
    del found, expected
    times = [[seconds(run, samples) for run in contenders.values()] for _ in range(rounds)]
    medians = dict(zip(contenders, map(statistics.median, zip(*times, strict=True)), strict=True))
    best = min(medians[name] for name in peers)
    return [(title, name, milliseconds(t), f"{best / t:.2f}") for name, t in medians.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    samples = np.random.default_rng(0).standard_normal(args.samples)

    one, skip = np.ones(1, np.float32), len(BANDS[0]) - 1
    filters = {
        "numpy.convolve": lambda x: [np.convolve(x, taps[::-1], "valid") for taps in BANDS],
        "scipy.signal.lfilter": lambda x: [
            scipy.signal.lfilter(taps[::-1], one, x)[skip:] for taps in BANDS
        ],
    }
    # NumPy's own allocation has huge pages, which Numba's lacks.
    loop = {"Numba, fused by hand": lambda x: fused_by_hand(x, np.empty_like(x))}
    table = rows("Filter bank", filters, bank, samples.astype(np.float32), args.rounds, 1e-5)
    table += rows("Ten kernels", loop, chain, samples, args.rounds, 1e-12)
    print_table(["Program", "Run by", "Time", "Speed beside the best peer"], table)


if __name__ == "__main__":
    main()
