"""What batching, fusion and fission each gain, on graphs like those of Fifield's slides."""

import argparse
import functools
import itertools
import statistics
import time

import numpy as np

from polyopt import stream


@stream.kernel
def adder(src, dst):
    dst.push(src.pop() + src.pop())


@stream.kernel
def offset(src, dst, amount):
    dst.push(src.pop() + amount)


@stream.kernel
def low_pass(src, dst, taps):
    total = taps[0] * src.peek(0)
    for k in range(1, len(taps)):
        total += taps[k] * src.peek(k)
    dst.push(total)
    src.pop()


@stream.kernel
def subtracter(src, dst):
    dst.push(src.peek(1) - src.peek(0))
    src.pop()
    src.pop()


@stream.kernel
def threshold(src, dst, least):
    item = src.pop()
    if item > least:
        dst.push(item)


def taps_below(cut):
    return (cut * np.sinc(cut * (np.arange(64) - 31.5)) * np.hamming(64)).astype(np.float32)


GRAPHS = {
    "Adder": adder,
    "Ten offsets": stream.pipeline(*(offset(amount / 8) for amount in range(10))),
    "Band-pass": stream.pipeline(
        stream.splitjoin(low_pass(taps_below(0.1)), low_pass(taps_below(0.3))), subtracter
    ),
    "Threshold": threshold(2.0),
}
ORDER = ("batching", "fusion", "fission")


def runs(graph, threads):
    """Each adds one thing to the one before. Threads come before fission, as a pipeline."""
    steps = [(0, 1), (1, 1), (2, 1), (2, threads), (3, threads)]
    return [functools.partial(graph.run, optimisations=ORDER[:n], threads=t) for n, t in steps]


def nanoseconds(run, samples):
    start = time.perf_counter()
    run(samples)
    return (time.perf_counter() - start) / len(samples) * 1e9


def row(graph, samples, threads, rounds):
    """Calls with one firing each are so slow that they get a fiftieth of the samples."""
    contenders = runs(graph, threads)
    few = samples[: len(samples) // 50]
    if not all(np.array_equal(run(few[:2000]), graph.interpret(few[:2000])) for run in contenders):
        raise SystemExit(f"{graph} disagrees with plain Python")
    given = list(zip(contenders, [few, *[samples] * 4], strict=True))
    rows = [[nanoseconds(*each) for each in given] for _ in range(rounds)]
    times = [statistics.median(each) for each in zip(*rows, strict=True)]
    gains = (f"{new:.2f} ({old / new:.1f}x)" for old, new in itertools.pairwise(times))
    return [f"{times[0]:.0f}", *gains]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=50_000_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    samples = np.random.default_rng(0).standard_normal(args.samples, np.float32)
    print(f"| Graph | Plain | Batching | Fusion | {args.threads} threads | Fission |")
    print("| --- " * 6 + "|")
    for name, graph in GRAPHS.items():
        print("|", " | ".join([name, *row(graph, samples, args.threads, args.rounds)]), "|")


if __name__ == "__main__":
    main()
