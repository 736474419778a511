"""To search further: POLYOPT_SEEDS=100:1000 pytest tests/stream/test_random_graphs.py"""

import numpy as np
import pytest

from tests.gpu.support import TARGETS
from tests.programs.test_random_nests import seeds
from tests.stream.random_graphs import Maker

OPTIMISATIONS = ["batching", "fusion", "fission"]


def assert_same(found, expected, maker, sample):
    assert found.dtype == maker.kind, sample.text
    assert np.array_equal(found, np.array(expected, maker.kind), equal_nan=True), sample.text


@pytest.mark.sample(2)
@pytest.mark.parametrize("seed", seeds(16))
def test_the_output_is_pythons_however_it_is_run(seed):
    maker = Maker(seed)
    sample, pick = maker.sample(2), maker.random
    some = pick.sample(OPTIMISATIONS, pick.randint(0, 2))
    for count in 0, pick.randint(1, 40), pick.randint(300, 900):
        items = maker.items(count)
        expected = sample.expected(list(items))
        assert_same(sample.graph.interpret(items), expected, maker, sample)
        for optimisations in OPTIMISATIONS, some:
            for threads, buffer in (1, None), (2, pick.randint(1, 9)), (3, pick.randint(10, 99)):
                how = {"threads": threads, "buffer": buffer, "optimisations": optimisations}
                assert_same(sample.graph.run(items, **how), expected, maker, sample)
                pieces = np.split(items, sorted(pick.choices(range(count + 1), k=5)))
                found = sample.graph.run(iter(pieces), dtype=maker.kind, **how)
                assert_same(found, expected, maker, sample)


@pytest.mark.sample(2)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", seeds(5))
def test_stateless_graphs_on_a_gpu(seed, target):
    maker = Maker(seed, stateless=True)
    sample = maker.sample(2)
    for count in 0, maker.random.randint(1, 40), 700:
        items = maker.items(count)
        expected = sample.expected(list(items))
        for buffer in None, maker.random.randint(3, 30):
            found = sample.graph.run(items, target=target, buffer=buffer)
            assert_same(found, expected, maker, sample)
