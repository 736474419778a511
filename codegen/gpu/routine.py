"""A kernel in LLVM: what is the same on a GPU and in the simulator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

from polyopt.base.errors import Fault
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.llvm import arithmetic, memory
from polyopt.codegen.llvm.builder import BOOL, Builder, Value, constant, element, spell
from polyopt.codegen.llvm.expressions import Evaluator, Scope
from polyopt.codegen.llvm.memory import Pointer
from polyopt.codegen.llvm.statements import Routine, Unit
from polyopt.codegen.low import INDEX, Type

PLACES = (low.THREAD, low.BLOCK, low.BLOCKS)
WORD = Type(Scalar.U32)


class KernelRoutine(Routine, ABC):
    """Emits what one thread does. A subclass says how threads meet, and where memory is."""

    def __init__(self, unit: Unit, kernel: low.Kernel) -> None:
        scope = Scope(Builder(unit.module), frozenset(), {})
        parameters = kernel.function.parameters
        numbers = tuple(each for each in parameters if isinstance(each, low.Var))
        super().__init__(unit, scope, kernel.function.body, (*PLACES, *numbers), 0)
        self.kernel = kernel
        self.shared_bytes = 0

    def run(self, places: list[Value], given: Mapping[low.Buffer | low.Var, Pointer | str]) -> None:
        """The body, which ends in the block `%return`. Each number is given as an i64."""
        numbers = []
        for parameter, value in given.items():
            if isinstance(parameter, low.Var):
                numbers.append(self._from_word(Value(INDEX, str(value)), parameter.type))
            elif isinstance(value, Pointer):
                self.scope.own_buffers[parameter] = value
        self._instance([*places, *numbers])
        self.code.jump("%return")
        self.code.begin("%return")

    @abstractmethod
    def barrier(self, warp_only: bool) -> None: ...

    @abstractmethod
    def exchange(self, word: Value, lane: Value) -> Value:
        """Both are uint32, and the lane is below 32."""

    @abstractmethod
    def ballot(self, condition: Value) -> Value: ...

    @abstractmethod
    def shared(self, buffer: low.Buffer, offset: int, size: int) -> Pointer:
        """So many bytes of the block's memory."""

    @abstractmethod
    def private(self, buffer: low.Buffer, start: str, size: int) -> Pointer: ...

    @abstractmethod
    def prefetch(self, base: Pointer, index: Value) -> None: ...

    def _statement(self, statement: low.Stmt) -> None:
        scope, emit = self.scope, Evaluator(self.scope, self.unit.fuse)
        match statement:
            case low.Barrier(warp_only):
                self.barrier(warp_only)
            case low.Exchange(result, value, lane):
                scope.write(result, self._exchanged(emit(value), emit(lane)))
            case low.Ballot(result, condition):
                scope.write(result, self.ballot(emit(condition)))
            case low.Atomic(result, op, buffer, index, value):
                address = memory.accessed(self.code, scope.pointer(buffer), emit(index), 1, True)
                update = f"atomicrmw {_update(op, buffer.scalar)} ptr {address}, {emit(value)}"
                scope.write(result, self.code.value(result.type, f"{update} monotonic"))
            case low.Prefetch(buffer, index):
                self.prefetch(scope.pointer(buffer), emit(index))
            case low.Allocate(buffer, low.Const(count), body, shared):
                scope.own_buffers[buffer] = self._reserve(buffer, max(int(count), 1), shared)
                self._block(body)
                del scope.own_buffers[buffer]
            case _:
                super()._statement(statement)

    def _reserve(self, buffer: low.Buffer, count: int, shared: bool) -> Pointer:
        size = count * buffer.scalar.size
        if not shared:
            array = f"[{count} x {element(Pointer(buffer.scalar, '').stored)}]"
            start = self.code.alloca(f"{array}, align {low.ALIGNMENT}", "own")
            return self.private(buffer, start, size)
        offset = self.shared_bytes
        self.shared_bytes += -(-size // low.ALIGNMENT) * low.ALIGNMENT
        return self.shared(buffer, offset, size)

    def _exchanged(self, value: Value, lane: Value) -> Value:
        """The hardware moves 32 bits at a time."""
        code, scalar = self.code, value.type.scalar
        lane = code.binary("and", code.convert("trunc", lane, Scalar.U32), low.WARP - 1)
        if scalar.size == 8:
            pair = Type(Scalar.U32, 2)
            halves = code.value(pair, f"bitcast {value} to {spell(pair)}")
            moved = code.from_lanes([self.exchange(code.lane(halves, at), lane) for at in (0, 1)])
            return code.value(value.type, f"bitcast {moved} to {spell(value.type)}")
        if scalar.is_float:
            word = code.convert("bitcast", value, Scalar.U32)
            return code.convert("bitcast", self.exchange(word, lane), scalar)
        moved = self.exchange(arithmetic.cast(code, value, Scalar.U32), lane)
        return arithmetic.cast(code, moved, scalar)

    def _from_word(self, word: Value, kind: Type) -> Value:
        if not kind.scalar.is_float:
            return arithmetic.cast(self.code, word, kind.scalar)
        bits = arithmetic.cast(self.code, word, Scalar.I64 if kind.scalar.size == 8 else Scalar.I32)
        return self.code.convert("bitcast", bits, kind.scalar)

    @property
    def _status(self) -> Pointer:
        assert self.kernel.status
        return self.scope.pointer(self.kernel.status)

    def _fail(self, fault: Fault, values: list[Value]) -> None:
        code, first = self.code, self.code.name("first")
        claim = f"cmpxchg ptr {self._status.ref}, i64 0, i64 {self.unit.number(fault)}"
        outcome = code.let(f"{claim} monotonic monotonic")
        code.branch(code.value(BOOL, f"extractvalue {{i64, i1}} {outcome}, 1"), first, self.escape)
        code.begin(first)
        for position, value in enumerate(values, start=1):
            memory.store(code, self._status, constant(position, INDEX), value, None)
        code.jump(self.escape)
        code.begin(code.name("unreachable"))

    def _poll(self) -> None:
        status = self.code.value(INDEX, f"load volatile i64, ptr {self._status.ref}, align 8")
        self._escape_if(self.code.compare("ne", status, 0))


def alignment(kernel: low.Kernel, buffer: low.Buffer) -> int:
    return low.ALIGNMENT if buffer in kernel.aligned else buffer.scalar.size


def _update(op: Op, scalar: Scalar) -> str:
    if op in (Op.MIN, Op.MAX):
        return op.value if scalar.is_signed else f"u{op.value}"
    return op.name.lower()
