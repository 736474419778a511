"""What every kernel of bit streams on a GPU is written with."""

from __future__ import annotations

from collections.abc import Callable

from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.bits.carries import WarpCarries
from polyopt.codegen.gpu.script import KernelScript
from polyopt.codegen.low.script import Array, Value
from polyopt.codegen.parabix.block_code import BlockCode, Ports
from polyopt.codegen.parabix.blocks import FULL, WORD
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.schedule import Schedule
from polyopt.dataflow.graph import Kernel
from polyopt.runtime.gpu.bit_kernels import THREADS, WARPS


class WarpScript(KernelScript):
    """A kernel on `length` positions of streams whose bitmaps lie `stride` words apart."""

    def __init__(self) -> None:
        super().__init__(THREADS)
        self.length, self.stride = self.scalar("length"), self.scalar("stride")
        self.task = self.block * WARPS + self.warp  # the warp's number in the grid

    def run_program(
        self,
        kernel: Kernel,
        state: Array,
        first: Value,
        stop: Value,
        ports_at: Callable[[Value], Ports],
    ) -> int:
        """Runs the warp over these blocks, and gives the words of each thread's state.

        `ports_at` is given the number of the thread's word of the block.
        """
        program = kernel.body
        assert isinstance(program, ir.Program)
        carries = WarpCarries(self, state)
        with carries.call(), self.for_(first, stop) as block:
            ports = ports_at(block * low.WARP + self.lane)
            BlockCode(program, kernel.outputs, Schedule(program), carries, ports).write()
        return carries.words


def before(position: Value, word: Value) -> Value:
    """The bits of a bitmap's word that lie before the position."""
    return ~(FULL << (position - word * WORD).max(0).cast(Scalar.U64))
