"""Kernels for the simulator: each thread is a coroutine that suspends where it meets others."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from enum import IntEnum

from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.gpu.routine import PLACES, KernelRoutine, alignment
from polyopt.codegen.llvm.builder import Value
from polyopt.codegen.llvm.expressions import Evaluator
from polyopt.codegen.llvm.memory import Pointer
from polyopt.codegen.llvm.statements import Unit
from polyopt.codegen.low import INDEX
from polyopt.runtime.jit import backend
from polyopt.runtime.records import Record


class Thread(Record):
    """The record by which a thread and the scheduler talk."""

    thread: int
    block: int
    blocks: int
    shared: int
    handle: int
    state: int  # a `State`, plus `SITE` times the number of the statement that it waits at
    word: int  # what it offers, and then what it gets
    lane: int


class State(IntEnum):
    READY, DONE, STRAYED, AT_BARRIER, AT_WARP_BARRIER, AT_EXCHANGE, AT_BALLOT = range(7)


SITE = 8
_FEW_SITES = 8
_BITS = low.Type(Scalar.U64)


class SimulatedRoutine(KernelRoutine):
    """The arguments are three words for each parameter: itself, and the ends of its memory."""

    def __init__(self, unit: Unit, kernel: low.Kernel) -> None:
        super().__init__(unit, kernel)
        self._sites = 0

    def define(self) -> None:
        """`ptr symbol(arguments, record)` starts a thread, and gives the handle that resumes it."""
        code, symbol = self.code, f"@{self.unit.symbol}"
        code.do("%id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)")
        code.do("%size = call i64 @llvm.coro.size.i64()")
        code.do("%alignment = call i64 @llvm.coro.align.i64()")  # more than malloc's, for vectors
        code.do("%memory = call ptr @aligned_alloc(i64 %alignment, i64 %size)")
        code.do("%handle = call ptr @llvm.coro.begin(token %id, ptr %memory)")
        given: dict[low.Buffer | low.Var, Pointer | str] = {}
        for at, parameter in enumerate(self.kernel.function.parameters):
            if isinstance(parameter, low.Var):
                given[parameter] = self._argument("i64", 3 * at)
            else:
                start, first, end = (self._argument("ptr", 3 * at + k) for k in range(3))
                given[parameter] = self._guarded(
                    parameter, start, alignment(self.kernel, parameter), first, end
                )
        self.run([self._get(at) for at in range(len(PLACES))], given)
        for label, state in (("", State.DONE), ("%strayed", State.STRAYED)):
            if label:
                code.begin(label)
            self._put(Thread.state, f"i64 {state}")
            code.jump("%finish")
        code.begin("%finish")
        code.do("%frame = call ptr @llvm.coro.free(token %id, ptr %handle)")
        code.do("call void @free(ptr %frame)")
        code.jump("%suspend")
        code.begin("%suspend")
        result = "void" if backend.LLVM_VERSION >= 22 else "i1"  # LLVM does not upgrade this one
        code.do(f"call {result} @llvm.coro.end(ptr %handle, i1 false, token none)")
        code.do("ret ptr %handle")
        module = self.unit.module
        module.declare("@aligned_alloc", "declare ptr @aligned_alloc(i64, i64) nobuiltin")
        module.declare("@free", "declare void @free(ptr) nobuiltin")
        header = f"internal ptr {symbol}(ptr %arguments, ptr %record) presplitcoroutine noinline"
        module.define(symbol, header, code.text())

    def barrier(self, warp_only: bool) -> None:
        self._meet(State.AT_WARP_BARRIER if warp_only else State.AT_BARRIER)

    def exchange(self, word: Value, lane: Value) -> Value:
        self._put(Thread.lane, str(self.code.convert("zext", lane, Scalar.I64)))
        return self._traded(word, State.AT_EXCHANGE)

    def ballot(self, condition: Value) -> Value:
        return self._traded(condition, State.AT_BALLOT)

    def shared(self, buffer: low.Buffer, offset: int, size: int) -> Pointer:
        block = self.code.let(f"inttoptr {self._get(Thread.shared)} to ptr")
        start = self.code.let(f"getelementptr i8, ptr {block}, i64 {offset}")
        return self.private(buffer, start, size)

    def private(self, buffer: low.Buffer, start: str, size: int) -> Pointer:
        end = self.code.let(f"getelementptr i8, ptr {start}, i64 {size}")
        return self._guarded(buffer, start, low.ALIGNMENT, start, end)

    def prefetch(self, base: Pointer, index: Value) -> None:
        """A hint has no effect to simulate."""

    def _statement(self, statement: low.Stmt) -> None:
        """Hides where words of bits came from, once there are many places to suspend at.

        LLVM would compute a chain of logic again after each, which takes quadratic time to compile.
        """
        super()._statement(statement)
        if (
            self._sites > _FEW_SITES
            and isinstance(statement, low.Set)
            and statement.var.type == _BITS
        ):
            word = Evaluator(self.scope, self.unit.fuse)(statement.var)
            call = f"call i64 @llvm.annotation.i64.p0({word}, ptr null, ptr null, i32 0)"
            self.scope.write(statement.var, self.code.value(_BITS, call))

    def _guarded(self, buffer: low.Buffer, start: str, boundary: int, *ends: str) -> Pointer:
        guard = functools.partial(self._require_within, ends)
        return Pointer(buffer.scalar, start, alignment=boundary, guard=guard)

    def _require_within(self, ends: Sequence[str], address: str, size: int, boundary: int) -> None:
        code = self.code
        low_end, high_end, at = (
            code.value(INDEX, f"ptrtoint ptr {each} to i64") for each in (*ends, address)
        )
        room = code.binary("sub", high_end, low_end)
        places = code.intrinsic("usub.sat", room, Value(INDEX, str(size - 1)))
        is_inside = code.compare("ult", code.binary("sub", at, low_end), places)
        is_aligned = code.compare("eq", code.binary("and", at, boundary - 1), 0)
        code.branch(code.binary("and", is_inside, is_aligned), after := code.name("in"), "%strayed")
        code.begin(after)

    def _traded(self, offer: Value, state: State) -> Value:
        self._put(Thread.word, str(self.code.convert("zext", offer, Scalar.I64)))
        self._meet(state)
        return self.code.convert("trunc", self._get(Thread.word), Scalar.U32)

    def _meet(self, state: State) -> None:
        code, resumed = self.code, self.code.name("resumed")
        self._sites += 1
        self._put(Thread.state, f"i64 {state + SITE * self._sites}")
        how = code.let("call i8 @llvm.coro.suspend(token none, i1 false)")
        code.do(f"switch i8 {how}, label %suspend [i8 0, label {resumed} i8 1, label %finish]")
        code.begin(resumed)

    def _argument(self, kind: str, at: int) -> str:
        place = self.code.let(f"getelementptr i64, ptr %arguments, i64 {at}")
        return self.code.let(f"load {kind}, ptr {place}")

    def _field(self, field: int) -> str:
        return self.code.let(f"getelementptr i64, ptr %record, i64 {field}")

    def _get(self, field: int) -> Value:
        return self.code.value(INDEX, f"load volatile i64, ptr {self._field(field)}")

    def _put(self, field: int, value: str) -> None:
        self.code.do(f"store volatile {value}, ptr {self._field(field)}")
