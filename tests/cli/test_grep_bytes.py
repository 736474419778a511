"""`grep` in the C locale, where each byte is a character, against GNU grep."""

import os
import pickle
import random
import re
import subprocess
from pathlib import Path

import pytest

import polyopt
from polyopt.apps.grep import programs
from polyopt.base.errors import PatternError
from tests.cli.greps import COMMAND, gnu

# Latin-1, UTF-8 with the Kelvin sign and a long s, which fold to ASCII there, and binary data.
PIECES = [*(bytes([each]) for each in b"aabkKs_1  -\xe9\xe9\xc9\xa0\x85\xff\x80\x7f"), b"\n" * 2]
PIECES += [each.encode() for each in "é\N{KELVIN SIGN}\u017f中"]
ATOMS = [b"a", b"k", b"S", b" ", b"\xe9", b"\xc9", b"\xc3", b"\xa9", "é".encode(), b".", b"."]
ATOMS += [b"[^a]", b"[\x80-\xff]", b"[^\xe9k]", "[é中]".encode(), b"[~-\xc9]", b"(a|\xe9.)"]
ATOMS += [rb"\w", rb"\W", rb"\s", rb"\S", b"[[:alpha:]]", b"[^[:print:]]", b"[[:upper:]\xff]"]
PERL_ATOMS = [rb"\xe9", rb"[^\x00-\x7F]", rb"\d", rb"\D", rb"\h", rb"\x{c9}", rb"[\200-\277]"]
PERL_EDGES = [rb"(?<=\xe9.)", rb"(?!.\xa9)", rb"(?<![\x80-\xff])"]
CLASSES = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit"


@pytest.fixture
def grep(grep, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    return grep


def pattern(rng, syntax):
    if syntax == "-F":
        return b"".join(rng.choices(PIECES, k=rng.randint(1, 2))).strip(b"\n") or b"\xa9"
    atoms = ATOMS + PERL_ATOMS * 2 * (syntax == "-P")
    edges = [b""] * 8 + [rb"\b", rb"\B"] + PERL_EDGES * (syntax == "-P")
    repeats = [b"", b"", b"", b"*", b"+", b"?", b"{2}", b"{1,9}"]
    parts = [rng.choice(atoms) + rng.choice(repeats) for _ in range(rng.randint(0, 2))]
    first, last = rng.choice([b"^", *edges]), rng.choice([b"$", *edges])
    whole = b"".join([first, rng.choice(atoms), *parts, last])
    return re.sub(rb"[(|){}+?]", rb"\\\g<0>", whole) if syntax == "-G" else whole


def compare(grep, rng, matching, running=(), extra=()):
    for output in ["-c"], ["-n"], ["-ob"], ["--color=always"]:
        # GNU grep misses some later words in a line, and colours without regard to -x.
        if output[0] in ("-c", "-n") or "-w" not in matching:
            text = b"".join(rng.choices([*PIECES, *extra], k=1500))
            nuls = 40 if "-z" in matching else rng.random() < 0.3
            Path("text").write_bytes(text.replace(b"b", b"\0", nuls))
            flags = [*output, *matching, "text"]
            assert grep(*running, *flags) == gnu(*flags), flags


def trial(grep, seed, running=()):
    rng = random.Random(seed)
    syntax = ["-E", "-P", "-G", "-F"][seed % 4]
    if syntax == "-P" and gnu("-P", "")[0] == 2:
        pytest.skip("this GNU grep has no -P")
    matching = [syntax, *(each for each in ("-i", "-v", "-z", "-a") if rng.random() < 0.25)]
    matching += rng.choice([[], [], [], ["-w"], ["-x"]])
    for _ in range(1 if syntax == "-P" else rng.randint(1, 2)):
        matching += "-e", pattern(rng, syntax)
    compare(grep, rng, matching, running)


@pytest.mark.sample(4)
@pytest.mark.parametrize("seed", range(12))
def test_random_patterns(grep, seed):
    trial(grep, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12, 100))
def test_more_random_patterns(grep, seed):
    trial(grep, seed)


def test_on_a_simulated_gpu(grep):
    Path("text").write_bytes(b"caf\xe9\ncaf\xc3\xa9\nCAF\xc9 x\n")
    flags = ["-iwn", "caf.", "text"]
    assert grep("--target=cuda-sim", *flags) == gnu(*flags)


@pytest.mark.sample(2)
@pytest.mark.parametrize("flags", [[], ["-i"], ["-w"], ["-i", "-w"], ["-i", "-x"]])
def test_many_strings_are_left_to_the_automaton(grep, flags, monkeypatch):
    monkeypatch.delattr(programs, "compiled_graph")
    rng = random.Random(0)
    pieces = [each for each in PIECES if each.strip()]
    words = [b"".join(rng.choices(pieces, k=rng.randint(2, 3))) for _ in range(40)]
    Path("words").write_bytes(b"\n".join([*words, b"ks"]))
    compare(grep, rng, ["-F", *flags, "-f", "words"], extra=[*words[:9], *[b"\n"] * 9])


def test_classes_of_every_byte(grep):
    lines = (name.encode() + bytes([byte]) for name in CLASSES.split() for byte in range(256))
    Path("text").write_bytes(b"\n".join(lines))
    flags = ["-a", "|".join(f"^{name}[[:{name}:]]" for name in CLASSES.split()), "text"]
    assert grep(*flags) == gnu(*flags)


def test_the_start_of_a_png(grep):
    Path("image").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    assert grep("-aobP", r"\x89PNG", "image") == (0, b"0:\x89PNG\n", b"")
    assert grep("-P", r"\x89PNG", "image") == (0, b"", b"grep: image: binary file matches\n")


@pytest.mark.parametrize(
    ("settings", "as_bytes"),
    [
        ("", False),
        ("LC_ALL=POSIX LC_CTYPE=C.UTF-8", True),
        ("LC_ALL=C.UTF-8 LC_CTYPE=C LANG=C", False),
        ("LC_ALL= LC_CTYPE=C LANG=en_US.UTF-8", True),
        ("LC_CTYPE=C.UTF-8 LANG=C", False),
        ("LANG=C", True),
        ("LANG=de_DE.ISO-8859-15@euro", True),
        ("LANG=sr_RS.utf8@latin", False),
    ],
)
def test_which_locales_mean_bytes(settings, as_bytes):
    if as_bytes and not os.path.exists("/proc/self/environ"):
        pytest.skip("only Linux keeps what Python overwrites")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("LC_", "LANG"))}
    environment.update(each.split("=") for each in settings.split())
    done = subprocess.run([*COMMAND, "-q", "."], input=b"\xe9\n", env=environment)
    assert done.returncode == (0 if as_bytes else 1)


def test_from_python():
    text = b"plain\ncaf\xe9 na\xefve\ncaf\xc3\xa9\n"
    expression = rb"\w*[^\x00-\x7f]+"
    found = pickle.loads(pickle.dumps(polyopt.Pattern(expression, utf8=False)))
    assert list(found.spans(text)) == [each.span() for each in re.finditer(expression, text)]
    assert [line.number for line in polyopt.grep("^caf..$", text, utf8=False)] == [3]


@pytest.mark.parametrize("culprit", [r"\x{100}", r"\u00e9", r"\p{Greek}"])
def test_characters_are_refused_among_bytes(culprit):
    with pytest.raises(PatternError, match="bytes") as caught:
        polyopt.Pattern(f"é{culprit}", utf8=False)
    assert (caught.value.span.text, caught.value.span.line_text) == (culprit, f"é{culprit}")
