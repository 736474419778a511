"""Generated programs against Python, both compiled and as their plans run in another order.

To search further, give a range of seeds:
POLYOPT_SEEDS=100:5000 pytest tests/programs/test_random_nests.py
"""

import os

import pytest

from tests.partitions.harness import check_program
from tests.programs.random_nests import random_interval_program, random_nest, random_product


def seeds(count):
    return range(*map(int, os.environ.get("POLYOPT_SEEDS", f"0:{count}").split(":")))


@pytest.mark.sample(5)
@pytest.mark.parametrize("seed", seeds(14))
def test_any_nest(seed):
    check_program(random_nest(seed))


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", seeds(6))
def test_products(seed):
    check_program(random_product(seed))


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", seeds(8))
def test_interval_programs(seed):
    check_program(random_interval_program(seed))
