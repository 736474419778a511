"""Gives a run its own cache, which all of its workers share, and shuffles the simulated GPU.

A bug that the compiler catches is an error here, in subprocesses too, and not a slower nest.
"""

import gc
import hashlib
import os
import signal
import sys

import pytest

from polyopt.base.sizes import ANY_SIZES, Sizes
from polyopt.nest.analysis import outlines
from polyopt.runtime.jit import backend
from tests.sampling import mark_the_rest_slow

# Without bytecode, each worker and each subprocess would spend seconds on reading the source.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin in each new process
gc.set_threshold(100_000)  # as the command line does


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    mark_the_rest_slow(items)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A temporary folder that is the same for all workers."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(run_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLYOPT_CACHE_DIR", str(run_folder / "cache"))
        patch.setenv("POLYOPT_SIM_SEED", os.environ.get("POLYOPT_SIM_SEED", "1"))
        patch.setenv("POLYOPT_STRICT", "1")
        patch.setenv("LC_ALL", "C.UTF-8")  # in the C locale, grep searches bytes
        yield


@pytest.fixture(scope="session", autouse=True)
def _shared_object_code(run_folder):
    """LLVM compiles each text once in a run, whatever source, options and cache it came from."""
    object_code = backend.object_code

    def shared(*arguments, **options):
        path = run_folder / f"{hashlib.sha256(ascii((arguments, options)).encode()).hexdigest()}.o"
        if path.exists():
            return path.read_bytes()
        code = object_code(*arguments, **options)
        partial = path.with_suffix(f".{os.urandom(8).hex()}")
        partial.write_bytes(code)
        partial.replace(path)
        return code

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "object_code", shared)
        yield


@pytest.fixture(scope="session", autouse=True)
def _planned_in_full():
    """Most tests make small calls, which by themselves would never see the planner at work."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outlines, "SMALL", ANY_SIZES)
        yield


@pytest.fixture
def any_size(monkeypatch):
    """Gives every call the plan for sizes at large."""
    monkeypatch.setattr(outlines.Outline, "classify", lambda *_: ANY_SIZES)


@pytest.fixture
def by_size(monkeypatch):
    """Gives small calls the plan that they have for users."""
    monkeypatch.setattr(outlines, "SMALL", Sizes(small=True))


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell's background job ignores Ctrl-C, and the tests that send it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def no_planning_budget(monkeypatch, tmp_path):
    """Makes every compile give a notice, in a cache of its own."""
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path / "cache"))
    from polyopt.passes.nests import FALLBACKS

    monkeypatch.setitem(FALLBACKS, "planning", FALLBACKS["planning"]._replace(budget=1))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from tests.gpu.support import why_no_gpu

        if reason := why_no_gpu():
            pytest.skip(reason)
