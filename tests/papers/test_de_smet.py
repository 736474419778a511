"""Sections 5 and 6 of De Smet's lattice model, as the scripts in papers/de-smet derive them."""

import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

from polyopt.apps.specs import cyk
from polyopt.partitions.lattice import Partition
from tests.partitions.harness import assert_agrees
from tests.programs.interpreter import interpreted

FOLDER = Path(__file__).parents[2] / "papers" / "de-smet"


def script(name):
    spec = importlib.util.spec_from_file_location(f"de_smet_{name}", FOLDER / f"{name}.py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


paper, arrays = script("reproduce"), script("arrays")
needs_tools = pytest.mark.skipif(
    not all(map(shutil.which, arrays.TOOLS)), reason="Icarus Verilog or Yosys is not installed"
)

ALPHA, DELTA, EPSILON = "v[l, i]", "v[k, i]", "v[l - k, i + k]"


def J(functions, over="l, i, k"):
    return Partition(functions, over=over)


def plain(partition, over="lik"):
    """The partition of the only statement, over its loop variables alone."""
    return Partition.over(tuple(over), partition)


def test_equation_16():
    assert paper.access_functions() == [ALPHA, DELTA, EPSILON]


def test_equation_17():
    found = {read: plain(each) for read, each in paper.data_access_partitions().items()}
    assert found == {ALPHA: J("l, i"), DELTA: J("i"), EPSILON: J("l + i")}
    assert found[DELTA] | found[EPSILON] == J("")


def test_the_hierarchy_is_time_space_time():
    found = [(each.kind, *map(str, each.functions.values())) for each in paper.hierarchy()]
    assert found == [("time", "l"), ("space", "i"), ("time", "k")]


def test_only_alpha_is_regular_in_the_outer_time_partition():
    found = {read: plain(each) for read, each in paper.regular_in_time().items()}
    assert found == {ALPHA: J("l"), DELTA: J(""), EPSILON: J("")}


def test_the_two_symmetric_space_partitions():
    choices = paper.space_partitions()
    found = {plain(each.partition): [*map(paper.read_of, each.regular)] for each in choices}
    assert found == {J("i"): [ALPHA, DELTA], J("l + i"): [ALPHA, EPSILON]}
    assert choices[0].merit == choices[1].merit


def test_equation_18_with_its_copies_in_and_out():
    nest = paper.with_channels()
    assert paper.function_text(nest).count("np.empty") == 2
    for n in (1, 2, 9):
        v, _ = paper.arguments(n)
        assert_agrees(cyk, interpreted(nest), (v + 1, n), 1e-12)


def test_equation_22():
    fastest, systolic = paper.architectures()
    assert str(fastest.condition) == "l >= 2 * k"
    assert fastest.nest == systolic.nest
    assert [line.strip() for line in paper.function_text(fastest.nest).splitlines()[1:]] == [
        "for l in range(2, n + 1):",
        "for i in range(n - l + 1):",
        "for g in range(l // 2, 0, -1):",
        "v[l, i] += v[g, i] * v[l - g, g + i]"
        " + (v[l - g, i] * v[g, i + l - g] if l >= 2 * g + 1 else -0.0)",
    ]


def test_the_conjecture():
    fastest, systolic = paper.architectures()
    for architecture, time, steps in (
        (fastest, "l - g", "n - 1"),
        (systolic, "2 * l - g", "2 * n - 3"),
    ):
        [statement] = architecture.statements
        space = Partition.over(statement.variables, (f[statement] for f in architecture.space))
        assert (str(architecture.time[statement]), space) == (time, J("l, i", "l, i, g"))
        assert (str(architecture.steps), str(architecture.processors)) == (steps, "n * (n - 1) / 2")
        assert len(architecture.regular) == len(architecture.traffic)
        groups = {plain(each.partition, "lig") for each in architecture.traffic}
        assert groups == {J(each, "l, i, g") for each in ("l, i", "i", "l + i")}
    assert (fastest.is_systolic, systolic.is_systolic) == (False, True)
    links = {(link.hop, link.delay) for link in systolic.links}
    assert links == {((1, 0), 1), ((1, 0), 2), ((1, -1), 1), ((1, -1), 2)}


@pytest.mark.parametrize("n", [2, 3, 4, 7, 16])
def test_both_schedules_in_simulation(n):
    fastest, systolic = paper.simulate(n)
    assert (fastest.first_step, fastest.last_step) == (1, n - 1)
    assert (systolic.first_step, systolic.last_step) == (3, 2 * n - 1)
    assert fastest.processors == systolic.processors == n * (n - 1) // 2


def test_the_script(capsys):
    paper.main(["--time", "12"])
    printed = capsys.readouterr().out
    assert all(f"Equation {number}" in printed for number in (16, 17, 18, 22))
    assert all(layout in printed for layout in ("source", "channels", "blocked"))


@pytest.mark.slow
@needs_tools
def test_the_two_arrays_side_by_side(capsys):
    arrays.main(["4"])
    titles, _, row = capsys.readouterr().out.splitlines()
    assert titles in (FOLDER / "README.md").read_text(encoding="utf-8")
    n, *figures = (int(each.replace(",", "")) for each in row.strip("|").split("|"))
    linear, triangular = arrays.Cost(*figures[::2]), arrays.Cost(*figures[1::2])
    assert (linear.cycles, linear.elements) == (n * (n - 1) // 2, n - 1)
    assert (triangular.cycles, triangular.elements) == (2 * n - 3, n * (n - 1) // 2)
    assert all(each.cells > each.flip_flops > 8 * n for each in (linear, triangular))


@needs_tools
def test_a_design_that_fails_its_bench_is_not_measured():
    with pytest.raises(AssertionError, match="fails its bench"):
        arrays.simulate('module bench; initial $display("cycles: 3 FAIL"); endmodule')
