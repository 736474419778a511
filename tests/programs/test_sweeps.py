"""Stencils, recurrences and alignments against Python, written out and generated.

To search further, give a range of seeds:
POLYOPT_SEEDS=100:5000 pytest tests/programs/test_sweeps.py
"""

import pytest

import polyopt
from tests.frontend.python.harness import outcome
from tests.partitions.harness import assert_same, check_program
from tests.programs.random_sweeps import random_alignment, random_stencil
from tests.programs.sweeps import CASES
from tests.programs.test_random_nests import seeds

# Some layouts and tiles do not apply to some programs, and say so.
pytestmark = pytest.mark.filterwarnings("ignore:the blocked layout", "ignore:the plan for")

SIZES = (0, 1, 2, 3, 7, 8, 9, 17, 35)
# Large enough for several threads, default tiles and blocks of partial results.
LARGE = {"levenshtein": 2500, "common_subsequence": 2500, "local_alignment": 2500}
LARGE |= {"binomial_tree": 1500, "normal_product": 700, "transposed_product": 700, "dot": 700}


@pytest.mark.parametrize("tile", [None, (4, 8)], ids=["default", "small"])
@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_every_program_on_one_and_two_threads(name, tile):
    function, make = CASES[name]
    one, two = (polyopt.kernel(function, tile=tile, threads=count) for count in (1, 2))
    for n in SIZES:
        args = make(n)
        found = outcome(one, args)
        assert_same(outcome(function, args), found, 1e-12, f"n = {n}")
        assert_same(found, outcome(two, args), context=f"n = {n}")
    args = make(LARGE.get(name, 150))
    found = outcome(one, args)
    assert not isinstance(found, Exception)
    assert_same(found, outcome(two, args))
    assert_same(outcome(one.options(layout="source", tile=None), args), found, 1e-11)


def check_generated(program):
    # A plan that the checker refuses still gives right results, by running as written.
    assert not any("a bug in polyopt" in each for each in check_program(program).notices), program


@pytest.mark.sample(2)
@pytest.mark.parametrize("seed", seeds(4))
def test_generated_stencils(seed):
    check_generated(random_stencil(seed))


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", seeds(4))
def test_generated_alignments(seed):
    check_generated(random_alignment(seed))
