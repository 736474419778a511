"""Each design against Python in simulation, under lint, and through synthesis."""

import re

import numpy as np
import pytest

import polyopt
from polyopt.apps.specs import cyk
from tests.frontend.python.harness import outcome
from tests.partitions.hardware.nests import CASES, numbers
from tests.partitions.hardware.tools import heading, lint, run, simulate, synthesise
from tests.programs.random_nests import random_interval_program, random_nest, random_product
from tests.programs.test_random_nests import seeds

pytestmark = pytest.mark.filterwarnings("ignore:no array for")

TRIANGULAR = ["cyk", "recognise", "splits_in_the_middle", "chain_with_splits"]
TRIANGULAR += ["nussinov_by_rows", "nussinov_by_columns", "chain_by_lengths", "chain_by_rows"]


def verilog(name, n, **options):
    function, make = CASES[name]
    return polyopt.kernel(function, **options).emit("verilog", *make(n), testbench=True)


def passing(text):
    assert simulate(text) == ("PASS", heading(text, "Cycles"))
    return text


@pytest.mark.sample(2)
@pytest.mark.parametrize("name", CASES)
def test_simulation_lint_and_synthesis(name):
    for n in (2, 9, 4):
        text = passing(verilog(name, n))
    lint(text)
    cells = synthesise(text)
    assert any("dff" in each for each in cells)
    assert not any("latch" in each for each in cells)


@pytest.mark.sample(3)
@pytest.mark.parametrize("name", TRIANGULAR)
def test_interval_programs_get_the_triangular_array(name):
    text = verilog(name, n := 12)
    assert heading(text, "Elements") == n * (n - 1) // 2
    assert heading(text, "Cycles") <= 2 * n
    assert re.search(r"Links: +\d+, the longest 1\n", text)
    assert text.count("\nmodule ") <= 8


@pytest.mark.sample(2)
@pytest.mark.parametrize("n", [2, 3, 8, 13])
@pytest.mark.parametrize("options", [{"space": ["i"]}, {"time": ["l"], "space": ["l + i"]}])
def test_cyk_on_a_linear_array(options, n):
    text = passing(verilog("cyk", n, **options))
    assert (heading(text, "Elements"), heading(text, "Cycles")) == (n - 1, n * (n - 1) // 2)
    if n == 8:
        lint(text)
        assert not any("latch" in each for each in synthesise(text))


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("name", "options", "elements", "cycles"),
    [
        ("cyk", {"time": ["l - g"]}, 15, 5),
        ("cyk", {"time": ["3 * l - g"], "space": ["l", "i"]}, 15, 13),
        ("cyk", {"time": ["l", "-k"], "space": ["i"]}, 5, 15),
        ("edit_distance", {}, 6, 13),
        ("edit_distance", {"space": ["j"]}, 8, 13),
        ("product", {}, 42, 19),
        ("product", {"space": ["j", "k"]}, 56, 19),
        ("product", {"time": ["k"], "space": ["i", "j"]}, 42, 8),
        ("product", {"time": ["i", "j + k"], "space": ["j"]}, 7, 84),
    ],
)
def test_time_and_space_choose_the_architecture(name, options, elements, cycles):
    text = passing(verilog(name, 6, **options))
    assert (heading(text, "Elements"), heading(text, "Cycles")) == (elements, cycles)
    lint(text)


def test_gate_level_synthesis_keeps_no_more_bits_than_reported():
    text = polyopt.kernel(cyk).emit("verilog", numbers(4, 3, dtype=np.int8), 3)
    cells = synthesise(text, gates=True)
    bits = sum(count for name, count in cells.items() if "DFF" in name)
    assert not any("LATCH" in each for each in cells)
    assert 0.8 * heading(text, "Memory") < bits < heading(text, "Memory") + 48  # the controller's


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (r"(s0_v_in\d) \* ", r"\1 + "),
        (r"_d2 <= (\w+)_d1;", r"_d2 <= \1;"),
        (r"\.X\(4\)", ".X(5)"),
        (r"done <= step == \d+'d\d+", "done <= 1'b0"),
        (r"CYCLES = 9", "CYCLES = 10"),
        (r"out_valid = done", "out_valid = 1'b1"),
    ],
)
def test_the_bench_fails_on_a_corrupted_design(right, wrong):
    corrupted, count = re.subn(right, wrong, verilog("cyk", 6), count=1)
    assert count
    assert simulate(corrupted)[0] == "FAIL"


def operators(out, a, b):
    for i in range(len(a)):
        x, y = a[i], b[i]
        # A cast lets narrow arithmetic wrap on its way into a wider array.
        out[i, 0], out[i, 1], out[i, 2] = np.int64(x // y), x % y, np.int64(abs(x) - y)
        out[i, 3], out[i, 4], out[i, 5] = np.int64(x << y), x >> y, ~x ^ (x | y) & y
        out[i, 6], out[i, 7] = np.int64(min(x, y) * max(x, y)), np.int64(x**3)
        out[i, 8] = (x < y) or (x == y and not x >= 3)
        out[i, 9] = np.int8(x) if i % 3 else np.uint8(y)


@pytest.mark.sample(1)
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.int64, np.uint32])
def test_every_operator_at_its_edges(dtype):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, 0, 1, 7, -1, -3, 8 * limits.bits // 8]).astype(dtype)
    a, b = (each.ravel() for each in np.meshgrid(edges, edges))
    kernel = polyopt.kernel(operators, time=["i"])
    lint(passing(kernel.emit("verilog", np.zeros((len(a), 10), np.int64), a, b, testbench=True)))


def lookup(out, table, where, divisor):
    for i in range(len(out)):
        out[i] = int(table[where[i]]) * 2**40 // divisor


@pytest.mark.parametrize(
    ("position", "spoilt"),
    [("where\\[1\\] = 1", 9), ("divisor = 5", 0), ("table\\[1\\] = 1", 2**40)],
)
def test_error_rises_where_python_would_raise(position, spoilt):
    arguments = np.zeros(3, np.int64), np.arange(4), np.arange(3), 5
    text = passing(polyopt.kernel(lookup).emit("verilog", *arguments, testbench=True))
    text, count = re.subn(rf"'h\w+;  // for {position}", f"'h{spoilt:x};", text, count=1)
    assert count
    printed = run(text, ["iverilog", "-o", "sim", "design.v"], ["vvp", "sim"])
    assert re.findall(r"run (\d).*error is high", printed) == ["0"]  # and it clears for the next


@pytest.mark.slow
def test_the_bench_sees_each_kind_of_link_cut():
    text = verilog("nussinov_by_rows", 8)
    links = set(re.findall(r"\.(\w+_from_\w+)\(pe", text))
    assert len(links) >= 5
    for each in links:
        cut = re.sub(rf"\.{each}\((pe\w+)\)", rf".{each}(\1 & ~\1)", text)
        assert simulate(cut)[0] == "FAIL", each


@pytest.mark.parametrize("generate", [random_nest, random_product, random_interval_program])
@pytest.mark.slow
def test_generated_programs(generate):
    built = 0
    for seed in seeds(6):
        program = generate(seed)
        function = program.function()
        given = program.arguments(6)
        args = [
            np.nan_to_num(a, neginf=0, posinf=0).astype(np.int32)
            if np.ndim(a) and a.dtype.kind == "f"
            else a
            for a in given
        ]
        if isinstance(outcome(function, args), Exception):
            continue
        try:
            text = polyopt.kernel(function).emit("verilog", *args, testbench=True)
        except polyopt.PolyoptError:
            continue
        assert simulate(text) == ("PASS", heading(text, "Cycles")), program
        built += 1
    assert built >= 2
