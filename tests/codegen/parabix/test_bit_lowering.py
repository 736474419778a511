"""Compiled bit programs, against the interpreter or against plain arithmetic."""

import functools
import random

import numpy as np
import pytest

from polyopt import ScheduleError, SpecError, bits
from polyopt.codegen.llvm.compile import module_text
from polyopt.codegen.parabix import vector_carries
from polyopt.codegen.parabix.lowering import BLOCK_WIDTHS, lower
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.algebra import when
from polyopt.dataflow.bits.schedule import DEEPEST_NESTING, Schedule
from polyopt.runtime import host
from polyopt.runtime.jit import backend
from polyopt.runtime.pipeline.runner import MODES
from tests.dataflow.bits import random_bits


def runnable(cpu):
    try:
        host.require_runnable(host.machine(cpu))
    except ScheduleError:
        return False
    return True


CPUS = [cpu for cpu in (None, "x86-64", "haswell", "skylake-avx512") if runnable(cpu)]


def kernel_of(function):
    assembly = Assembly()
    outputs = function(assembly.transpose(assembly.source("text")))
    return assembly.graph(*assembly.program("tested", marks=outputs)).kernels[-1]


def random_program(rng):
    return bits.program(lambda text: random_bits.Generator(rng, list(text)).outputs(3))


@pytest.mark.sample(8)
@pytest.mark.parametrize("seed", range(30))
def test_random_programs(seed, monkeypatch):
    rng = random.Random(seed)
    if rng.random() < 0.3:
        monkeypatch.setattr(vector_carries, "_ROOMY_STATE_BYTES", 0)
    width = BLOCK_WIDTHS[seed % 5]
    program = random_program(rng).options(cpu=CPUS[seed % len(CPUS)], block_bits=width)
    for length in (0, 1, width - 1, width, 2 * width + 1, rng.randrange(5000)):
        text = random_bits.text(rng, length)
        wanted = program.interpret(text)
        for mode in MODES:
            running = {"threads": rng.randint(1, 3), "segment": rng.choice((1, 300, 1024, 4096))}
            assert program.marks(text, mode=mode, **running) == wanted, (length, mode, running)


@pytest.mark.sample(6)
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("width", BLOCK_WIDTHS)
def test_transposition_both_ways_and_counting(cpu, width):
    rotate = bits.program(lambda text: [text[(k + 1) % 8] for k in range(8)])
    rotate = rotate.options(cpu=cpu, block_bits=width)
    for length in (0, 1, width - 1, width, 3 * width + 9):
        text = np.frombuffer(random.Random(length).randbytes(length + 1), np.uint8)[1:]
        rotated = text >> 1 | text << 7
        assert rotate.translate(text) == rotated.tobytes()
        assert rotate.count(text) == tuple(int((rotated >> k & 1).sum()) for k in range(8))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("streams", "width"), [(1, 64), (1, 512), (3, 128), (7, 1024)])
def test_missing_basis_streams_are_zero(cpu, streams, width):
    program = bits.program(lambda text: text[:streams]).options(cpu=cpu, block_bits=width)
    text = random.Random(streams).randbytes(2100)
    assert program.translate(text) == bytes(byte % (1 << streams) for byte in text)


@pytest.mark.parametrize("width", [64, 512])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_skipped_body_loses_no_mark_in_flight(width, indexed):
    distances = [1, 2, 63, 64, 65, width, width + 1, 2 * width, 3 * width - 1, 5000]

    @bits.program
    def program(text):
        index = ~text[1] if indexed else None
        return [bits.when(text[0], lambda x, d=d: bits.advance(x, d, index)) for d in distances]

    rng, text = random.Random(width), bytearray(60_000)
    for at in rng.sample(range(30_000), 3000):
        text[at] = 2
    text[9000:12_000] = [2] * 3000
    for at in (0, width - 1, 8999, 20_000, 20_001, 40_000, 40_000 + 4 * width):
        text[at] = 1
    assert program.options(block_bits=width).marks(text) == program.interpret(text)


def test_the_longest_distances():
    far, ahead = 1 << 24, 1 << 16

    @bits.program
    def program(text):
        marks = text[0]
        return (
            bits.advance(marks, far),
            bits.advance(marks, far, ~text[1]),
            bits.lookahead(marks, ahead),
        )

    text = bytearray(far + 100_000)
    text[5], text[70_000], text[80_000] = 1, 1, 2
    found = [each.tolist() for each in program.positions(text)]
    assert found == [[far + 5, far + 70_000], [far + 6, far + 70_001], [70_000 - ahead]]


@pytest.mark.parametrize("cpu", CPUS)
def test_a_carry_crosses_every_word_and_block(cpu):
    program = bits.program(lambda t: bits.scan_thru(t.one_of("x"), t.one_of("xa"))).options(cpu=cpu)
    for start, run in [(0, 63), (63, 1), (1, 511), (511, 513), (70, 5000)]:
        text = b"." * start + b"x" + b"a" * (run - 1) + b"." * 700
        assert program.positions(text).tolist() == [start + run]


def test_nested_loops_do_not_multiply_their_turns():
    def star(text, marks, depth):
        if not depth:
            return bits.advance(marks & text[0])
        return bits.closure(marks, lambda x: bits.advance(star(text, x, depth - 1) & text[0]))

    # Afresh, the innermost loop would turn more than 2**40 times in the first block.
    program = bits.program(lambda text: star(text, text[1], 40))
    assert program.count(b"\3" + b"\1" * 2999) == 3000


def test_a_long_chain_needs_no_recursion():
    def chain(basis):
        return [
            functools.reduce(lambda x, k: x & basis[k % 8] ^ basis[k % 7], range(3000), basis[7])
        ]

    program, text = bits.program(lambda t: chain(list(t))), random.Random(0).randbytes(700)
    assert program.marks(text) == program.interpret(text)
    assert program.emit("pablo").count("^") > 2000


def test_nesting_has_a_limit():
    def nest(marks, depth):
        return when(marks, lambda x: [nest(bits.advance(x), depth - 1)])[0] if depth else marks

    deepest = bits.program(lambda text: nest(text[0], DEEPEST_NESTING))
    assert deepest.positions(b"\1" + bytes(300)).tolist() == [DEEPEST_NESTING]
    with pytest.raises(SpecError, match="nest at most"):
        bits.program(lambda text: nest(text[0], DEEPEST_NESTING + 1)).count(b"")


def test_logic_sinks_into_an_if_but_carries_and_invariants_stay_out():
    def function(basis):
        sunk, carried, invariant = basis[1] ^ basis[2], bits.advance(basis[3]), basis[4] ^ basis[5]
        inner = bits.when(basis[0], lambda x: x & sunk & carried)
        places.extend([sunk, carried, invariant])
        return [bits.closure(inner, lambda x: bits.advance(x & invariant))]

    places = []
    schedule = Schedule(kernel_of(function).body)
    (body,) = (scope for each, scope in schedule.bodies.items() if isinstance(each.node, ir.If))
    assert [each in body.steps for each in places] == [True, False, False]
    assert [each in schedule.top.steps for each in places] == [False, True, True]


def test_a_program_without_carries_is_stateless():
    def function(basis):
        ahead = basis[0].algebra.make(ir.Read(basis[0].node.stream, 1, 513))
        return [bits.when(basis[0], lambda x: x & ahead)]

    contract = lower(kernel_of(function), host.machine(), 512).contract
    assert contract.stateless
    assert contract.inputs[0].ahead == 1024


@pytest.mark.parametrize("width", [64, 128, 1024])
def test_aarch64_compiles(width):
    assembly, machine = Assembly(), host.machine("neoverse-n1")
    basis = assembly.transpose(assembly.source("text"))
    outputs = random_bits.Generator(random.Random(width), basis).outputs(2)
    (marks,) = assembly.program("random", marks=outputs * 4)
    for kernel in assembly.graph(assembly.count(marks), assembly.untranspose(marks)).kernels:
        text = module_text(lower(kernel, machine, width).function, machine)
        code = backend.object_code(text, machine.triple, quick=True)
        assert int.from_bytes(code[18:20], "little") == 183  # the ELF header's number for AArch64


def test_the_instructions_of_a_recent_x86():
    program = bits.program(lambda t: bits.advance(t[0] & t[1] | t[2])).options(cpu="znver4")
    code = program.emit("asm")
    assert all(name in code for name in ("vgf2p8affineqb", "vpternlog", "valignq", "vpshldq"))
