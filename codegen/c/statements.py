"""The statements of the prepared low IR in C.

The body of a parallel loop becomes a function of its own. That keeps `restrict` on its pointers,
which OpenMP's outlining loses, and lets a failure leave it by `return`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from polyopt.base.errors import Fault, InternalError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.c import names, syntax
from polyopt.codegen.c.algebra import UNBOUNDED, Magnitudes, simplify
from polyopt.codegen.c.expressions import Expressions, MaskSizes
from polyopt.codegen.c.library import Library
from polyopt.codegen.c.syntax import Text, indented
from polyopt.codegen.low import build, walk

# Arrays of constant size go on the stack within these limits, which a thread's stack allows.
STACK_BUFFER_BYTES = 64 << 10
STACK_TOTAL_BYTES = 192 << 10
THREADED_CYCLES = 20_000  # below this, starting a team costs more than it saves
_CHUNKS = 64  # into which a loop with uneven iterations is cut

Input = low.Buffer | low.Var


@dataclass(frozen=True)
class Failure:
    """A reason to stop. No fault means no memory. If `is_clean`, no parameter was written yet."""

    fault: Fault | None
    is_clean: bool


@dataclass
class Unit:
    """What the functions of one file share. Failure number k is status k + 1."""

    library: Library = field(default_factory=Library)
    definitions: list[list[str]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    def status(self, failure: Failure) -> int:
        if failure not in self.failures:
            self.failures.append(failure)
        return self.failures.index(failure) + 1


@dataclass(frozen=True)
class Routine:
    """A function that has been defined. If it can fail it returns a status, and else nothing."""

    name: str
    parameters: tuple[Input, ...]
    can_fail: bool


@dataclass(frozen=True)
class Context:
    """What is known about one function of the low IR."""

    unit: Unit
    function: low.Function
    name: str
    magnitudes: Magnitudes
    masks: MaskSizes


@dataclass
class _Way:
    """Out of a `Loop`. `break` will do at that `depth` of C's loops, and elsewhere a label."""

    allocations: int
    depth: int | None = None
    label: str = ""


def pointer_type(buffer: low.Buffer, is_written: bool) -> str:
    return f"{'' if is_written else 'const '}{syntax.scalar_type(syntax.stored(buffer.scalar))} *"


class Writer:
    """Writes one C function."""

    def __init__(self, context: Context, caller: Writer | None = None) -> None:
        self._context = context
        self._unit = context.unit
        self._names = names.Names()
        self._text = Expressions(
            self._unit.library,
            self._names,
            context.magnitudes,
            context.masks,
            context.function.fuse,
        )
        self._is_task = caller is not None
        self._is_clean: bool = caller is None or caller._is_clean
        self._stack_bytes: int = caller._stack_bytes if caller else 0
        self._allocated: list[str] = []
        self._can_fail = False
        self._ways: dict[str, _Way] = {}
        self._depth = self._labels = 0

    def define(
        self, name: str, body: low.Block, remark: str = "", result: low.Expr | None = None
    ) -> Routine:
        """Its parameters are what the body uses. Only an estimate has a result."""
        used = walk.inputs(body if result is None else (*body, low.If(result, ())))
        order = {each: at for at, each in enumerate(self._context.function.parameters)}
        used.sort(key=lambda each: order.get(each, len(order)))
        written = walk.stored(body)
        declared = [self._parameter(each, each in written) for each in used]
        lines = list(self._statements(body))
        if result is not None:
            kind, lines = "double", [*lines, f"return {self._text.value(result)};"]
        else:
            kind, lines = ("int", [*lines, "return 0;"]) if self._can_fail else ("void", lines)
        heading = f"static {kind} {name}({', '.join(declared) or 'void'}) {{"
        above = syntax.comment([remark]) if remark else []
        self._unit.definitions.append([*above, heading, *indented(lines), "}"])
        return Routine(name, tuple(used), self._can_fail)

    def _parameter(self, item: Input, is_written: bool) -> str:
        if isinstance(item, low.Var):
            return f"{self._text.type(item)} {self._names.declare(item)}"
        promise = "restrict " * self._context.function.disjoint
        return f"{pointer_type(item, is_written)}{promise}{self._names.declare(item)}"

    def _block(self, block: low.Block) -> list[str]:
        with self._names.scope():
            return list(self._statements(block))

    def _statements(self, block: low.Block) -> Iterator[str]:
        estimates = _estimates(block, self._context.function.body)
        hidden = {at for end, start in estimates.items() for at in range(start, end)}
        for at, statement in enumerate(block):
            if at in estimates:
                yield self._estimate(block[estimates[at] : at + 1])
            elif at not in hidden:
                yield from self._declarations(statement, block[at + 1 :])
                yield from self._statement(statement, is_last=at == len(block) - 1)

    def _declarations(self, statement: low.Stmt, rest: low.Block) -> Iterator[str]:
        """For the registers that are first set inside a statement and read after it."""
        inner = (var for block in walk.blocks(statement) for var in walk.writes(block))
        if new := [var for var in dict.fromkeys(inner) if var not in self._names]:
            later = walk.reads(rest) + walk.writes(rest)
            for var in filter(later.__contains__, new):
                yield f"{self._text.type(var)} {self._names.declare(var)};"

    def _statement(self, statement: low.Stmt, is_last: bool) -> Iterator[str]:
        text = self._text
        match statement:
            case low.Set(var, value):
                is_address = var.name.startswith(names.ADDRESS)
                given = text.index(value) if is_address else text.value_for(var, value)
                yield text.assignment(var, given)
            case low.Store():
                self._note_writes((statement,))
                yield text.store(statement)
            case low.Prefetch(buffer, index):
                yield f"__builtin_prefetch(&{text.element(buffer, index)}, 0, 2);"
            case low.If(condition, then, otherwise):
                yield from self._if(text.value(condition), then, otherwise)
            case low.For(body=body):
                self._note_writes(body)
                with self._names.scope():
                    yield from self._repeated(self._loop_heading(statement), body)
            case low.Loop():
                yield from self._loop(statement)
            case low.Break(label):
                yield from self._break(self._ways[label])
            case low.Parallel():
                self._note_writes(statement.body)
                yield from self._parallel(statement)
            case low.Allocate():
                yield from self._allocate(statement, is_last)
            case low.Fail(fault):
                yield from self._leave(str(self._unit.status(Failure(fault, self._is_clean))))
            case _:
                raise InternalError(f"{type(statement).__name__} was not prepared for C")

    def _note_writes(self, block: low.Block) -> None:
        self._is_clean &= walk.stored(block).isdisjoint(self._context.function.parameters)

    def _leave(self, status: str) -> list[str]:
        self._can_fail = True
        return [*self._releases(0), f"return {status};"]

    def _releases(self, kept: int) -> Iterator[str]:
        return (f"release({name});" for name in reversed(self._allocated[kept:]))

    def _repeated(self, heading: str, body: low.Block) -> list[str]:
        self._depth += 1
        lines = _headed(heading, self._block(body))
        self._depth -= 1
        return lines

    def _loop(self, loop: low.Loop) -> Iterator[str]:
        way, outer = _Way(len(self._allocated), self._depth + 1), self._ways
        self._ways = {**outer, loop.label: way}
        self._note_writes(loop.body if walk.repeats(loop) else ())
        match loop.body:
            case (low.If(test, body, (low.Break(loop.label),)),):
                yield from self._repeated(f"while ({self._text.value(test)})", body)
            case _ if walk.repeats(loop):
                yield from self._repeated("for (;;)", loop.body)
            case (low.For() as only, _):
                yield from self._block((only,))
            case _:
                way.depth = None
                yield from ("{", *indented(self._block(loop.body[:-1])), "}")
        self._ways = outer
        if way.label:
            yield f"{way.label}:;"

    def _break(self, way: _Way) -> Iterator[str]:
        yield from self._releases(way.allocations)
        if way.depth != self._depth and not way.label:
            self._labels += 1
            way.label = f"done{self._labels}"
        yield "break;" if way.depth == self._depth else f"goto {way.label};"

    def _if(self, test: Text, then: low.Block, otherwise: low.Block) -> Iterator[str]:
        if not then:
            test, then, otherwise = syntax.unary("!", test), otherwise, ()
        if not otherwise:
            yield from _headed(f"if ({test})", self._block(then))
            return
        yield f"if ({test}) {{"
        yield from indented(self._block(then))
        yield "} else {"
        yield from indented(self._block(otherwise))
        yield "}"

    def _loop_heading(self, loop: low.For) -> str:
        start, stop, step = self._text.value(loop.start), self._text.value(loop.stop), loop.step
        var = self._names.declare(loop.var)
        first = f"int64_t {var} = {start}"
        changing = walk.writes(loop.body)
        if walk.loads([loop.stop]) or any(each in changing for each in walk.registers([loop.stop])):
            end = self._names.fresh("end")
            first, stop = f"{first}, {end} = {stop}", Text(end)
        if abs(step) == 1:
            advance = var + ("++" if step > 0 else "--")
        elif self._context.magnitudes.of(loop.stop) + abs(step) < UNBOUNDED:
            advance = f"{var} {'+' if step > 0 else '-'}= {abs(step)}"
        else:
            advance = f"{var} = {self._unit.library.fixed('next_index')}({var}, {stop}, {step})"
        test = syntax.binary(Text(var), "<" if step > 0 else ">", stop)
        return f"for ({first}; {test}; {advance})"

    def _outline(self, role: str, body: low.Block, result: low.Expr | None = None) -> Routine:
        prefix = f"{self._context.name}_{role}"
        name = f"{prefix}{self._unit.library.number(object(), prefix)}"
        return Writer(self._context, self).define(name, body, result=result)

    def _call(self, routine: Routine) -> Text:
        return syntax.call(routine.name, *(self._names[each] for each in routine.parameters))

    def _estimate(self, steps: low.Block) -> str:
        """A long estimate goes into a function, out of the reader's way."""
        *steps_before, last = (walk.map_own(each, _roughly) for each in steps)
        assert isinstance(last, low.Set)
        if steps_before:
            value = self._call(self._outline("cycles", tuple(steps_before), last.value))
        else:
            value = self._text.value(last.value)
        return f"__attribute__((unused)) double {self._names.declare(last.var)} = {value};"

    def _parallel(self, loop: low.Parallel) -> Iterator[str]:
        clauses = self._clauses(loop)
        if clauses is None:
            serial = low.For(loop.var, build.index(0), loop.count, 1, loop.body)
            if loop.count == build.index(1) and loop.var not in walk.reads(loop.body):
                yield from self._statements(loop.body)
            else:
                yield from self._statement(serial, is_last=False)
            return
        task = self._outline("task", loop.body)
        status = self._names.fresh("status") if task.can_fail else ""
        if status:
            yield f"unsigned {status} = 0;"
            clauses.append(f"reduction(max : {status})")
        pragma = ["#pragma omp parallel for", *clauses]
        joint = " " if len(" ".join(pragma)) <= syntax.WIDTH else " \\\n  "
        yield from ("#ifdef _OPENMP", *joint.join(pragma).splitlines(), "#endif")
        with self._names.scope():
            count = self._text.value(loop.count)
            var = self._names.declare(loop.var)
            yield f"for (int64_t {var} = 0; {syntax.binary(Text(var), '<', count)}; {var}++)"
            guard = f"if (!{status}) {status} = " if status else ""
            yield from indented([f"{guard}{self._call(task)};"])
        if status:
            yield from _headed(f"if ({status})", self._leave(status))

    def _clauses(self, loop: low.Parallel) -> list[str] | None:
        """None if the loop is to run on the thread that reaches it."""
        is_small = isinstance(loop.work, low.Const) and not loop.work.value > THREADED_CYCLES
        if self._is_task or is_small:
            return None
        clauses = ["schedule(static)"]
        if _is_uneven(loop):
            chunk = build.apply(Op.FLOORDIV, build.apply(Op.MAX, loop.count, 0), _CHUNKS)
            size = self._text.value(simplify(build.apply(Op.ADD, chunk, 1)))
            clauses = [f"schedule(dynamic, {size})"]
        if not isinstance(loop.work, low.Const):
            clauses.append(f"if ({self._text.value(loop.work)} > {THREADED_CYCLES})")
        return clauses

    def _allocate(self, allocation: low.Allocate, is_last: bool) -> Iterator[str]:
        buffer, count = allocation.buffer, allocation.count
        element = syntax.scalar_type(syntax.stored(buffer.scalar))
        size = int(count.value) * buffer.scalar.size if isinstance(count, low.Const) else -1
        if 0 <= size <= min(STACK_BUFFER_BYTES, STACK_TOTAL_BYTES - self._stack_bytes):
            self._stack_bytes += size
            with nullcontext() if is_last else self._names.scope():
                name, length = self._names.declare(buffer), max(size // buffer.scalar.size, 1)
                lines = [f"_Alignas(64) {element} {name}[{length}];"]
                lines += self._statements(allocation.body)
            self._stack_bytes -= size
            yield from lines if is_last else ["{", *indented(lines), "}"]
            return
        library, wanted = self._unit.library, self._text.value(count)
        name = self._names.declare(buffer)
        call = f"{library.fixed('allocate')}({wanted}, sizeof *{name})"
        yield f"{element} *{name} = ({element} *){call};"
        status = self._unit.status(Failure(None, self._is_clean))
        yield from _headed(f"if (!{name})", self._leave(str(status)))
        self._allocated.append(name)
        yield from self._statements(allocation.body)
        yield f"{library.fixed('release')}({self._allocated.pop()});"


def _headed(heading: str, body: Sequence[str]) -> list[str]:
    if len(body) == 1 and body[0].startswith(("return ", "break;", "goto ")):
        return [f"{heading} {body[0]}"]
    return [f"{heading} {{", *indented(body), "}"]


def _estimates(block: low.Block, function: low.Block) -> dict[int, int]:
    """For the position of each work estimate, where the steps that serve only it begin."""
    found = {}
    for end, statement in enumerate(block):
        if isinstance(statement, low.Set) and statement.var.name.startswith(names.WORK):
            reads, writes, start = walk.reads(function), walk.writes(function), end
            while start and isinstance(step := block[start - 1], low.Set):
                inside = walk.reads(block[start : end + 1])
                if writes[step.var] > 1 or inside[step.var] < reads[step.var] or start - 1 in found:
                    break
                start -= 1
            found[end] = start
    return found


def _roughly(expr: low.Expr) -> low.Expr:
    """Without additions of 0.0, which could only change the sign of a zero."""
    match expr := walk.map_operands(expr, _roughly):
        case low.Apply(Op.ADD, (low.Const(0, low.Type(Scalar.F64)), other)):
            return other
    return expr


def _is_uneven(loop: low.Parallel) -> bool:
    """Whether the iteration decides how long an inner loop is, or whether it runs."""
    varying = {loop.var}
    for each in walk.statements(loop.body):
        if isinstance(each, low.Loop):
            return True
        if isinstance(each, low.For):
            deciding: Sequence[low.Expr] = [simplify(build.apply(Op.SUB, each.stop, each.start))]
        else:
            deciding = walk.own(each)
        if varying.isdisjoint(walk.registers(deciding)):
            continue
        if isinstance(each, low.Set):
            varying.add(each.var)
        elif any(isinstance(inner, low.For) for inner in walk.statements((each,))):
            return True
    return False
