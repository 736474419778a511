"""Attempts to break what the GPU's passes assume, each run against Python."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import polyopt
from tests.gpu.support import TARGETS
from tests.gpu.test_nests import assert_right
from tests.partitions.hardware import shapes

pytestmark = [
    pytest.mark.filterwarnings("ignore::polyopt.PolyoptWarning", "error:a bug in polyopt"),
    pytest.mark.parametrize("target", TARGETS),
]


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "function",
    [
        shapes.scalars_between_launches,
        shapes.scalars_between_lanes,
        shapes.scalar_carried_in_a_block,
        shapes.guarded_totals,
    ],
)
def test_scalars_pass_between_launches_and_threads(function, target):
    assert_right((function, shapes.arguments), (1, 5, 35), target=target)


@pytest.mark.parametrize(
    "function",
    [
        shapes.one_round_skipped,
        pytest.param(shapes.first_round_skipped, marks=pytest.mark.slow),
        pytest.param(shapes.scalar_of_a_round, marks=pytest.mark.slow),
        pytest.param(shapes.last_best_split, marks=pytest.mark.slow),
        pytest.param(shapes.branches_then_splits, marks=pytest.mark.slow),
    ],
)
def test_fronts_among_scalars_and_branches(function, target):
    assert_right((function, shapes.arguments), (2, 19), target=target, layout="blocked", tile=[8])


def weighted(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            for k in range(a.shape[2]):
                a[i, j, k] += b[i, j, k] * (i + 2 * j + 3 * k)


VIEWS = {
    "turned": lambda m: m[:216].reshape(6, 6, 6).transpose(1, 2, 0)[:3, :4, :5],
    "backwards": lambda m: m[:216].reshape(6, 6, 6)[::-2, 4:0:-1, 5:0:-1],
    "overlapping itself": lambda m: as_strided(m, (3, 4, 5), (16, 8, 8)),
    "interleaved": lambda m: m[1:121:2].reshape(3, 4, 5),
}


@pytest.mark.sample(2)
@pytest.mark.parametrize("view", VIEWS)
def test_views_of_one_array_are_copied_as_they_lie(view, target):
    expected, found = np.arange(300), np.arange(300)
    for run, memory in ((weighted, expected), (polyopt.kernel(weighted, target=target), found)):
        run(VIEWS[view](memory), memory[220:280].reshape(3, 4, 5))
        run(VIEWS[view](memory), memory[:120:2].reshape(3, 4, 5))
    np.testing.assert_array_equal(found, expected)
