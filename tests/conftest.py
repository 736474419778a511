"""Keeps the tests out of the user's cache of compiled code, and shuffles the simulated GPU.

A bug that the compiler catches is an error here, in subprocesses too, and not a slower nest.
"""

import os
import signal

import pytest


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLYOPT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("POLYOPT_SIM_SEED", os.environ.get("POLYOPT_SIM_SEED", "1"))
        patch.setenv("POLYOPT_STRICT", "1")
        patch.setenv("LC_ALL", "C.UTF-8")  # in the C locale, grep searches bytes
        yield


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
