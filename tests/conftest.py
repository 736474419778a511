"""Keeps the tests out of the user's cache of compiled code."""

import pytest


@pytest.fixture(scope="session", autouse=True)
def _temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POLYOPT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def no_planning_budget(monkeypatch, tmp_path):
    """Makes every compile give a notice, in a cache of its own."""
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("polyopt.passes.PLANNING_BUDGET", 1)
