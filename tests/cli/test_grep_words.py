"""`grep` with so many plain strings that an automaton serves it, against GNU grep."""

import random
import re
from pathlib import Path

import pytest

import polyopt
from polyopt.apps.grep import programs, scanner
from tests.cli.greps import gnu
from tests.cli.test_grep_random import output_flags, sizes

MANY = [f"word{number}" for number in range(200)]


@pytest.mark.sample(3)
@pytest.mark.parametrize("seed", range(18))
def test_against_gnu(grep, seed, monkeypatch):
    monkeypatch.delattr(programs, "compiled_graph")
    rng = random.Random(seed)
    matching = [each for each in ("-i", "-v", "-z", "-a") if rng.random() < 0.3]
    matching += [[], ["-w"], ["-x"]][seed % 3] + ["-F"] * (seed % 4 > 0)
    letters, least = rng.choice(["abé", "abAB éÉЯя-_中", "ab1 —𐐨"]), rng.choice([1, 6])
    words = ["".join(rng.choices(letters, k=rng.randint(least, 8))) for _ in range(200)]
    words = [word for word in words if len(word) > 2 or rng.random() < 0.1]
    words += [""] * ("-w" not in matching and rng.random() < 0.2)
    Path("words").write_bytes("".join(word + "\n" for word in words).encode())
    end = "\0" if "-z" in matching else "\n"
    parts = [*words[:20], words[0].upper(), *letters, *" " * 9, *end * 19, "." * 300]
    for _ in range(8):
        for name in "one", "two":
            text = "".join(rng.choices(parts, k=rng.choice([0, 3, 50, 3000])))
            Path(name).write_bytes(text.encode())
        flags = [*matching, *output_flags(rng, matching), "-f", "words", "one", "two"]
        grep.sizes = sizes(rng)
        status, out, err = grep(f"--threads={rng.randint(1, 3)}", *flags)
        assert (status, out, re.sub(rb"grep: note: .*\n", b"", err)) == gnu(*flags), flags


@pytest.mark.parametrize("whole", ["whole_words", "whole_lines"])
def test_letters_whose_cases_differ_in_length(whole):
    lines = ["\N{KELVIN SIGN}i\u017f\u017f", "kiss\u017f", "\N{KELVIN SIGN}kiss", "KISS"]
    pattern = polyopt.Pattern([*MANY, "kiss"], ignore_case=True, **{whole: True})
    text = "\n".join(lines).encode()
    assert [line.number for line in pattern.lines(text)] == [1, 4]
    assert list(pattern.spans(text)) == [(0, 8), (len(text) - 4, len(text))]


def test_binary_files(grep):
    Path("words").write_text("\n".join(MANY))
    Path("data").write_bytes(b"word1\0word2\nx\0word3 \xff\n")
    for flags in ["-c"], ["-cx"], ["-an"], ["-I"], []:
        assert grep(*flags, "-F", "-f", "words", "data") == gnu(*flags, "-F", "-f", "words", "data")


@pytest.mark.parametrize(
    ("extra", "options", "count"),
    [(b"a.c", {}, 1), (b"\xa9", {}, 0), (b"", {"whole_words": True}, 1)],
    ids=["an operator", "a stray byte", "an empty word"],
)
def test_what_is_left_to_bit_streams(extra, options, count, monkeypatch):
    monkeypatch.setattr(scanner, "MANY_STRINGS", 2)
    assert polyopt.Pattern(["word", extra], **options).count("abc\né\n\n".encode()) == count
