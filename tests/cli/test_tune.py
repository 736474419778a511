"""The command `bench --tune`, by a clock that the tests control."""

import json
import sys

import pytest

from tests.api.tools.test_tuning import ONE_CANDIDATE, Clock

TUNE = f"bench cyk n=40 --tune {ONE_CANDIDATE}"


@pytest.fixture(autouse=True)
def _own_cache_and_clock(tmp_path, monkeypatch):
    monkeypatch.setenv("POLYOPT_CACHE_DIR", str(tmp_path / "cache"))
    Clock(monkeypatch)


def test_the_other_commands_use_the_winner(polyopt, monkeypatch):
    status, out, err = polyopt(f"{TUNE} --threads 1 --json")
    assert (status, err) == (0, "")
    assert [json.loads(out)[key] for key in ("tile", "threads", "model_gap")] == [[64, 128], 1, 1]
    assert "(l + i) // 128" in polyopt("explain cyk").out
    assert polyopt("emit cyk --to c").out == polyopt("emit cyk --to c --tile 64,128").out

    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    status, out, err = polyopt(TUNE)
    assert "64,128  winner" in out and "checked against Python" in out
    assert f"of {ONE_CANDIDATE} s" in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bench cyk n=9,10 --tune", "single values and no lists"),
        ("bench cyk n=9 --threads 1,2 --tune", "single values and no lists"),
        ("bench cyk n=9 --layouts source,blocked --tune", "single values and no lists"),
        ("bench cyk n=9 --layout source --tune", "`cyk` has no tiles to tune"),
        ("bench cyk n=9 --tile 8 --tune", "leave it out"),
        ("bench cyk n=9 --plot a.svg --tune", "not for --tune"),
        ("bench cyk n=9 --tune 0", "positive number of seconds"),
        ("bench cyk --tune n=9", "put --tune last"),
    ],
)
def test_bad_input_is_one_line(polyopt, line, cause):
    status, out, err = polyopt(line)
    (message,) = err.splitlines()
    assert (status, out) == (2, "")
    assert cause in message
