"""The statements of the low IR in LLVM.

A kernel and each of its parallel bodies become two functions. The inner one takes buffers and
registers as parameters, which is where LLVM accepts `noalias`. The outer one has the signature that
the runtime calls, and unpacks them from the caller's frame or from a closure.

LLVM is promised only what the low IR states: `noalias` for disjoint buffers, `inbounds` for
unmasked accesses, `contract` for fused operators, and `nsw` for a step that the loop goes on with.

All text is spelled for the oldest LLVM that is supported, as later ones upgrade what they read.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import assert_never

from polyopt.base.errors import Fault, InternalError
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.llvm import memory
from polyopt.codegen.llvm.builder import BOOL, Builder, Module, Value, constant, identifier, spell
from polyopt.codegen.llvm.expressions import Evaluator, Scope
from polyopt.codegen.llvm.memory import Pointer
from polyopt.codegen.low import INDEX

# A buffer of constant size is on the stack if it is no larger than a register file, or if it and
# the others in scope are within these limits.
REGISTER_FILE_BYTES = 2 << 10
STACK_BUFFER_BYTES = 64 << 10
STACK_TOTAL_BYTES = 192 << 10

_UNROLLED_TRIPS = 8  # LLVM may unroll a loop whose constant length is at most this
_RARELY = '!prof !{!"branch_weights", i32 1, i32 100000}'
_SELDOM = '!prof !{!"branch_weights", i32 1, i32 7}'
_SCRATCH = "noalias align 64"

# The runtime's functions. Those that return i1 say whether the call has stopped.
_SERVICES = {
    "attend": "zeroext i1 @polyopt.attend(ptr) cold",
    "stop": "void @polyopt.stop(ptr, i64, ptr, i64) cold",
    "parallel": "zeroext i1 @polyopt.parallel(ptr, ptr, ptr, i64, double)",
    "wavefront": (
        "zeroext i1 @polyopt.wavefront(ptr, ptr, ptr, i64, i64, i1 zeroext, i1 zeroext, double)"
    ),
    "allocate": f"{_SCRATCH} ptr @polyopt.allocate(ptr nocapture, i64, i64)",
    "release": "void @polyopt.release(ptr nocapture, i64, i64)",
}


@dataclass
class Unit:
    """What the functions of one kernel share."""

    module: Module
    symbol: str
    fuse: bool
    faults: dict[Fault, int] = field(default_factory=dict)
    bodies: int = 0

    def number(self, fault: Fault) -> int:
        return self.faults.setdefault(fault, len(self.faults) + 1)


def emit_kernel(unit: Unit, function: low.Function) -> None:
    """Defines `void symbol(frame, call)` and all that it needs."""
    attributes = "noalias" if function.disjoint else ""
    registers = frozenset(p for p in function.parameters if isinstance(p, low.Var))
    buffers = {
        p: Pointer(p.scalar, "", attributes)
        for p in function.parameters
        if isinstance(p, low.Buffer)
    }
    scope = Scope(Builder(unit.module), registers, buffers)
    Routine(unit, scope, function.body, (), stack_bytes=0).whole(f"@{unit.symbol}.body", [])

    code = Builder(unit.module)
    arguments = ["ptr %call"]
    used: list[low.Buffer | low.Var] = [*scope.captured_buffers, *scope.captured_registers]
    for parameter in used:
        offset = constant(function.parameters.index(parameter), INDEX)
        slot = code.let(f"getelementptr i64, ptr %frame, {offset}")
        if isinstance(parameter, low.Buffer):
            arguments.append(f"ptr {code.let(f'load ptr, ptr {slot}, align 1')}")
        else:
            start = Pointer(parameter.type.scalar, slot)
            arguments.append(str(memory.load(code, start, constant(0, INDEX), 1, None)))
    code.do(f"call void @{unit.symbol}.body({', '.join(arguments)})")
    code.do("ret void")
    unit.module.define(
        f"@{unit.symbol}", f"void @{unit.symbol}(ptr %frame, ptr %call)", code.text()
    )


class Routine:
    """Emits one inner function: the kernel's body, a range of iterations, or a cell."""

    unrolls = False  # whether LLVM may unroll long loops too

    def __init__(
        self, unit: Unit, scope: Scope, body: low.Block, own: tuple[low.Var, ...], stack_bytes: int
    ) -> None:
        self.unit = unit
        self.scope = scope
        self.code = scope.code
        self.body = body
        self.own = own  # the variables that the runtime supplies
        self.stack_bytes = stack_bytes
        self.escape = "%return"  # where to go once the call has stopped
        self.releases: list[Callable[[], None]] = []  # what ends each allocation in scope
        self.loops: dict[str, tuple[str, int]] = {}  # where a break goes, and the releases left

    def whole(self, symbol: str, arguments: list[Value]) -> None:
        """A function that runs the body once."""
        self._instance(arguments)
        self._finish(symbol, arguments)

    def ranged(self, symbol: str, arguments: list[Value]) -> None:
        """A function that runs the body for each index between its two arguments."""
        first, end = arguments
        self._loop(first, end, 1, lambda index: self._instance([index]))
        self._finish(symbol, arguments)

    def _instance(self, values: list[Value]) -> None:
        # Each iteration starts from the same registers, however the range was cut.
        line = len(self.code.lines)
        settings = Counter(var.name for var in (*self.own, *_assigned(self.body)))
        self.scope.set_once = {name for name, count in settings.items() if count == 1}
        for var, value in zip(self.own, values, strict=True):
            self.scope.write(var, value)
        self._block(self.body)
        self.scope.initialise_at(line)

    def _finish(self, symbol: str, arguments: list[Value]) -> None:
        self.code.jump("%return")
        self.code.begin("%return")
        self.code.do("ret void")
        parameters = [
            "ptr %call",
            *map(str, arguments),
            *(f"ptr {p.attributes} {p.ref}" for p in self.scope.captured_buffers.values()),
            *map(str, self.scope.captured_registers.values()),
        ]
        header = f"internal void {symbol}({', '.join(parameters)}) noinline"
        self.unit.module.define(symbol, header, self.code.text())

    def _block(self, block: low.Block) -> None:
        with self.scope.block():
            for statement in block:
                self._statement(statement)

    def _statement(self, statement: low.Stmt) -> None:
        code, scope = self.code, self.scope
        emit = Evaluator(scope, self.unit.fuse)
        match statement:
            case low.Set(var, value):
                scope.write(var, emit(value))
            case low.Store(buffer, index, value, mask):
                memory.store(code, scope.pointer(buffer), emit(index), emit(value), emit.mask(mask))
            case low.Prefetch(buffer, index):
                memory.prefetch(code, scope.pointer(buffer), emit(index))
            case low.If(condition, (low.If(then=(low.Fail(),)),) as then, (), seldom=True):
                self._if(emit(condition), then, (), _RARELY)  # which keeps the two tests apart
            case low.If(condition, then, otherwise, seldom):
                self._if(emit(condition), then, otherwise, _SELDOM if seldom else "")
            case low.For(var, start, stop, step, body):

                def iteration(index: Value) -> None:
                    with scope.block():
                        scope.write(var, index)
                        self._block(body)

                self._loop(emit(start), emit(stop), step, iteration)
            case low.Loop(body, label):
                self._endless(body, label)
            case low.Break(label):
                self._break(*self.loops[label])
            case low.Copy(target, target_index, source, source_index, count):
                to = scope.pointer(target), emit(target_index)
                memory.copy(code, to, (scope.pointer(source), emit(source_index)), emit(count))
            case low.Parallel(var, count, work, body):
                task = self._outline(body, (var,), Routine.ranged)
                self._service_may_stop("parallel", f"{task}, {emit(count)}, {emit(work)}")
            case low.Wavefront(variables, (rows, columns), ordered, work, body):
                task = self._outline(body, variables, Routine.whole)
                axes = ", ".join(f"i1 zeroext {constant(flag, BOOL).ref}" for flag in ordered)
                shape = f"{emit(rows)}, {emit(columns)}, {axes}"
                self._service_may_stop("wavefront", f"{task}, {shape}, {emit(work)}")
            case low.Allocate(buffer, _, body, moves=True):
                self._moving(buffer, body)
            case low.Allocate(buffer, count, body):
                self._allocate(buffer, emit(count), body)
            case low.Reallocate(buffer, count, kept):
                self._reallocate(buffer, emit(count), emit(kept))
            case low.Surrender(buffer, owner):
                self._surrender(buffer, scope.pointer(owner))
            case low.Fail(fault, values):
                self._fail(fault, [emit(value) for value in values])
            case low.Locate(result, buffer):
                place = scope.pointer(buffer).ref
                scope.write(result, code.value(INDEX, f"ptrtoint ptr {place} to i64"))
            case low.Service(result, name, operands):
                symbol, types = f"@polyopt.{name}", ", i64" * len(operands)
                self.unit.module.declare(symbol, f"declare i64 {symbol}(ptr{types}) nounwind")
                given = ", ".join(["ptr %call", *(str(emit(each)) for each in operands)])
                scope.write(result, code.value(INDEX, f"call i64 {symbol}({given})"))
            case low.Poll():
                self._poll()
            case low.Barrier() | low.Exchange() | low.Ballot() | low.Atomic():
                raise InternalError("a GPU's statement is in code for the host")
            case _:
                assert_never(statement)

    def _if(self, condition: Value, then: low.Block, otherwise: low.Block, weights: str) -> None:
        code = self.code
        yes, no, after = code.name("then"), code.name("else"), code.name("endif")
        code.branch(condition, yes, no if otherwise else after, weights)
        for label, block in ((yes, then), (no, otherwise))[: 2 if otherwise else 1]:
            code.begin(label)
            self._block(block)
            code.jump(after)
        code.begin(after)

    def _endless(self, body: low.Block, label: str) -> None:
        code, outer = self.code, self.loops
        head, after = code.name("loop"), code.name("endloop")
        self.loops = {**outer, label: (after, len(self.releases))}
        code.jump(head)
        code.begin(head)
        self._block(body)
        metadata = self.unit.module.loop_metadata("llvm.loop.unroll.disable")
        code.do(f"br label {head}, !llvm.loop {metadata}")
        code.begin(after)
        self.loops = outer

    def _break(self, after: str, kept: int) -> None:
        for release in reversed(self.releases[kept:]):
            release()
        self.code.jump(after)
        self.code.begin(self.code.name("unreachable"))

    def _loop(self, start: Value, stop: Value, step: int, body: Callable[[Value], None]) -> None:
        code = self.code
        head, latch, after = code.name("loop"), code.name("latch"), code.name("endloop")
        low_end, high_end = (start, stop) if step > 0 else (stop, start)
        # The loop ends on its last index, since one step further may overflow.
        span = code.binary("sub", code.binary("sub", high_end, low_end), 1)
        reach = code.binary("mul", code.binary("udiv", span, abs(step)), step)
        last = code.binary("add", start, reach)
        before = code.block
        code.branch(code.compare("slt", low_end, high_end), head, after)

        code.begin(head)
        following = code.name("next")
        index = code.value(INDEX, f"phi i64 [{start.ref}, {before}], [{following}, {latch}]", "i")
        body(index)
        code.jump(latch)

        code.begin(latch)
        code.do(f"{following} = add nsw {index}, {step}")
        if abs(step) == 1:
            more = code.compare("slt" if step > 0 else "sgt", Value(INDEX, following), stop)
        else:
            more = code.compare("ne", index, last)
        short = (
            start.known is not None
            and stop.known is not None
            and (stop.known - start.known) / step <= _UNROLLED_TRIPS
        )
        setting = "llvm.loop.mustprogress" if short or self.unrolls else "llvm.loop.unroll.disable"
        code.branch(more, head, after, f"!llvm.loop {self.unit.module.loop_metadata(setting)}")
        code.begin(after)

    def _outline(
        self,
        body: low.Block,
        own: tuple[low.Var, ...],
        define: Callable[[Routine, str, list[Value]], None],
    ) -> str:
        """Defines `void task(closure, call, i64, i64)`, and gives it and a closure as operands."""
        code, scope, unit = self.code, self.scope, self.unit
        unit.bodies += 1
        symbol = f"@{unit.symbol}.task{unit.bodies}"
        visible = scope.outer_registers.union(self.own, _assigned(self.body)).difference(own)
        inner = Scope(Builder(unit.module), visible, {**scope.outer_buffers, **scope.own_buffers})
        arguments = [Value(INDEX, "%first"), Value(INDEX, "%second")]
        define(Routine(unit, inner, body, own, self.stack_bytes), f"{symbol}.body", arguments)

        fields = [("ptr", scope.pointer(buffer).ref) for buffer in inner.captured_buffers]
        fields += [(spell(var.type), scope.read(var).ref) for var in inner.captured_registers]
        layout = f"{{{', '.join(kind for kind, _ in fields)}}}"
        closure = code.alloca(f"{layout}, align 64", "closure")
        task = Builder(unit.module)
        passed = ["ptr %call", *map(str, arguments)]
        for position, (kind, ref) in enumerate(fields):
            address = code.let(f"getelementptr {layout}, ptr {closure}, i32 0, i32 {position}")
            code.do(f"store {kind} {ref}, ptr {address}, align 1")
            address = task.let(f"getelementptr {layout}, ptr %closure, i32 0, i32 {position}")
            passed.append(f"{kind} {task.let(f'load {kind}, ptr {address}, align 1')}")
        task.do(f"call void {symbol}.body({', '.join(passed)})")
        task.do("ret void")
        header = f"internal void {symbol}(ptr %closure, ptr %call, i64 %first, i64 %second)"
        unit.module.define(symbol, header, task.text())
        return f"ptr {symbol}, ptr {closure}"

    def _allocate(self, buffer: low.Buffer, count: Value, body: low.Block) -> None:
        size = -1 if count.known is None else int(count.known) * buffer.scalar.size
        room = min(STACK_BUFFER_BYTES, STACK_TOTAL_BYTES - self.stack_bytes)
        if 0 <= size <= max(room, REGISTER_FILE_BYTES):
            self._on_stack(buffer, size, body)
        else:
            self._on_heap(buffer, count, body)

    def _on_stack(self, buffer: low.Buffer, size: int, body: low.Block) -> None:
        code = self.code
        stored = spell(low.Type(Pointer(buffer.scalar, "").stored))
        count = max(size // buffer.scalar.size, 1)
        block = code.alloca(f"[{count} x {stored}], align 64", identifier(buffer.name))
        code.do(f"call void @llvm.lifetime.start.p0(i64 -1, ptr {block})")
        self.stack_bytes += size
        release = f"call void @llvm.lifetime.end.p0(i64 -1, ptr {block})"
        self._with_buffer(buffer, block, body, lambda: code.do(release))
        self.stack_bytes -= size

    def _on_heap(self, buffer: low.Buffer, count: Value, body: low.Block) -> None:
        block = self._obtain(buffer, count)
        self._releasing(buffer, block, body, lambda: self._release(buffer, block, count))

    def _moving(self, buffer: low.Buffer, body: low.Block) -> None:
        """Its address is kept on the stack, and its count of elements in the next word."""
        slot = self.code.alloca("{ptr, i64}", identifier(buffer.name))
        self._hold(slot, "null", constant(0, INDEX))
        self.scope.moving.add(buffer)
        self._releasing(buffer, slot, body, lambda: self._release(buffer, *self._held(slot)))
        self.scope.moving.remove(buffer)

    def _reallocate(self, buffer: low.Buffer, count: Value, kept: Value) -> None:
        slot, start = self.scope.own_buffers[buffer].ref, constant(0, INDEX)
        new, (old, old_count) = self._obtain(buffer, count), self._held(slot)
        if kept.known != 0:
            to, source = ((Pointer(buffer.scalar, each), start) for each in (new, old))
            memory.copy(self.code, to, source, kept)
        self._release(buffer, old, old_count)
        self._hold(slot, new, count)

    def _surrender(self, buffer: low.Buffer, owner: Pointer) -> None:
        code, slot = self.code, self.scope.own_buffers[buffer].ref
        block, count = self._held(slot)
        address = code.value(INDEX, f"ptrtoint ptr {block} to i64")
        for at, word in enumerate((address, code.binary("mul", count, buffer.scalar.size))):
            memory.store(code, owner, constant(at, INDEX), word, None)
        self._hold(slot, "null", constant(0, INDEX))

    def _held(self, slot: str) -> tuple[str, Value]:
        count = memory.load(self.code, Pointer(Scalar.I64, slot), constant(1, INDEX), 1, None)
        return self.code.let(f"load ptr, ptr {slot}"), count

    def _hold(self, slot: str, block: str, count: Value) -> None:
        self.code.do(f"store ptr {block}, ptr {slot}")
        memory.store(self.code, Pointer(Scalar.I64, slot), constant(1, INDEX), count, None)

    def _obtain(self, buffer: low.Buffer, count: Value) -> str:
        call = f"call ptr {self._service('allocate')}(ptr %call, {count}, i64 {buffer.scalar.size})"
        block = self.code.let(call, identifier(buffer.name))
        self._escape_if(self.code.value(BOOL, f"icmp eq ptr {block}, null"))
        return block

    def _release(self, buffer: low.Buffer, block: str, count: Value) -> None:
        operands = f"ptr {block}, {count}, i64 {buffer.scalar.size}"
        self.code.do(f"call void {self._service('release')}({operands})")

    def _releasing(
        self, buffer: low.Buffer, block: str, body: low.Block, release: Callable[[], None]
    ) -> None:
        """The body, and then the release, however the body ends."""
        code = self.code
        outer, unwind, after = self.escape, code.name("unwind"), code.name("released")
        self.escape = unwind
        self._with_buffer(buffer, block, body, release)
        self.escape = outer
        code.jump(after)
        code.begin(unwind)
        release()
        code.jump(outer)
        code.begin(after)

    def _with_buffer(
        self, buffer: low.Buffer, block: str, body: low.Block, release: Callable[[], None]
    ) -> None:
        self.scope.own_buffers[buffer] = Pointer(buffer.scalar, block, _SCRATCH)
        self.releases.append(release)
        self._block(body)
        self.releases.pop()()
        del self.scope.own_buffers[buffer]

    def _fail(self, fault: Fault, values: list[Value]) -> None:
        code = self.code
        report = Pointer(Scalar.I64, code.alloca(f"[{low.MAX_REPORTED} x i64]", "report"))
        code.do(f"call void @llvm.lifetime.start.p0(i64 -1, ptr {report.ref})")
        for position, value in enumerate(values):
            memory.store(code, report, constant(position, INDEX), value, None)
        operands = f"i64 {self.unit.number(fault)}, ptr {report.ref}, i64 {len(values)}"
        code.do(f"call void {self._service('stop')}(ptr %call, {operands})")
        code.do(f"call void @llvm.lifetime.end.p0(i64 -1, ptr {report.ref})")
        code.jump(self.escape)
        code.begin(code.name("unreachable"))

    def _poll(self) -> None:
        code = self.code
        # Volatile keeps the load in its loop; a stronger ordering would keep every other one too.
        load = "load atomic volatile i32, ptr %call unordered, align 4"
        attention = code.value(low.Type(Scalar.I32), load, "attention")
        attend, after = code.name("attend"), code.name("polled")
        code.branch(code.compare("ne", attention, 0), attend, after, _RARELY)
        code.begin(attend)
        stopped = code.value(BOOL, f"call i1 {self._service('attend')}(ptr %call)")
        code.branch(stopped, self.escape, after)
        code.begin(after)

    def _service_may_stop(self, name: str, operands: str) -> None:
        call = f"call i1 {self._service(name)}(ptr %call, {operands})"
        self._escape_if(self.code.value(BOOL, call, "stopped"))

    def _escape_if(self, condition: Value) -> None:
        after = self.code.name("running")
        self.code.branch(condition, self.escape, after, _RARELY)
        self.code.begin(after)

    def _service(self, name: str) -> str:
        self.unit.module.declare(f"@polyopt.{name}", f"declare {_SERVICES[name]} nounwind")
        return f"@polyopt.{name}"


def _assigned(block: low.Block) -> Iterator[low.Var]:
    """The registers that a block sets, leaving out the private copies of its parallel bodies."""
    pending = list(block)
    while pending:
        match pending.pop():
            case low.Set(var) | low.Locate(var) | low.Service(var):
                yield var
            case low.Exchange(var) | low.Ballot(var) | low.Atomic(var):
                yield var
            case low.If(_, then, otherwise):
                pending += then + otherwise
            case low.For(var, body=body):
                yield var
                pending += body
            case low.Allocate(body=body) | low.Loop(body):
                pending += body
