"""Between bytes and their eight basis bit streams, eight vectors at a time.

Two steps commute: dealing the bytes out to eight vectors in turn, and transposing the 8 x 8 bits of
each eight bytes. Some machines do the second within a word in one instruction. The others deal
first, and then swap bits between the vectors.
"""

from __future__ import annotations

from polyopt.base.errors import SpecError
from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Array, Value
from polyopt.codegen.parabix import blocks
from polyopt.codegen.parabix.blocks import FULL, WORD
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.graph import Kernel
from polyopt.runtime.pipeline.compiled import Rate

_CACHE_LINE = 64
_PREFETCH_BYTES = 4096  # the hardware's own prefetching stops at the end of each page
_SHUFFLE_BYTES = 16  # most machines move bytes cheaply only within so many


def transpose(kernel: Kernel, machine: Machine, block_bits: int) -> Routine:
    script = KernelScript(kernel.inputs, kernel.outputs)
    (text,), (basis,) = script.inputs, script.outputs
    width = min(machine.vector_bytes, block_bits // 8)
    with script.for_(0, blocks.firings(text.count, block_bits) * block_bits, 8 * width) as start:
        for line in range(0, 8 * width, _CACHE_LINE):
            text.data.prefetch(start + (_PREFETCH_BYTES + line))
        if _transposes_words(machine):
            rows = [_flip(text.data.load(start + k * width, width)) for k in range(8)]
            for _ in range(3):
                rows = _unzip(rows)
        else:
            piece = min(width, _SHUFFLE_BYTES)
            rows = [_gather(text.data, start + k * piece, piece, width) for k in range(8)]
            for _ in range(piece.bit_length() - 1):  # this many zips undo three
                rows = _zip(rows, piece)
            rows = _swap_bits(rows)
        for row, at in zip(rows, _places(start, block_bits), strict=True):
            basis.data[at] = row.view(Scalar.U64, width // 8)
    return script.routine([Rate(block_bits)], [Rate(block_bits)])


def untranspose(kernel: Kernel, machine: Machine, block_bits: int) -> Routine:
    script = KernelScript(kernel.inputs, kernel.outputs)
    (basis,), (text,) = script.inputs, script.outputs
    streams, end = kernel.inputs[0].count, blocks.firings(basis.count, block_bits) * block_bits
    if streams > 8:
        raise SpecError(f"a byte has no room for {streams} bit streams")
    if streams == 1:
        with script.for_(0, end, WORD) as start:
            text.data[start] = basis.data[start // WORD].view(Scalar.BOOL, WORD).cast(Scalar.U8)
        return script.routine([Rate(block_bits)], [Rate(block_bits)])
    width = min(machine.vector_bytes, block_bits // 8)
    direct = _transposes_words(machine)
    piece = width if direct else min(width, _SHUFFLE_BYTES)
    with script.for_(0, end, 8 * width) as start:
        places = _places(start, block_bits, streams)
        rows = [basis.data.load(at, width // 8).view(Scalar.U8, width) for at in places]
        rows += [script.constant(0, Scalar.U8, width)] * (8 - streams)
        rows = rows if direct else _swap_bits(rows)
        for _ in range(3):
            rows = _zip(rows, piece)
        for k, row in enumerate(map(_flip, rows) if direct else rows):
            for first in range(0, width, piece):
                part = row.shuffle(range(first, first + piece))
                text.data[start + (8 * first + k * piece)] = part
    return script.routine([Rate(block_bits)], [Rate(block_bits)])


def _transposes_words(machine: Machine) -> bool:
    return {"+gfni", "+avx512vbmi"}.issubset(machine.features.split(","))


def _places(position: Value, block_bits: int, streams: int = 8) -> list[Value]:
    """The word of each basis stream that has the position."""
    lanes = block_bits // WORD
    first = position // block_bits * (streams * lanes) + position % block_bits // WORD
    return [first + k * lanes for k in range(streams)]


def _flip(row: Value) -> Value:
    width = row.type.lanes
    return row.view(Scalar.U64, width // 8).bitwise(BitOp.TRANSPOSE).view(Scalar.U8, width)


def _gather(text: Array, start: Value, piece: int, width: int) -> Value:
    """Every eighth piece, so that each part of the eight vectors is a problem of its own."""
    if width == piece:
        return text.load(start, piece)
    low, high = (_gather(text, start + at, piece, width // 2) for at in (0, 4 * width))
    return low.shuffle(range(width), high)


def _unzip(rows: list[Value]) -> list[Value]:
    """The even bytes, and then the odd ones."""
    width = rows[0].type.lanes
    pairs = list(zip(rows[::2], rows[1::2], strict=True))
    return [a.shuffle(range(odd, 2 * width, 2), b) for odd in (0, 1) for a, b in pairs]


def _zip(rows: list[Value], piece: int) -> list[Value]:
    """The bytes of the first four vectors in turn with those of the last four, piece by piece."""
    width = rows[0].type.lanes
    halves = [
        [
            first + half + at // 2 + at % 2 * width
            for first in range(0, width, piece)
            for at in range(piece)
        ]
        for half in (0, piece // 2)
    ]
    return [rows[k].shuffle(picks, rows[k + 4]) for k in range(4) for picks in halves]


def _swap_bits(rows: list[Value]) -> list[Value]:
    """Bit j of each byte of vector k changes places with bit k of that byte of vector j."""
    width = rows[0].type.lanes
    words = [row.view(Scalar.U64, width // 8) for row in rows]
    for step in (1, 2, 4):
        mask = FULL // ((1 << step) + 1)  # runs of `step` ones and zeros
        for k in range(8):
            if not k & step:
                differing = (words[k] >> step ^ words[k + step]) & mask
                words[k] ^= differing << step
                words[k + step] ^= differing
    return [each.view(Scalar.U8, width) for each in words]
