"""What does not become hardware, and how the command line says so."""

import numpy as np
import pytest

import polyopt
from polyopt.apps.specs import cyk
from polyopt.cli import main
from tests.partitions.hardware.nests import numbers
from tests.partitions.hardware.tools import heading, lint, simulate


def histogram(counts, values):
    for i in range(len(values)):
        counts[values[i]] += 1


def chase(a, values):
    for i in range(len(values)):
        a[i] = a[values[i]]


def halve(a, values):
    for i in range(len(values)):
        a[i] = values[i] / 2


def ragged(a, values):
    for i in range(len(values)):
        for _ in range(values[i]):
            a[i] += 1


def guarded(a, values):
    for i in range(len(values)):
        if values[i] > 5:
            a[i + 1] = 0


def far(a, values):
    for i in range(len(values)):
        a[i] = values[i] + (i + 2147483645)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (histogram, r"which element is written cannot depend on the data\n.*counts\[values"),
        (chase, "only an argument that is never written"),
        (halve, r"this computes a float.*\n.*values\[i\] / 2"),
        (ragged, "a loop's bounds cannot depend on the data"),
        (far, "must stay below 16,777,216"),
        (guarded, "only the data keep some subscript or value in range"),
    ],
)
def test_nests_that_cannot_be_built(function, message):
    with pytest.raises(polyopt.PolyoptError, match=message):
        polyopt.kernel(function).emit("verilog", np.zeros(4, int), np.arange(4))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cyk n=8", "`v` is float64"),
        ("cyk n=100000 v=int32", "more than 300,000 operations"),
        ("edit-distance n=100000", "more than 300,000 operations"),
        ("cyk n=1 v=int32", "does nothing"),
        ("cyk v=int32", "n"),
        ("cyk n=8 v=int32:4x4", "the loops need at least (9, 8)"),
        ("cyk n=8 v=int32 --space l,i,k", "at most 2 dimensions"),
        ("cyk n=8 v=int32 --time i --space l", "breaks a flow dependence"),
        ("cyk n=8 v=int32 --space q", "`q` is not one of the variables"),
    ],
)
def test_the_command_refuses_with_a_cause(arguments, message, capsys):
    assert main(["emit", *arguments.split(), "--to", "verilog", "--testbench"]) == 2
    assert message in capsys.readouterr().err


def test_too_many_elements():
    def double(a):
        for i in range(len(a)):
            a[i] *= 2

    with pytest.raises(polyopt.ScheduleError, match="5,000 elements, and the limit is 4,096"):
        polyopt.kernel(double, space=["i"]).emit("verilog", numbers(5000))


def test_a_default_that_is_second_best_is_pointed_out(monkeypatch):
    monkeypatch.setattr("polyopt.partitions.hardware.placement.MOST_ELEMENTS", 10)
    with pytest.warns(polyopt.PolyoptWarning, match="is left out, as it has 15 elements"):
        assert heading(polyopt.kernel(cyk).emit("verilog", numbers(7, 6), 6), "Elements") == 5


def test_no_bench_is_made_for_arguments_that_raise():
    def horner(c, x):
        r = 0
        for i in range(len(c)):
            r = r * x + int(c[i])
        return r

    with pytest.raises(polyopt.SpecError, match="does not fit in 64 bits"):
        polyopt.kernel(horner).emit("verilog", numbers(30, low=1), 9, testbench=True)


def test_a_bench_is_only_for_verilog(capsys):
    assert main(["emit", "cyk", "--to", "c", "--testbench"]) == 2
    assert "--testbench goes with --to verilog" in capsys.readouterr().err
    assert "_bench" not in polyopt.kernel(cyk).emit("verilog", numbers(4, 3), 3)


@pytest.mark.sample(1)
@pytest.mark.parametrize(
    "spec", ["cyk n=7 v=int32", "nussinov n=9", "edit-distance n=7", "regex n=6 states=3"]
)
def test_the_built_in_nests(spec, capsys):
    assert main(["emit", *spec.split(), "--to", "verilog", "--testbench"]) == 0
    text = capsys.readouterr().out
    assert simulate(text) == ("PASS", heading(text, "Cycles"))


def test_names_and_source_text_stay_text(tmp_path):
    source = (
        "def module(wire, 名, end):\n"
        "    for reg in range(1, end):\n"
        "        for X in range(1, end):\n"
        "            wire[reg, X] += wire[reg - 1, X] + 名[X]  # */ `x \\ synopsys translate_off\n"
    )
    (path := tmp_path / "odd.py").write_text(source, encoding="utf-8")
    text = polyopt.load(path).emit("verilog", numbers(4, 4), numbers(4), 4, testbench=True)
    assert text.isascii()
    assert simulate(text)[0] == "PASS"
    lint(text)


def test_a_c_function(tmp_path):
    source = """void scan(int n, int a[n][n], const unsigned char *w) {
        for (int i = 1; i < n; i++)
            for (int j = 1; j < n; j++)
                a[i][j] = (a[i - 1][j] - a[i][j - 1] * w[j]) / 3 % 100;
    }"""
    (path := tmp_path / "scan.c").write_text(source)
    arguments = 5, numbers(5, 5, dtype=np.int32), numbers(5, dtype=np.uint8, low=0)
    assert simulate(polyopt.load(path).emit("verilog", *arguments, testbench=True))[0] == "PASS"
