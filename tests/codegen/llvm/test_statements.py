"""Memory, control flow and the quality of the generated code, and the low IR's checker."""

import ctypes
import mmap
import re
import shutil
import struct
import subprocess

import numpy as np
import pytest

from polyopt.base.errors import Fault, InternalError, ScheduleError, Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.llvm.compile import assembly_text, compile_function, llvm_text
from polyopt.codegen.low import INDEX, Apply, Buffer, Const, For, Load, Set, Store, Type, Var
from polyopt.codegen.low.printer import to_text
from polyopt.codegen.low.verify import applies, arity, verify
from polyopt.runtime import host
from polyopt.runtime.jit import loading
from polyopt.runtime.jit.loading import support_code

OUT = Buffer("out", Scalar.I64)
i, j, n, m, total = (Var(name, INDEX) for name in ("i", "j", "n", "m", "total"))
MUCH = Const(1e9, Type(Scalar.F64))
FAULT = Fault(IndexError, "{} and {}", Span("f.py", 1, 0, 1, "x"))


def const(value):
    return Const(value, INDEX)


def add(a, b):
    return Apply(Op.ADD, (a, b))


def function(parameters, *body, disjoint=True, fuse=False, name="f"):
    return low.Function(name, tuple(parameters), body, disjoint, fuse)


def load(function, cpu=None):
    try:
        host.require_runnable(host.machine(cpu))
    except ScheduleError as error:
        pytest.skip(error.message)
    entry = loading.load(compile_function(function, host.machine(cpu)))

    def call(*arguments):
        slots = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in arguments]
        entry(struct.pack(f"{len(slots)}q", *slots), 2)

    return call


def before_a_guard_page(values):
    """A copy of the array that ends where the readable memory does."""
    region = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(region.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
    array = region[mmap.PAGESIZE - values.nbytes : mmap.PAGESIZE].view(values.dtype)
    array[:] = values
    return array


@pytest.mark.parametrize("step", [1, -1, 3, -3, 2**62])
def test_for_is_pythons_range(step):
    count = Var("count", INDEX)
    body = (Set(total, add(total, i)), Set(count, add(count, const(1))), Set(m, n), Set(i, n))
    results = (Store(OUT, const(0), total), Store(OUT, const(1), count))
    call = load(function([OUT, n, m], For(i, n, m, step, body), *results))
    top, bottom = 2**63 - 1, -(2**63)
    ends = [(0, 0), (0, 1), (-4, 9), (0, 9), (top - 7, top), (bottom, bottom + 7)]
    ends += [(bottom, top)] if step == 2**62 else []
    for start, stop in ends + [pair[::-1] for pair in ends]:
        out, indices = np.zeros(2, np.uint64), range(start, stop, step)
        call(out, start, stop)
        assert out.tolist() == [sum(indices) % 2**64, len(indices)]


@pytest.mark.parametrize("cpu", [None, "haswell", "x86-64"])
@pytest.mark.parametrize("lanes", [1, 3, 16])
@pytest.mark.parametrize("scalar", [Scalar.BOOL, Scalar.I16, Scalar.F32, Scalar.I64])
def test_masked_lanes_are_zero_and_untouched(scalar, lanes, cpu):
    source, whole, part, gathered = (Buffer(name, scalar) for name in "swpg")
    iota = low.Iota(Type(Scalar.I64, lanes))
    mask = Apply(Op.LT, (iota, low.Broadcast(n, lanes)))
    loaded = Load(source, const(0), lanes, mask)
    body = (
        low.Prefetch(source, const(10**12)),
        Store(whole, const(0), loaded),
        Store(part, const(0), loaded, mask),
        Store(gathered, iota, Load(source, iota, lanes, mask), mask),
    )
    call = load(function([source, whole, part, gathered, n], *body), cpu)
    for count in {lanes // 2, lanes}:
        values = np.arange(1, count + 1).astype(scalar.value)
        outputs = [before_a_guard_page(np.zeros_like(values)) for _ in range(2)]
        out = np.ones(lanes, scalar.value)
        call(before_a_guard_page(values), out, *outputs, count)
        assert out.tolist() == values.tolist() + [0] * (lanes - count)
        assert outputs[0].tolist() == outputs[1].tolist() == values.tolist()


@pytest.mark.parametrize("cpu", [None, "haswell"])
def test_the_last_lane_of_a_scatter_wins(cpu):
    places = Buffer("places", Scalar.I64)
    scatter = Store(OUT, Load(places, const(0), 16), low.Iota(Type(Scalar.I64, 16)))
    out = np.zeros(3, np.int64)
    load(function([OUT, places], scatter), cpu)(out, np.arange(16) % 3)
    assert out.tolist() == [15, 13, 14]


def test_any_byte_but_zero_is_true():
    flags, flag = Buffer("flags", Scalar.BOOL), Var("flag", Type(Scalar.BOOL))
    body = (
        Store(OUT, const(0), low.Cast(Load(flags, const(0), 4), Scalar.I64)),
        Store(OUT, const(4), low.Cast(flag, Scalar.I64)),
    )
    out = np.zeros(5, np.int64)
    load(function([OUT, flags, flag], *body))(out, np.array([0, 1, 2, 128], np.uint8), 2)
    assert out.tolist() == [0, 1, 1, 1, 1]


def test_buffers_may_overlap_unless_disjoint():
    other = Buffer("other", Scalar.I64)
    loop = For(i, const(0), n, 1, (Store(OUT, i, add(Load(other, const(0)), const(1))),))
    out = np.zeros(3, np.int64)
    load(function([OUT, other, n], loop, disjoint=False))(out, out, 3)
    assert out.tolist() == [1, 2, 2]


def test_each_parallel_iteration_starts_from_the_registers_outside():
    flags = Var("flags", Type(Scalar.BOOL, 3))
    inner = low.Parallel(j, const(1), MUCH, (Store(OUT, i, add(add(total, m), n)),))
    counted = low.Fold(Op.ADD, low.Cast(flags, Scalar.I64))
    body = (Set(total, add(total, i)), Set(m, add(m, counted)), inner)
    statements = (
        Set(total, const(100)),
        Set(flags, low.Cast(low.Iota(Type(Scalar.I8, 3)), Scalar.BOOL)),
        low.Parallel(i, n, MUCH, body),
        Store(OUT, n, total),
    )
    out = np.zeros(1001, np.int64)
    load(function([OUT, n], *statements))(out, 1000)
    assert out.tolist() == [100 + k + 2 + 1000 for k in range(1000)] + [100]


def test_any_names_will_do():
    buffer, var = Buffer('π "x"', Scalar.F64), Var("0 call", Type(Scalar.F64))
    body = Set(var, Load(buffer, const(0))), Store(buffer, const(0), Apply(Op.EXP, (var,)))
    out = np.zeros(1)
    load(function([buffer], *body, name="exp"))(out)
    assert out[0] == 1


def register_tile(op, fuse=False):
    """Four vectors, updated in a loop, in a buffer that is indexed by constants."""
    a, tile = Buffer("a", Scalar.F64), Buffer("tile", Scalar.F64)
    rows = [const(8 * k) for k in range(4)]
    updates = []
    for row in rows:
        product = Apply(Op.MUL, (Load(a, add(i, row), 8), low.Broadcast(Load(a, i), 8)), True)
        updates.append(Store(tile, row, Apply(op, (Load(tile, row, 8), product), True)))
    body = (
        *(Store(tile, row, Load(a, row, 8)) for row in rows),
        For(i, const(0), n, 1, tuple(updates)),
        *(Store(a, row, Load(tile, row, 8)) for row in rows),
    )
    return function([a, n], low.Allocate(tile, const(32), body), fuse=fuse)


@pytest.mark.parametrize(
    ("op", "fuse", "instruction"),
    [(Op.MIN, False, "vminpd"), (Op.MAX, False, "vmaxpd"), (Op.ADD, True, "vfmadd")],
)
def test_a_tile_stays_in_whole_registers(op, fuse, instruction):
    text = assembly_text(register_tile(op, fuse), host.machine("skylake-avx512"))
    assert len(re.findall(f"{instruction}.*zmm", text)) == 4
    assert not re.search(r"\(%rsp\)|vcmp|ymm", text)


def test_nothing_is_fused_unless_allowed():
    assert "vfmadd" not in assembly_text(register_tile(Op.ADD), host.machine("haswell"))


def test_floor_division_by_a_constant_does_not_divide():
    stores = [Store(OUT, const(k), Apply(Op.FLOORDIV, (n, const(k)))) for k in (3, 64)]
    assert "div" not in assembly_text(function([OUT, n], *stores), host.machine("haswell"))


@pytest.mark.parametrize("disjoint", [False, True])
def test_noalias_reaches_parallel_bodies(disjoint):
    scratch = Buffer("scratch", Scalar.I64)
    loop = low.Parallel(i, n, MUCH, (Store(scratch, i, i), Store(OUT, i, i)))
    kernel = function([OUT, n], low.Allocate(scratch, n, (loop,)), disjoint=disjoint)
    (header,) = re.findall(r"define.*task1\.body.*", llvm_text(kernel, host.machine(None)))
    assert header.count("noalias") == 1 + disjoint


@pytest.mark.parametrize("cpu", host.PROCESSORS)
def test_llvm_knows_every_listed_cpu(cpu, capfd):
    assert compile_function(register_tile(Op.MAX), host.machine(cpu)).code
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("scalar", [Scalar.BOOL, Scalar.I8, Scalar.U64, Scalar.F32])
def test_every_operator_compiles_for_aarch64(scalar):
    a = Buffer("a", scalar)
    operands = Load(a, i, 4), Load(a, j, 4)
    values = [Apply(op, operands[: arity(op)]) for op in Op if applies(op, scalar)]
    stores = [Store(a, const(4 * k), low.Cast(value, scalar)) for k, value in enumerate(values)]
    assert compile_function(function([a, i, j], *stores), host.machine("neoverse-n1")).code


AARCH64_MAIN = r"""
#include <stdio.h>
void *PyEval_SaveThread(void) { return 0; }
void PyEval_RestoreThread(void *state) {}
int PyErr_CheckSignals(void) { return 0; }
void *PyErr_Occurred(void) { return 0; }
void *PyBytes_FromStringAndSize(void *report, long size) { return (void *)size; }
void kernel_f(void), *run(void (*)(void), long *, int) __asm__("polyopt.run");
int main(void) {
    static long out[400 * 400];
    long frame[] = {(long)out};
    long failed = (long)run(kernel_f, frame, 3);
    printf("%ld %ld", failed, out[400 * 400 - 1]);
}
"""


def test_a_wavefront_runs_on_aarch64(tmp_path):
    compiler, emulator = shutil.which("aarch64-linux-gnu-gcc"), shutil.which("qemu-aarch64")
    if not (compiler and emulator):
        pytest.skip("needs aarch64-linux-gnu-gcc and qemu-aarch64")
    ones = Buffer("ones", Scalar.I64)
    at = add(Apply(Op.MUL, (i, const(400))), j)
    left = Load(OUT, add(at, const(-1)), 1, Apply(Op.GT, (j, const(0))))
    above = Load(OUT, add(at, const(-400)), 1, Apply(Op.GT, (i, const(0))))
    cell = Store(OUT, at, add(Apply(Op.MAX, (left, above)), Load(ones, at)))
    body = (
        low.Parallel(i, const(400 * 400), MUCH, (low.Poll(), Store(ones, i, const(1)))),
        low.Wavefront((i, j), (const(400), const(400)), (True, True), MUCH, (cell,)),
    )
    machine = host.machine("neoverse-n1")
    kernel = function([OUT], low.Allocate(ones, const(400 * 400), body))
    (tmp_path / "kernel.o").write_bytes(compile_function(kernel, machine).code)
    (tmp_path / "support.o").write_bytes(support_code(machine))
    (tmp_path / "main.c").write_text(AARCH64_MAIN)
    link = [compiler, "-static", "-pthread", "main.c", "kernel.o", "support.o"]
    subprocess.run(link, cwd=tmp_path, check=True)
    assert subprocess.check_output([emulator, tmp_path / "a.out"], timeout=60) == b"0 799"


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        (Set(i, Const(1.0, Type(Scalar.F64))), "1.0 is float64, not int64"),
        (Set(Var("n", Type(Scalar.I8)), n), "n has two types"),
        (Set(i, Const(2**63, INDEX)), "is no int64"),
        (Set(i, Apply(Op.SQRT, (n,))), "SQRT does not apply to int64"),
        (Set(i, Apply(Op.ADD, (n,))), "ADD has 1 operands"),
        (Set(i, low.Fold(Op.SUB, n)), "SUB does not fold"),
        (Set(i, low.Shuffle((n,), (1,))), "picks no lane"),
        (Set(i, low.Select(n, n, n)), "n is int64, not bool"),
        (Set(i, Load(Buffer("lost", Scalar.I64), n)), "no int64 buffer lost is in scope"),
        (Store(OUT, low.Broadcast(n, 2), n), "is int64x2, not int64"),
        (Store(OUT, n, low.Broadcast(n, 2), Apply(Op.LT, (n, n))), "is bool, not boolx2"),
        (For(i, n, n, 0, ()), "a step of 0"),
        (low.Parallel(i, n, n, ()), "n is int64, not float64"),
        (low.Allocate(OUT, n, ()), "already in scope"),
        (low.Fail(FAULT, (n,)), "too few values"),
        (low.Fail(FAULT, (n,) * 17), "too many values"),
    ],
)
def test_the_checker_rejects(statement, complaint):
    with pytest.raises(InternalError, match=complaint):
        verify(function([OUT, n], For(j, n, n, 1, (statement,))))


def test_the_printer():
    small = Apply(Op.LT, (add(i, j), n))
    choice = low.If(small, (low.Fail(FAULT, (i, j)),), (Store(OUT, i, Load(OUT, j, 4)),))
    grid = low.Wavefront((i, j), (n, n), (True, False), MUCH, (low.Poll(), choice))
    assert to_text(function([OUT, n], grid, For(i, n, const(0), -1, ()))).splitlines() == [
        "def f(out: int64[], n: int64) disjoint:",
        "    wavefront i in ordered range(n), j in range(n), work 1000000000.0:",
        "        poll",
        "        if (i + j) < n:",
        "            fail IndexError('{} and {}', i, j)",
        "        else:",
        "            out[i :4] = out[j :4]",
        "    for i in range(n, 0, -1):",
        "        pass",
    ]
