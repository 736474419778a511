"""Translates the body of a stream kernel: the scalar language, with `pop`, `peek` and `push`."""

from __future__ import annotations

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.dataflow.firings import firing as ir
from polyopt.dataflow.firings.firing import Firing
from polyopt.frontend import build
from polyopt.frontend.python.capturing.capture import Capture
from polyopt.frontend.python.capturing.ports import GivenArray
from polyopt.frontend.python.data import arrays
from polyopt.frontend.python.data.rooms import with_bounded_rooms
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.cases import Case
from polyopt.frontend.python.numbers.conversions import Route, to_numpy
from polyopt.frontend.python.numbers.values import unknown
from polyopt.frontend.python.state.bindings import Site
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.things import NONE, Array, Static, Thing, is_none
from polyopt.frontend.python.syntax.statements import Statements
from polyopt.frontend.python.translate import TABLES_ONLY_READ, settle
from polyopt.nest.affine import affine
from polyopt.nest.ir import Access, Role, Variable
from polyopt.nest.results import require_fixed_shapes

_ARITY = {"pop": 0, "peek": 1, "push": 1}
_ENDLESS = "this loop never ends, so no firing would be complete"
_REPEATED = "A kernel's body is one firing, and is repeated for as long as its inputs last."
_A_STREAM = "a stream, which has only pop(), peek(i) and push(value)"


@dataclass
class _Port:
    """An output has no variable until the types of its items are known."""

    name: str
    variable: Variable | None
    is_stated: bool  # whether the author gave its type
    pushed: list[Case] = field(default_factory=list)


def translate_firing(
    source: Capture,
    inputs: Mapping[str, Scalar],
    outputs: Mapping[str, Scalar | None],
    values: Mapping[str, Any],
) -> Firing:
    """An output of no stated type takes that of what is pushed.

    `values` has the other parameters and the tables. An array or a float stands only for its type
    and shape. The firing's arguments have their names as keys.
    """
    types, names = {**inputs, **outputs}, [*source.parameters, *(n for n, _ in source.tables)]
    stated = {name for name, kind in types.items() if kind}
    while True:
        ports = {n: _Port(n, kind and ir.port(n, kind), n in stated) for n, kind in types.items()}
        firing = settle(source, names, functools.partial(_round, source, ports, values))
        if all(types.values()):
            variables = [each.variable for each in ports.values() if each.variable]
            return replace(
                firing, inputs=(*variables[: len(inputs)],), outputs=(*variables[len(inputs) :],)
            )
        types = {name: kind or _common_type(ports[name].pushed) for name, kind in types.items()}


def _common_type(cases: list[Case]) -> Scalar:
    """As NumPy promotes them, so that a literal takes the type of the items beside it."""
    typed = (each.scalar.number(0) if each.weak else np.dtype(each.scalar.value) for each in cases)
    return Scalar(np.result_type(*typed).name) if cases else Scalar.F64


def _round(
    source: Capture, ports: Mapping[str, _Port], values: Mapping[str, Any], context: Context
) -> Firing:
    definition, statements = source.function.definition, _Statements(context)
    span, arguments = definition.span(definition.node), {}
    context.clear_flags(span)
    for name, port in ports.items():
        port.pushed.clear()
        context.bind(name, Static(port, _A_STREAM), context.site(definition.node, name), span)
    for name, value in values.items():
        variable, thing = _given(name, value) or (None, statements.outside(value, span))
        if variable:
            arguments[variable] = name
        if name in source.parameters:
            context.bind(name, thing, context.site(definition.node, name), span)
        elif isinstance(thing, Array):
            context.tables[name] = replace(thing, read_only=TABLES_ONLY_READ)
    statements.run(definition.body, _returning)
    body, _ = with_bounded_rooms(tuple(context.block))
    require_fixed_shapes(body, "a stream kernel")
    return Firing((), (), arguments, body, span)


def _returning(thing: Thing, _: Site, span: Span) -> None:
    if not is_none(thing):
        raise SpecError("a stream kernel returns nothing", span, "Push the value instead.")


def _given(name: str, value: Any) -> tuple[Variable, Thing] | None:
    """What is passed at run time. Anything else is compiled in."""
    if isinstance(value, float | np.floating):
        weak = not isinstance(value, np.floating)
        variable = Variable(name, Scalar(np.result_type(value).name), Role.ARGUMENT, weak=weak)
        return variable, unknown(Access(variable), weak)
    if isinstance(value, GivenArray):
        shape = tuple(map(affine, value.items.shape))
        scalar, last = Scalar(value.items.dtype.name), len(shape) - 1
        variable = Variable(name, scalar, Role.ARGUMENT, shape, last, value.weak)
        return variable, Array.whole(variable)
    return None


class _Statements(Statements):
    def _statement(self, node: ast.stmt) -> None:
        ends = (ast.Break, ast.Return, ast.Raise)
        match node:
            case ast.While(ast.Constant(test)) if test and not any(
                isinstance(each, ends) for each in ast.walk(node)
            ):
                raise SpecError(_ENDLESS, self.context.span(node), _REPEATED)
        super()._statement(node)

    def _call(self, node: ast.Call, name: str) -> Thing:
        method, frame = node.func, self.context.frame
        if isinstance(method, ast.Attribute) and isinstance(method.value, ast.Name):
            binding = frame.bindings.get(method.value.id)
            owner = binding.known if binding else None
            if isinstance(owner, Static) and isinstance(owner.value, _Port):
                return self._use(owner.value, method.attr, node)
        return super()._call(node, name)

    def _use(self, port: _Port, method: str, node: ast.Call) -> Thing:
        context, span = self.context, self.context.span(node)
        if node.keywords or _ARITY.get(method) != len(node.args):
            hint = "An input has pop() and peek(i), and an output has push(value)."
            raise SpecError(f"this is not something that the stream {port.name} can do", span, hint)
        if method == "push":
            port.pushed += (value := self.operand(node.args[0])).cases
            if port.variable:
                value = value if port.is_stated else wrapping.used(value)
                value = wrapping.converted(value, port.variable.type)
                item = to_numpy(value, port.variable.type, Route.STORE, span)
                context.emit(ir.push(port.variable, item.expr, span))
            return NONE
        assert port.variable
        offset = build.index(affine(0))
        if node.args:
            index = arrays.whole_number(self.thing(node.args[0]), "the place to peek at", span)
            offset = (
                build.cast(index.expr, Scalar.I64)
                if index.affine is None
                else build.index(index.affine)
            )
        item = unknown(ir.peek(port.variable, offset, span), weak=False)
        held = context.hold(item, f"{port.name}.item", context.site(node, "item"), span)
        if method == "pop":
            context.emit(ir.pop(port.variable, span))
        return held
