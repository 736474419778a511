import shutil
import textwrap

import numpy as np
import pytest

import polyopt
from benchmarks.kernels import build


@pytest.fixture
def write(tmp_path):
    def write(text, name="k.c"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return write


@pytest.fixture
def load(write):
    return lambda text, *args, **kwargs: polyopt.load(write(text), *args, **kwargs)


@pytest.fixture
def gcc():
    if not shutil.which("gcc"):
        pytest.skip("gcc, the oracle, is not installed")
    flags = ["-O0", "-w", "-fwrapv", "-fsigned-char", "-ffp-contract=off"]
    return lambda path, name, *more, returns=None: build(
        path, name, "gcc", [*flags, *more], returns
    )


@pytest.fixture
def agree(write, gcc):
    """Holds `f`, compiled and plain, to gcc's result bit for bit, for each list of arguments."""

    def agree(text, *calls, returns=None, name="k.c"):
        path = write(text, name)
        oracle = gcc(path, "f", returns=returns)
        kernel = polyopt.load(path, "f").options(reassociate=False, threads=2)
        for arguments in calls:
            expected = _outcome(oracle, arguments)
            for run in (kernel.py_func, kernel):
                for got, want in zip(_outcome(run, arguments), expected, strict=True):
                    np.testing.assert_array_equal(got, want)
                    if isinstance(want, np.ndarray) and want.dtype.kind == "f":
                        np.testing.assert_array_equal(*(np.signbit(x[x == 0]) for x in (got, want)))
        return kernel

    return agree


def _outcome(run, arguments):
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    return [run(*copies), *copies]
