"""The elementary functions in kernels, against mpmath and at their edges, through LLVM and C."""

import math
from pathlib import Path

import mpmath
import numpy as np
import pytest

import polyopt
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.low.formulas import FUNCTIONS, coefficients
from tests.codegen.c import c_harness
from tests.codegen.llvm.test_operators import machine, pairs  # noqa: F401
from tests.codegen.low import fitting
from tests.codegen.low.samples import samples, specials

EXPONENTS = (0.5, -0.5, 1.5, -1.5, 2.5, 1, 3, 4, -1, -2, 7, -64)
CASES = [*((op, None) for op in FUNCTIONS), *((Op.POW, each) for each in ("whole", *EXPONENTS))]
EXACT = {
    Op.EXP2: lambda x: 2**x,
    Op.LOG2: lambda x: mpmath.log(x, 2),
    Op.POW: mpmath.power,
    Op.LOGADDEXP: lambda a, b: max(a, b) + mpmath.log1p(mpmath.exp(-abs(a - b))),
    Op.LOGADDEXP2: lambda a, b: max(a, b) + mpmath.log1p(2 ** -abs(a - b)) / mpmath.log(2),
}


def roughly(op):
    """NumPy's array loop for powers differs from its scalar one at the edges."""
    if op is Op.POW:
        return lambda a, b: np.array(list(map(pow, a, b)))
    return np.vectorize(math.erf) if op is Op.ERF else getattr(np, op.value)


def mapping(op, exponent=None):
    function = math.erf if op is Op.ERF else np.power if op is Op.POW else getattr(np, op.value)

    def unary(a, out):
        for i in range(len(out)):
            out[i] = function(a[i])

    def binary(a, b, out):
        for i in range(len(out)):
            out[i] = function(a[i], b[i])

    def constant(a, b, out):
        for i in range(len(out)):
            out[i] = a[i] ** exponent

    if exponent in EXPONENTS:
        return constant
    return binary if getattr(function, "nin", 1) == 2 else unary


def applied(function, operands, cpu=None, folder=None, **options):
    """Through C if there is a folder to build it in."""
    kernel = polyopt.kernel(function, cpu=cpu, **options)
    given = [*operands, np.zeros_like(operands[0])]
    if folder:
        flags = ("-O2", f"-march={cpu or 'native'}", "-fno-math-errno")
        assert c_harness.load(kernel.emit("c", *given), folder, "gcc", flags)(*given) == 0
    else:
        kernel(*given)
    return given[-1]


@mpmath.workprec(150)
@np.errstate(all="ignore")
def assert_within_2_ulp(op, operands, found):
    dtype, eps = found.dtype.type, float(np.finfo(found.dtype).eps)
    rough = roughly(op)(*(each.astype(np.float64) for each in operands)).astype(dtype)
    for *given, got, near in zip(*operands, found, rough, strict=True):
        if not (np.isfinite([near, *given]).all() and all(given) and near):
            tiny = np.finfo(dtype).smallest_subnormal * (any(given) and np.isfinite(given).all())
            assert got == pytest.approx(near, 2 * eps, float(tiny), nan_ok=True), given
            assert np.isnan(got) or np.signbit(got) == np.signbit(near), given
            continue
        numbers = [mpmath.mpf(float(each)) for each in given]
        exact = (EXACT.get(op) or getattr(mpmath, op.value))(*numbers)
        size = abs(exact)
        if op in (Op.LOGADDEXP, Op.LOGADDEXP2):  # whose two terms may cancel
            size = max(size, abs(max(numbers)), exact - max(numbers))
        unit = np.spacing(min(dtype(size), np.finfo(dtype).max / 1.5))
        assert abs(float(got) - exact) <= 2 * mpmath.mpf(float(unit)), given


@pytest.mark.sample(90)
@pytest.mark.parametrize("through", ["llvm", "c"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("op", "exponent"), CASES)
def test_accuracy(op, exponent, dtype, through, machine, tmp_path):  # noqa: F811
    both = samples(op, dtype, 100, exponent), specials(op, dtype, exponent)
    operands = list(map(np.concatenate, zip(*both, strict=True)))
    if exponent == "whole":
        operands[1] = operands[1].astype(np.int16)
    cpu = None if machine.cheap_masks else machine.cpu
    folder = tmp_path if through == "c" else None
    found = applied(mapping(op, exponent), operands, cpu, folder, reassociate=dtype == "float32")
    assert_within_2_ulp(op, operands, found)


@pytest.mark.sample(20)
@pytest.mark.parametrize("op", FUNCTIONS)
def test_a_value_does_not_depend_on_its_place(op, machine):  # noqa: F811
    operands = samples(op, "float64", 40)
    kernel, together = polyopt.kernel(mapping(op), cpu=machine.cpu), np.zeros(320)
    kernel(*operands, together)
    alone = np.zeros(320)
    for at in range(320):
        kernel(*(each[at : at + 1] for each in (*operands, alone)))
    np.testing.assert_array_equal(alone, together)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_what_is_exact_stays_so(dtype, machine):  # noqa: F811
    def ours(op, *operands):
        return applied(mapping(op), [np.array(x, dtype) for x in operands], machine.cpu).tolist()

    info = np.finfo(dtype)
    exponents = list(range(info.minexp - info.nmant, info.maxexp))
    twos = [2.0**k for k in exponents]
    assert ours(Op.EXP2, exponents) == ours(Op.POW, [2] * len(twos), exponents) == twos
    assert ours(Op.LOG2, twos) == exponents
    assert ours(Op.LOG10, [10**k for k in range(11)]) == list(range(11))
    assert ours(Op.EXP, [0]) + ours(Op.LOG, [1]) + ours(Op.HYPOT, [5], [12]) == [1, 0, 13]
    assert ours(Op.LOGADDEXP, [-math.inf] * len(twos), twos) == twos
    whole = [(x, k) for x in range(-300, 300) for k in range(40) if abs(x**k) < 2**info.nmant]
    assert ours(Op.POW, *zip(*whole, strict=True)) == [x**k for x, k in whole]
    assert ours(Op.POW, [x * x for x in range(999)], [0.5] * 999) == list(range(999))


def test_digits_are_counted_as_in_python(machine):  # noqa: F811
    def digits(x, base, out):
        for i in range(len(x)):
            out[i] = math.floor(math.log(x[i]) / math.log(base[i]))

    cases = [(float(b**k), b) for b in range(2, 37) for k in range(64) if b**k < 2**63]
    operands, expected = list(np.array(cases).T.copy()), np.zeros(len(cases))
    digits(*operands, expected)
    np.testing.assert_array_equal(applied(digits, operands, machine.cpu), expected)


@pytest.mark.parametrize(
    ("function", "bad", "error"),
    [
        (math.exp, 710.0, OverflowError),
        (math.log, 0.0, ValueError),
        (math.log, -1.0, ValueError),
        (math.sin, math.inf, ValueError),
        (math.acos, 1.5, ValueError),
        (lambda x: float(x) ** -2, 0.0, ZeroDivisionError),
        (lambda x: float(x) ** 7, 1e99, OverflowError),
        (lambda x: math.pow(x, 1.5), -1.0, ValueError),
        (lambda x: math.pow(x, -3), 0.0, ValueError),
    ],
)
def test_math_raises_only_in_lanes_that_run(function, bad, error):
    def some(x, wanted, out):
        for i in range(len(x)):
            if wanted[i]:
                out[i] = function(x[i])

    x = np.full(37, 0.5)
    x[[3, 20]] = math.nan, bad
    assert np.isnan(applied(some, [x, x != bad])).sum() == 1
    with pytest.raises(error):
        applied(some, [x, x != 0.5])


@pytest.mark.parametrize("power", [2, 3, 7, 63, 64])
def test_an_integer_power_stops_just_where_it_overflows(power):
    kernel = polyopt.kernel(lambda x: int(x[0]) ** power)
    edge = round(2 ** (63 / power))
    for base in (sign * (edge + step) for sign in (1, -1) for step in (-1, 0, 1)):
        if -(2**63) <= base**power < 2**63:
            assert kernel(np.array([base])) == base**power
        else:
            with pytest.raises(polyopt.SpecError, match="does not fit"):
                kernel(np.array([base]))


@pytest.mark.parametrize("through", ["llvm", "c"])
@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64"])
@pytest.mark.parametrize("op", [np.floor_divide, np.remainder])
def test_integers_divide_in_lanes(op, dtype, through, tmp_path):
    def divide(a, b, out):
        for i in range(len(out)):
            out[i] = op(a[i], b[i])

    rng = np.random.default_rng(0)
    sized = (rng.integers(-(2**53), 2**53, (2, 4000)) >> rng.integers(0, 53, (2, 4000))).astype(
        dtype
    )
    sized[0, ::3] = sized[1, ::3] * rng.integers(-9, 9, 1334) + rng.integers(-1, 2, 1334)
    a, b = np.concatenate([sized, pairs(Scalar(dtype))], axis=1)
    with np.errstate(all="ignore"):
        expected = op(a, b)
    np.testing.assert_array_equal(
        applied(divide, [a, b], None, through == "c" and tmp_path), expected
    )


@pytest.mark.slow
def test_the_coefficients_are_as_derived():
    assert Path(coefficients.__file__).read_text() == fitting.text() + "\n"


def test_a_recurrence_has_the_c_librarys_values_beside_a_loop_in_lanes():
    def smoothed(x, out):
        for i in range(len(x)):
            x[i] = math.exp(x[i] * 0)
        s = 0.5
        for i in range(len(x)):
            t = math.exp(-s)
            s = out[i] = t * (i % 7) + x[i]

    expected = np.zeros(999)
    smoothed(np.zeros(999), expected)
    np.testing.assert_array_equal(applied(smoothed, [np.zeros(999)]), expected)
