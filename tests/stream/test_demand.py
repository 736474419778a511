"""Several sources of unequal lengths, and the bounds on what is read and held."""

import itertools

import numpy as np
import pytest

import polyopt
from polyopt import stream
from tests.stream.kernels import add, difference, scale, twice

TARGETS = ["cpu", "cuda-sim"]


def ones(reads, size=100):
    """Endless, unless it is read far more than any of these tests needs."""
    for _ in range(3000):
        reads.append(size)
        yield np.ones(size)
    raise AssertionError("the source was read on and on")


@pytest.mark.parametrize("target", TARGETS)
def test_a_source_whose_reader_has_ended_is_left_alone(target):
    sums, doubled = stream.parallel(add, scale).run(
        np.ones(5), ones([]), iter([np.arange(700.0)] * 3), target=target
    )
    assert sums.tolist() == [2] * 5 and doubled.tolist() == [*range(0, 1400, 2)] * 3


@pytest.mark.parametrize("target", TARGETS)
def test_independent_sources_advance_together(target):
    first, second = [], []
    chunks = stream.parallel(scale, difference).chunks(ones(first), ones(second), target=target)
    assert len([*itertools.islice(chunks, 6)]) == 6
    assert abs(len(first) - len(second)) <= 1


def test_a_gpu_window_keeps_its_size_after_one_source_ends():
    graph = stream.parallel(scale, scale)
    chunks = graph.chunks(np.ones(5), ones([]), target="cuda-sim", buffer=100)
    assert [tuple(map(len, each)) for each in itertools.islice(chunks, 4)] == [(5, 100)] + 3 * [
        (0, 100)
    ]


def test_memory_bounds_the_first_buffers():
    graph = stream.pipeline(twice, difference)
    expected = graph.interpret(np.arange(99.0))
    assert np.array_equal(graph.run(np.arange(99.0), buffer=1 << 24, memory=1 << 14), expected)

    @stream.kernel
    def far(src, dst):
        dst.push(src.peek(10**11))
        src.pop()

    with pytest.raises(polyopt.ScheduleError, match=r"more than memory(.|\n)*`far`"):
        far.run(np.ones(9))


def test_an_array_does_not_count_against_memory():
    @stream.kernel
    def record_length(src, dst):
        length = 0
        while src.pop() > 0:
            length += 1
        dst.push(length > 5000)

    assert record_length.run(np.arange(50_000.0)[::-1], memory=1 << 17).tolist() == [True]


def test_a_nan_in_the_state_is_no_progress():
    @stream.kernel
    def stuck(src, dst, seen):
        seen[0] = src.peek(0)
        if seen[0] > 0:
            dst.push(src.pop())

    with pytest.raises(polyopt.ScheduleError, match="for ever"):
        stuck(np.zeros(1)).run([1.0, np.nan])
