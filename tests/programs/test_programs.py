"""A seeded sample of programs as people write them, and the means by which it finds a fault.

To try any number of them: python -m tests.programs --help
"""

import functools

import pytest

from polyopt.base.errors import InternalError
from polyopt.nest.analysis import statements
from polyopt.passes import nests
from tests.programs.campaign import report, verdict
from tests.programs.compiled import check_compiled
from tests.programs.everywhere import check_everywhere
from tests.programs.explained import check_explained
from tests.programs.forms import check_forms
from tests.programs.generator import Program, generate
from tests.programs.shrinking import shrink
from tests.programs.stages import check_stages


def batches(size, quick, wide):
    marks = [()] * quick + [pytest.mark.slow] * wide
    seeds = (range(at * size, (at + 1) * size) for at in range(len(marks)))
    return [
        pytest.param(s, marks=m, id=f"{s.start}:{s.stop}")
        for s, m in zip(seeds, marks, strict=True)
    ]


def assert_agreed(check, seeds):
    reports = [report(check, seed) for seed in seeds]
    assert not (failures := [text for _, text in reports if text]), "\n".join(failures)
    assert sum(said.startswith("agreed") for said, _ in reports) > 0.7 * len(seeds)


@pytest.mark.parametrize("seeds", batches(25, quick=1, wide=21))
def test_each_stage_agrees(seeds):
    assert_agreed(check_stages, seeds)


@pytest.mark.parametrize("seeds", batches(10, quick=1, wide=11))
def test_compiled_code_agrees(seeds):
    assert_agreed(check_compiled, seeds)


@pytest.mark.parametrize("seeds", batches(10, quick=1, wide=5))
def test_arguments_in_other_forms_agree(seeds):
    assert_agreed(check_forms, seeds)


@pytest.mark.parametrize("seeds", batches(1, quick=1, wide=9))
def test_every_layout_target_and_language_agrees(seeds):
    assert_agreed(check_everywhere, seeds)


@pytest.mark.parametrize("seeds", [range(4), *batches(10, quick=0, wide=15)])
def test_whatever_compiles_is_explained(seeds):
    assert_agreed(check_explained, seeds)


def test_a_broken_planner_is_a_failure(monkeypatch):
    def broken(*_):
        raise InternalError("sabotaged")

    monkeypatch.setattr(nests, "make_plan", broken)
    for check in (check_stages, functools.partial(check_compiled, target="cpu")):
        assert verdict(check, generate(10**9))[0] == "FAILED in the compiler's own checks"


@pytest.mark.parametrize("arrays", [None, "pointer"])
def test_a_scalar_that_no_iteration_assigns_raises_in_python_and_is_zero_in_c(arrays):
    body = "for i in range(20, n):\n    last = 1\nreturn last"
    program = Program(0, body, {"T": "int64"}, arrays=arrays)
    assert check_compiled(program, target="cpu") == "on cpu"


CLUTTERED = """for i in range(n):
    z[i] = s[i] * 2
    for j in range(m):
        if w[i, j] > 0:
            if i == j:
                v[i] += w[i, j] + s[j]
                u[i, j] = v[i]
            else:
                u[i, j] = 0
        t[i, j] = w[j, i]"""


def test_a_failure_names_its_pass_and_is_shrunk(monkeypatch):
    monkeypatch.setattr(statements, "_opaque", lambda references: references)
    program = Program(0, CLUTTERED, generate(0).types | dict.fromkeys("swtuvzT", "int64"))

    def fails(simpler):
        return verdict(check_stages, simpler)[0] == "FAILED in realisation"

    assert fails(program)
    small = shrink(program, fails)
    assert fails(small)
    assert set(small.parameters) < set(program.parameters) - {"z", "s"}
