"""The survey's inputs scale, and its harness reports a nest that fails and goes on."""

import os
import signal

import numpy as np
import pytest

from benchmarks import trials
from benchmarks.nests.inputs import sized
from benchmarks.trials import TrialError, WrongResultError, guarded, trial

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_a_scale_is_a_factor_on_the_work():
    assert [sized(1000, int)(scale) for scale in (0.01, 10)] == [10, 10_000]
    assert (sized(1000, int, 2)(), sized(1000, int, 2)(0.01)) == (1000, 100)


def test_every_call_starts_from_the_same_data():
    seen, given = set(), np.zeros(3)

    def bump(x):
        seen.add(x[0])
        x += 1

    trial({"a": bump, "b": bump}, [given], 1)
    assert seen == {0}
    assert not given.any()


def test_a_wrong_array_is_never_a_time():
    contenders = {"a": lambda x: x.fill(1), "b": lambda x: x.fill(2)}
    with pytest.raises(WrongResultError, match="b disagrees with a"):
        guarded(lambda arguments: trial(contenders, arguments, 1), [np.zeros(3)], 60)


@pytest.mark.parametrize(
    ("job", "seconds", "reason"),
    [
        (lambda _: signal.pause(), 0, "over 0 s"),
        (lambda _: np.empty(2 * trials.SPARE_BYTES, np.uint8).size, 60, "out of memory"),
        (lambda _: os._exit(3), 60, "died with status 3"),
        (lambda _: 1 // 0, 60, "ZeroDivisionError"),
    ],
)
def test_a_job_that_fails_gives_its_reason(job, seconds, reason):
    with pytest.raises(TrialError, match=reason):
        guarded(job, [], seconds)
