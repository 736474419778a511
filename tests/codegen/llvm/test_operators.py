"""Every operator, cast and fold against NumPy at edge values, scalar and vector, on three CPUs."""

import functools
import math
import struct

import numpy as np
import pytest

from polyopt.base.errors import ScheduleError
from polyopt.base.operators import EXPONENT_LIMITS, LIBRARY_CALLS, Op, identity
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.llvm.compile import compile_function
from polyopt.codegen.low import INDEX, Apply, Buffer, Const, Load, Type, Var
from polyopt.codegen.low.verify import applies, arity
from polyopt.runtime import host
from polyopt.runtime.jit import loading

INEXACT = LIBRARY_CALLS | {Op.POW, Op.LOGADDEXP, Op.LOGADDEXP2}
ZERO_HAS_EITHER_SIGN = {Op.MINIMUM, Op.MAXIMUM, Op.FMIN, Op.FMAX}
AT = Var("at", INDEX)


@pytest.fixture(params=[None, "haswell", "x86-64"])
def machine(request):
    machine = host.machine(request.param)
    try:
        host.require_runnable(machine)
    except ScheduleError as error:
        pytest.skip(error.message)
    return machine


def edges(scalar):
    if scalar is Scalar.BOOL:
        return np.array([False, True])
    if scalar.is_float:
        info = np.finfo(scalar.value)
        sizes = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7.3, 200, 40000.5, 2**31, 2**63, 2**64, math.inf]
        sizes = np.array([*sizes, info.max, info.tiny, info.smallest_subnormal], scalar.value)
        return np.concatenate([sizes, -sizes, [np.nan]], dtype=scalar.value)
    width, low_end, top = 8 * scalar.size, scalar.lowest, scalar.highest
    values = {0, 1, 2, 3, 7, 8, 100, width - 1, width, width + 1, top // 2 + 1, top - 1, top}
    values |= {low_end, low_end + 1} | {-value for value in values if -value >= low_end}
    return np.array(sorted(values), scalar.value)


def pairs(scalar):
    return [grid.ravel() for grid in np.meshgrid(edges(scalar), edges(scalar))]


def evaluate(machine, lanes, arrays, build):
    """The values of the expressions that `build` makes from a load of each array."""
    size = len(arrays[0])
    padded = -(-size // lanes) * lanes
    inputs = {
        Buffer(f"in{k}", Scalar(array.dtype.name)): np.resize(array, padded)
        for k, array in enumerate(arrays)
    }
    exprs = build(*(Load(buffer, AT, lanes) for buffer in inputs))
    kinds = [low.type_of(expr).scalar for expr in exprs]
    outputs = {
        Buffer(f"out{k}", kind): np.zeros(padded, kind.value) for k, kind in enumerate(kinds)
    }
    stores = tuple(low.Store(out, AT, expr) for out, expr in zip(outputs, exprs, strict=True))
    count = Var("count", INDEX)
    loop = low.For(AT, Const(0, INDEX), count, lanes, stores)
    function = low.Function("f", (*inputs, *outputs, count), (loop,), disjoint=True, fuse=False)
    slots = [array.ctypes.data for array in (inputs | outputs).values()] + [padded]
    loading.load(compile_function(function, machine))(struct.pack(f"{len(slots)}q", *slots), 1)
    return [array[:size] for array in outputs.values()]


def exactly(function, a, b):
    """By Python's integers."""
    return [function(int(x), int(y)) for x, y in zip(a, b, strict=True)]


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


@np.errstate(all="ignore")
def oracle(op, a, b):
    scalar = Scalar(a.dtype.name)
    match op:
        case Op.MIN:
            return np.where(b < a, b, a)
        case Op.MAX:
            return np.where(b > a, b, a)
        case Op.POW if scalar.is_integer:
            return np.where(b < 0, 0, np.power(a, np.maximum(b, 0)))
        case Op.POW:  # NumPy's array loop differs from its scalar one at the edges
            return np.array([x**y for x, y in zip(a, b, strict=True)])
        case Op.TRUNCDIV:
            signs = exactly(lambda x, y: y and abs(x) // abs(y) * (-1 if x * y < 0 else 1), a, b)
            return wrapped(signs, a.dtype)
        case Op.ADD_OVERFLOWS | Op.SUB_OVERFLOWS | Op.MUL_OVERFLOWS:
            values = exactly(getattr(int, f"__{op.value[:3]}__"), a, b)
            return np.array([not scalar.lowest <= value <= scalar.highest for value in values])
        case Op.ERF | Op.ERFC:
            return np.array([getattr(math, op.value)(x) for x in a], a.dtype)
        case Op.POWER_OF_TWO:
            limit = EXPONENT_LIMITS[scalar]
            return np.ldexp(
                np.ones_like(a), np.rint(np.fmin(np.fmax(a, -limit), limit)).astype(int)
            )
        case Op.NOT:
            return ~a
        case _ if op.value[0].isalpha():
            return getattr(np, op.value)(*[a, b][: arity(op)])
    return eval(f"a {op.value} b")


def assert_same(op, found, expected):
    assert found.dtype == expected.dtype, op
    if found.dtype.kind == "f" and op in INEXACT:
        info = np.finfo(found.dtype)
        slack = info.eps if op in (Op.LOGADDEXP, Op.LOGADDEXP2) else info.smallest_subnormal
        np.testing.assert_allclose(found, expected, 8 * info.eps, slack, err_msg=repr(op))
        return
    np.testing.assert_array_equal(found, expected, repr(op))
    if found.dtype.kind == "f" and op not in ZERO_HAS_EITHER_SIGN:
        zeros = found == 0
        np.testing.assert_array_equal(
            np.signbit(found[zeros]), np.signbit(expected[zeros]), repr(op)
        )


@pytest.mark.sample(33)
@pytest.mark.parametrize("shape", ["scalar", "odd", "wide"])
@pytest.mark.parametrize("scalar", Scalar)
def test_operators(machine, scalar, shape):
    lanes = {"scalar": 1, "odd": 3, "wide": 2 * machine.lanes(scalar)}[shape]
    ops = [op for op in Op if applies(op, scalar)]
    a, b = pairs(scalar)
    results = evaluate(machine, lanes, [a, b], lambda *x: [Apply(o, x[: arity(o)]) for o in ops])
    for op, found in zip(ops, results, strict=True):
        assert_same(op, found, oracle(op, a, b))


@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("scalar", [Scalar.I8, Scalar.I64, Scalar.U32, Scalar.F64])
def test_a_constant_second_operand(scalar, lanes):
    ops = [Op.FLOORDIV, Op.MOD, Op.TRUNCDIV, Op.REM, Op.POW, Op.SHL, Op.SHR]
    numbers = [n for n in (-3, -1, 0, 1, 2, 7, 64, scalar.highest) if n >= scalar.lowest]
    cases = [(op, n) for op in ops if applies(op, scalar) for n in numbers]
    a, kind = edges(scalar), Type(scalar, lanes)
    results = evaluate(
        host.machine(None), lanes, [a], lambda x: [Apply(o, (x, Const(n, kind))) for o, n in cases]
    )
    for (op, number), found in zip(cases, results, strict=True):
        assert_same(op, found, oracle(op, a, np.full_like(a, number)))


@pytest.mark.sample(22)
@pytest.mark.parametrize("lanes", [1, 5])
@pytest.mark.parametrize("source", Scalar)
def test_casts(machine, source, lanes):
    a = edges(source)
    results = evaluate(machine, lanes, [a], lambda x: [low.Cast(x, target) for target in Scalar])
    for target, found in zip(Scalar, results, strict=True):
        if source.is_float and target.is_integer:
            numbers = [0 if math.isnan(x) else x for x in a.tolist()]
            saturated = [int(min(max(x, target.lowest), target.highest)) for x in numbers]
            expected = np.array(saturated, target.value)
        else:
            with np.errstate(over="ignore"):
                expected = a.astype(target.value)
        assert_same(None, found, expected)


@pytest.mark.parametrize("scalar", Scalar)
def test_constants(scalar):
    a = edges(scalar)
    constants = [Const(number, Type(scalar)) for number in a.tolist()]
    results = evaluate(host.machine(None), 1, [a[:1]], lambda _: constants)
    assert_same(None, np.concatenate(results), a)


def test_a_float32_constant_is_rounded():
    constants = [Const(number, Type(Scalar.F32)) for number in (0.1, 1e300, 3)]
    results = evaluate(host.machine(None), 1, [np.zeros(1)], lambda _: constants)
    assert np.concatenate(results).tolist() == [np.float32(0.1), math.inf, 3]


@pytest.mark.sample(15)
@pytest.mark.parametrize("lanes", [1, 7, 16])
@pytest.mark.parametrize("scalar", [Scalar.BOOL, Scalar.I8, Scalar.U16, Scalar.I64, Scalar.F32])
def test_folds(machine, scalar, lanes):
    ops = [op for op in Op if applies(op, scalar) and identity(op, scalar) is not None]
    values = np.array([-2, -1, 0.5, 1, 4], np.float32) if scalar.is_float else edges(scalar)
    rows = np.random.default_rng(0).choice(values, (50, lanes))
    results = evaluate(machine, lanes, [rows.ravel()], lambda x: [low.Fold(op, x) for op in ops])
    for op, found in zip(ops, results, strict=True):
        assert_same(op, found[::lanes], functools.reduce(functools.partial(oracle, op), rows.T))


def test_a_float_sum_is_folded_by_halves_on_every_cpu(machine):
    rows = np.random.default_rng(0).standard_normal((20, 8))
    (found,) = evaluate(machine, 8, [rows.ravel()], lambda x: [low.Fold(Op.ADD, x)])
    while rows.shape[1] > 1:
        rows = np.add(*np.hsplit(rows, 2))
    assert_same(Op.ADD, found[::8], rows.ravel())


def test_lane_movement(machine):
    a, b = np.arange(4, dtype=np.int16), np.arange(10, 14, dtype=np.int16)

    def build(x, y):
        one, other = low.Shuffle((x,), (1,)), low.Shuffle((x, y), (6,))
        iota = low.Iota(Type(Scalar.I16, 4))
        early = Apply(Op.LT, (iota, low.Broadcast(one, 4)))
        return [
            low.Shuffle((x, y), (7, 0, 5, 0)),
            low.Shuffle((one, other), (1, 0, 0, 1)),
            low.Broadcast(other, 4),
            low.Select(early, x, y),
            low.Select(Apply(Op.GT, (one, other)), x, y),
        ]

    assert [found.tolist() for found in evaluate(machine, 4, [a, b], build)] == [
        [13, 0, 11, 0],
        [12, 1, 1, 12],
        [12, 12, 12, 12],
        [0, 11, 12, 13],
        [10, 11, 12, 13],
    ]
