"""Base64 encoding in three kernels, after section 6.5 of Lin's thesis. It writes no padding."""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen.low.script import Value
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.graph import Graph, Stream
from polyopt.runtime.pipeline.compiled import Rate

_PREFETCH_BYTES = 2048


def encoding_graph(machine: Machine, wrapped: bool) -> Graph:
    """Wrapping takes the arguments `columns`, and `state` for the letters already on the line."""
    assembly = Assembly()
    stream = assembly.source("bytes")
    steps = [("expand", "sextets", _expand), ("alphabet", "letters", _alphabet)]
    for name, result, write in steps + [("wrap", "lines", _wrap)] * wrapped:
        output = Stream(result, Scalar.U8)
        routine = write(KernelScript([stream], [output]), machine.vector_bytes)
        assembly.kernel(name, routine, [stream], [output])
        stream = output
    return assembly.graph(stream)


def _expand(script: KernelScript, width: int) -> Routine:
    """Three bytes to four numbers of six bits."""
    (data,), (sextets,) = script.inputs, script.outputs
    step = width // 4 * 3
    picks = [first + byte for first in range(0, step, 3) for byte in (2, 1, 0, 0)]
    with script.for_(0, (sextets.count + (width - 1)) // width) as firing:
        data.data.prefetch(firing * step + _PREFETCH_BYTES)
        x = data.data.load(firing * step, width).shuffle(picks).view(Scalar.U32, width // 4)
        spread = x >> 18 & 63 | x >> 4 & 63 << 8 | x << 10 & 63 << 16 | x << 24 & 63 << 24
        sextets.data[firing * width] = spread.view(Scalar.U8, width)
    return script.routine([Rate(step, ahead=width - step)], [Rate(width)])


def _alphabet(script: KernelScript, width: int) -> Routine:
    (sextets,), (letters,) = script.inputs, script.outputs
    with script.for_(0, sextets.count, width) as at:
        x = sextets.data.load(at, width).view(Scalar.I8, width)
        shift = script.constant(ord("A"), Scalar.I8, width)
        for first, letter in ((26, "a"), (52, "0"), (62, "+"), (63, "/")):
            shift = (x >= first).choose(ord(letter) - first, shift)
        letters.data[at] = (x + shift).view(Scalar.U8, width)
    return script.routine([Rate(width)], [Rate(width)])


def _wrap(script: KernelScript, width: int) -> Routine:
    """Away from the ends of the windows it copies whole vectors, and then overwrites the excess."""
    (letters,), (lines,) = script.inputs, script.outputs
    columns, start = script.number("columns"), script.number("state")
    column = script.var(script.state[0].cast(Scalar.I64) ^ start)
    taken, given = script.var(0), script.var(0)

    def left() -> Value:
        return (letters.count - taken).min(lines.count - given - 1)

    with script.while_(lambda: left() > 0):
        with script.if_(column.eq(0)), script.while_(lambda: columns + width <= left()):
            with script.for_(0, columns, width) as at:
                lines.data[given + at] = letters.data.load(taken + at, width)
            lines.data[given + columns] = ord("\n")
            taken.set(taken + columns)
            given.set(given + columns + 1)
        count = left().min(columns - column)
        lines.data.copy(given, letters.data, taken, count)
        lines.data[given + count] = ord("\n")
        full = (column + count).eq(columns)
        taken.set(taken + count)
        given.set(given + count + full.cast(Scalar.I64))
        column.set(full.choose(0, column + count))
    script.state[0] = (column ^ start).cast(Scalar.U64)
    letters.used(taken)
    lines.used(given)
    script.finish(script.last & taken.eq(letters.count))
    return script.routine([Rate(1, exact=False)], [Rate(2, exact=False)], state_words=1)
