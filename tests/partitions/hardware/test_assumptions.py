"""Attempts to break what the hardware passes assume, each simulated against Python."""

import numpy as np
import pytest

import polyopt
from polyopt.base.errors import InternalError, ScheduleError
from polyopt.partitions.hardware.trace import Trace
from tests.partitions.hardware import shapes
from tests.partitions.hardware.tools import heading, simulate

pytestmark = pytest.mark.filterwarnings("ignore:no array for")


def assert_passes(function, *args):
    text = polyopt.kernel(function).emit("verilog", *args, testbench=True)
    assert simulate(text) == ("PASS", heading(text, "Cycles"))


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "function",
    [
        shapes.scalar_of_a_length,
        shapes.scalar_of_a_round,
        shapes.last_best_split,
        shapes.rolling_diagonal,
        shapes.copies_between_arrays,
        pytest.param(shapes.branches_then_splits, marks=pytest.mark.slow),
        pytest.param(shapes.splits_under_a_test, marks=pytest.mark.slow),
        pytest.param(shapes.guarded_totals, marks=pytest.mark.slow),
    ],
)
def test_scalars_and_branches(function):
    assert_passes(function, *shapes.arguments(6))


def border(t, n, m):
    for i in range(n):
        t[i, 0] = 1000 * i + m
    for i in range(1, min(n, m)):
        for j in range(1, n):
            t[i, j] = t[i - 1, j - 1] + t[i, j - 1]


def band(t, n, m):
    for i in range(1, n):
        for j in range(1, min(n, i + m)):
            t[i, j] = t[i - 1, j - 1] + t[i, j - 1]


@pytest.mark.parametrize("m", [2**31 - 1500, 2**32 + 1])
@pytest.mark.parametrize("function", [border, band])
def test_sizes_past_the_width_of_the_control_logic(function, m):
    assert_passes(function, shapes.arguments(5)[0], 5, m)


def steep(t, n):
    for i in range(n):
        for j in range(n):
            if 60_000 * i >= 59_999 * j + 7:
                t[i, j] += 1


def test_a_condition_that_is_too_large_is_refused():
    with pytest.raises(ScheduleError, match="must stay below"):
        polyopt.kernel(steep).emit("verilog", np.zeros((150, 150), np.int32), 150)


def test_a_design_that_loses_a_result_gets_no_bench(monkeypatch):
    trace = Trace.__init__

    def forgetful(self, *args):
        trace(self, *args)
        self.outputs.popitem()

    monkeypatch.setattr(Trace, "__init__", forgetful)
    with pytest.raises(InternalError, match="does not unload all that changes in `t`"):
        assert_passes(band, shapes.arguments(4)[0], 4, 4)
