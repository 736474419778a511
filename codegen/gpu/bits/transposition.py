"""Between bytes and their basis bit streams. Neighbouring threads take neighbouring bytes."""

from __future__ import annotations

from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.bits.warps import WarpScript
from polyopt.codegen.low import BitOp
from polyopt.codegen.low.script import Value
from polyopt.codegen.parabix.blocks import WORD, zeros
from polyopt.runtime.gpu.bit_kernels import BYTES_A_THREAD


def transpose() -> low.Kernel:
    script = WarpScript()
    text, basis = script.aligned_array("stream0", Scalar.U64), script.array("stream1", Scalar.U16)
    at, stride = _place(script)
    halves = [text[2 * at + half] for half in (0, 1)]
    first, second = (each.bitwise(BitOp.TRANSPOSE) for each in halves)
    valid = (1 << (script.length - at * BYTES_A_THREAD).max(0).cast(Scalar.U64)) - 1
    for k in range(8):
        marks = first >> 8 * k & 0xFF | second >> 8 * k << 8
        basis[k * stride + at] = (marks & valid).cast(Scalar.U16)
    return script.kernel("transpose")


def untranspose(streams: int) -> low.Kernel:
    script = WarpScript()
    basis, text = script.array("stream0", Scalar.U16), script.aligned_array("stream1", Scalar.U64)
    at, stride = _place(script)
    rows = [basis[k * stride + at].cast(Scalar.U64) for k in range(streams)]
    for half in (0, 1):
        square = zeros(script)
        for k, row in enumerate(rows):
            square |= (row >> 8 * half & 0xFF) << 8 * k
        text[2 * at + half] = square.bitwise(BitOp.TRANSPOSE)
    return script.kernel("untranspose")


def _place(script: WarpScript) -> tuple[Value, Value]:
    """The thread's part of a bitmap, and how many such parts the bitmaps lie apart."""
    return script.block * script.threads + script.thread, script.stride * (WORD // BYTES_A_THREAD)
