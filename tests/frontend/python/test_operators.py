"""Every operator and function against CPython, for every pair of types, at their edge values."""

import itertools
import math
import random

import numpy as np
import pytest

from polyopt.base.errors import SpecError
from tests.frontend.python.harness import agree, compiled, define, nest_of, outcome, printed, run

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
TYPES = [bool, int, float, np.bool, *INTEGERS, np.float32, np.float64]
BINARY = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "<", ">=", "==", "!="]


def edges(kind):
    if kind in (bool, np.bool):
        values = [False, True]
    elif kind in (float, np.float32, np.float64):
        values = [0.0, -1.5, 0.1, 3.0, 255.5, 2.0**31, 2.0**63, math.inf, -math.inf, math.nan]
    else:
        limits = np.iinfo(kind)
        near = [0, 1, -1, 3, -7, 64, 300, 2**53 + 1, limits.min, limits.max]
        values = [value for value in near if limits.min <= value <= limits.max]
    return [kind(value) for value in values]


def is_extreme(value):
    return not -(2**31) < np.asarray(value).item() < 2**31


def check(body, kinds, backend):
    """polyopt may decline only what Python refuses too, or what goes beyond the machine's types."""
    function = define(f"def f({', '.join('xy'[: len(kinds)])}):\n    {body}")
    calls = list(itertools.product(*map(edges, kinds)))
    if "**" in body or "<<" in body:  # Python would take for ever
        calls = [args for args in calls if type(args[-1]) is not int or args[-1] < 1000]
        calls = [args for args in calls if type(args[0]) is not int or not args[-1] > 1000]
    try:
        nest_of(function, *calls[0])
    except SpecError as error:
        assert "float16" in error.message or isinstance(outcome(function, calls[-1]), TypeError)
        return
    translated = backend(function, *calls[0])
    tolerance = 1e-6 if "**" in body or "np." in body or "math." in body else 0
    for args in calls:
        expected, found = outcome(function, args), outcome(translated, args)
        if isinstance(expected, tuple) and isinstance(expected[0], complex):
            assert isinstance(found, SpecError | ValueError)
        elif isinstance(found, SpecError) and not isinstance(expected, SpecError):
            unsigned = "np." in body and any(isinstance(arg, float | np.floating) for arg in args)
            assert (
                isinstance(expected, Exception)
                or any(map(is_extreme, expected))
                or unsigned
                or "**" in body
            ), (body, args)
        else:
            # Where the result is one of the operands, a bool is returned in the other's type.
            types = bool not in kinds or not any(w in body for w in ("min(", "max(", "and", " or"))
            assert agree(expected, found, types, tolerance), (body, args, expected, found)


@pytest.fixture(params=["some", pytest.param("the rest", marks=pytest.mark.slow)])
def check_pairs(request):
    """Each operator meets another sample of the pairs of types."""

    def check_pairs(body):
        pairs = list(itertools.product(TYPES, repeat=2))
        random.Random(body).shuffle(pairs)
        is_sample = request.param == "some"
        for kinds in pairs[:40] if is_sample else pairs[40:]:
            check(body, kinds, printed)
        for kinds in [(int, int), (float, float)] if is_sample else pairs[:2]:
            check(body, kinds, compiled)

    return check_pairs


@pytest.mark.parametrize("symbol", BINARY)
def test_binary_operators(symbol, check_pairs):
    check_pairs(f"return x {symbol} y")


@pytest.mark.parametrize(
    "expression",
    ["min(x, y)", "max(x, y)", "x and y", "x or y", "np.minimum(x, y)", "np.logaddexp(x, y)"],
)
def test_binary_functions(expression, check_pairs):
    check_pairs(f"return {expression}")


@pytest.mark.parametrize(
    "function",
    [
        *("-", "+", "~", "not ", "abs", "int", "float", "bool", "round", "math.floor", "math.sqrt"),
        *("math.log", "math.exp", "math.isnan", "np.isfinite", "np.sqrt", "np.floor", "np.abs"),
        *("np.bool", "np.int8", "np.uint8", "np.int64", "np.uint64", "np.float32"),
    ],
)
def test_unary_functions(function):
    for kind in TYPES:
        if function != "round" or kind is not np.bool:
            check(f"return {function}(x)", [kind], printed)
    check(f"return {function}(x)", [random.Random(function).choice(TYPES[4:])], compiled)


@pytest.mark.parametrize("dtype", TYPES[3:], ids=lambda kind: kind.__name__)
def test_stores(dtype):
    body = f"a = np.zeros(1, np.{dtype.__name__}); a[0] = x; return a[0]"
    for kind in TYPES:
        check(body, [kind], printed)
    check(body, [float], compiled)


def random_function(rng):
    """Scalars whose types depend on the path taken, through a loop."""
    starts = ["0", "1", "0.0", "0.1", "math.inf", "-math.inf", "sys.maxsize", "1e30", "True", "300"]
    leaves = ["s", "t", "s", "t", "a[i]", "b[i]", "a[i]", "i", "1", "2", "0", "0.5", "-3"]

    def expression(depth):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice(leaves)
        x, y, z = (expression(depth - 1) for _ in range(3))
        operator = rng.choice(["+", "+", "-", "*", "//", "%", "/", "<", "==", "and", "or"])
        return rng.choice(
            [f"({x} {operator} {y})"] * 4
            + [f"min({x}, {y})", f"max({x}, {y})", f"({x} if {z} > 1 else {y})", f"abs({x})"]
        )

    return define(
        f"""
        def f(a, b, out):
            s = {rng.choice(starts)}
            t = {rng.choice(starts)}
            for i in range(len(a)):
                s = {expression(2)}
                if {expression(1)}:
                    t = {expression(2)}
                out[i] = {expression(1)}
            return s, t
        """
    )


def check_random_function(seed, backends):
    rng, data = random.Random(seed), np.random.default_rng(seed)
    function = random_function(rng)
    kinds = [rng.choice(["i1", "i4", "i8", "u1", "u8", "f4", "f8", "?"]) for _ in range(3)]
    calls = [
        tuple(data.integers(-top * (k[0] != "u"), top, size).astype(k) for k in kinds)
        for size, top in [(0, 3), (1, 3), (2, 120), (3, 3), (5, 3), (6, 120)]
    ]
    try:
        nest_of(function, *calls[0])
    except SpecError:
        return
    run(function, *calls[0], more=calls[1:], backends=backends, limits=True, types=False)


@pytest.mark.sample(20)
@pytest.mark.parametrize("seed", range(150))
def test_types_that_depend_on_the_data(seed):
    check_random_function(seed, [printed, compiled] if seed < 20 else [printed])
