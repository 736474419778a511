"""Options are validated where they are given."""

import re

import numpy as np
import pytest

import polyopt
from polyopt.base.options import Options


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "tiled"}, "'auto', 'source', 'channels' or 'blocked', not 'tiled'"),
        ({"threads": 0}, "threads must be an integer from 1 to 256, not 0"),
        ({"threads": 2.0}, "threads must be an integer"),
        ({"threads": True}, "threads must be an integer"),
        ({"reassociate": "no"}, "reassociate must be True or False"),
        ({"tile": [8, -1]}, "tile must be a list of positive integers"),
        ({"tile": []}, "tile must be a list of positive integers"),
        ({"time": [1]}, "time must be a list of affine expressions"),
        ({"cpu": ""}, "cpu must be an LLVM processor name"),
        ({"unroll": True}, "there is no option 'unroll'; the options are target, layout"),
    ],
)
def test_bad_option(options, message):
    with pytest.raises(polyopt.ScheduleError, match=re.escape(message)):
        polyopt.kernel(**options)(lambda: None)


def test_missing_target():
    with pytest.raises(polyopt.DeviceError, match="there is no target 'tpu'; choose 'cpu'"):
        polyopt.kernel(lambda: None, target="tpu")


def test_spellings_of_one_value_are_equal():
    loose = Options().updated({"tile": np.int64(8), "time": "l", "space": ["l + i"]})
    assert repr(loose) == repr(Options(tile=(8,), time=("l",), space=("l + i",)))
