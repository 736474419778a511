"""Lowers each kind of stream kernel to the low IR. A firing is one block of positions."""

from __future__ import annotations

from polyopt.base.errors import InternalError, ScheduleError
from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import BitOp
from polyopt.codegen.parabix import blocks, deletion, programs, transposition
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.bits.ir import Program
from polyopt.dataflow.graph import Count, Filter, Kernel, Transpose, Untranspose
from polyopt.runtime.pipeline.compiled import Rate

BLOCK_WIDTHS = (64, 128, 256, 512, 1024)


def require_block_width(block_bits: int) -> None:
    if block_bits not in BLOCK_WIDTHS:
        widths = ", ".join(map(str, BLOCK_WIDTHS))
        raise ScheduleError(f"the bits in a block must be one of {widths}, not {block_bits!r}")


def lower(kernel: Kernel, machine: Machine, block_bits: int) -> Routine:
    require_block_width(block_bits)
    match kernel.body:
        case Routine() as routine:
            return routine
        case Program() as program:
            return programs.lower_program(kernel, program, machine, block_bits)
        case Transpose():
            return transposition.transpose(kernel, machine, block_bits)
        case Untranspose():
            return transposition.untranspose(kernel, machine, block_bits)
        case Filter():
            return deletion.delete(kernel, machine, block_bits)
        case Count():
            return _count(kernel, block_bits)
    raise InternalError(f"the kernel {kernel.name} has a body of no known kind")


def _count(kernel: Kernel, block_bits: int) -> Routine:
    script = KernelScript(kernel.inputs, kernel.outputs)
    (marks,), (totals,) = script.inputs, script.outputs
    streams, lanes = kernel.inputs[0].count, block_bits // blocks.WORD
    end = blocks.firings(marks.count, block_bits) * (streams * lanes)
    with script.for_(0, streams) as stream:
        sums = script.var(blocks.zeros(script, lanes))
        with script.for_(stream * lanes, end, streams * lanes) as at:
            sums.set(sums + marks.data.load(at, lanes).bitwise(BitOp.POPULATION))
        script.state[stream] = total = script.state[stream] + sums.fold(Op.ADD)
        with script.if_(script.last):
            totals.data[stream] = total.cast(Scalar.I64)
    totals.used(script.last.cast(Scalar.I64))
    return script.routine([Rate(block_bits)], [Rate(1, exact=False)], streams)
