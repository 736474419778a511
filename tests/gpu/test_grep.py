"""`grep` on a GPU, against Python's `re` and against the command on the CPU."""

import random
import re

import pytest

import polyopt
from polyopt.apps.batch.schedule import Sizes
from polyopt.apps.grep.graph import search_graph
from polyopt.codegen.gpu.bits.compile import graph_ptx
from polyopt.frontend.regex.query import Query
from tests.cli.greps import Ours
from tests.gpu.small_devices import shrink
from tests.gpu.support import TARGETS, assemble, why_no_gpu

WORDS = ["ab", "abab", "c", "Zoë", "Ёж", "42", "x@y", " ", " ", "\n"]


def prose(rng, words):
    return "".join(rng.choices(WORDS, k=words))


@pytest.fixture
def ours(capfdbinary, monkeypatch):
    return Ours(capfdbinary, monkeypatch)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("pattern", ["^(ab|c)+ .{3}4", "[Ё-Я]ж(?=42)|y$"])
def test_lines_are_those_of_re(pattern, target, monkeypatch):
    compiled, rng = polyopt.Pattern(pattern, target=target), random.Random(0)
    shrink(monkeypatch, target, 150_000)
    for length in (0, 1, 63, 64, 2047, 2048, 2049, 70_000):
        text = prose(rng, length).encode()[:length].decode(errors="ignore")
        wanted = [(n, x) for n, x in enumerate(text.splitlines(), 1) if re.search(pattern, x)]
        assert [(x.number, x.text.decode()) for x in compiled.lines(text.encode())] == wanted
    assert wanted


@pytest.mark.parametrize("target", TARGETS)
def test_a_line_may_be_larger_than_the_device(target, monkeypatch):
    pattern, run = polyopt.Pattern("^x[ab]*y", target=target), b"ab" * 60_000
    text = b"x%by\nx%b.%by\nxy%b\n%by" % (run, run, run, run, run)
    shrink(monkeypatch, target, 60_000)
    assert [line.number for line in pattern.lines(text)] == [1, 3]
    assert pattern.count(text) == 2


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("sizes", [None, Sizes(500, 3000, 1000, 1000, 100)])
def test_the_command_prints_what_it_does_on_a_cpu(sizes, target, ours, tmp_path, monkeypatch):
    rng, ours.sizes = random.Random(1), sizes
    for number, words in enumerate((0, 1, 30, 100, 9000)):
        (tmp_path / f"{number}.txt").write_text(prose(rng, words))
    (tmp_path / "binary").write_bytes(b"c42\n\0c42\n")
    shrink(monkeypatch, target, 100_000)
    for flags in (
        "-nb",
        "-c",
        "-l",
        "-L",
        "-o",
        "-n -C2",
        "-m3 -A1",
        "--color=always",
        "-nv",
        "-I",
    ):
        arguments = [*flags.split(), "-r", "c42|^$", str(tmp_path)]
        assert ours(f"--target={target}", *arguments) == (wanted := ours(*arguments)), flags
        assert wanted[1]


@pytest.mark.parametrize(
    "flag", ["--pipeline=tasks", "--segment=4096", "--block-bits=64", "--profile", "--target=gpu"]
)
def test_flags_for_the_cpu_are_refused(flag, ours):
    status, out, err = ours("--target=cuda-sim", flag, "a", __file__)
    assert (status, out) == (2, b"")
    assert re.fullmatch(rb"grep: .*(only for the target 'cpu'|there is no target).*\n", err)


def test_a_missing_gpu_is_an_error(ours):
    if not why_no_gpu():
        pytest.skip("there is a GPU")
    status, out, err = ours("--target=cuda", "a", __file__)
    assert (status, out, err.decode().splitlines()[0]) == (2, b"", f"grep: {why_no_gpu()}")


@pytest.mark.sample(1)
@pytest.mark.parametrize("pattern", [r"[a-z]+://[^ /]+|[^ @]+@[^ @]+", r"\p{Greek}{3,}[0-9]"])
def test_typical_patterns_assemble_without_spills(pattern):
    graph = search_graph(Query((pattern.encode(),)), invert=False, locate=True)
    assert not any(assemble(graph_ptx(graph)).values())
