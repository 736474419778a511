"""The logic of a nest's statements and expressions, by way of the same lowering as software."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from polyopt.base.machine import Machine
from polyopt.base.scalars import Scalar
from polyopt.codegen.low import build
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.codegen.lower.statements import Statements
from polyopt.codegen.verilog.control import Control
from polyopt.codegen.verilog.logic import Logic, Net
from polyopt.nest import walk
from polyopt.nest.affine import affine
from polyopt.nest.ir import Access, Cast, Const, Expr, Holds, Index, Node, Role, Variable
from polyopt.partitions.hardware.design import Design

_NO_VECTORS = Machine("", "", "", 0, 0, cheap_masks=False)


class Datapath:
    """Each element that a statement names becomes a register, and so do its affine parts."""

    def __init__(self, design: Design, logic: Logic, control: Control) -> None:
        self._design, self._logic, self._control = design, logic, control
        self._registers: dict[Expr, Access] = {}

    def bind(self, values: Mapping[Access, Net]) -> None:
        for access, net in values.items():
            self._register(access, net)

    def value(self, expr: Expr) -> Net:
        lowered = self._expressions(code := build.Code()).lower(self._rewritten(expr), SCALAR)
        self._logic.run(code.statements())
        return self._logic.net(lowered)

    def result(self, access: Access) -> Net:
        """What the statement leaves in an element."""
        return self._logic.values[self._registers[access].variable.name]

    def run(self, node: Node) -> None:
        body = walk.map_expressions((node,), self._rewritten)
        Statements(self._expressions(code := build.Code()), _NO_VECTORS).block(body, SCALAR)
        self._logic.run(code.statements())

    def _expressions(self, code: build.Code) -> Expressions:
        nest = self._design.nest
        return Expressions(code, checked=False, function_span=nest.span, wraps=nest.wraps)

    def _register(self, expr: Expr, net: Net | None, scalar: Scalar | None = None) -> Access:
        if expr not in self._registers:
            kind = scalar or (net.scalar if net else Scalar.BOOL)
            own = Variable(f"register {len(self._registers)}", kind, Role.LOCAL)
            self._registers[expr] = Access(own)
            if net:
                self._logic.values[own.name] = net
        return self._registers[expr]

    def _rewritten(self, expr: Expr) -> Expr:
        control = self._control
        match expr:
            case Index(value) if (known := value.substitute(control.sizes)).is_constant:
                return Const(known.constant, Scalar.I64)
            case Index(value):
                net = Net(control.value(value), Scalar.I32, False)
                return Cast(self._register(expr, net), Scalar.I64)
            case Holds(condition):
                return self._register(expr, Net(control.holds(condition), Scalar.BOOL, False))
            case Access(table) if walk.affine_subscripts(expr) is None:
                shape = tuple(map(affine, self._design.trace.shape(table)))
                moved = walk.map_operands(expr, self._rewritten)
                assert isinstance(moved, Access)
                return replace(moved, variable=Variable(table.name, table.type, Role.LOCAL, shape))
            case Access(variable):
                return self._register(expr, None, variable.type)
        return walk.map_operands(expr, self._rewritten)
