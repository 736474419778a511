"""A parallel loop round a `while`, on each target."""

import signal

import numpy as np
import pytest

import polyopt
from tests.runtime.native.test_native import signalled


def search(out, table, keys):
    for at in range(len(keys)):
        low, high = 0, len(table)
        while low < high:
            middle = (low + high) // 2
            if table[middle] == keys[at]:
                break
            low, high = (middle + 1, high) if table[middle] < keys[at] else (low, middle)
        else:
            middle = -1
        out[at] = middle


def arguments():
    rng = np.random.default_rng(0)
    return (
        np.zeros(3000, np.int64),
        np.unique(rng.integers(0, 900, 400)),
        rng.integers(0, 900, 3000),
    )


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
def test_it_has_threads(target):
    kernel, expected, found = polyopt.kernel(search, target=target), arguments(), arguments()
    search(*expected)
    kernel(*found)
    np.testing.assert_array_equal(found[0], expected[0])
    assert "for at in range(keys.shape[0]):  # threads" in str(kernel.explain(*found))


def test_bit_streams_and_hardware_refuse_it_by_name():
    with pytest.raises(polyopt.PolyoptError, match="bit streams have no `while`"):
        polyopt.kernel(search, target="parabix")(*arguments())
    with pytest.raises(polyopt.SpecError, match="hardware has no `while`"):
        polyopt.kernel(search).emit("verilog", *arguments())


def chase(links):
    for start in range(len(links)):
        at = start
        while at >= 0:
            at = links[at]


def test_ctrl_c_stops_one_that_never_ends():
    kernel = polyopt.kernel(chase)
    kernel(np.array([1, -1]))
    with pytest.raises(KeyboardInterrupt), signalled(signal.SIGINT, signal.default_int_handler):
        kernel(np.array([1, 0]))
