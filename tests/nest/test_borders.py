"""A negative subscript counts from the end, and the loops around it keep their lanes."""

import numpy as np
import pytest

import polyopt
from polyopt.nest import walk
from polyopt.nest.ir import Loop, Mode
from tests.frontend.python.harness import compiled, run
from tests.partitions.harness import scheduled
from tests.passes.test_regions import ints, plain_vector_loops


def upwind(u, out):
    for i in range(len(u)):
        out[i] = u[i - 1] - u[i]


def torus(u, out):
    for i in range(u.shape[0]):
        for j in range(u.shape[1]):
            out[i, j] = u[i - 1, j] + u[i, j - 1] + u[i - 1, j - 1]


def mirrored(u, out):
    for i in range(len(u)):
        out[i] = u[-i]


def delayed(u, k, out):
    for i in range(len(u) - 1, -1, -1):
        out[i] = u[i - k] + u[-k]


def filtered(u, h, out):
    for i in range(len(u)):
        for k in range(len(h)):
            out[i] += u[i - k] * h[k]


def peaks(u, out):
    for i in range(len(u)):
        if u[i] > 90:
            out[i] = u[i + 1]


def ending_low(n):
    return np.append(ints(99, n), np.int32(0))


CASES = {
    upwind: lambda n: (ints(99, n), ints(1, n)),
    torus: lambda n: (ints(99, n // 2, n), ints(1, n // 2, n)),
    mirrored: lambda n: (ints(99, n), ints(1, n)),
    delayed: lambda n: (ints(99, n), n // 3 + 1, ints(1, n)),
    filtered: lambda n: (ints(99, n), ints(9, min(n, 40)), ints(1, n)),
    peaks: lambda n: (ending_low(n), ints(1, n + 1)),
}


@pytest.mark.parametrize("function", CASES)
def test_it_has_lanes_and_agrees(function):
    make = CASES[function]
    assert plain_vector_loops(function, *make(2000))
    run(function, *make(70), more=[make(n) for n in (0, 1, 2, 3, 17)], backends=[compiled])


@pytest.mark.parametrize("function", [upwind, torus, mirrored, peaks])
def test_the_usual_call_needs_no_careful_variant(function):
    args = CASES[function](50)
    sizes = {f"{name}.shape[{n}]": k for name in ("u", "out") for n, k in enumerate(args[0].shape)}
    found = scheduled(function, *args)
    assert not any(each.violated.holds(sizes) for each in found.preconditions)
    loops = (each for each in walk.nodes(found.nest.body) if isinstance(each, Loop))
    assert Mode.THREADS in {each.mode for each in loops}


def test_a_subscript_wraps_only_once():
    more = [(ints(9, 5), k, ints(1, 5)) for k in (-5, -1, 0, 5, 6, 9)]
    run(delayed, ints(9, 5), 2, ints(1, 5), more=more, backends=[compiled])


def test_a_last_element_that_looks_further_is_an_error():
    assert isinstance(run(peaks, np.array([0, 99]), np.zeros(2, int)), IndexError)


def gathered(u, at, out):
    for i in range(len(at)):
        out[i] = u[at[i]]


def counted(u, at, out):
    for i in range(len(at)):
        out[at[i]] += u[0]


def shifted(u, at, out):
    for j in range(len(out) // 2):
        for k in range(3):
            out[j] += u[j + at[k]]


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
@pytest.mark.parametrize("function", [gathered, counted, shifted])
def test_subscripts_from_the_data_wrap(function, dtype, target):
    kernel = polyopt.kernel(function, by_size=False, target=target)
    more = [(ints(99, 100), np.full(100, at, dtype), ints(1, 100)) for at in (-100, -101, 100, -7)]
    at = ints(140, 100, dtype=np.int64) - 100
    run(
        function,
        ints(99, 100),
        at.astype(dtype),
        ints(1, 100),
        more=more,
        backends=[lambda *_: kernel],
    )


def test_a_huge_unsigned_subscript_does_not_wrap():
    with pytest.raises(IndexError):
        polyopt.kernel(gathered)(ints(9, 5), np.array([2**64 - 1], np.uint64), ints(1, 1))
