"""Deletes the items of a stream that a mask does not mark, and closes the gaps.

The output's rate depends on the data, so the inputs' must too: a call takes as many whole blocks as
would fit if nothing were deleted.
"""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Array, Value, Variable
from polyopt.codegen.parabix import blocks
from polyopt.codegen.parabix.blocks import FULL, WORD
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.graph import Kernel
from polyopt.runtime.pipeline.compiled import Rate

_MICROCODED_EXTRACT = ("bdver4", "znver1", "znver2")
_UNSIGNED = {8: Scalar.U8, 16: Scalar.U16, 32: Scalar.U32, 64: Scalar.U64}


def delete(kernel: Kernel, machine: Machine, block_bits: int) -> Routine:
    script, stream = KernelScript(kernel.inputs, kernel.outputs), kernel.inputs[0]
    block = Rate(block_bits, exact=False)
    if stream.scalar is not Scalar.BOOL:
        _delete_integers(script, stream.scalar, machine, block_bits)
        return script.routine([block, block], [block])
    _delete_bits(script, stream.count, machine, block_bits)
    state_words = stream.count * block_bits // WORD + 1
    return script.routine([block, block], [Rate(2 * block_bits, exact=False)], state_words)


def compresses(machine: Machine, scalar: Scalar) -> bool:
    """Whether one instruction closes the gaps in a vector of these."""
    return ("+avx512vbmi2" if scalar.size < 4 else "+avx512f") in machine.features.split(",")


def _extracts(machine: Machine) -> bool:
    return "+bmi2" in machine.features.split(",") and machine.cpu not in _MICROCODED_EXTRACT


def _take(script: KernelScript, room: Value, block_bits: int) -> tuple[Value, Value]:
    """The items that this call takes, and whether they are the last."""
    items, mask = script.inputs
    there = items.count.min(mask.count)
    final = script.last & (there <= room // block_bits * block_bits)
    taken = final.choose(there, there.min(room) // block_bits * block_bits)
    items.used(taken)
    mask.used(taken)
    script.finish(final)
    return taken, final


def _delete_integers(script: KernelScript, scalar: Scalar, machine: Machine, block: int) -> None:
    """Whole groups are stored, and the next overwrites what was not kept of the one before."""
    (items, mask), (kept,) = script.inputs, script.outputs
    taken, _ = _take(script, kept.count, block)
    given, words = script.var(0), taken // WORD
    vectors = compresses(machine, scalar)
    lanes = machine.lanes(scalar) if vectors else 8 // scalar.size
    with script.for_(0, words) as word:
        marks = mask.data[word]
        if vectors:
            for first in range(0, WORD, lanes):
                part = (marks >> first).cast(_UNSIGNED[lanes])
                group = items.data.load(word * WORD + first, lanes)
                kept.data[given] = group.bitwise(BitOp.COMPRESS, part.view(Scalar.BOOL, lanes))
                given.set(given + _population(part))
        else:
            with script.if_(marks.eq(FULL)):
                kept.data[given] = items.data.load(word * WORD, WORD)
                given.set(given + WORD)
            with script.else_(), script.for_(0, WORD, lanes) as lane:
                part = marks >> lane.cast(Scalar.U64) & (1 << lanes) - 1
                _pack_word(items.data, word * WORD + lane, part, kept.data, given, machine)
    with script.for_(words * WORD, taken) as at:
        kept.data[given] = items.data[at]
        given.set(given + (mask.data[words] >> (at % WORD).cast(Scalar.U64) & 1).cast(Scalar.I64))
    kept.used(given)


def _pack_word(
    items: Array, at: Value, marks: Value, kept: Array, given: Variable, machine: Machine
) -> None:
    script, scalar = items.script, items.buffer.scalar
    lanes, ones = 8 // scalar.size, (1 << 8 * scalar.size) - 1
    group = items.load(at, lanes)
    if _extracts(machine):
        places = marks.bitwise(BitOp.DEPOSIT, script.constant(FULL // ones, Scalar.U64)) * ones
        kept[given] = group.view(Scalar.U64).bitwise(BitOp.EXTRACT, places).view(scalar, lanes)
        given.set(given + _population(marks))
        return
    with script.if_(marks.eq((1 << lanes) - 1)):
        kept[given] = group
        given.set(given + lanes)
    with script.else_():
        for lane in range(lanes):
            kept[given] = items[at + lane]
            given.set(given + (marks >> lane & 1).cast(Scalar.I64))


def _delete_bits(script: KernelScript, streams: int, machine: Machine, block_bits: int) -> None:
    """Only whole blocks are given. The state holds the one that is filling, and then its length."""
    (items, mask), (kept,) = script.inputs, script.outputs
    lanes = block_bits // WORD
    size = streams * lanes
    taken, final = _take(script, kept.count - block_bits, block_bits)
    given = script.var(script.state[size].cast(Scalar.I64))
    kept.data.copy(0, script.state, 0, size)

    def place(word: Value) -> Value:
        return word // lanes * size + word % lanes

    with (
        script.scratch(Scalar.U64, size) as packed,
        script.for_(0, blocks.firings(taken, block_bits)) as block,
    ):
        if not _extracts(machine):
            moves = _moves(marks := mask.data.load(block * lanes, lanes))
            with script.for_(0, size, lanes) as at:
                packed[at] = _squeeze(items.data.load(block * size + at, lanes) & marks, moves)
        with script.for_(0, lanes) as lane:
            marks, shift = mask.data[block * lanes + lane], (given % WORD).cast(Scalar.U64)
            here, beyond = place(given // WORD), place(given // WORD + 1)
            for row in range(0, size, lanes):
                if _extracts(machine):
                    bits = items.data[block * size + lane + row].bitwise(BitOp.EXTRACT, marks)
                else:
                    bits = packed[lane + row]
                kept.data[here + row] = kept.data[here + row] | bits << shift
                kept.data[beyond + row] = bits >> 1 >> (WORD - 1 - shift)
            given.set(given + _population(marks))
    whole, rest = given // block_bits, given % block_bits
    with script.for_(rest // WORD + 1, lanes) as lane, script.for_(0, size, lanes) as at:
        kept.data[whole * size + at + lane] = 0
    script.state.copy(0, kept.data, whole * size, size)
    script.state[size] = rest.cast(Scalar.U64)
    kept.used(final.choose(given, given - rest))


def _moves(marks: Value) -> list[Value]:
    """For distances 1, 2, 4 and so on, the marks that then move down their word by so much.

    A mark's whole distance is the number of gaps below it. Its binary digits are found lowest
    first, each as the parity of those gaps that the digits before have not paired off.
    """
    gaps, moves = ~marks << 1, []
    for digit in range(6):
        odd = gaps
        for step in range(6):
            odd = odd ^ odd << (1 << step)
        moves.append(moving := odd & marks)
        marks, gaps = marks ^ moving | moving >> (1 << digit), gaps & ~odd
    return moves


def _squeeze(bits: Value, moves: list[Value]) -> Value:
    for digit, move in enumerate(moves):
        moving = bits & move
        bits = bits ^ moving | moving >> (1 << digit)
    return bits


def _population(marks: Value) -> Value:
    return marks.bitwise(BitOp.POPULATION).cast(Scalar.I64)
