"""Bit programs written with no regard for the rules: each is refused, or means one thing."""

import contextlib
import random

import numpy as np
import pytest

import polyopt
from polyopt import bits
from tests.dataflow.bits import random_bits
from tests.programs.test_random_nests import seeds

DISTANCES = (1, 1, 1, 2, 3, 64, 65, 130, 300)


def grown(rng, pool, depth):
    """Any stream may be an index, a run or a condition, whichever body it comes from."""
    pool = list(pool)

    def any_():
        return pool[-1 - min(int(rng.expovariate(0.4)), len(pool) - 1)]

    def fixed():
        return rng.choice(pool[:8])

    def body(*variables):
        inner = [*pool, *variables]
        return [grown(rng, inner, depth - 1) & rng.choice(variables) for _ in variables]

    def turn(*variables):
        moved = [bits.advance(x & fixed()) if rng.random() < 0.8 else x for x in variables]
        return [grown(rng, [*pool, *moved], depth - 1) for _ in variables]

    steps = [
        lambda: any_() & fixed(),
        lambda: any_() & any_(),
        lambda: any_() | any_(),
        lambda: any_() & ~any_(),
        lambda: any_() ^ any_(),
        lambda: bits.advance(any_(), rng.choice(DISTANCES)),
        lambda: bits.advance(any_(), rng.choice(DISTANCES), any_()),
        lambda: bits.match_star(any_(), any_()),
        lambda: bits.scan_thru(any_(), any_()),
    ]
    bodies = [
        lambda: bits.when(any_(), lambda x: grown(rng, [*pool, x], depth - 1)),
        lambda: bits.when(any_() & fixed(), body)[0],
        lambda: bits.fixed_point([any_() for _ in range(rng.randint(1, 2))], turn)[-1],
    ]
    for _ in range(rng.randint(2, 4)):
        with contextlib.suppress(polyopt.SpecError):
            pool.append(rng.choice(steps + bodies * 2 * bool(depth))())
    return pool[-1]


@pytest.mark.parametrize("seed", seeds(6))
def test_what_is_accepted_does_not_depend_on_the_width_of_a_block(seed):
    def function(text):
        rng = random.Random(seed)
        return [grown(rng, list(text), 3) for _ in range(3)]

    rng, program = random.Random(seed), bits.program(function)
    texts = [random_bits.text(rng, length) for length in (0, 64, 257, 1500)]
    expected = [program.interpret(text) for text in texts]
    for block_bits in 64, 256:
        assert [*map(program.options(block_bits=block_bits).marks, texts)] == expected


def test_numpys_bytes_name_a_class_as_pythons_do():
    def function(text):
        return text.one_of(np.frombuffer(b"az,", np.uint8)), text.between(*np.uint8([98, 255]))

    found = bits.program(function).positions(b"a,z b")
    assert [each.tolist() for each in found] == [[0, 1, 2], [2, 4]]
