"""Random flags, patterns and texts against GNU grep, however the work is cut up and shared."""

import random
import subprocess
from pathlib import Path

import pytest

from polyopt.apps.batch.schedule import MODES, Sizes
from tests.cli.greps import gnu

ATOMS = ["a", "b", "c", "é", "ab", "Я", ".", "[ab]", "[^a]", "[[:upper:]]", " ", "(a|bc)", "(ab|é)"]
COLOURS = ["", "sl=1:cx=2", "sl=1:cx=2:rv:mc=7", "ne:mt=4:fn=:se=", "ms=:sl=3:bn=33"]


def pattern(rng):
    def branch():
        count = rng.randint(1, 3)
        rest = (
            rng.choice(ATOMS) + rng.choice(["", "", "*", "+", "?", "{2}"]) for _ in range(count)
        )
        return "^" * (rng.random() < 0.15) + rng.choice(ATOMS) + "".join(rest)

    return "|".join(branch() + "$" * (rng.random() < 0.15) for _ in range(rng.randint(1, 2)))


def text(rng, terminator):
    letters = rng.choice(["abc é", "abcABéÉЯя -", "abc" + "x" * 30, "ab\r"])
    longest = rng.choice([3, 12, 12, 300])
    lengths = (rng.randint(0, longest) for _ in range(rng.choice([0, 1, 5, 40, 200])))
    lines = terminator.join("".join(rng.choices(letters, k=each)) for each in lengths)
    return (lines + terminator * (rng.random() < 0.7)).encode()


def output_flags(rng, matching):
    flags = [each for each in ("-n", "-b", "-o", "--color=always") if rng.random() < 0.35]
    rare = ["-c", "-l", "-L", "-q", "-H", "-h", "-Z", "-T", "-s", "--no-group-separator"]
    flags += [each for each in (*rare, "--group-separator==") if rng.random() < 0.07]
    flags += [f"-{each}{rng.choice([0, 1, 2, 3, 17])}" for each in "ABCm" if rng.random() < 0.25]
    rng.shuffle(flags)
    # GNU grep misses some later words in a line, and colours context without regard to -x.
    if "-w" in matching or {"-v", "-x"} <= set(matching):
        return [each for each in flags if each not in ("-o", "--color=always")]
    return flags


def sizes(rng):
    if rng.random() < 0.1:
        return Sizes()
    return Sizes(*(rng.choice([1, 7, 64, 500, 5000]) for _ in Sizes._fields))


@pytest.mark.sample(2)
@pytest.mark.parametrize("seed", range(14))
def test_against_gnu(grep, seed, monkeypatch):
    rng = random.Random(seed)
    matching = [each for each in ("-i", "-v", "-z", "-a") if rng.random() < 0.2]
    matching += rng.choice([[], [], [], ["-w"], ["-x"]])
    matching += [word for _ in range(rng.randint(1, 2)) for word in ("-e", pattern(rng))]
    width = f"--block-bits={rng.choice([64, 128, 256, 512])}"
    for _ in range(40):
        names = ["one", "two", "three"][: rng.randint(1, 3)]
        for name in names:
            data = text(rng, "\0" if "-z" in matching else "\n")
            Path(name).write_bytes(data.replace(b"c", b"\0", rng.random() < 0.1))
        names += ["missing"] * (rng.random() < 0.1)
        piped = rng.random() < 0.3
        flags = [*matching, *output_flags(rng, matching), *(["-", *names[1:]] if piped else names)]
        monkeypatch.setenv("GREP_COLORS", rng.choice(COLOURS))
        grep.sizes = sizes(rng)
        if piped and b"\0" in Path("one").read_bytes():
            grep.sizes = None  # a pipe turns binary at the read that brings the NUL
        running = [width, f"--pipeline={rng.choice(MODES)}", f"--threads={rng.randint(1, 4)}"]
        running += [f"--segment={rng.choice([1, 512, 1000, 4096])}"] * (rng.random() < 0.7)
        results = []
        for run, extra in (gnu, []), (grep, running):
            with subprocess.Popen(["cat", "one"], stdout=subprocess.PIPE) as cat:
                results.append(run(*extra, *flags, stdin=cat.stdout))
        assert results[1] == results[0], (flags, running, grep.sizes)
