"""Factored reductions against Python, in every semiring, on the values that strain their tests."""

import random

import numpy as np
import pytest

import polyopt
from polyopt.base.sizes import Sizes
from polyopt.nest.analysis.outlines import Outline
from tests.frontend.python.harness import define
from tests.programs.families import nest

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INF, NAN = np.inf, np.nan


def mixed(*kinds):
    """Each array has values of one kind, and a few of another."""

    def draw(rng, shape):
        usual, rare = (kinds[at](rng, shape) for at in rng.integers(0, len(kinds), 2))
        return np.where(rng.random(shape) < rng.choice([0, 0.02, 0.5]), rare, usual)

    return draw


def among(*values):
    return lambda rng, shape: rng.choice(values, shape)


def between(low, high):
    return lambda rng, shape: rng.uniform(low, high, shape)


SMALL = among(-3, -1, 0, 1, 2, 5)
LOGS = mixed(
    between(-3, 3),
    between(-500, 500),
    between(-60, 0),
    among(-INF, -INF, -1, -500),
    among(-INF),
    among(*[1] * 20, INF, NAN),
)
TROPICAL = mixed(SMALL, SMALL, among(-INF, 1), among(INF, 2), among(NAN, 0, 0, 3))
WIDE = mixed(SMALL, SMALL, among(-(2**31), 2**31 - 1, 2**30, -(2**30), 7), among(2**28, -(2**28)))
WEIGHTS = mixed(among(0, 0.5, 1, 2), among(0, 0.25, 4), among(0, 1, INF), among(*[1] * 9, NAN))
# The update, the element type, and the values. Only logarithms are inexact.
SEMIRINGS = {
    "inside": ("{t} = np.logaddexp({t}, {a} + {b} + {c})", "float32", LOGS),
    "inside in bits": ("{t} = np.logaddexp2({a} + {b} + {c}, {t})", "float64", LOGS),
    "tested inside": ("if {b} > -9: {t} = np.logaddexp({t}, {a} + {b} + {c})", "float64", LOGS),
    "viterbi": ("{t} = max({t}, {a} + {b} + {c})", "float64", TROPICAL),
    "poisoned": ("{t} = np.minimum({t}, {a} - {b} + {c})", "float32", TROPICAL),
    "likeliest": ("{t} = max({t}, {a} * {b} * {c})", "float64", mixed(WEIGHTS, WEIGHTS, SMALL)),
    "weights": ("{t} += {a} * {b} * {c}", "float64", WEIGHTS),
    "tested weights": ("if {a} > 0 and {c} < 2: {t} += {a} * {b} * {c}", "float64", WEIGHTS),
    "counts": ("{t} -= {a} * {b} * {c}", "int32", WIDE),
    "costs": ("{t} = min({t}, {a} + {b} - {c})", "int32", WIDE),
    "truths": ("if {a} and {b} and {c}: {t} = True", "bool", among(0, 0, 0, 1)),
}


@pytest.fixture(autouse=True)
def planned_for_large_sizes(monkeypatch):
    def classify(outline, values, dense):
        return Sizes(tuple((name, 64) for name in sorted(values) if name in outline.names))

    monkeypatch.setattr(Outline, "classify", classify)


def grammar(update, rng):
    """The chart's function, with its loops and the axes of its arrays in a random order."""
    chart, rule = rng.sample(range(3), 3), rng.sample(range(3), 3)

    def at(name, order, *values):
        return f"{name}[{', '.join(values[e] for e in order)}]"

    factors = [at("r", rule, *"abd"), at("c", chart, *"ikb"), at("c", chart, "k", "i + w", "d")]
    rng.shuffle(factors)
    loops = [f"for {each} in range(len(r)):" for each in "abd"] + ["for k in range(i + 1, i + w):"]
    rng.shuffle(loops)
    first = next(e for e, line in enumerate(loops) if " k " in line)
    loops.insert(rng.randint(0, first), "for i in range(n - w + 1):")
    names = dict(zip("abc", factors, strict=True))
    line = update.format(t=at("c", chart, "i", "i + w", "a"), **names)
    return define(nest("def f(c, r, n):", "for w in range(2, n + 1):", *loops, line)), chart


def assert_as_python(kernel, function, arguments, tolerance, largest=500):
    found, wanted = ([np.copy(e) if np.ndim(e) else e for e in arguments] for _ in "fw")
    kernel(*found), function(*wanted)
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * largest)


def is_factored(kernel, *arguments):
    return kernel.explain(*arguments).to_dict()["factored"] is not None


@pytest.mark.sample(4)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SEMIRINGS)
def test_a_grammar_gives_pythons_result(name, seed):
    update, kind, draw = SEMIRINGS[name]
    function, axes = grammar(update, random.Random(f"{name} {seed}"))
    kernel, rng = polyopt.kernel(function), np.random.default_rng(seed)
    tolerance = 4 * np.finfo(kind).eps if "inside" in name else 0
    for n, symbols in [(0, 2), (3, 0), (2, 17), (3, 9), *[(4, 3), (3, 5)] * 20]:
        shape = [(n + 1, n + 1, symbols)[each] for each in axes]
        arguments = draw(rng, shape).astype(kind), draw(rng, (symbols,) * 3).astype(kind), n
        assert_as_python(kernel, function, arguments, tolerance)
    assert is_factored(kernel, *arguments)


def chain(a, b, c, out):
    for i in range(len(a)):
        for j in range(len(b)):
            for k in range(len(c)):
                for m in range(c.shape[1]):
                    out[i, m] += a[i, j] * b[j, k] * c[k, m]


def bilinear(r, x, y, out):
    for a in range(len(r)):
        for k in range(len(x)):
            for b in range(r.shape[1]):
                for d in range(r.shape[2]):
                    out[a] += r[a, b, d] * x[k, b] * y[k, d]


@pytest.mark.parametrize(
    ("rule", "side"), [(2.0**100, 2.0**-90), (2.0**-100, 2.0**90), (0, 2.0**90)]
)
def test_a_partial_product_that_leaves_the_range_loses_nothing(rule, side):
    x = np.full((5, 3), side, np.float32)
    arguments = np.full((4, 3, 3), rule, np.float32), x, x.copy(), np.zeros(4, np.float32)
    kernel = polyopt.kernel(bilinear)
    assert_as_python(kernel, bilinear, arguments, 1e-5, 0)
    assert is_factored(kernel, *arguments)


@pytest.mark.parametrize(("kind", "expected"), [(np.float64, False), (np.int64, True)])
def test_only_integers_are_factored_without_reassociation(kind, expected):
    arguments = [np.arange(16, dtype=kind).reshape(4, 4) for _ in range(4)]
    kernel = polyopt.kernel(chain, reassociate=False)
    assert_as_python(kernel, chain, arguments, 0)
    assert is_factored(kernel, *arguments) is expected
    assert not is_factored(kernel.options(layout="source"), *arguments)


def test_the_factoring_that_is_explained_runs():
    rng = np.random.default_rng(0)
    arguments = [rng.integers(0, 9, (4, 4)).astype(float) for _ in range(4)]
    factored = define(polyopt.kernel(chain).explain(*arguments).to_dict()["factored"], "chain")
    assert_as_python(factored, chain, arguments, 0)


def test_a_target_that_is_watched_is_left_alone():
    def watched(a, b, c, out, trail):
        for i in range(len(a)):
            for j in range(len(b)):
                for k in range(len(c)):
                    for m in range(c.shape[1]):
                        out[i, m] += a[i, j] * b[j, k] * c[k, m]
                    trail[i, j, k] = out[i, 0]

    arguments = [np.arange(16).reshape(4, 4) for _ in range(4)] + [np.zeros((4, 4, 4), int)]
    assert_as_python(polyopt.kernel(watched), watched, arguments, 0)


def two_sums(a, b, c, d, out):
    for i in range(len(a)):
        for j in range(a.shape[1]):
            for k in range(c.shape[1]):
                out[i] += a[i, j] * b[i, j] * c[i, k] * d[i, k]


def two_log_sums(a, b, c, d, out):
    for i in range(len(a)):
        for j in range(a.shape[1]):
            for k in range(c.shape[1]):
                out[i] = np.logaddexp(out[i], a[i, j] + b[i, j] + c[i, k] + d[i, k])


def two_maxima(a, b, c, d, out):
    for i in range(len(a)):
        for j in range(a.shape[1]):
            for k in range(c.shape[1]):
                out[i] = max(out[i], c[i, k] + a[i, j] + b[i, j] + d[i, k])


LOWEST = np.finfo(np.float32).min


@pytest.mark.parametrize(
    ("function", "values"),
    [
        (two_sums, (1e15, 1e15, 1e-25, 1e-25, 0)),
        (two_log_sums, (LOWEST, 0, 1, 2, -INF)),
        (two_maxima, (LOWEST, LOWEST, -LOWEST, 0, -INF)),
    ],
)
def test_sums_side_by_side_lose_no_range(function, values):
    arguments = [np.full((3, 5), each, np.float32) for each in values]
    arguments[-1] = arguments[-1][:, 0]
    assert_as_python(kernel := polyopt.kernel(function), function, arguments, 1e-5, 0)
    assert is_factored(kernel, *arguments)


def test_check_allows_a_sum_of_logarithms_the_precision_of_one():
    half = np.log(np.full((3, 5), 0.2) + np.linspace(-1e-3, 1.001e-3, 5))
    kernel = polyopt.kernel(two_log_sums)
    assert kernel.check(half, half * 0, half, half * 0, np.full(3, -INF))


def test_a_target_whose_guard_never_holds_is_not_written():
    def guarded(a, b, out):
        for i in range(len(a)):
            for j in range(a.shape[1]):
                for k in range(b.shape[1]):
                    if a[i, j] > 0:
                        out[i] += a[i, j] * b[i, k]

    arguments = -np.ones((3, 5)), -np.ones((3, 5)), np.full(3, -0.0)
    (kernel := polyopt.kernel(guarded))(*arguments)
    assert np.signbit(arguments[-1]).all()
    assert is_factored(kernel, *arguments)


def test_a_band_gets_no_square_table(monkeypatch):
    def band(a, b, c, out, n, width):
        for i in range(n):
            for j in range(i, i + width):
                for k in range(j, j + width):
                    for m in range(k, k + width):
                        out[i, m - i] += a[i, j - i] * b[j, k - j] * c[k, m - k]

    monkeypatch.undo()
    arguments = *[np.ones((20012, 4))] * 3, np.zeros((20000, 12)), 20000, 4
    for by_size in True, False:
        scratch = polyopt.kernel(band, by_size=by_size).explain(*arguments).to_dict()["scratch"]
        assert sum(each["bytes"]["value"] for each in scratch) < 200 << 20
    assert is_factored(
        polyopt.kernel(chain, by_size=False), *[np.ones((4, 4))] * 3, np.ones((4, 4))
    )
