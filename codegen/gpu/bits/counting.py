"""Counts the marks in ranges of positions."""

from __future__ import annotations

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.bits.warps import WarpScript, before
from polyopt.codegen.low import WARP, BitOp
from polyopt.codegen.parabix.blocks import WORD, firings


def count(streams: int) -> low.Kernel:
    """Adds to a total for each range and stream. So many `sharers` of the grid's blocks take one.

    A range is a start, which is a multiple of a word, and a stop. The bitmaps begin at `origin`.
    """
    script = WarpScript()
    marks, totals = script.array("stream0", Scalar.U64), script.array("stream1", Scalar.I64)
    ranges = script.array("ranges", Scalar.I64)
    origin, sharers = script.scalar("origin"), script.scalar("sharers")
    number, step = script.block // sharers, sharers * script.threads
    start = (ranges[2 * number] - origin).max(0)
    stop = (ranges[2 * number + 1] - origin).min(script.length)
    first = start // WORD + script.block % sharers * script.threads + script.thread
    with script.if_(start < stop), script.for_(0, streams) as stream:
        word, total = script.var(first), script.var(script.constant(0, Scalar.U32))
        with script.while_(lambda: word < firings(stop, WORD)):
            found = marks[stream * script.stride + word] & before(stop, word)
            total.set(total + found.bitwise(BitOp.POPULATION).cast(Scalar.U32))
            word.set(word + step)
        for power in range(WARP.bit_length() - 1):
            total.set(total + script.exchange(total, script.lane ^ 1 << power))
        with script.if_(script.lane.eq(0) & total.ne(0)):
            script.atomic(Op.ADD, totals, number * streams + stream, total.cast(Scalar.I64))
    return script.kernel("count")
