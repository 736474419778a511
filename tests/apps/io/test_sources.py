"""Every function on text takes the same sources."""

import os
import threading

import numpy as np
import pytest

import polyopt

FUNCTIONS = {
    "grep": lambda source: list(polyopt.grep("he", source)),
    "u8u16": polyopt.u8u16,
    "base64": polyopt.base64,
}
each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


@each_function
@pytest.mark.parametrize("dtype", [object, str])
def test_an_array_of_strings_is_not_taken_for_its_memory(function, dtype):
    with pytest.raises(polyopt.InputError, match="not an array of strings or objects"):
        function(np.array(["he", "she"], dtype))


@each_function
@pytest.mark.parametrize("buffering", [0, -1])
def test_a_non_blocking_file_is_waited_for(function, buffering):
    expected, (reading, writing) = function(b"ushers\n"), os.pipe()
    os.set_blocking(reading, False)
    late = threading.Timer(0.05, lambda: (os.write(writing, b"ushers\n"), os.close(writing)))
    with open(reading, "rb", buffering) as file:
        late.start()
        assert function(file) == expected
