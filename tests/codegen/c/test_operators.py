"""Every operator, cast, fold and access of the low IR through C, against NumPy at edge values."""

import functools
import math
import subprocess

import numpy as np
import pytest

from polyopt.base.operators import Op, identity
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.c import unit
from polyopt.codegen.c.statements import Unit
from polyopt.codegen.low import INDEX, Apply, Buffer, Const, Load, Store, Type, Var
from polyopt.codegen.low.verify import applies, arity
from polyopt.runtime import host
from tests.codegen.c import c_harness
from tests.codegen.llvm.test_operators import assert_same, edges, oracle, pairs

AT = Var("at", INDEX)
SANITISED = ("-O0", "-fsanitize=undefined,address,float-cast-overflow", "-fno-sanitize-recover=all")
NATIVE = ("-O1", "-march=native")
BUILDS = {
    "gcc sanitised": ("gcc", SANITISED, "haswell"),
    "gcc native": ("gcc", NATIVE, None),
    "clang native": ("clang", NATIVE, None),
}


class Batch:
    """Many small functions in one program, since starting a compiler is what takes time."""

    def __init__(self, folder, compiler, flags, cpu):
        self.folder, self.compiler, self.flags = folder, compiler, flags
        self.machine = host.machine(cpu)
        self.unit, self.arrays, self.calls, self.checks = Unit(), [], [], []

    def add(self, arrays, *body):
        function = low.Function("f", tuple(arrays), body, disjoint=True, fuse=False)
        routine = unit.define(self.unit, function, (), self.machine, f"f{len(self.calls)}", "")
        places = [len(self.arrays) + list(arrays).index(each) for each in routine.parameters]
        self.calls.append((routine.name, places))
        self.arrays += arrays.values()

    def expect(self, lanes, arrays, build, every=1):
        """`build` makes (operator, expression, expected values) from a load of each array."""
        size = len(arrays[0])
        padded = -(-size // lanes) * lanes
        given = {
            Buffer(f"in{k}", Scalar(array.dtype.name)): np.resize(array, padded)
            for k, array in enumerate(arrays)
        }
        stores = []
        for k, (op, expr, expected) in enumerate(build(*(Load(b, AT, lanes) for b in given))):
            out = Buffer(f"out{k}", low.type_of(expr).scalar)
            given[out] = np.zeros(padded, out.scalar.value)
            stores.append(Store(out, AT, expr))
            self.checks.append((op, given[out][:size:every], expected))
        self.add(given, low.For(AT, Const(0, INDEX), Const(padded, INDEX), lanes, tuple(stores)))

    def run(self):
        def call(passed):
            calls = (f"{name}({', '.join(passed[k] for k in at)})" for name, at in self.calls)
            return f"({', '.join(calls)}, 0)"

        code = ["#include <math.h>", "#include <stdint.h>", *unit.definitions(self.unit)]
        source, binary = self.folder / "main.c", self.folder / "main"
        source.write_text(c_harness.program(call, self.arrays, "\n".join(code)))
        c_harness.compile_quietly(self.compiler, source, binary, *self.flags, "-lm")
        output = subprocess.check_output([binary], env={"ASAN_OPTIONS": "detect_leaks=0"})
        c_harness.read_back(output, self.arrays)
        for op, found, expected in self.checks:
            assert_same(op, found, expected)


@pytest.fixture(params=BUILDS)
def batch(request, tmp_path):
    return Batch(tmp_path, *BUILDS[request.param])


def operators(a, b, *loads):
    ops = (op for op in Op if applies(op, Scalar(a.dtype.name)))
    return [(op, Apply(op, loads[: arity(op)]), oracle(op, a, b)) for op in ops]


@pytest.mark.sample(1)
def test_operators(batch):
    for scalar in Scalar:
        a, b = pairs(scalar)
        batch.expect(batch.machine.lanes(scalar), [a, b], functools.partial(operators, a, b))
        batch.expect(1, [a, b], functools.partial(operators, a, b))
    batch.run()


def with_constants(a, x):
    kind = low.type_of(x)
    scalar = kind.scalar
    ops = (Op.FLOORDIV, Op.MOD, Op.TRUNCDIV, Op.REM, Op.SHL, Op.SHR, Op.MUL, Op.SUB, Op.GE, Op.EQ)
    numbers = [n for n in (scalar.lowest, -1, 0, 2, 7, scalar.highest) if n >= scalar.lowest]
    for op in (op for op in (*ops, Op.POW) if applies(op, scalar)):
        for n in numbers:
            yield op, Apply(op, (x, Const(n, kind))), oracle(op, a, np.full_like(a, n))
    yield Op.LE, Apply(Op.LE, (x, x)), a <= a


@pytest.mark.sample(1)
def test_a_constant_second_operand(batch):
    for scalar in (Scalar.I8, Scalar.U32, Scalar.I64, Scalar.F32):
        a = edges(scalar)
        batch.expect(1, [a], functools.partial(with_constants, a))
        batch.expect(2, [a], functools.partial(with_constants, a))
    batch.run()


def casts(a, x):
    for target in Scalar:
        if a.dtype.kind == "f" and target.is_integer:
            numbers = [0 if math.isnan(v) else v for v in a.tolist()]
            expected = [int(min(max(v, target.lowest), target.highest)) for v in numbers]
            yield None, low.Cast(x, target), np.array(expected, target.value)
        else:
            with np.errstate(over="ignore"):
                yield None, low.Cast(x, target), a.astype(target.value)


def constants(a, _):
    kind = Type(Scalar(a.dtype.name))
    return [(None, Const(number, kind), a[k : k + 1]) for k, number in enumerate(a.tolist())]


@pytest.mark.sample(1)
def test_casts_and_constants(batch):
    for scalar in Scalar:
        a = edges(scalar)
        batch.expect(1, [a], functools.partial(casts, a))
        batch.expect(4, [a], functools.partial(casts, a))
        batch.expect(1, [a[:1]], functools.partial(constants, a))
    batch.run()


def by_halves(op, rows):
    if len(rows) == 1:
        return rows[0]
    half = len(rows) // 2
    result = by_halves(op, [oracle(op, rows[k], rows[half + k]) for k in range(half)])
    return oracle(op, result, rows[-1]) if len(rows) % 2 else result


def folds(rows, x):
    scalar = low.type_of(x).scalar
    ops = (Op.ADD, Op.MUL, Op.MIN, Op.MAX, Op.AND, Op.OR, Op.XOR)
    foldable = (op for op in ops if applies(op, scalar) and identity(op, scalar) is not None)
    return [(op, low.Fold(op, x), by_halves(op, rows.T)) for op in foldable]


@pytest.mark.sample(1)
def test_folds_go_by_halves(batch):
    random = np.random.default_rng(0)
    for scalar in (Scalar.BOOL, Scalar.I16, Scalar.F64):
        for lanes in (7, 32):
            values = random.standard_normal(99) if scalar.is_float else edges(scalar)
            rows = random.choice(values, (20, lanes))
            batch.expect(lanes, [rows.ravel()], functools.partial(folds, rows), every=lanes)
    batch.run()


def movements(a, b, x, y):
    lanes = len(a)
    both, picks = np.concatenate([a, b]), np.random.default_rng(0).integers(2 * lanes, size=lanes)
    early = Apply(Op.LT, (low.Iota(Type(Scalar.I16, lanes)), Const(5, Type(Scalar.I16, lanes))))
    backwards = tuple(reversed(range(lanes)))
    yield None, low.Shuffle((x,), backwards), a[::-1]
    yield None, low.Shuffle((x, y), tuple(picks.tolist())), both[picks]
    yield None, low.Broadcast(low.Shuffle((y,), (6,)), lanes), np.full_like(b, b[6])
    yield None, low.Select(early, x, y), np.where(np.arange(lanes) < 5, a, b)
    yield None, low.Shuffle((early,), backwards), np.arange(lanes)[::-1] < 5
    yield None, low.Select(low.Fold(Op.OR, early), x, y), a


def test_lane_movement(batch):
    for dtype, lanes in ((bool, 8), (np.int16, 16), (np.float64, 19)):
        a, b = np.random.default_rng(1).integers(0, 3, (2, lanes)).astype(dtype)
        batch.expect(lanes, [a, b], functools.partial(movements, a, b))
    batch.run()


@pytest.mark.sample(1)
def test_masked_lanes_are_not_touched(batch):
    """The arrays end where the masks do, so a sanitiser sees any access beyond."""
    zero = Const(0, INDEX)
    for scalar in (Scalar.U8, Scalar.I16, Scalar.F32, Scalar.I64):
        lanes = 2 * batch.machine.lanes(scalar)
        data = np.arange(1, lanes - 2, dtype=scalar.value)
        iota, size = low.Iota(Type(Scalar.I64, lanes)), len(data)
        inside = Apply(Op.LT, (iota, Const(size, iota.type)))
        down = Apply(Op.SUB, (Const(size - 1, iota.type), iota))
        scattered = Apply(Op.MAX, (iota, iota))
        source, *outs = (Buffer(f"b{k}", scalar) for k in range(5))
        arrays = {out: np.zeros_like(data) for out in outs[:3]}
        arrays[outs[3]] = np.ones(lanes, scalar.value)
        batch.add(
            {source: data, **arrays},
            Store(outs[0], zero, Load(source, zero, lanes, inside), inside),
            Store(outs[1], down, Load(source, scattered, lanes, inside), inside),
            Store(outs[2], scattered, Load(source, down, lanes, inside), inside),
            Store(outs[3], zero, Load(source, zero, lanes, inside)),
        )
        expected = (data, data[::-1], data[::-1], np.pad(data, (0, 3)))
        batch.checks += [(None, *pair) for pair in zip(arrays.values(), expected, strict=True)]
    batch.run()


def test_a_wide_statement_reads_before_it_writes(batch):
    buffer, data = Buffer("a", Scalar.F64), np.arange(40.0)
    held = Var("held", Type(Scalar.F64, 32))
    expected = np.concatenate([data[:1], data[:32][::-1], data[33:]])
    batch.add(
        {buffer: data},
        Store(buffer, Const(1, INDEX), Load(buffer, Const(0, INDEX), 32)),
        low.Set(held, Load(buffer, Const(1, INDEX), 32)),
        low.Set(held, low.Shuffle((held,), tuple(reversed(range(32))))),
        Store(buffer, Const(1, INDEX), held),
    )
    batch.checks.append((None, data, expected))
    batch.run()


def test_a_loop_ends_next_to_the_largest_integer(batch):
    out, data = Buffer("out", Scalar.I64), np.array([2**63 - 9, 2**63 - 1, 0])
    start, stop = (Load(out, Const(k, INDEX)) for k in (0, 1))
    count = Var("count", INDEX)
    step = (low.Set(count, Apply(Op.ADD, (count, Const(1, INDEX)))), Store(out, stop.index, count))
    batch.add({out: data}, low.For(AT, start, stop, 5, step), Store(out, Const(2, INDEX), AT))
    batch.checks.append((None, data[1:], np.array([2, 2**63 - 4])))
    batch.run()
