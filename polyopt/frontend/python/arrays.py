"""Arrays: their subscripts, elements and attributes, and the local ones that a function makes."""

from __future__ import annotations

import ast
import functools
from dataclasses import replace

import numpy as np

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.build import cast
from polyopt.frontend.python.arithmetic import apply
from polyopt.frontend.python.context import Context
from polyopt.frontend.python.conversions import Route, to_numpy, to_python_float, to_python_int
from polyopt.frontend.python.refusals import unknown_attribute
from polyopt.frontend.python.things import Array, Static, Thing, number, operand
from polyopt.frontend.python.values import Value, constant, hull, integer, unknown
from polyopt.frontend.python.wrapping import converted
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine
from polyopt.nest.ir import (
    SIZE_LIMIT,
    Access,
    Assign,
    Checked,
    Expr,
    Loop,
    Role,
    Variable,
)


def whole_number(thing: Thing, purpose: str, span: Span) -> Value:
    value = number(thing, span)
    if any(not case.scalar.is_integer for case in value.cases):
        hint = "Convert it with int()" + (", or divide with //." if value.has_float else ".")
        raise SpecError(f"{purpose} must be an integer, not {value.type_names}", span, hint)
    return value


def subscript(context: Context, array: Array, index: Thing, span: Span) -> Array:
    """The array with one more subscript."""
    if not array.extents:
        rank = len(array.variable.shape)
        axes = f"{rank} axes" if rank > 1 else "1 axis"
        message = f"too many subscripts: {array.variable.name} has {axes}"
        raise SpecError(message, span, "Give it one subscript for each axis.")
    value = whole_number(index, "a subscript", span)
    if value.affine is None:
        expr = cast(value.expr, Scalar.I64)
    elif value.affine.is_constant and value.affine.constant < 0:
        expr = build.index(array.extents[0] + value.affine)
    else:
        expr = build.index(context.as_size(value.affine))
    return replace(array, extents=array.extents[1:], subscripts=(*array.subscripts, expr))


def load(array: Array, span: Span) -> Thing:
    """The element, once there is a subscript for each axis."""
    if array.extents:
        return array
    variable = array.variable
    element = unknown(Access(variable, array.subscripts, span), weak=False)
    if not variable.weak:
        return element
    if variable.type is Scalar.BOOL:
        return unknown(element.expr, weak=True)
    return to_python_float(element) if variable.type.is_float else to_python_int(element, span)


def store(context: Context, array: Array, thing: Thing, target: Span, span: Span) -> None:
    variable = array.variable
    if array.read_only is not None:
        raise SpecError(f"{variable.name} cannot be written here", target, array.read_only)
    if array.extents:
        message = "only single elements can be assigned"
        raise SpecError(message, target, "Write a loop over the remaining axes.")
    route = Route.BUFFER if variable.weak else Route.STORE
    value = to_numpy(converted(operand(thing, span), variable.type), variable.type, route, span)
    context.emit(Assign(Access(variable, array.subscripts, target), value.expr, span))


def extent(size: Affine) -> Value:
    return integer(size, 0, SIZE_LIMIT)


def attribute(array: Array, name: str, span: Span) -> Thing:
    shape = tuple(map(extent, array.extents))
    match name:
        case "shape":
            return shape
        case "ndim":
            return constant(len(shape))
        case "dtype":
            return Static(np.dtype(array.variable.type.value))
        case "size":
            return functools.reduce(lambda a, b: apply(Op.MUL, (a, b), span), shape)
    raise unknown_attribute(name, span)


def scalar_type(thing: Thing, span: Span) -> Scalar:
    """The type that a `dtype` argument names."""
    if isinstance(thing, Static) and isinstance(thing.value, str | type | np.dtype):
        try:
            dtype = np.dtype(thing.value)
            if dtype.isnative:
                return Scalar(dtype.name)
        except (TypeError, ValueError, SyntaxError):
            pass
    hint = "Use bool, an integer type of up to 64 bits, np.float32 or np.float64."
    raise SpecError("this is not a supported dtype", span, hint)


def allocate(
    context: Context, node: ast.Call, shape: Thing, scalar: Scalar, fill: Thing | None, name: str
) -> Array:
    span, site = context.span(node), context.site(node)
    sizes = [
        _size(context, each, span) for each in (shape if isinstance(shape, tuple) else [shape])
    ]
    if not sizes:
        raise SpecError("an array needs at least one axis", span, "Use a scalar variable.")
    extents = tuple(size for size, _ in sizes)
    for size, negative in dict.fromkeys(sizes):
        if negative:
            fault = Fault(ValueError, "negative dimensions are not allowed", span)
            checked = Checked(build.index(size), 0, Scalar.I64.highest, fault)
            template = Variable(f"{name}.size", Scalar.I64, Role.LOCAL)
            target = context.webs.declare((site, size), template)
            context.emit(Assign(Access(target), checked, span))
    # Room is found before the body runs, even for an array that it never gets as far as making.
    room = tuple(af.maximum(size, 0) if negative else size for size, negative in sizes)
    key = (site, room, scalar)
    role = Role.RESULT if (*key, "returned") in context.facts.marks else Role.LOCAL
    template = Variable(name, scalar, role, room, made_in=tuple(context.loops))
    variable = context.webs.declare(key, template)
    if fill is not None:
        value = to_numpy(converted(operand(fill, span), scalar), scalar, Route.FILL, span)
        held = context.hold(value, f"{name}.fill", (site, "fill"), span)
        _fill(context, variable, extents, number(held, span).expr, span)
    return Array(variable, extents)


def mark_returned(context: Context, variable: Variable) -> None:
    for key, known in context.webs.variables.items():
        if known == variable and isinstance(key, tuple):
            context.facts.mark((*key, "returned"))


def _size(context: Context, thing: Thing, span: Span) -> tuple[Affine, bool]:
    """One size of a shape, and whether it may be negative."""
    value = whole_number(thing, "a size", span)
    if not value.cases:
        return af.affine(0), False
    if value.affine is None or not value.affine.names().isdisjoint(context.loops):
        raise SpecError(
            "the shape of a local array must be affine in the sizes of the arguments",
            span,
            "Allocate the largest shape that is needed, or pass the array as an argument.",
        )
    return context.as_size(value.affine), value.may_wrap or hull(value.cases)[0] < 0


def _fill(
    context: Context, variable: Variable, extents: tuple[Affine, ...], value: Expr, span: Span
) -> None:
    counters: list[str] = []
    for axis in range(len(extents)):
        counters.append(context.names.loop(f"i{axis}", [*context.loops, *counters]))
    subscripts = tuple(build.index(af.affine(counter)) for counter in counters)
    body, _ = context.collect(
        lambda: context.emit(Assign(Access(variable, subscripts, span), value, span))
    )
    for counter, size in zip(counters[::-1], extents[::-1], strict=True):
        body = [Loop(counter, af.affine(0), size, 1, tuple(body), span)]
    context.block += body
