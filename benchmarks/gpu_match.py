"""`match` on a GPU with 20,000 words: with the text on the device, and by the number of streams.

python -m benchmarks.gpu_match [--target cuda|cuda-sim] [--small]

The text is synthetic: words of English letters, whose frequencies follow Zipf's law. Every result
must first equal the CPU's. As in Tran et al., building the automaton is not timed.
"""

import argparse
import time
from types import SimpleNamespace

import numpy as np

import polyopt
from benchmarks.timing import print_table
from polyopt.base.options import GPU_TARGETS
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import job_on

WORDS, VOCABULARY, SHORTEST = 20_000, 100_000, 6
STREAMS = (1, 2, 4, 8)
PAPERS_RATE, WANTED_GAIN = 420, 1.3
LETTERS = np.frombuffer(b"etaoinshrdlcumwfgypbvkjxqz", np.uint8)  # the commonest first


def sample(size, scale):
    """The words to find and a text, of which no stretch of 30 MB repeats."""
    rng, count = np.random.default_rng(0), VOCABULARY // scale
    ranks, chances = np.arange(1, count + 1), 0.87 ** np.arange(len(LETTERS))
    lengths = 1 + rng.binomial(16, np.log(1 + ranks) / 27)  # common words are short
    letters = rng.choice(LETTERS, (count, 17), p=chances / chances.sum())
    vocabulary = [row[:length].tobytes() for row, length in zip(letters, lengths, strict=True)]
    long = sorted({word for word in vocabulary if len(word) >= SHORTEST})
    words = [long[at] for at in rng.choice(len(long), WORDS // scale, replace=False)]
    drawn = rng.choice(count, min(size // 4, 6_000_000), p=1 / ranks / (1 / ranks).sum())
    stretch = b" ".join(map(vocabulary.__getitem__, drawn.tolist()))
    return words, (stretch * (size // len(stretch) + 1))[:size]


def rates(matcher, source, size, expected, rounds):
    """The best Gbit/s of counting, and of listing."""
    if matcher.count(source) != len(expected) or not np.array_equal(
        matcher.array(source), expected
    ):
        raise SystemExit("match on the GPU disagrees with the CPU")
    best = []
    for search in matcher.count, matcher.array:
        times = []
        for _ in range(rounds):  # with no pause, in which the GPU would lower its clock
            start = time.perf_counter()
            search(source)
            times.append(time.perf_counter() - start)
        best.append(8 * size / min(times) / 1e9)
    return best


def run(target: str, small: bool) -> None:
    device = device_for(target)
    size, scale, rounds = (100_000, 20, 1) if small else (500_000_000, 1, 5)
    words, text = sample(size, scale)
    on_cpu = polyopt.Matcher(words)
    expected = on_cpu.array(text)
    print(f"match on {device.name}: {len(words):,} words, {size:,} bytes of synthetic text,")
    print(f"{len(expected):,} matches. Rates are the best of {rounds}, in Gbit/s.\n")
    if target != "cuda":
        print("The simulator's times say nothing about a GPU.\n")
    rows = []

    def row(name, measured, goal=""):
        rows.append([name, *(f"{each:.1f}" for each in measured), goal])

    with job_on(device) as job:
        described = {"data": (job.copy_of(text), True), "shape": (size,), "typestr": "|u1"}
        resident = SimpleNamespace(__cuda_array_interface__=described | {"version": 3})
        measured = rates(polyopt.Matcher(words, target=target), resident, size, expected, rounds)
    row("Text on the device", measured, f"the paper has {PAPERS_RATE}")
    alone = None
    for streams in STREAMS:
        matcher = polyopt.Matcher(words, target=target, streams=streams)
        measured = rates(matcher, text, size, expected, rounds)
        alone = alone or measured[0]
        gain = f"{measured[0] / alone:.2f} times one stream; the target is {WANTED_GAIN}"
        row(f"End to end, streams={streams}", measured, gain if streams > 1 else "")
    row("The CPU target", rates(on_cpu, text, size, expected, min(rounds, 2)))
    print_table(["Search", "Counting", "Listing", "Counting, compared"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--target", choices=GPU_TARGETS, default="cuda")
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    run(args.target, args.small)


if __name__ == "__main__":
    main()
