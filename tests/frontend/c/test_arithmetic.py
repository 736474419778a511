"""Expressions follow C's rules, and come out in the shapes that reductions are known by."""

import ctypes
import itertools
import random

import numpy as np
import pytest

from tests.frontend.c.inspection import floats, ints, reductions_of, text_of

TYPES = {
    "_Bool": np.bool,
    "signed char": np.int8,
    "unsigned char": np.uint8,
    "short": np.int16,
    "unsigned short": np.uint16,
    "int": np.int32,
    "unsigned": np.uint32,
    "long": np.int64,
    "unsigned long": np.uint64,
}


def each_of(expressions, parameters, kind="long"):
    stores = "".join(f"out[{at}][i] = {each};\n" for at, each in enumerate(expressions))
    return f"""#include <math.h>
        #include <stdlib.h>
        void f(int n, {kind} out[][n], {parameters}) {{
          for (int i = 0; i < n; i++) {{ {stores} }} }}
        """


def random_expression(rng, leaves, depth):
    if not depth:
        return rng.choice(leaves)
    a, b = (random_expression(rng, leaves, rng.randrange(depth)) for _ in "ab")
    order = rng.choice(["<", "<=", ">", ">="])
    return rng.choice(
        [
            *(
                f"({a} {sign} {b})"
                for sign in ("+", "-", "*", "&", "|", "^", order, "==", "&&", "||")
            ),
            *(f"({a} {sign} {rng.choice(['3', '-4', '5u', '2L'])})" for sign in "/%"),
            *(f"({a} {sign} {rng.randrange(5)})" for sign in ("<<", ">>")),
            *(f"({sign}{a})" for sign in "-~!"),
            *[f"(({rng.choice(list(TYPES))}){a})"] * 5,
            f"({a} {order} {b} ? {a} : {b})",
            f"({a} {order} {b} ? {b} : {a})",
            f"({a} ? {b} : {rng.choice(leaves)})",
        ]
    )


def random_integers(seed, count):
    rng = random.Random(seed)
    data = [f"x{at}[i]" for at in range(len(TYPES))]
    affine = ["i", "n", "(i - 5)", "1", "7", "(-2)", "3u", "200", "0xFFFFFFFF", "'a'", "1L", "15"]
    expressions = [
        random_expression(rng, rng.choice([data + affine, affine]), 4) for _ in range(count)
    ]
    parameters = ", ".join(f"{kind} *x{at}" for at, kind in enumerate(TYPES))
    bits = np.random.default_rng(seed)
    arrays = [
        (bits.integers(-(2**62), 2**62, 13) >> bits.integers(0, 64, 13)).astype(dtype)
        for dtype in TYPES.values()
    ]
    return each_of(expressions, parameters), (13, np.zeros((count, 13), np.int64), *arrays)


@pytest.mark.sample(1)
@pytest.mark.parametrize("seed", range(3))
def test_random_integer_expressions(agree, seed):
    agree(*random_integers(seed, 25))


def test_division_truncates(agree):
    expressions = [
        "(i - 3) / 2",
        "(i - 3) % 2",
        "(i - 3) / -2",
        "x[i] / 4",
        "x[i] % -3",
        "7 / (i + 1)",
    ]
    kernel = agree(each_of(expressions, "int *x"), (7, np.zeros((6, 7), np.int64), ints(7)))
    kernel(4, out := np.zeros((6, 4), np.int64), ints(4))
    assert out[0].tolist() == [-1, -1, 0, 0]


@pytest.mark.parametrize("divisor", ["a[i]", "i - 2", "n"])
def test_division_by_zero_is_a_fault(load, divisor):
    kernel = load(
        f"void f(int n, int *a) {{ for (int i = 0; i < 4; i++) a[i] = 9 % ({divisor}); }}"
    )
    with pytest.raises(ZeroDivisionError, match=r"k\.c:1: integer division by zero"):
        kernel(0, np.array([1, 1, 0, 1], np.int32))


def test_the_lowest_int_over_minus_one_does_not_trap(load):
    a = np.array([-(2**31), -1], np.int32)
    load("void f(int *a) { a[0] /= a[1]; }")(a)
    assert a[0] == -(2**31)


def test_float_and_double(agree):
    expressions = [
        *("x[i] * 0.1", "x[i] * 0.1f", "x[i] + y[i]", "(float)(x[i] * 0.5 + 1e-9)", "(float)y[i]"),
        *(
            "sqrt(x[i])",
            "sqrtf(y[i])",
            "(float)sqrt(x[i])",
            "i / 2",
            "i / 2.0f",
            "1.f / 3",
            "0x1.8p1",
        ),
        *("(int)(y[i] * -7)", "round(i - 2.5)", "roundf(0.49999997f)", "floor(-i / 2.0)", "1e2f"),
        *("ceil((i - 3) / 4.0)", "fabs(-x[i])", "abs(i - 3)", "fmod(-y[i], 0.3)", "x[i] == 0.1"),
        *("fmax(y[i], NAN)", "isnan(y[i] * INFINITY * 0)", "1.00000005960464477539062501f", "M_PI"),
        *(
            "16777217 + x[i] * 0",
            "1 ? 1 : 0.5f",
            "(1 ? 1 : 0.5) / 2",
            "sizeof(x[0]) + sizeof(long)",
        ),
    ]
    out = np.zeros((len(expressions), 6))
    arguments = (6, out, floats(6, dtype=np.float32), floats(6))
    agree(each_of(expressions, "float *x, double *y", "double"), arguments)


def test_library_functions(load):
    names = ["exp", "log", "sin", "tanh", "log1p", "cbrt"]
    expressions = [*(f"{name}(x[i])" for name in names), "powf(x[i], 2.5f)"]
    out, x = np.zeros((7, 5)), floats(5)
    load(each_of(expressions, "double *x", "double"))(5, out, x)
    np.testing.assert_allclose(out[:6], [getattr(np, name)(x) for name in names], 1e-14)
    np.testing.assert_allclose(out[6], x**2.5, 1e-6)


def test_choices_keep_nans_and_signed_zeros(agree):
    pairs = list(itertools.product([np.nan, 0.0, -0.0, 1.0], repeat=2))
    x, y = map(np.array, zip(*pairs, strict=True))
    expressions = [
        f"x[i] {sign} y[i] ? {first}[i] : {second}[i]"
        for sign in ("<", "<=", ">", ">=")
        for first, second in ("xy", "yx")
    ]
    agree(each_of(expressions, "double *x, double *y", "double"), (16, np.zeros((8, 16)), x, y))


def test_assignments_are_expressions(agree):
    text = """
        long f(int n, int *a, short *b, float *c) {
          int k = 0, t;
          unsigned char u = 250;
          for (int i = 0; i < n; i++) {
            c[i] = b[i] = t = a[i] * 9001.5;
            if (a[i] > 0 && (t = a[i]) > 3) a[k++] = t; else --t;
            b[i] >>= 1, b[i] ^= t, u += 3;
            c[i] += a[i] < 0 ? t++ : (u++, u);
          }
          return k * 1000 + u;
        }"""
    arguments = (9, ints(9), ints(9, dtype=np.int16), floats(9, dtype=np.float32))
    agree(text, arguments, returns=ctypes.c_long)


HELPERS = """
    #include <math.h>
    #define MIN(a, b) ((a) < (b) ? (a) : (b))
    #define MAX(a, b) ((a) >= (b) ? (a) : (b))
    static inline T larger(T a, T b) { if (a > b) return a; return b; }
    static T least(T a, T b, T c) { T m = a < b ? a : b; return m < c ? m : c; }
"""


@pytest.mark.parametrize(
    ("kind", "update", "op"),
    [
        ("int", "r[0] = r[0] < a[i] + 1 ? r[0] : a[i] + 1", "MIN"),
        ("int", "r[0] = MAX(MAX(MAX(r[0], a[i]), a[i + 1]), 0)", "MAX"),
        ("int", "r[0] = larger(larger(a[i], r[0]), 3)", "MAX"),
        ("int", "r[0] = least(a[i], a[i + 1], r[0])", "MIN"),
        ("int", "r[0] = max(r[0], a[i])", "MAX"),
        ("short", "r[0] = MIN(r[0], a[i])", "MIN"),
        ("short", "if (a[i] > r[0]) r[0] = a[i]", "MAX"),
        ("short", "r[0] -= a[i] * a[i] + 1", "ADD"),
        ("unsigned char", "r[0] = MAX(MAX(r[0], a[i]), 7)", "MAX"),
        ("char", "r[0] |= a[i] & a[i + 1]", "OR"),
        ("_Bool", "r[0] |= a[i] & a[i + 1]", "OR"),
        ("_Bool", "r[0] = r[0] || (a[i] && a[i + 1])", "OR"),
        ("double", "r[0] = MIN(a[i], r[0])", "MIN"),
        ("double", "r[0] = MAX(r[0], a[i])", "MAX"),
        ("float", "r[0] = fmax(r[0], a[i])", "FMAX"),
        ("float", "r[0] += 2 * a[i]", "ADD"),
    ],
)
def test_reductions_are_recognisable(load, kind, update, op):
    text = f"{HELPERS} void f(int n, T *r, T *a) {{ for (int i = 0; i < n; i++) {update}; }}"
    assert [name.removeprefix("F") for name in reductions_of(load(text, defines={"T": kind}))] == [
        op.removeprefix("F")
    ]


def test_nested_macros_are_not_duplicated(load):
    chain = "a[0]"
    for at in range(1, 8):
        chain = f"MIN({chain}, a[{at}])"
    text = text_of(load(f"{HELPERS} T f(T *a) {{ return {chain}; }}", "f", {"T": "double"}))
    assert text.count("a[") == 8
