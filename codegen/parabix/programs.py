"""A bit program as a loop over blocks in the low IR, for a CPU."""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.script import Value
from polyopt.codegen.parabix import blocks
from polyopt.codegen.parabix.block_code import BlockCode
from polyopt.codegen.parabix.blocks import FULL, WORD
from polyopt.codegen.parabix.vector_carries import VectorCarries
from polyopt.codegen.pipeline.kernels import KernelScript, Routine
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.schedule import Schedule
from polyopt.dataflow.graph import Kernel, Stream
from polyopt.runtime.pipeline.compiled import Rate


def lower_program(kernel: Kernel, program: ir.Program, machine: Machine, bits: int) -> Routine:
    schedule, script = Schedule(program), KernelScript(kernel.inputs, kernel.outputs)
    carries = VectorCarries(script, machine, bits, schedule.top.carries)
    windows, count = _Windows(script, kernel, bits), script.inputs[0].count
    with carries.call(), script.for_(0, blocks.firings(count, bits)) as block:
        windows.move_to(block)
        BlockCode(program, kernel.outputs, schedule, carries, windows).write()
    windows.clear_tail(count)
    inputs = [Rate(bits, windows.ahead[each] * bits) for each in kernel.inputs]
    return script.routine(inputs, [Rate(bits)] * len(script.outputs), carries.words)


class _Windows:
    def __init__(self, script: KernelScript, kernel: Kernel, bits: int) -> None:
        self.ahead = dict.fromkeys(kernel.inputs, 0)  # in blocks
        self._script, self._kernel = script, kernel
        self._block_bits, self._lanes = bits, bits // WORD
        self._windows = dict(
            zip(kernel.inputs + kernel.outputs, script.inputs + script.outputs, strict=True)
        )
        self._starts: dict[Stream, low.Expr] = {}  # of the current block of each set

    def move_to(self, block: Value) -> None:
        for stream in self._windows:
            self._starts[stream] = (block * (stream.count * self._lanes)).expr

    def load(self, stream: Stream, member: int, ahead: int) -> low.Expr:
        self.ahead[stream] = max(self.ahead[stream], ahead)
        index = self._index(stream, ahead * stream.count + member)
        return low.Load(self._windows[stream].data.buffer, index, self._lanes)

    def store(self, stream: Stream, member: int, marks: low.Expr) -> None:
        buffer = self._windows[stream].data.buffer
        self._script.code.add(low.Store(buffer, self._index(stream, member), marks))

    def clear_tail(self, count: Value) -> None:
        """Makes the outputs zero past the end of a partial block."""
        script, lanes = self._script, self._lanes
        rest = count % self._block_bits
        with script.if_(rest.ne(0)):
            valid = (rest - script.iota(Scalar.I64, lanes) * WORD).max(0).cast(Scalar.U64)
            mask = ~(FULL << valid)
            for stream in self._kernel.outputs:
                data = self._windows[stream].data
                start = count // self._block_bits * (stream.count * lanes)
                with script.for_(start, start + stream.count * lanes, lanes) as at:
                    data[at] = data.load(at, lanes) & mask

    def _index(self, stream: Stream, member: int) -> low.Expr:
        return low.Apply(Op.ADD, (self._starts[stream], low.Const(member * self._lanes, low.INDEX)))
