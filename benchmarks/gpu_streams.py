"""`polyopt.grep` and `polyopt.editd` on a GPU, beside the CPU target on all its cores.

The texts are made up and start in the host's memory, so every time includes the copies.
"""

import functools
import random

import numpy as np

import polyopt
from benchmarks.figures import marked
from benchmarks.grep import EXPRESSIONS
from benchmarks.timing import milliseconds, race, table

PATTERNS = [EXPRESSIONS[at] for at in (0, 3, 5, 7, 8)]
RARE_WORDS = ["me@example.org", "https://example.org/a", "Sherlock Holmes", "Достопримечательность"]
# The number of patterns, their length, and k.
SEARCHES = [(1, 23, 3), (1, 100, 15), (200, 100, 5)]


def prose(size, rng):
    words = ["".join(rng.choices("etaoinshrdlux", k=rng.randint(1, 9))) for _ in range(2000)]
    lines = (
        " ".join(rng.choices(words + RARE_WORDS * 4, k=12)) for _ in range(min(size // 70, 20_000))
    )
    page = "".join(f"{line}\n" for line in lines).encode()
    return page * max(size // len(page), 1)


def compared(name, target, make, rounds):
    """A row of the table. `make` gives the search for a target, whose first run is checked."""
    searches = {each: make(each) for each in ("cpu", target)}
    if searches[target]() != searches["cpu"]():
        raise SystemExit(f"{name}: {target} disagrees with the CPU")
    cpu, gpu = race(searches, tuple, rounds, tolerance=0).values()
    return [name, *map(milliseconds, (gpu, cpu)), marked(cpu / gpu)]


def grep_rows(target, small, rounds):
    text = prose(40_000 if small else 500_000_000, random.Random(0))

    def counting(pattern, where):
        return functools.partial(polyopt.Pattern(pattern, target=where).count, text)

    def listing(where):
        pattern = polyopt.Pattern("Holmes e[a-i]", target=where)
        return lambda: list(pattern.lines(text))

    for pattern in PATTERNS[: 1 if small else None]:
        name = "`-c " + pattern.replace("|", r"\|") + "`"
        yield compared(name, target, functools.partial(counting, pattern), rounds)
    yield compared("`-n Holmes e[a-i]`", target, listing, rounds)


def editd_rows(target, small, rounds):
    rng, size = np.random.default_rng(0), 20_000 if small else 100_000_000
    genome = np.frombuffer(b"ACGT", np.uint8)[rng.integers(0, 4, size, np.uint8)].tobytes()

    def searching(patterns, k, where):
        return functools.partial(polyopt.editd, patterns, genome, k, target=where)

    for count, length, k in SEARCHES[: 1 if small else None]:
        places = rng.integers(0, size - 2 * length, count).tolist()
        patterns = [genome[at : at + 10] + genome[at + 11 : at + length + 1] for at in places]
        name = f"{count} of {length} letters, k = {k}"
        yield compared(name, target, functools.partial(searching, patterns, k), rounds)


def run(target, small):
    rounds, columns = 1 if small else 3, ["GPU", "CPU", "Ratio"]
    yield table(["`grep`, on 500 MB", *columns], grep_rows(target, small, rounds))
    yield table(["`editd`, on 100 Mb", *columns], editd_rows(target, small, rounds))
