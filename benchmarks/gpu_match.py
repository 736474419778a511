"""`match` on a GPU with 20,000 words: with the text on the device, and by the number of streams.

The text is synthetic: words of English letters, whose frequencies follow Zipf's law. Every result
must first equal the CPU's. As in Tran et al., building the automaton is not timed.
"""

import time
from types import SimpleNamespace

import numpy as np

import polyopt
from benchmarks.timing import table
from polyopt.runtime.gpu.choice import device_for
from polyopt.runtime.gpu.job import job_on

WORDS, VOCABULARY, SHORTEST = 20_000, 100_000, 6
STREAMS = (1, 2, 4, 8)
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


def run(target, small):
    size, scale, rounds = (100_000, 20, 1) if small else (500_000_000, 1, 3)
    words, text = sample(size, scale)
    on_cpu = polyopt.Matcher(words)
    expected = on_cpu.array(text)

    def row(name, matcher, source=text):
        return [name, *(f"{each:,.0f}" for each in rates(matcher, source, size, expected, rounds))]

    with job_on(device_for(target)) as job:
        described = {"data": (job.copy_of(text), True), "shape": (size,), "typestr": "|u1"}
        resident = SimpleNamespace(__cuda_array_interface__=described | {"version": 3})
        rows = [row("GPU, with the text on it", polyopt.Matcher(words, target=target), resident)]
    for streams in STREAMS:
        matcher = polyopt.Matcher(words, target=target, streams=streams)
        rows.append(row(f"GPU, `streams={streams}`", matcher))
    rows.append(row("CPU", on_cpu))
    title = f"`match`: {len(words):,} words, {len(expected):,} matches in {size / 1e6:.3g} MB"
    yield table([title, "Counting, Gbit/s", "Listing, Gbit/s"], rows)
