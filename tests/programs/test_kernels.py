"""Each textbook kernel gives gcc's result, at sizes that no vector or tile divides."""

import shutil

import numpy as np
import pytest

import polyopt
from benchmarks.kernels import FOLDER, KERNELS

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="gcc, the oracle, is not installed")


def test_every_file_has_arguments():
    assert {path.stem for path in FOLDER.glob("*.c")} == KERNELS.keys()


@pytest.mark.sample(3)
@needs_gcc
@pytest.mark.filterwarnings("error::polyopt.PolyoptWarning")
@pytest.mark.parametrize("name", KERNELS)
def test_matches_gcc(name):
    benchmark = KERNELS[name]
    expected, actual = (benchmark.arguments(benchmark.small) for _ in range(2))
    benchmark.build("gcc", ["-O1", "-Wall", "-Werror", "-Wno-unknown-pragmas"])(*expected)
    polyopt.load(benchmark.path).options(threads=2)(*actual)
    for got, want in zip(actual, expected, strict=True):
        if isinstance(want, np.ndarray) and want.dtype.kind == "f":
            assert np.isfinite(want).all()
            tolerance = 200 * np.finfo(want.dtype).eps
            np.testing.assert_allclose(got, want, tolerance, tolerance * np.abs(want).max())
        else:
            np.testing.assert_array_equal(got, want)
