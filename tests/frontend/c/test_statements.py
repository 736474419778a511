"""Loops, declarations and functions do what gcc makes them do."""

import ctypes

import numpy as np
import pytest

import polyopt
from tests.frontend.c.inspection import floats, ints, loops_of, text_of

PRELUDE = """
    #include <math.h>
    #include <stddef.h>
    #include <stdint.h>
    #define ceild(n, d) ceil(((double)(n)) / ((double)(d)))
    #define floord(n, d) floor(((double)(n)) / ((double)(d)))
    #define FLOOR(n, d) (((n) < 0) ? -((-(n) + (d) - 1) / (d)) : (n) / (d))
    #define max(x, y) ((x) > (y) ? (x) : (y))
    #define min(x, y) ((x) < (y) ? (x) : (y))
"""


def counting(kind, header, size="int"):
    """Notes the order of the iterations, and the counter's last value."""
    return f"""{PRELUDE}
        long f({size} m, {size} n, int *a) {{
          {kind} i; int k = 0;
          for ({header}) a[i + 20] = ++k;
          return i;
        }}"""


@pytest.mark.sample(6)
@pytest.mark.parametrize(
    ("kind", "header", "loop"),
    [
        ("int", "i = m; i <= n; ++i", "m, n + 1, 1"),
        ("int", "i = n; i >= m; i -= 3", "n, m - 1, -3"),
        ("long", "i = m; n > i; i = 2 + i", "m, n, 2"),
        ("int", "i = 0; i < n && i < m + 4 && m > -3; i++", "0, min(m + 4, n), 1"),
        ("int", "i = m; i >= 0 && 2 * i + 1 < n; i++", "m, (n - 2) // 2 + 1, 1"),
        ("int", "i = 0; i < n / 2; i++", "0, n // 2, 1"),
        ("int", "i = m % 3; i < n / 2; i++", None),
        ("int", "i = n; i-- > m;", "n - 1, m - 1, -1"),
        ("int", "i = max(ceild(m - 1, 4), -1); i <= min(floord(n, 2), 3); i++", None),
        ("int", "i = m; i <= FLOOR(n, 4); i++", "m, n // 4 + 1, 1"),
        ("short", "i = -3; i < n; i++", "-3, n, 1"),
    ],
)
def test_affine_loops(agree, kind, header, loop):
    calls = [(m, n, np.zeros(40, np.int32)) for m in (-7, 0, 2) for n in (-5, 0, 1, 9)]
    [found] = loops_of(agree(counting(kind, header), *calls, returns=ctypes.c_long))
    assert found == loop or (loop is None and found != "data")


@pytest.mark.parametrize(
    ("kind", "header"),
    [
        ("size_t", "i = m; i < n - 1; i++"),
        ("uint32_t", "i = m; i + 1 < n; i += 2"),
        ("size_t", "i = n; i--;"),
        ("unsigned", "i = n; i > m; i--"),
        ("int", "i = n; i > m; i--"),
        ("int", "i = m; i != n; i++"),
        ("size_t", "i = 0; i < (n - 1) / 2; i++"),
    ],
)
def test_unsigned_loops(agree, kind, header):
    calls = [(np.uint64(m), np.uint64(n), np.zeros(40, np.int32)) for m in (0, 1) for n in (1, 8)]
    assert "data" not in loops_of(
        agree(counting(kind, header, "size_t"), *calls, returns=ctypes.c_long)
    )


@pytest.mark.parametrize(
    ("kind", "header", "n", "problem"),
    [
        ("size_t", "i = 0; i < n - 1; i++", 0, "a bound of this loop wraps round"),
        ("unsigned char", "i = 0; i < n; i++", 256, "the counter of this loop wraps round"),
        ("size_t", "i = n; i >= 0; i--", 3, "the counter of this loop wraps round"),
        ("int", "i = 0; i != n; i += 2", 3, "this loop steps past its bound"),
        ("unsigned char", "i = 0; i < a[0] + n; i++", 256, "the counter of this loop wraps round"),
    ],
)
def test_a_loop_that_wraps_is_refused(load, kind, header, n, problem):
    text = f"{PRELUDE} void f(size_t n, int *a, int *b) {{ for ({kind} {header}) b[i] = 1; }}"
    with pytest.raises(polyopt.SpecError, match=problem):
        load(text)(n, np.zeros(1, np.int32), np.zeros(300, np.int32))


def test_an_unsigned_condition_may_wrap(agree):
    text = "void f(unsigned n, int *a) { for (unsigned i = 0; i < n; i++) a[i] = i - 2 < 3; }"
    agree(text, (8, ints(8)))


def test_bounds_from_data(agree):
    text = """
        int f(int n, const int *start, const unsigned char *column, int *y) {
          int i, k;
          for (i = 0; i < n; i++) {
            for (k = start[i]; k < start[i + 1]; k++) y[column[k]] += k;
            for (k = start[i + 1]; k >= start[i] && k > 1; k -= 2) y[i] ^= k;
            for (unsigned q = start[i]; q != start[i + 1]; q++) y[i]++;
            y[i] += k;
          }
          for (k = 0; k < n * n; k++) y[0] += k;
          return k;
        }"""
    start, column = np.array([0, 3, 3, 8], np.int32), ints(8, low=0, high=3, dtype=np.uint8)
    kernel = agree(text, (3, start, column, ints(3)), returns=ctypes.c_int)
    with pytest.raises(polyopt.SpecError, match="'y' overlaps 'start'"):
        kernel(3, start, column, start[1:])


def test_reused_scalars_become_separate_variables(agree):
    text = """
        void f(int n, double a[n][n], double *x) {
          register int i, j; double s;
          for (i = 0; i < n; i++) { s = 0; for (j = 0; j < i; j++) s += a[i][j]; x[i] = s + j; }
          for (j = 0; j < n - 2; j += 2) { s = x[j]; x[j] = x[j + 1]; x[j + 1] = s; }
          for (; j < n; j++) x[j] = -i;
        }"""
    kernel = agree(text, *((n, floats(n, n), floats(n)) for n in (0, 1, 6, 7)))
    assert "s_2 = x[j]" in text_of(kernel)
    assert "data" not in loops_of(kernel)


def test_continue_return_and_blocks(agree):
    text = """
        #define SWAP(x, y) do { int t = x; x = y; y = t; } while (0)
        int f(int n, int *a) {
          if (n < 2) return -1;
          int total = 0, t = 5;
          for (int i = 0, k = 0; i < n - 1; i++, k += 2) {
            if (i % 3 == 0) continue;
            { int t = a[i]; if (t < 0) { if (t < -5) continue; total -= k; } }
            SWAP(a[i], a[i + 1]);
            total += t;
          }
          n--;
          for (int i = 0; i < n; i++) { int j = i; if (i > 2) j -= 2; a[j] += i; }
          return total;
        }"""
    agree(text, (1, ints(1)), (12, ints(12)), returns=ctypes.c_int)


def test_types_and_tables(agree):
    text = """
        #include <stdbool.h>
        #include <limits.h>
        typedef enum { A, C, G = 4, U } base;
        enum { WIDTH = U - 2 };
        typedef float real; typedef real row[WIDTH];
        static const int N = 2 * WIDTH;
        static const short score[][2] = {{1, -2}, {3}, 5, 6};
        __attribute__((noinline))
        void f(row *__restrict m, const base s[static const N], int *out) {
          static const char word[] = "a\\tb\\377";
          int steps[12] __attribute__((aligned(64))) = {1, 2, 3, 4, 5, 6, 7, 8, 9};
          real w[2][2] = {m[0][0], 0, {m[1][1]}};
          bool odd = 2;
          for (int i = 0; i < sizeof word / sizeof word[0]; i++) out[i] = word[i];
          for (int i = 0; i < N; i++) {
            steps[i + 6] += s[i] == G ? score[i / 2][i % 2] : INT_MAX / 2;
            m[i][WIDTH - 1] = w[i & 1][0] + w[1][1] + steps[i + 6] * odd + (s[i] - 1 > 0);
          }
        }"""
    agree(text, (floats(6, 3, dtype=np.float32), np.array([0, 4, 4, 5, 4, 4], np.uint32), ints(5)))


def test_functions_and_pointers(agree):
    text = """
        static int clamp(int x, int low, int high);
        static inline double square(float x) { return x * x; }
        static void axpy(int n, double a, const double *x, double *y) {
          for (int i = 0; i < n; i++) *(y + i) += a * x[i];
        }
        static int next(int *counter) { ++*counter; return *counter; }
        void f(int n, double a[][n], int *counter) {
          for (int i = 1; i < n; i++) {
            double *row = a[i], *const tail = &a[i - 1][1];
            axpy(n - 1, square(square(row[0])), tail, row);
            row[clamp(i - 2, 0, n - 1)] += next(counter) * next(counter);
          }
        }
        static int clamp(int x, int low, int high) {
          if (x < low) x = low;
          return x > high ? high : x;
        }"""
    agree(text, (5, floats(5, 5), ints(1)))


def test_bounds_functions_need_no_definition(load):
    text = """void f(int n, int *a) {
        for (int i = ceild(n, 4); i <= min(floord(n, 2), 9); i++) a[i]++; }"""
    assert loops_of(load(text)) == ["(n + 3) // 4, min(10, n // 2 + 1), 1"]


@pytest.mark.parametrize("bound", ["n", "a[39]"])
@pytest.mark.parametrize("steps", ["i++, k = 2 * i", "k += i, i += 2, a[i] += k"])
def test_steps_run_in_their_order(agree, bound, steps):
    text = f"""int f(int n, int *a, int *b) {{
          int i, k = 1, last = {bound};
          for (i = 0; i < last; {steps}) {{ if (b[i] < 0) continue; b[i] = k; }}
          return 100 * k + i;
        }}"""
    values = np.arange(40, dtype=np.int32) % 7
    agree(text, (9, values, values - 1), (0, values * 0, values), returns=ctypes.c_int)


def test_a_float_may_step_in_the_test(agree):
    agree("void f(double x, double *a) { for (; x-- > 0;) a[0] += x; }", (3.5, np.zeros(1)))
