"""Kernels for LLVM's NVPTX target."""

from __future__ import annotations

from polyopt.base.errors import InternalError
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.routine import WORD, KernelRoutine, alignment
from polyopt.codegen.llvm import memory
from polyopt.codegen.llvm.builder import Value
from polyopt.codegen.llvm.memory import Pointer

_MOST_SHARED_BYTES = 48 << 10  # what every GPU allows a block without being asked for more
_ALL_LANES = "i32 -1"


class GpuRoutine(KernelRoutine):
    unrolls = True

    def define(self) -> None:
        code, kernel, symbol = self.code, self.kernel, f"@{self.unit.symbol}"
        given: dict[low.Buffer | low.Var, Pointer | str] = {}
        declared, count = [], len(kernel.function.parameters)
        # These are for single accesses. `noalias` would let LLVM move them across a barrier.
        apart = (
            self.unit.module.disjoint_scopes(count) if kernel.function.disjoint else [""] * count
        )
        for at, parameter in enumerate(kernel.function.parameters):
            if isinstance(parameter, low.Var):
                given[parameter] = f"%p{at}"
                declared.append(f"i64 %p{at}")
            else:
                boundary = alignment(kernel, parameter)
                given[parameter] = Pointer(parameter.scalar, f"%p{at}", "", boundary, apart[at])
                declared.append(f"ptr align {boundary} %p{at}")
        registers = (
            f"call i32 @llvm.nvvm.read.ptx.sreg.{x}.x()" for x in ("tid", "ctaid", "nctaid")
        )
        self.run([code.convert("zext", code.value(WORD, x), Scalar.I64) for x in registers], given)
        code.do("ret void")
        if self.shared_bytes > _MOST_SHARED_BYTES:
            raise InternalError(f"{symbol} needs {self.shared_bytes} bytes of shared memory")
        # With the block's size, ptxas knows how many registers a thread may have.
        limits = f'ptr {symbol}, !"maxntidx", i32 {kernel.threads}'
        limits += "" if kernel.is_thrifty else ', !"minctasm", i32 1'
        self.unit.module.annotate("nvvm.annotations", limits)
        header = f"ptx_kernel void {symbol}({', '.join(declared)}) convergent"
        self.unit.module.define(symbol, header, code.text())

    def barrier(self, warp_only: bool) -> None:
        call = f"bar.warp.sync({_ALL_LANES})" if warp_only else "barrier.sync(i32 0)"
        self.code.do(f"call void @llvm.nvvm.{call}")

    def exchange(self, word: Value, lane: Value) -> Value:
        operands = f"{_ALL_LANES}, {word}, {lane}, i32 {low.WARP - 1}"
        return self.code.value(WORD, f"call i32 @llvm.nvvm.shfl.sync.idx.i32({operands})")

    def ballot(self, condition: Value) -> Value:
        call = f"call i32 @llvm.nvvm.vote.ballot.sync({_ALL_LANES}, {condition})"
        return self.code.value(WORD, call)

    def shared(self, buffer: low.Buffer, offset: int, size: int) -> Pointer:
        symbol = f"@{self.unit.symbol}_shared{offset}"
        memory = f"internal addrspace(3) global [{size} x i8] undef, align {low.ALIGNMENT}"
        self.unit.module.declare(symbol, f"{symbol} = {memory}")
        start = self.code.let(f"addrspacecast ptr addrspace(3) {symbol} to ptr")
        return self.private(buffer, start, size)

    def private(self, buffer: low.Buffer, start: str, size: int) -> Pointer:
        return Pointer(buffer.scalar, start, alignment=low.ALIGNMENT)

    def prefetch(self, base: Pointer, index: Value) -> None:
        address = memory.accessed(self.code, base, index, 1, inbounds=False)
        self.code.do(f'call void asm sideeffect "prefetch.L1 [$0];", "l"(ptr {address})')
