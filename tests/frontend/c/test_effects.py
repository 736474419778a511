"""Nothing that C does is dropped in silence: state between calls, assertions and their effects."""

import ctypes
import inspect

import numpy as np
import pytest

import polyopt
from polyopt.cli import main
from tests.frontend.c.inspection import ints

STEP = "seed = seed * 1103515245u + 12345u; return seed >> 16; }"
FILL = "void f(int n, int out[n]) { for (int i = 0; i < n; i++) out[i] = next() % 100; }"


@pytest.mark.parametrize(
    "start",
    [
        "static unsigned next(void) { static unsigned seed = 1;",
        "unsigned seed = 1; static unsigned next(void) {",
    ],
)
def test_state_must_be_passed_on(write, gcc, capsys, start):
    path = write(start + STEP + FILL)
    kernel, oracle, seed = polyopt.load(path), gcc(path, "f"), 1
    with pytest.raises(polyopt.SpecError, match=r"(?s)k.c:1: .*'seed' is missing.*seed=1"):
        kernel(3, ints(3))
    expected, found = np.zeros((2, 2, 3), np.int32)
    for call in range(2):
        oracle(3, expected[call])
        seed = kernel(3, found[call], seed=seed)
    np.testing.assert_array_equal(found, expected)
    assert main(["run", str(path), "n=3"]) == 0
    assert str(expected[0]) in capsys.readouterr().out


def test_a_static_temporary_is_no_state(load):
    kernel = load("""static int t;
        void f(int n, int *a) { for (int i = 0; i < n; i++) { t = a[i]; a[i] = t * t; } }""")
    assert inspect.signature(kernel).parameters["t"].default == 0


def test_a_static_array_keeps_its_contents(write, gcc):
    path = write("int f(int x) { static int sums[2] = {1, 2}; return sums[x % 2] += x; }")
    kernel, oracle = polyopt.load(path), gcc(path, "f", returns=ctypes.c_int)
    kernel.check(1)
    assert [kernel(x) for x in range(6)] == [oracle(x) for x in range(6)]


@pytest.mark.parametrize("head", ["", "#define NDEBUG"])
def test_the_effects_of_assertions_and_hints(agree, head):
    text = f"""{head}
        #include <assert.h>
        #include <stddef.h>
        int f(int n, int *a) {{
          int k = 0;
          assert(a != NULL && "an array" && (size_t)a % 4 == 0);
          for (int i = 0; i < n; i++) {{
            assert(++k > 0);
            assert(a + k++);
            __builtin_prefetch(&a[k++]);
            a[i] = k;
          }}
          return k;
        }}"""
    agree(text, (5, ints(5)), returns=ctypes.c_int)


@pytest.mark.parametrize("test", ["n < 4", "i < 3", "a[i] < 3", "a && i < 3", 'i < 3 || !"far"'])
def test_an_assertion_that_fails_is_an_error(load, test):
    kernel = load(f"""#include <assert.h>
        void f(int n, int *a) {{ for (int i = 0; i < n; i++) {{ assert({test}); a[i]++; }} }}""")
    kernel(3, a := np.arange(4, dtype=np.int32))
    assert a.tolist() == [1, 2, 3, 3]
    with pytest.raises(AssertionError, match=r"k\.c:2: this assertion does not hold"):
        kernel(4, np.arange(4, dtype=np.int32))
