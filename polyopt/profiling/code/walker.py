"""Lowers a nest as it is written, and leaves its loops to one of the instrumented builds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from polyopt.base.errors import Span
from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low.script import Array, Script, Value, Variable
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.function import lower_with
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.codegen.lower.statements import Statements
from polyopt.nest import ir
from polyopt.profiling import idioms
from polyopt.profiling.idioms import AnyLoop
from polyopt.profiling.outline import Outline, Path, inside


class Walker(Statements):
    """Every subscript is checked. The build's own parameters follow the nest's."""

    def __init__(
        self, script: Script, expressions: Expressions, machine: Machine, outline: Outline
    ) -> None:
        super().__init__(expressions, machine)
        self.script, self.outline = script, outline
        self.path: Path = ()
        self.around: tuple[Span | None, ...] = ()  # the branches since the innermost loop

    def function(self, nest: ir.Nest, disjoint: bool) -> low.Function:
        self._arrays = [each for each in nest.variables if each.shape]
        function = lower_with(self, nest, (), disjoint=disjoint, fuse=False)
        own = self.script.function(nest.name).parameters
        return replace(function, parameters=function.parameters + own)

    def scope(self, variables: Sequence[ir.Variable], body: ir.Block, lanes: Lanes) -> None:
        if not variables:
            self.start()
        super().scope(variables, body, lanes)

    def start(self) -> None:
        """Memory that still held an earlier run's values could make a wrong order look right."""
        for each in self._arrays:
            array = Array(self.script, arrays.buffer_of(each))
            with self.script.for_(0, Value(self.script, arrays.element_count(each))) as at:
                array[at] = 0

    def block(self, block: ir.Block, lanes: Lanes) -> None:
        for node in block:
            self.node(node)

    def node(self, node: ir.Node) -> None:
        outer = self.path, self.around
        if isinstance(node, AnyLoop) and idioms.is_written_loop(node):
            start, stop = self._bounds(node)
            self.path, self.around = inside(self.path, node), ()
            self.loop(node, start, stop)
        elif isinstance(node, ir.If):
            self.branch(node)
        else:
            self.statement(node)
        self.path, self.around = outer

    def loop(self, loop: AnyLoop, start: Value, stop: Value) -> None:
        raise NotImplementedError

    def branch(self, node: ir.If) -> None:
        self.sides(node, self.evaluate(node.condition))

    def statement(self, node: ir.Node) -> None:
        super().block((node,), SCALAR)

    def sides(self, node: ir.If, condition: Value) -> None:
        self.around += (node.span,)
        with self.script.if_(condition):
            self.block(node.then, SCALAR)
        with self.script.else_():
            self.block(node.otherwise, SCALAR)

    def evaluate(self, expr: ir.Expr) -> Value:
        return self.script.value(self.expressions.lower(expr, SCALAR))

    def register(self, scalar: ir.Variable) -> Variable:
        return Variable(self.script, SCALAR.register(scalar))

    def counter(self, loop: AnyLoop) -> Variable:
        if isinstance(loop, ir.DataLoop):
            return self.register(loop.variable)
        return self.register(ir.Variable(loop.variable, Scalar.I64, ir.Role.LOCAL))

    def iteration(self, loop: AnyLoop) -> None:
        self.script.poll()
        self.block(loop.body, SCALAR)

    def _bounds(self, loop: AnyLoop) -> tuple[Value, Value]:
        start, stop = (
            self.script.var(self.evaluate(each if isinstance(each, ir.Expr) else ir.Index(each)))
            for each in (loop.start, loop.stop)
        )
        return start, stop
