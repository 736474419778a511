"""Compiles routines that are plain Python in the language of kernels, alone or within a script.

Annotations give the types, and a named tuple stands for its fields. Like a script, such a routine
is trusted: it runs as written, no subscript is checked or counts from the end, and integers wrap.
The tests run it as Python too, which does check. Its arrays have no lengths, and do not overlap.

A short loop over `lane` is one operation on vectors. A routine with the parameter `part` runs on
threads, once for each of so many `parts`, which together take about so many `cycles`.
"""

from __future__ import annotations

import functools
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from polyopt.base.machine import Machine
from polyopt.base.scalars import ArrayType, NumberType, Scalar
from polyopt.codegen import low
from polyopt.codegen.low import walk as low_walk
from polyopt.codegen.low.script import Array, Script, Value
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.codegen.lower.statements import Statements
from polyopt.frontend.python.capturing.capture import capture
from polyopt.frontend.python.capturing.forms import Form, Items, Leaf, fields_of
from polyopt.frontend.python.translate import translate
from polyopt.nest import ir, walk
from polyopt.nest.affine import affine
from polyopt.nest.analysis.reductions import as_reduction

Sink = Callable[[Value, Value], None]
# For an array, a type says that it is the script's parameter, with elements of that type.
Argument = Array | Sink | Scalar | Value | int
_Types = tuple[ArrayType | NumberType, ...]

_ANY_CPU = Machine("", "", "", 16, 16, False)  # LLVM cuts the vectors to size


def whole(routine: Callable[..., object]) -> low.Function:
    """Some of its arguments may be fixed, by name, with `functools.partial`."""
    script, fixed = Script(), functools.partial(routine)
    if "part" in parameters(fixed.func):
        with script.parallel(script.scalar("parts"), script.scalar("cycles")) as part:
            call(script, fixed.func, part=part, **fixed.keywords)
    else:
        call(script, fixed.func, **fixed.keywords)
    return script.function(fixed.func.__name__)


def call(
    script: Script, function: Callable[..., object], *first: Argument, **named: Argument
) -> Any:
    """Gives its value, or a tuple. An argument that is left out is the script's parameter."""
    kinds = parameters(function)
    given = dict(zip(kinds, first, strict=False)) | named
    values = [_argument(script, name, kind, given.get(name)) for name, kind in kinds.items()]
    nest = _translated(function, tuple(map(_type, kinds.values(), values)))
    return _Inlining(script, nest, values).run()


def parameters(function: Callable[..., object]) -> dict[str, Any]:
    """The annotation of each, with the fields of a named tuple in its place."""
    found: dict[str, Any] = {}
    for name, kind in annotations_of(function).items():
        found |= parameters(kind) if _is_named_tuple(kind) else {name: kind}
    return found


def annotations_of(function: Callable[..., object]) -> dict[str, Any]:
    hints = typing.get_type_hints(function, include_extras=True)
    return {name: kind for name, kind in hints.items() if name != "return"}


def _is_named_tuple(kind: object) -> bool:
    return isinstance(kind, type) and bool(fields_of(kind))


def _argument(script: Script, name: str, kind: Any, given: Argument | None) -> Array | Sink | Value:
    if kind in (int, bool):
        number = script.scalar(name) if given is None else given
        assert isinstance(number, Value | int)
        value = script.constant(int(number)) if isinstance(number, int) else number
        return value.cast(Scalar.BOOL if kind is bool else Scalar.I64)
    if given is None or isinstance(given, Scalar):
        return script.array(name, given or kind.__metadata__[0])
    assert not isinstance(given, int)
    return given


def _type(kind: Any, value: Array | Sink | Value) -> ArrayType | NumberType:
    if isinstance(value, Value):
        return NumberType(value.type.scalar, True)
    scalar = value.buffer.scalar if isinstance(value, Array) else kind.__metadata__[0]
    return ArrayType(scalar, 1, 0, scalar is not Scalar.U64)


@functools.cache
def _translated(function: Callable[..., object], types: _Types) -> ir.Nest:
    def forms(of: Callable[..., object]) -> Iterator[Form]:
        for name, kind in annotations_of(of).items():
            yield Items(kind, tuple(forms(kind))) if _is_named_tuple(kind) else Leaf(name)

    nest = translate(capture(function, tuple(forms(function))), types, is_rough=True)
    body = walk.rewrite_nodes(walk.map_expressions(nest.body, _unchecked), _in_lanes)
    lengths = {name for each in nest.arguments for n in each.shape for name in n.names()}
    assert lengths.isdisjoint(name for each in walk.expressions(body) for name in walk.names(each))
    return replace(nest, body=body)


def _unchecked(expr: ir.Expr) -> ir.Expr:
    expr = walk.map_operands(expr, _unchecked)
    if isinstance(expr, ir.Checked):
        return expr.value
    return replace(expr, strict=None) if isinstance(expr, ir.Apply) else expr


def _in_lanes(node: ir.Node) -> ir.Block:
    if isinstance(node, ir.Loop) and node.variable.partition(".")[0] == "lane":
        body = tuple(as_reduction(each, reassociate=False) or each for each in node.body)
        return (replace(node, body=body, mode=ir.Mode.VECTOR),)
    return (node,)


class _Inlining:
    """One copy of a nest, whose names all get a mark of their own."""

    def __init__(self, script: Script, nest: ir.Nest, values: list[Array | Sink | Value]) -> None:
        self._script, self._nest, self._values = script, nest, values
        self._mark = script.code.register(low.INDEX).name
        sizes = (each.name for each in nest.arguments if each.role is ir.Role.SIZE)
        self._sizes = {name: name + self._mark for name in sizes}
        self._variables = {each: self._own(each) for each in (*nest.arguments, *nest.variables)}

    def run(self) -> Any:
        nest, code, sinks = self._nest, self._script.code, {}
        for argument, value in zip(nest.arguments, self._values, strict=True):
            own = self._variables[argument]
            if isinstance(value, Value):
                code.add(low.Set(SCALAR.register(own), value.expr))
            elif isinstance(value, Array):
                self._variables[argument] = replace(own, name=value.buffer.name)
            else:
                sinks[own] = value
        body = walk.substitute(walk.with_variables(nest.body, self._variables), self._sizes)
        expressions = _AsWritten(code, False, nest.span, cpu=_ANY_CPU)
        statements = _Statements(expressions, _ANY_CPU, self._script, sinks)
        arrays = [self._variables[each] for each in nest.variables if each.shape]
        with code.block() as lowered:
            statements.scope(arrays, walk.rewrite_nodes(body, self._marked), SCALAR)
        code.add(*_polled(tuple(lowered)))
        return self._result(nest.returns)

    def _own(self, variable: ir.Variable) -> ir.Variable:
        shape = tuple(each.substitute(self._sizes) for each in variable.shape)
        role = ir.Role.SCRATCH if shape else ir.Role.LOCAL
        return ir.Variable(variable.name + self._mark, variable.type, role, shape)

    def _marked(self, node: ir.Node) -> ir.Block:
        if not isinstance(node, ir.Loop):
            return (node,)
        name = node.variable + self._mark
        body = walk.substitute(node.body, {node.variable: affine(name)})
        return (replace(node, variable=name, body=body),)

    def _result(self, returns: object) -> Any:
        match returns:
            case ir.Result((ir.Variable() as only,)):
                return Value(self._script, SCALAR.register(self._variables[only]))
            case tuple():
                return tuple(map(self._result, returns))
        assert returns is None
        return None


class _AsWritten(Expressions):
    """Any test may be what keeps a subscript in range."""

    def can_speculate(self, test: ir.Expr, governed: Iterable[ir.Expr]) -> bool:
        return not any(each.subscripts for expr in governed for each in walk.accesses(expr))

    def takes_both(self, choice: ir.If | ir.Select, lanes: Lanes) -> bool:
        return False


@dataclass(frozen=True)
class _Statements(Statements):
    script: Script
    sinks: Mapping[ir.Variable, Sink]

    def _assign(self, target: ir.Access, value: low.Expr, lanes: Lanes) -> None:
        if sink := self.sinks.get(target.variable):
            at = self.expressions.lower(target.subscripts[0], lanes)
            return sink(self.script.value(at), self.script.value(value))
        return super()._assign(target, value, lanes)

    def _poll(self) -> None:
        pass


def _polled(block: low.Block) -> low.Block:
    """Only a loop round two levels of others is taken to run for long."""

    def changed(statement: low.Stmt) -> low.Stmt:
        first = (low.Poll(),) * (_repeats(statement) and _depth((statement,)) > 2)
        return low_walk.map_blocks(statement, lambda body: first + _polled(body))

    return tuple(map(changed, block))


def _repeats(statement: low.Stmt) -> bool:
    is_loop = isinstance(statement, low.Loop) and low_walk.repeats(statement)
    return is_loop or isinstance(statement, low.For)


def _depth(block: low.Block) -> int:
    depths = (_repeats(s) + max(map(_depth, low_walk.blocks(s)), default=0) for s in block)
    return max(depths, default=0)
