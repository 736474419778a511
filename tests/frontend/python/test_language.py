"""Each part of the language against CPython, and ordinary nests that similar tools get wrong."""

import array
import math
import sys
import types

import numpy as np
import pytest

import polyopt
from polyopt.base.errors import SpecError
from tests.frontend.python.harness import compiled, define, outcome, printed, run

GAP = -2
SCORES = np.array([[2, -1], [-1, 3]], np.int16)
WEIGHTS = ((0.5, 1.5), (2.5, 3.5))
LETTERS = b"ACGT"
config = types.SimpleNamespace(bonus=np.int8(7), dtype="int16")


def integers(*shape, dtype=np.int64, top=9):
    return np.random.default_rng(0).integers(-top, top, shape).astype(dtype)


def test_a_guard_is_kept():
    def f(a):
        for t in range(2):
            for i in range(1, 6):
                if (i + t) % 2 == 0:
                    a[i] = a[i - 1] + 1

    assert run(f, np.zeros(6, int))[1].tolist() == [0, 1, 1, 2, 1, 2]


def test_nussinov_counting_down():
    def pair(a, b):
        if a + b == ord("A") + ord("U"):
            return 1
        return 1 if (a, b)[0] in b"CG" and a + b == ord("C") + ord("G") else 0

    def f(s, least):
        n = len(s)
        t = np.zeros((n, n), dtype=np.int16)
        for i in reversed(range(n)):
            for j in range(i + 1, n):
                if j - i <= least:
                    continue
                t[i, j] = max(t[i + 1, j], t[i][j - 1], t[i + 1, j - 1] + pair(s[i], s[j]))
                for k in range(i + 1, j):
                    t[i, j] = max(t[i, j], t[i, k] + t[k + 1, j])
        return t, t[0, -1]

    assert run(f, b"GGGAAAUCCAGCUUAGC", 3, more=[(b"G", 0), (b"", 3)])[0][1] == 4


def test_updates_to_one_cell():
    def f(y):
        for i in range(1000):
            y[i % 2] += i

    assert run(f, np.zeros(2, int))[1].tolist() == [249500, 250000]


def test_a_counter_is_not_a_reduction():
    def f(a):
        c = 5
        for i in range(len(a)):
            if a[i] == 0:
                c += 1
                a[i] = c

    assert run(f, np.array([0, 9, 0, 0]))[1].tolist() == [6, 9, 7, 8]


@pytest.mark.sample(6)
@pytest.mark.parametrize("step", [1, 2, 3, -1, -2, -3])
@pytest.mark.parametrize("bounds", ["m, n", "int(a[0]), int(a[1])"])
def test_steps_forwards_and_reversed(step, bounds):
    f = define(
        f"""
        def f(a, m, n):
            t = 0
            for i in range({bounds}, {step}):
                t = 3 * t + i
            for c, i in enumerate(reversed(range({bounds}, {step})), 1):
                t = 2 * t + i * c
            return t
        """
    )
    first, *more = [(np.array([m, n]), m, n) for m in (-2, 0, 6) for n in (-1, 0, 5, 7)]
    run(f, *first, more=more)


def test_a_sum_does_not_stay_an_integer():
    def f(x):
        t = 0
        for i in range(len(x)):
            t += x[i]
        return t

    assert run(f, np.array([0.5, 0.5, 0.25]))[0] == 1.25
    assert run(f, np.array([1e16, 1, -1e16, 1]))[0] == 1.0
    assert run(f, np.array([100, 27], np.int8))[0] == 127
    assert run(f, bytes([200, 200]))[0] == 400
    assert run(f, np.zeros(0, np.float32), types=False)[0] == 0


def test_division_of_negatives():
    def f(q, r):
        for i in range(4):
            q[i], r[i] = (i - 3) // 2, (i - 3) % 2

    _, q, r = run(f, np.zeros(4, int), np.zeros(4, int))
    assert (q.tolist(), r.tolist()) == ([-2, -1, -1, 0], [1, 0, 1, 0])


@pytest.mark.parametrize("backend", [printed, compiled])
def test_views_overlap(backend):
    def f(src, dst):
        for i in range(3):
            dst[i] += src[i]

    a = np.array([1, 2, 3, 4])
    backend(f, a[:3], a[1:])(a[:3], a[1:])
    assert a.tolist() == [1, 3, 6, 10]


def test_a_read_past_the_end():
    def f(a, n):
        t = 0.0
        for i in range(n):
            t += a[i]
        return t

    assert isinstance(run(f, np.ones(4), 5), IndexError)


def test_awkward_names():
    f = define(
        """
        def f(N, np, range_, checked, é):
            mod = 3
            int = 2
            for n in range(len(N)):
                for n in range(n):
                    N[n] += mod + np + int + checked * é
            n_2 = n
            for range_ in range(range_):
                N[range_] -= n_2
        """
    )
    run(f, integers(5, dtype=np.int32), 2, 3, 4, 5)


@pytest.mark.sample(2)
@pytest.mark.parametrize("kind", [int, np.uint64, np.int32, np.uint8])
def test_sizes_of_any_integer_type(kind):
    def f(v, n):
        for l in range(2, n + 1):
            for i in range(n - l + 1):
                for k in range(1, l):
                    v[l, i] += v[k, i] * v[l - k, i + k]
        return n

    v = integers(6, 6)
    run(f, v, kind(4), more=[(v, kind(0)), (v, kind(1))])


def test_a_narrow_size_wraps_as_a_value():
    def f(a, n, m):
        for i in range(n):
            a[i + m] = np.int8(n * 100) + m + int(n * 100)

    run(f, integers(5), np.int8(3), np.int64(1))


def test_assignments():
    def f(a, n):
        """A docstring."""
        x: int = 0
        y = z = 1
        for i in range(n):
            x, y = y, x + y
            a[i], a[n - 1 - i] = a[n - 1 - i], a[i]
            z = a[i] = z + a[i]
            (q, r), _ = divmod(z, 3), 0
            a[0] += q * r if 0 < i <= x < 5 else +z
        n += a[0]
        return x, y, n

    run(f, integers(7), 7)


def test_rows_shapes_and_iteration():
    def f(a, pick):
        m, n = a.shape
        out = np.full_like(a[0], a.size + a.ndim)
        for i in range(m):
            row = a[pick[i]]
            pick[i] = 0
            for j, x in enumerate(row):
                out[j] += x * a.shape[-1]
        for row in a:
            for x in reversed(row):
                out[n - 1] = out[-1] // 2 + x
        return out, a

    run(f, integers(3, 4, dtype=np.int32), np.array([2, 0, 1], np.uint8))


def test_local_arrays():
    def f(a, n):
        ones = np.ones((n, 2), int)
        flags = np.zeros([n], dtype=bool)
        small = np.full(n, config.bonus, config.dtype)
        for i in range(n):
            scratch = np.zeros(n + 1, a.dtype)
            scratch[i] += a[i]
            flags[i] = scratch[0] + scratch[i] > ones[i, 1]
        return flags, small, np.full(2, 0.5), np.zeros_like(a, np.float32)

    run(f, integers(4), 4, more=[(integers(4), 0), (integers(4), -1)])


def test_outside_constants_and_tables():
    scale = 3

    def f(a, b):
        total = 0.0
        for i in range(len(a)):
            total += SCORES[a[i], b[i]] * WEIGHTS[a[i]][b[i]] + GAP * scale + LETTERS[i]
        return total + np.iinfo(np.int8).max + np.iinfo(a.dtype).min + SCORES.shape[0] + math.pi

    run(f, np.array([0, 1, 1], np.int8), b"\1\0\1")


def test_helpers():
    def clamp(x, low=0, *, high=5):
        if x < low:
            return low
        x = x * 2
        if x > high:
            return high
        return x

    def dot(a, b, n):
        t = 0
        for k in range(n):
            t += a[k] * b[k]
        return t

    def both(i, n):
        return (i - 1, i + 1) if i + 1 < n else (0, 0)

    twice, thrice = (lambda x: 2 * x), (lambda x: 3 * x)

    def f(a, out):
        for i in range(len(a)):
            before, after = both(i + 1, len(a))
            out[i] = clamp(a[i, 0], high=7) + twice(a[before, 1]) + thrice(a[after, 1])
            if i + 1 < len(a) and clamp(a[i + 1, 0]) > 0:
                out[i] += dot(a[i], a[i + 1], 3)

    run(f, integers(6, 3), np.zeros(6, int))


def test_an_unused_argument_is_still_read():
    def second(x, y):
        return y

    def f(a, n):
        return second(a[n], 1)

    assert isinstance(run(f, integers(3), 3, more=[(integers(3), 2)]), IndexError)


def test_continue_in_nested_conditions():
    def f(a):
        for i in range(len(a)):
            x = 1
            if a[i] > 0:
                if i % 3 == 0 or a[i] == 4:
                    continue
                x = 2.5
            elif a[i] < -5:
                continue
            a[i] = x * i

    run(f, integers(30))


def test_data_dependent_bounds_and_subscripts():
    def f(ptr, column, x, y, histogram):
        for r in range(len(ptr) - 1):
            for k in range(ptr[r], ptr[r + 1]):
                y[r] += x[column[k]]
                histogram[column[k]] += 1

    ptr, column = np.array([0, 2, 2, 5], np.int32), np.array([1, 0, 2, 2, 1], np.uint16)
    run(f, ptr, column, np.array([0.5, 1.5, 4.0]), np.zeros(3), np.zeros(3, np.uint8))


@pytest.mark.sample(5)
@pytest.mark.parametrize("start", [math.inf, sys.maxsize, 1e18, 1e30, 10**9])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
def test_a_minimum_from_any_starting_value(start, dtype):
    def f(a, out, n):
        best = start
        for i in range(n):
            best = min(best, a[i] + 1)
        out[0] = best
        return best

    a = integers(5, dtype=dtype)
    run(f, a, a.copy(), 5, more=[(a, a.copy(), 0)], types=False)


def test_the_mean_of_nothing_raises_as_python_does():
    def f(x, n):
        t = 0.0
        for i in range(len(x)):
            t += x[i]
        return t / n

    assert isinstance(run(f, np.zeros(0), 0), ZeroDivisionError)
    assert math.isnan(run(f, np.zeros(2), 0)[0])


def test_a_name_that_may_be_unbound():
    def f(a):
        for i in range(len(a)):
            if i > 0:
                a[i] += previous  # noqa: F821
            previous = a[i]  # noqa: F841
            if a[i] > 0:
                last = i
        return last, i

    run(f, np.array([3, -9, 8]), more=[(np.array([-1, -2]),), (np.zeros(0, int),)])


def test_buffers():
    def f(text, out):
        for i in range(len(text)):
            out[i] = text[i] + 100

    run(f, b"ab", bytearray(2), more=[(b"a\xff", bytearray(2))])
    run(f, array.array("f", [0.1]), np.zeros(1))


def test_unsigned_hashing():
    def f(data):
        h = np.uint64(14695981039346656037)
        for byte in data:
            h = (h ^ byte) * 1099511628211 & 2**64 - 1
        return h

    run(f, b"polyopt")


@pytest.mark.parametrize("backend", [printed, compiled])
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return int(a[0]) * 4", "64 bits"),
        ("return min(math.inf, a[0])", "sometimes infinite"),
        ("return a[0] if a[1] else 0.5", "sometimes a float"),
        ("return int(a[0]) / 3", "divide exactly"),
        ("return int(a[0] * 4.0)", "keep it as a float"),
        ("return int(np.uint64(a[0]) + 5)", "np.uint64 throughout"),
        ("return np.uint8(a[0] * 0.5)", "depends on the processor"),
        ("return (np.int8(a[1]) if a[0] else len(a)) + 100", "may or may not wrap"),
    ],
)
def test_limits_of_the_machine_types_stop_the_run(backend, body, message):
    f = define(f"def f(a):\n    {body}")
    a = np.array([2**63 - 1, 100])
    error = outcome(backend(f, a), [a])
    assert isinstance(error, SpecError)
    assert backend is printed or message in error.message


def test_the_type_of_a_sum_does_not_keep_a_loop_with_bounds_from_the_data_in_order():
    text = """
        def f(x, ends):
            total = 0.0
            for i in range(ends[0], ends[1]):
                total += x[i]
            return total / int(ends[1] - ends[0])
    """
    f, x = define(text), np.arange(5000.0)
    run(f, x, np.array([3, 9]), more=[(x, np.array([3, 3])), (x, np.array([9, 3]))], types=False)
    assert "# vector" in str(polyopt.kernel(f).explain(x, np.array([3, 4000])))
