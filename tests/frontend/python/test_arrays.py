"""Slices, array expressions and NumPy's functions give what NumPy gives."""

import itertools

import numpy as np
import pytest

from polyopt import SpecError
from polyopt.nest import walk
from polyopt.nest.ir import Role
from tests.frontend.python.harness import compiled, define, nest_of, outcome, printed, run

BACKENDS = [printed, pytest.param(compiled, marks=pytest.mark.slow)]


def inputs(n=7, m=4, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(-9, 10, (2, n)) / 2
    a, b = rng.integers(-9, 10, (2, n, m)) / 2
    p = rng.integers(-n, max(n, 1), n, dtype=np.int32)
    return x, y, a, b, p, rng.integers(0, 200, (n, m, 3), dtype=np.uint8), 2


def with_nans():
    x, y, a, *rest = inputs(seed=3)
    x[[2, 5]], y[0], a[1, 1], a[3, 0] = np.nan, np.inf, np.nan, -np.inf
    return x, y, a, *rest


def check(body, backend):
    function = define("def f(x, y, a, b, p, c, k):\n    " + body.replace("; ", "\n    "))
    more = [inputs(1, 1), inputs(4, 4, 1), inputs(21, 2, 2), with_nans()]
    if not isinstance(
        outcome(function, inputs(0, 2)), IndexError
    ):  # a row is tested when it is used
        more.append(inputs(0, 2))
    expected = run(function, *inputs(), more=more, backends=[backend], tolerance=1e-6)
    assert not isinstance(expected, Exception)


VALUES = """
    x + y * 2 | -x | abs(x) ** 0.5 | p // 2 + p % 3 | ~p & 5 | p / 2 | c * 3 + 200 | +p | x > y
    (x > 0) & (p != 1) | a * x[:, None] | a - a[0] | a.T * x | c + a[..., None]
    x[None, :] * y[:, None] | a[:, 0] + x | a[-1] | a[:, -2] | x[1:] - x[:-1] | x[::2] | x[::-1]
    x[k:] | x[:-k] | x[::k] | x[::-k] | x[p[0]:p[-1]] | x[p[0]::-2] | a[1:, ::-1][::2, 1:]
    c[..., 1] | x[p] | a[p] | a[p, 0] | a[:, p % 1] | a[p, p % 1] | c[p, :, p % 3] | c[0, :, p % 3]
    x[p[:, None]] | x[x > 0] | a[x > 0] | a[a > b] | a[p > 0, 1:] | (x + y)[1:] | (x + y)[p]
    (a + b).T | np.where(x > 0, x, 0) | np.where(p, 1, 2.5) | np.where(x > 0)[0]
    np.nonzero(a > 0)[1] | np.exp(x) + np.maximum(x, y) | np.isnan(x) | np.float32(p)
    np.less(x, 1) | np.sign(x) | np.sign(p) | np.sign(c) | np.clip(x, -1, 2) | x.clip(None, 1)
    np.round(x) | np.round(x / 3, 2) | np.logical_and(x, p) | np.logical_not(x) | np.isclose(x, y)
    np.deg2rad(x) | np.add(x, y, x) | a.sum(0) | a.sum(axis=-1, keepdims=True) | c.sum(1)
    c.sum(2, np.uint8) | a.prod(1) | a.min(0) | np.max(a, axis=1) | c.max(2) | a.argmin(0)
    a.argmax(1) | a.mean(0) | c.std(1) | a.var(1, ddof=1) | (a > 0).any(0) | a.all(1) | np.ptp(a, 1)
    np.nanmax(a, 1) | np.median(a, 1) | np.linalg.norm(a, axis=1) | a @ b.T | x @ a | a.T @ x
    np.dot(a.T, b + 1) | c @ a[0, :1].repeat(3) | np.outer(x, p) | c.transpose(0, 2, 1) @ c
    a.copy() | p.astype(np.int8) | a.ravel() | a.flatten() | x.reshape(-1, 1)
    a.reshape(a.shape[1], -1) | a.T.reshape(-1) | x.reshape((1, len(x))) | np.swapaxes(c, 0, 2)
    np.expand_dims(a, 1) | np.atleast_2d(x) | np.flip(a, 1) | np.ascontiguousarray(a.T)
    np.arange(len(x)) | np.arange(k, 9, 3) | np.arange(5, -k, -2) | np.arange(0, 1, 0.25)
    np.arange(k, dtype=np.int16) | np.linspace(0, 1, len(x)) | np.linspace(k, 3, 4, endpoint=False)
    np.eye(k) | np.identity(3, np.int32) | np.diag(x) | np.diag(a) | np.array(x, np.float32)
    np.array((1, k, 2.5)) | np.array(((1, 2), (k, 4))) | np.array((x, y)) | np.zeros_like(x > 0)
    np.concatenate((x, p)) | np.concatenate((a, b), axis=1) | np.hstack((x, k)) | np.vstack((x, y))
    np.stack((a, b), 1) | np.append(x, 1) | np.roll(x, k) | np.roll(a, -1, 1) | np.roll(a, 3)
    np.diff(x) | np.diff(a, axis=0) | x.cumsum() | np.cumsum(c, 1) | a.cumsum() | np.cumprod(p)
    np.sort(x) | np.sort(a, 0) | np.argsort(x, kind="stable") | np.argsort(-a, kind="stable")
    np.unique(p) | np.unique(x) | np.searchsorted(np.sort(x), y)
    np.searchsorted(np.sort(p), a, side="right") | np.bincount(c[:, 0, 0])
    np.bincount(p % 3, x, 5) * 1.0 | np.flatnonzero(a)
    np.digitize(x, np.sort(p)) | np.digitize(a, np.sort(p)[::-1], right=k > 1) | np.tile(x, k)
    np.percentile(x, [75, 25]) | np.triu(a) | np.tril(a, -1)
    x[(0, -1),] | np.minimum(x, [1.0]) | x + (1,) | np.where(x > 0, c[:, 0, 0], -1)
    np.clip(c, -1, 300) | np.clip(p, 0.5, k) | np.concatenate([x, [1.0]]) | x + np.asarray(k)
"""
NUMBERS = """
    x.sum() | np.sum(p) | c.sum() | (x > 0).sum() | ((a - b) ** 2).sum() | x.prod() | x.min()
    a.max() | c.max() | (p > 0).max() | x.argmin() | a.argmax() | np.argmax(p) | c.mean() | x.std()
    np.var(p) | x.any() | (a > b).all() | np.count_nonzero(a) | np.nansum(x) | np.nanmean(x)
    np.nanmin(x) | x @ y | np.dot(p, p) | np.trace(a) | np.linalg.norm(x - y) | np.linalg.norm(a)
    np.linalg.norm(p, 1) | np.linalg.norm(x, np.inf) | np.linalg.norm(x, k + 1) | np.median(x)
    np.median(p) | np.quantile(x, 0.3) | np.percentile(p, 50) | np.array_equal(x, y)
    np.array_equal(a, a) | np.allclose(x, x + 1e-9) | int(sum(p)) | min(x) | max(x - y) | any(p)
    all(x > -9) | 1.5 in x | k not in p | len(x[k:-1]) | x[1:][k] | x[1:][-1] | x[:3][p[0]]
    a.T[0, -1] | x[None][0, 0] | x[None][k - 2, 0] | a.size | (a + b).shape[0] | a.shape == b.shape
    a.shape[::-1][0] | (1.5, 2.5)[p[0] % 3 - 1] | x.dtype == np.float64
    np.searchsorted(np.sort(x), 0.5) | np.sign(k) | np.clip(x[0], 0, 1) | x[p[0]:].sum()
    x[p].max()
    p[0].item() | round(x[0] / 3, 1) | np.linalg.norm(a, "fro") | 1 if x[:1] > 0 else x.itemsize
"""
STATEMENTS = """
    x[:] = 0 | x[1:] = x[:-1] | x[::-1] = x | x[1:-1] = x[:-2] + x[2:] | x[:] = x[0] + x | x += y
    x /= x[0] | x[k:] *= 2 | a[0] = a[-1] * 2 | a[:, 0] = x | a[...] = a[0] | a -= a[0]
    a[1:] += a[:-1] | a[0, 1:] = a[-1, :-1] | a += a.mean(0) | a[:, :1] = x[:, None]
    x[:] = y[None] | p[:] = c[:, 0, 0] | x[x > 0] = 0 | a[x > 0] = k | a[a > b] += 1
    x[x > y] = y[x > y] | x[p] = y | x[p] += 1 | p[p] = p | a[p, 0] = 1 | x[:2] = (1, k) | a.fill(k)
    x[::2].sort() | a.sort(0) | np.fill_diagonal(a, 0) | t = x[1:]; t[:] = 5; t[0] = 1
    t = x * 2; x[:] = 0; y[:] = t | t = a.T; t[0] = x | np.negative(x, out=y)
    t = x.reshape(-1, 1); t[0, 0] = 7 | t = x.copy(); t += 1; y -= t | c += 100 | x[:] = a @ b[0]
"""


def forms(text):
    return [each for line in text.strip().splitlines() for each in line.strip().split(" | ")]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", forms(VALUES))
def test_an_array_is_numpys(form, backend):
    check(f"return np.array({form})", backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", forms(NUMBERS))
def test_a_number_is_numpys(form, backend):
    check(f"return {form}", backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", forms(STATEMENTS))
def test_a_statement_leaves_what_numpy_leaves(form, backend):
    check(form, backend)


@pytest.mark.parametrize("backend", [printed, compiled])
@pytest.mark.parametrize("bounds", ["i:j:s", "at[0]:at[1]:at[2]", "i:j", "at[0]:at[1]:-2"])
def test_every_slice_of_a_short_array(bounds, backend):
    function = define(f"""
        def f(x, i, j, s, at):
            part = x[{bounds}]
            part += 10
            return len(part)
    """)
    places = itertools.product(range(-5, 6), range(-5, 6), (-3, -1, 0, 1, 2))
    first, *more = ((np.arange(4), *each, np.array(each)) for each in places)
    run(function, *first, more=more, backends=[backend])


@pytest.mark.parametrize("backend", [printed, compiled])
def test_lengths_of_one_are_stretched_as_the_kernel_runs(backend):
    function = define("def f(x, y, z):\n    z[:] = x * y + x\n    return (x - y).sum()")
    lengths = itertools.product((3, 1, 0, 2), repeat=3)
    first, *more = (tuple(np.arange(1.0, n + 1) for n in each) for each in lengths)
    run(function, *first, more=more, backends=[backend])


@pytest.mark.parametrize("kind", [np.float64, np.int16])
def test_sorting_and_selection_at_every_length(kind):
    function = define("""
        def f(x):
            order = np.argsort(x, kind="stable")
            return np.sort(x), order, np.median(x), np.searchsorted(x[order], np.arange(-1, 9))
    """)
    rng = np.random.default_rng(0)
    drawn = (rng.integers(0, most, n) for n in [*range(70), 1000] for most in (1, 3, 1000))
    first, *more = ((each.astype(kind),) for each in drawn)
    run(function, *first, more=more, backends=[compiled])


def test_a_float32_array_divided_by_its_norm_stays_float32():
    function = define("""
        def f(x, n):
            total = 0.0
            for i in range(n):
                total += x[i] ** 2
            return x / (1e-6 + np.sqrt(total))
    """)
    x = np.arange(5, dtype=np.float32)
    assert run(function, x, 5)[0].dtype == np.float32
    with pytest.raises(SpecError, match="depends on the data"):
        compiled(function)(x, 0)


def test_an_empty_list_is_of_floats_to_numpy():
    function = define("def f(x):\n    return np.array(x), np.sum(x)")
    assert run(function, [], backends=[compiled])[0][0].dtype == np.float64


def test_arguments_that_overlap_are_read_before_they_are_written():
    function = define("def f(out, x):\n    out[:] = x[::-1] + x")
    found, expected = np.arange(9.0) ** 2, np.arange(9.0) ** 2
    compiled(function)(found[1:], found[:-1])
    function(expected[1:], expected[:-1])
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("body", ["a[at] = 0", "a[at] += 1", "a[at] = at + 1"])
def test_subscripts_that_overlap_their_array_are_read_first(body):
    function = define(f"def f(a, at):\n    {body}")
    found, expected = np.array([2, 0, 3, 1, 4]), np.array([2, 0, 3, 1, 4])
    compiled(function)(found, found)
    function(expected, expected.copy())
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "body",
    [
        "a[1:] = a[:-1]",
        "a[:2] = b[1:]; a[2:] = 1, 2",
        "c = b[1:]; a[0] = c[0] + sum(a[1:]); a[1] = 5",
        "while len(b): a[0] += b[0] % 2; b = b[1:]",
    ],
)
def test_slices_of_buffers(body):
    run(define(f"def f(a, b):\n    {body}"), bytearray(b"\1\2\3\4"), b"xyz")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("c = a[1:]; c[0] = 7", "is a copy"),
        ("c = a[:]; a[1] = 7; return c[1]", "is a copy"),
        ("for v in a[1:]: a[2] += v", "is a copy"),
        ("a[:] = 0", "takes a sequence"),
        ("a[:] = b[:1]", "as many items"),
        ("return b in a", "cannot look for"),
    ],
)
def test_a_buffer_is_not_taken_for_an_array(body, message):
    with pytest.raises(SpecError, match=message):
        compiled(define(f"def f(a, b):\n    {body}"))(bytearray(b"abcd"), b"bc")


@pytest.mark.parametrize(
    "body",
    ["x[:] = 2 * x + np.exp(x)", "a[1] = a[0] - a[1]", "x[0] = ((a - x[:, None]) ** 2).sum()"],
)
def test_an_expression_makes_no_temporary(body):
    nest = nest_of(define(f"def f(x, a):\n    {body}"), np.ones(3), np.ones((3, 3)))
    assert all(not each.shape or each.role is Role.ARGUMENT for each in walk.written(nest.body))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("p += x", "cannot put a result of float64 back in int32"),
        ("t = a.ravel(); t[0] = 1", "cannot be written"),
        ("t = a.ravel(); a[0, 0] = 1; return t[0]", "cannot be written"),
        ("return a.sum(k)[0]", "an axis must be one constant"),
        ("a[:2] = a[1], a[0]", "copies these parts one by one"),
        ("q = list(x); return np.append(q, q.pop())", "changes the length of a list"),
        ("return (x > 0) ** 2", "a power of an array of bools"),
        ("return np.round(x > 0)", "rounds bools"),
        ("return x[x][0]", "must hold integers or bools"),
        ("return x[0, :][0]", "too many subscripts"),
        ("return np.sum(x, where=x > 0)", "these arguments of np.sum"),
    ],
)
def test_a_refusal_names_the_users_line(body, message):
    function = define("def f(x, y, a, b, p, c, k):\n    " + body.replace("; ", "\n    "))
    with pytest.raises(SpecError, match=message) as caught:
        nest_of(function, *inputs())
    assert caught.value.span.file == function.__code__.co_filename
