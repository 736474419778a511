"""The build that runs a nest in source order, and records its dependences, branches and timing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.script import Script, Value
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.nest import ir, walk
from polyopt.profiling.code.shadows import Shadows
from polyopt.profiling.code.timing import Run, Setting
from polyopt.profiling.code.walker import Walker
from polyopt.profiling.idioms import AnyLoop
from polyopt.profiling.outline import Site, branch_of, site_of
from polyopt.profiling.tables import Tables


def tracing(nest: ir.Nest, tables: Tables, machine: Machine, disjoint: bool) -> low.Function:
    """Its own parameters are those that `traces.Recording` packs."""
    return _Tracer(nest, tables, machine).function(nest, disjoint)


@dataclass(frozen=True)
class _Watched(Expressions):
    """Hands each read to the tracer, and so evaluates nothing that the source does not."""

    read: Callable[[ir.Access], low.Expr]

    def lower(self, expr: ir.Expr, lanes: Lanes) -> low.Expr:
        return self.read(expr) if isinstance(expr, ir.Access) else super().lower(expr, lanes)

    def can_speculate(self, test: ir.Expr, governed: Iterable[ir.Expr]) -> bool:
        return False


class _Tracer(Walker):
    def __init__(self, nest: ir.Nest, tables: Tables, machine: Machine) -> None:
        script = Script()
        expressions = _Watched(script.code, True, nest.span, self._read)
        super().__init__(script, expressions, machine, tables.outline)
        self._tables = tables
        self._runs: list[Run] = []
        self._depths: dict[str, int] = {}  # the runs that go on after each label
        self._target: ir.Access | None = None
        self._clock = self.register(ir.Variable("%clock", Scalar.I64, ir.Role.LOCAL))
        tallies = script.array("%tallies", Scalar.I64)
        self._taken = script.array("%taken", Scalar.I64)
        cores, task = script.scalar("%cores"), script.scalar("%task")
        self._setting = Setting(script, self._clock, tallies, cores, task)
        self._shadows = Shadows(script, tables, self._clock, self._runs)

    def start(self) -> None:
        super().start()
        self._clock.set(1)

    def loop(self, loop: AnyLoop, start: Value, stop: Value) -> None:
        script, number = self.script, list(self.outline.loops).index(self.path)
        run = Run(self._setting, number, loop.step, self.outline.loops[self.path].inductions)
        self._runs.append(run)
        with script.for_(start, stop, loop.step) as counter:
            self.counter(loop).set(counter)
            run.start_iteration(counter)
            self.iteration(loop)
            run.end_iteration()
        self._runs.pop().end()

    def branch(self, node: ir.If) -> None:
        condition = self.evaluate(node.condition)
        self._spend(node)
        if branch := branch_of(node, self.around):
            at = condition.cast(Scalar.I64) + 2 * self.outline.branches.index(branch)
            self._taken[at] = self._taken[at] + 1
        self.sides(node, condition)

    def statement(self, node: ir.Node) -> None:
        if isinstance(node, ir.While):
            self._depths[node.label] = len(self._runs)
        elif isinstance(node, ir.Exit):
            for run in reversed(self._runs[self._depths[node.label] :]):
                run.end_iteration()
                run.end()
        if not isinstance(node, ir.Assign):
            return super().statement(node)
        target = self._target = node.target
        value = self.evaluate(node.value)
        address, subscripts = self._place(target)
        self._target = None
        self._spend(node)
        if site := self._site(target, writes=True):
            self._shadows.write(site, Value(self.script, address.index), subscripts)
        if target.subscripts:
            return self.code.add(*address.stores(value.expr, None))
        return self.register(target.variable).set(value)

    def _read(self, access: ir.Access) -> low.Expr:
        address, subscripts = self._place(access)
        if site := self._site(access, writes=False):
            index = Value(self.script, address.index)
            self._shadows.read(site, index, subscripts, lingers=access != self._target)
        return address.load(None) if access.subscripts else SCALAR.register(access.variable)

    def _site(self, access: ir.Access, writes: bool) -> Site | None:
        site = access.span and site_of(self.path, access, writes)
        return site if site in self._tables.starts else None

    def _place(self, access: ir.Access) -> tuple[arrays.Address, Sequence[Value]]:
        if not access.subscripts:
            return arrays.Address(arrays.buffer_of(access.variable), self.script.expr(0), 1), ()
        values = [self.script.var(self.evaluate(each)) for each in access.subscripts]
        held = (ir.Access(ir.Variable(v.expr.name, Scalar.I64, ir.Role.LOCAL)) for v in values)
        address = self.expressions.address(replace(access, subscripts=tuple(held)), SCALAR)
        return replace(address, index=self.code.keep(address.index)), values

    def _spend(self, node: ir.Node) -> None:
        """A statement costs one operation, and one more for each operator and array element."""
        parts = (part for expr in walk.own_expressions(node) for part in walk.subexpressions(expr))
        cost = sum(
            isinstance(part, ir.Apply) or (isinstance(part, ir.Access) and bool(part.subscripts))
            for part in parts
        )
        self._clock.set(self._clock + (1 + cost))
