"""A seeded sample of functions made of jumps, helpers and names for arrays."""

import pytest

from tests.frontend.python.harness import compiled, printed, run
from tests.programs import random_flow

SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("seeds", "backend"),
    [
        (range(4, 10), printed),
        pytest.param(range(25, 45), printed, marks=SLOW),
        pytest.param(range(90, 100), compiled, marks=SLOW),
    ],
)
def test_it_agrees_with_python(seeds, backend):
    for seed in seeds:
        first, *more = random_flow.calls(seed)
        run(random_flow.function(seed), *first, more=more, backends=[backend], types=False)
