"""Bit programs on a GPU, against the interpreter or against plain arithmetic."""

import random

import numpy as np
import pytest

from polyopt import DeviceError, InputError, ScheduleError, bits
from polyopt.cli import main
from polyopt.codegen.gpu.bits import carries
from polyopt.codegen.gpu.bits.compile import graph_ptx
from polyopt.dataflow.assembly import Assembly
from tests.dataflow.bits import random_bits
from tests.gpu.small_devices import shrink
from tests.gpu.support import TARGETS, assemble

EDGES = (0, 1, 63, 64, 65, 2047, 2048, 2049, 8191, 8192, 8193)


def random_program(rng):
    distances = (*random_bits.NEAR, 32, 33, 65, 128, 2047, 2049)
    return bits.program(lambda t: random_bits.Generator(rng, list(t), distances).outputs(2, 1))


@pytest.mark.sample(1)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(6))
def test_random_programs(seed, target, monkeypatch):
    rng = random.Random(seed)
    program = random_program(rng).options(target=target)
    shrink(monkeypatch, target, 300_000, seed)
    for length in (*rng.sample(EDGES, 2), 60_000):
        text = random_bits.text(rng, length)
        assert program.marks(text) == program.interpret(text), length


@pytest.mark.parametrize("target", TARGETS)
def test_transposition_both_ways_and_counting(target, monkeypatch):
    program = bits.program(lambda text: [~text[k + 1] for k in range(7)]).options(target=target)
    shrink(monkeypatch, target, 100_000)
    for length in (*EDGES, 150_001):
        text = np.frombuffer(random.Random(length).randbytes(length + 1), np.uint8)[1:]
        wanted = ~text >> 1
        assert program.translate(text) == wanted.tobytes()
        assert program.count(text) == tuple(int((wanted >> k & 1).sum()) for k in range(7))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("capacity", [12_000, 150_000, 1 << 30])
def test_a_carry_crosses_every_thread_warp_and_chunk(capacity, target, monkeypatch):
    program = bits.program(lambda t: bits.scan_thru(t.one_of("x"), t.one_of("xa")))
    shrink(monkeypatch, target, capacity)
    for start, run in [(0, 63), (63, 1), (1, 2047), (2047, 2049), (8191, 1), (70, 200_000)]:
        text = b"." * start + b"x" + b"a" * (run - 1) + b"." + b"a" * 20_000 + b"."
        assert program.options(target=target).positions(text).tolist() == [start + run]


@pytest.mark.parametrize("target", TARGETS)
def test_a_state_that_is_never_forgotten(target):
    @bits.program
    def quoted(text):
        quote = text.one_of('"')
        opening = bits.closure(text.zeros, lambda x: quote & ~bits.advance(x, 1, quote))
        return bits.match_star(bits.advance(opening), ~quote) & ~quote

    text = np.where(np.random.default_rng(0).random(600_000) < 3e-4, 34, 46).astype(np.uint8)
    inside = (np.cumsum(text == 34) % 2 == 1) & (text != 34)
    assert np.array_equal(quoted.options(target=target).positions(text), np.flatnonzero(inside))


@pytest.mark.sample(1)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("indexed", "distances"),
    [
        (False, [1, 32, 33, 64, 65, 2047, 2048, 2049, carries.LONGEST_CHAIN * 2048 + 5]),
        (True, [1, 2, 64, 65, carries.LONGEST_CHAIN * 64 + 5]),
    ],
)
def test_a_skipped_body_loses_no_mark_in_flight(indexed, distances, target, monkeypatch):
    @bits.program
    def program(text):
        index = ~text[1] if indexed else None
        return [bits.when(text[0], lambda x, d=d: bits.advance(x, d, index)) for d in distances]

    rng, text = random.Random(0), bytearray(120_000)
    for at in rng.sample(range(30_000), 3000):
        text[at] = 2
    text[9000:32_000] = [2] * 23_000
    for at in (0, 2047, 8999, 20_000, 20_001, 40_959, 65_535):
        text[at] = 1
    shrink(monkeypatch, target, 400_000)
    assert program.options(target=target).marks(text) == program.interpret(text)


@pytest.mark.parametrize("target", TARGETS)
def test_lookahead_adds_up_over_kernels_and_crosses_chunks(target, monkeypatch):
    @bits.program
    def program(text):
        inner = bits.lookahead(~bits.advance(text[0], 3), 2049)
        return bits.lookahead(bits.match_star(inner & text[1], text[2]), 4000)

    shrink(monkeypatch, target, 100_000)
    for length in (4000, 4001, 12_287, 12_288, 12_289, 16_384, 50_000):
        text = random.Random(length).randbytes(length)
        assert program.options(target=target).marks(text) == program.interpret(text)


@pytest.mark.parametrize("target", TARGETS)
def test_carries_that_do_not_fit_in_registers(target):
    @bits.program
    def program(text):
        marks = text[0]
        for step in range(26):
            marks = bits.advance(marks, 64) ^ text[step % 8]
        return bits.advance(bits.advance(marks, 5) ^ marks, 7)

    text = random.Random(0).randbytes(30_000)
    assert program.options(target=target).marks(text) == program.interpret(text)


def test_every_operation_assembles():
    @bits.program
    def program(text):
        moved = [bits.advance(text[0], d, i) for d in (3, 100, 40_000) for i in (None, text[1])]
        grown = bits.closure(text[2], lambda x: bits.advance(x & bits.lookahead(text[3], 70)))
        return [*moved, bits.when(grown, lambda x: bits.match_star(x, text[4]))]

    assembly = Assembly()
    basis = assembly.untranspose(assembly.transpose(assembly.source("text"))[0].node.stream)
    assert not any(assemble(graph_ptx(assembly.graph(basis))).values())
    assert not any(assemble(ptx := program.emit("ptx")).values())
    assert all(word in ptx for word in ("shfl.sync", "vote.sync"))


def test_the_command_emits_ptx(tmp_path, capsys):
    spec = tmp_path / "spec.py"
    spec.write_text("from polyopt import bits\nodd = bits.program(lambda text: text[0])\n")
    assert main(["emit", str(spec), "--to", "ptx", "--target", "cuda"]) == 0
    assert capsys.readouterr().out.count(".entry ") == 2


def test_what_a_gpu_cannot_do_is_refused(monkeypatch):
    program = bits.program(lambda text: text[0]).options(target="cuda-sim")
    with pytest.raises(DeviceError, match="no target 'gpu'"):
        program.options(target="gpu")
    with pytest.raises(ScheduleError, match="block_bits is only for"):
        program.options(block_bits=64)
    with pytest.raises(ScheduleError, match="threads is only for"):
        program.count(b"", threads=2)
    with pytest.raises(InputError, match="emitted as 'pablo' or 'ptx'"):
        program.emit("asm")
    shrink(monkeypatch, "cuda-sim", 1000)
    with pytest.raises(DeviceError, match="out of memory"):
        program.count(b"text")
