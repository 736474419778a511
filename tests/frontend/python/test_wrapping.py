"""Narrow integers wrap where the source asks for it, and raise where it does not."""

import numpy as np
import pytest

import polyopt
from polyopt.frontend.limits import is_wrap
from polyopt.nest import walk
from tests.frontend.python.harness import agree, compiled, define, nest_of, outcome, printed, run

HELPERS = {
    "add": define("def f(a, b): return a + b"),
    "step": define("def f(a, b):\n    if b > 1:\n        return a + b\n    return a"),
}


def kernel(start, body, end):
    lines = [start, "for i in range(len(x)):", *("    " + line for line in body.split("\n")), end]
    return define("def f(x, y, wide):\n    " + "\n    ".join(lines), **HELPERS)


def arguments(x, y, dtype, count=100):
    return np.full(count, x, dtype), np.full(count, y, dtype), np.zeros(count, np.int64)


TOTALS = [
    ("s = 0", "s += x[i]", "return s"),
    ("s = 0", "s = x[i] + s", "return s > 5"),
    ("s = 0", "s -= x[i]", "return s / len(x)"),
    ("s = 1", "s *= x[i]", "return s"),
    ("s = 0", "s = s * y[i] + x[i]", "return int(s)"),
    ("s = 0", "s += x[i] * y[i]", "return float(s)"),
    ("s = 0", "s += x[i]", "y[0] = s // 9"),
    ("s = 0", "s += x[i]", "return np.int64(s)"),
    ("s = 0", "s += x[i]", "return np.sqrt(np.float64(abs(s)))"),
    ("s = 0", "s += x[i]\nwide[i] = s", "pass"),
    ("s = 0", "if x[i] > 0:\n    s += x[i]", "return s + 1"),
    ("s = 0", "s += x[i] if y[i] else 0", "return -s"),
    ("s = 0", "s = s + x[i] if y[i] else s", "return s"),
    ("s = 0", "t = s + x[i]\ns = t", "return s"),
    ("s = 0", "s = add(s, x[i])", "return s"),
    ("s = 0", "s = step(s, x[i])", "return s"),
    ("s = 0", "s = np.add(s, x[i])", "return s"),
    ("s = t = 0", "s, t = t, s + x[i]", "return s"),
    ("s = 0", "s = max(0, s + x[i])", "y[0] = s"),
    ("s = 0", "if i % 2:\n    if y[i] == 0:\n        continue\nd = s + x[i]\ns = d", "return s"),
    ("s = 0; s += x[0]", "s += x[i]", "return s"),
    ("pass", "s = 0\ns += x[i]\ns += x[i]\ns = s + x[i]\ny[i] = s // 3", "pass"),
    ("best = 0", "s = 0\nfor v in x:\n    s += v\nif s > best:\n    best = s", "return best"),
]
WIDENED = [
    ("t = 0.0", "t += (x[i] - y[i]) ** 2", "return t"),
    ("t = 0.0", "d = x[i] - y[i]\nt += d * d", "return t"),
    ("t = np.int64(0)", "t += np.square(x[i])", "return t"),
    ("t = 0.0", "t += math.sqrt(x[i] * x[i])", "return t"),
    ("t = 0.0", "t += add(x[i], x[i]) / 2", "return t"),
    ("t = 0.0", "t += abs(x[i] * x[i]) // 3", "return t"),
    ("t = 0.0", "t += x[i] * x[i] if y[i] else 0", "return t"),
    ("t = 0.0", "if y[i]:\n    d = x[i] * x[i]\nelse:\n    d = x[i]\nt += d", "return t"),
    ("pass", "wide[i] = x[i] * x[i]", "pass"),
    ("pass", "wide[i] = max(wide[i], x[i] * x[i])", "pass"),
    ("m = math.inf", "m = min(m, x[i] * x[i])", "wide[0] = m"),
    ("m = 0", "if x[i] * x[i] > m:\n    m = x[i] * x[i]", "wide[0] = m"),
]
ASKED_FOR = [
    ("s = np.uint8(0)", "s += x[i]", "return s / 2"),
    ("s = x[0]", "s = s * 5 + 1\nwide[i] = s", "return s"),
    ("s = 0", "s += x[i]", "return np.uint8(s)"),
    ("s = 0", "s += x[i]\ny[i] = s", "pass"),
    ("s = 0", "s += x[i]\ny[i] = s * 3 + 1\nif i == 0:\n    wide[0] = s", "pass"),
    ("s = 0", "s += x[i]", "return s & 15, s % 16"),
    ("s = 0", "s = np.uint8(s + x[i])", "return s"),
    ("s = 0", "s = (s * 31 + x[i]) & 0xFF", "return s"),
    ("s = 1", "s = (s ^ x[i]) * 31", "return s"),
    ("s = 0; t = np.uint8(0)", "s += x[i]\nt += s", "return t"),
    ("t = 0.0", "t += np.uint8(x[i] * x[i]) + float(x[i] * x[i])", "return t"),
    ("t = 0.0", "t += (y[i] - (y[i] + 2)) ** 2", "return t"),
    ("t = 0.0", "d = y[i] - 48\nif d < 10:\n    t += d", "return t"),
    ("pass", "y[i] = (x[i] + x[i]) // 2", "return x[0] * x[0]"),
]


def raises_only_when_it_wraps(function, dtype, backend):
    small = arguments(1, 1, dtype, count=5)
    translated = backend(function, *small)
    large = arguments(np.iinfo(dtype).max - 1, 3, dtype)
    assert not isinstance(outcome(function, large), Exception)
    assert isinstance(outcome(translated, large), OverflowError)
    if np.iinfo(dtype).min:
        assert agree(outcome(function, small), outcome(translated, small), types=False)


@pytest.mark.parametrize("form", TOTALS, ids=str)
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.uint32])
def test_a_total_does_not_wrap(form, dtype):
    raises_only_when_it_wraps(kernel(*form), dtype, printed)


@pytest.mark.parametrize("form", WIDENED, ids=str)
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.uint16])
def test_what_has_wrapped_is_not_widened(form, dtype):
    raises_only_when_it_wraps(kernel(*form), dtype, printed)


@pytest.mark.parametrize("form", [TOTALS[0], TOTALS[3], TOTALS[-1], *WIDENED[:2]], ids=str)
def test_compiled_code_raises_too(form):
    raises_only_when_it_wraps(kernel(*form), np.int16, compiled)


@pytest.mark.parametrize("form", ASKED_FOR, ids=str)
def test_wrapping_that_is_asked_for(form):
    run(kernel(*form), *arguments(201, 3, np.uint8), backends=[printed], types=False)


def test_a_value_that_wrapped_may_be_replaced_before_it_is_used():
    body = "d = y[i] - x[i]\nif y[i] < x[i]:\n    d = x[i] - y[i]\nt += d"
    assert run(kernel("t = 0.0", body, "return t"), *arguments(10, 0, np.uint8))[0] == 1000


def test_32_bits_wrap_outside_a_total():
    run(kernel(*WIDENED[0]), *arguments(100_000, 0, np.int32), backends=[printed])


def test_a_total_may_leave_its_range_and_return():
    x = np.array([100] * 50 + [-100] * 50 + [7], np.int8)
    found = polyopt.kernel(kernel(*TOTALS[0]))(x, x, np.zeros(1))
    assert (found, type(found)) == (7, np.int8)


def test_a_product_that_is_zero_in_64_bits_too():
    assert is_wrap(
        outcome(polyopt.kernel(kernel(*TOTALS[3])), arguments(2, 0, np.int16, count=100))
    )


def test_the_error_has_the_line_and_the_rewrite_and_check_blames_nobody():
    total = polyopt.kernel(kernel(*TOTALS[0]))
    for call in (total, total.check):
        with pytest.raises(OverflowError, match=r"(?s):4: .*200000 .*np\.int64\(0\).*s \+= x\[i\]"):
            call(*arguments(200, 0, np.uint8, count=1000))


@pytest.mark.parametrize("form", [TOTALS[0], TOTALS[5], *WIDENED[:2], *WIDENED[-2:]], ids=str)
def test_a_tested_sum_keeps_its_threads_and_lanes(form):
    report = str(polyopt.kernel(kernel(*form)).explain(*arguments(1, 1, np.int16)))
    assert "# threads" in report
    assert "# vector" in report


def test_a_finished_total_is_tested_once_before_a_loop_that_uses_it():
    function = kernel("s = 0", "s += x[i]", "for j in range(len(y)): y[j] = min(y[j], x[j] + s)")
    raises_only_when_it_wraps(function, np.int32, printed)
    *_, last = nest_of(function, *arguments(1, 1, np.int32)).body
    assert not any(map(walk.can_fault, walk.expressions((last,))))
    stored = kernel("s = 0", "s += x[i]", "for j in range(len(y)): y[j] = s + x[j]")
    run(stored, *arguments(201, 3, np.uint8), backends=[printed])


@pytest.mark.parametrize(
    "value",
    ["np.uint8(i % 4) - 1 > 2", "np.int8(120) + i % 16 < 0", "np.uint64(i) - 1 > 5"],
)
def test_a_narrow_counter_wraps_in_a_condition(value):
    run(kernel("pass", f"if {value}:\n    wide[i] = 1", "pass"), *arguments(0, 0, np.int8, 20))


def test_a_long_chain_of_temporaries():
    function = kernel("t = 0.0", "d = x[i]\n" + "d = d + x[i]\n" * 120 + "t += d", "return t")
    raises_only_when_it_wraps(function, np.int16, printed)
