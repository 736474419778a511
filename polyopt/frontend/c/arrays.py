"""Declares local arrays and pointers, and works out the contents that initialisers give."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.context import View
from polyopt.frontend.c.expressions import Expressions
from polyopt.frontend.c.interface import Array
from polyopt.frontend.c.values import Value, constant, integer
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Const, Loop, Role, Variable, extent_name

Contents = list[tuple[tuple[int, ...], Value]]

_LARGEST_TABLE = 1 << 20
_ASSIGNED_ONE_BY_ONE = 8


def argument(name: str, scalar: Scalar, rank: int) -> Variable:
    shape = tuple(af.affine(extent_name(name, axis)) for axis in range(rank))
    return Variable(name, scalar, Role.ARGUMENT, shape, rank - 1)


def declare_pointer(expressions: Expressions, symbol: c.Symbol, view: View, node: c.Node) -> None:
    """Makes the symbol another name for part of an array."""
    context, kind = expressions.context, symbol.type
    declared, actual = expressions.affine_extents(kind)[1:], view.extents[len(view.subscripts) :]
    if (kind.scalar, declared) != (view.variable.type, actual[1:]):
        hint = "Declare both with one element type, and the same extents after the first."
        raise SpecError(f"this array does not have the type of `{symbol.name}`", node.span, hint)
    subscripts = tuple(context.hold(each, symbol.name, node.span) for each in view.subscripts)
    offset = view.offset and context.hold(view.offset, symbol.name, node.span)
    context.slots[symbol] = replace(view, subscripts=subscripts, offset=offset)


def declare_array(
    expressions: Expressions, symbol: c.Symbol, initial: c.Initialiser | None
) -> None:
    context, kind, span = expressions.context, symbol.type, symbol.span
    extents = [expressions.extent(each) for each in kind.extents]
    contents: Contents = []
    if initial is not None:
        shape, contents = initialised(expressions, symbol, initial)
        extents = [constant(each, Scalar.I64) for each in shape]
        values = table(shape, contents, kind.scalar)
        if values is not None and context.tables is not None:
            if kind.is_const:
                context.slots[symbol] = add_table(expressions, symbol.name, values)
                return
            if len(contents) > _ASSIGNED_ONE_BY_ONE:
                source = add_table(expressions, f"{symbol.name}_initial", values)
                _fill(expressions, _allocate(expressions, symbol, extents), source, symbol)
                return
    view = _allocate(expressions, symbol, extents)
    if initial is not None and len(contents) < math.prod(shape):
        _fill(expressions, view, None, symbol)
        contents = [each for each in contents if each[1] != constant(0, kind.scalar)]
    for position, value in contents:
        with context.meter.visiting(span, is_statement=True):
            element = replace(view, subscripts=tuple(constant(at, Scalar.I64) for at in position))
            context.emit(expressions.access(element, span), value.expr, span)


def add_table(expressions: Expressions, name: str, values: Array) -> View:
    context = expressions.context
    assert context.tables is not None
    variable = argument(context.names.variable(name), Scalar(values.dtype.name), values.ndim)
    context.tables[variable] = values
    return View(variable, tuple(map(af.affine, values.shape)))


def initialised(
    expressions: Expressions, symbol: c.Symbol, initial: c.Initialiser
) -> tuple[tuple[int, ...], Contents]:
    """The array's shape, and the elements that its initialiser lists."""
    extents = expressions.affine_extents(symbol.type)
    shape = [each.constant if each and each.is_constant else 0 for each in extents]
    is_open = symbol.type.extents[0] is None
    if not isinstance(initial, c.Braces) or min(shape[is_open:], default=1) < 1:
        hint = "Give it constant extents and a list in braces, or fill it in a loop."
        raise SpecError(f"`{symbol.name}` cannot be initialised like this", initial.span, hint)
    shape[0] = _LARGEST_TABLE if is_open else shape[0]
    listed: dict[int, c.Expression] = {}
    end = _list(initial, shape, 0, listed)
    shape[0] = -(-end // math.prod(shape[1:])) if is_open else shape[0]
    sizes = [(math.prod(shape[axis + 1 :]), extent) for axis, extent in enumerate(shape)]
    meter, contents = expressions.context.meter, []
    for at, node in listed.items():
        position = tuple(at // size % extent for size, extent in sizes)
        # A table is data. What is not constant in it is counted later, when it is assigned.
        expressions.context.meter = copy.copy(meter)
        contents.append((position, expressions.typed(node, symbol.type.scalar)))
    expressions.context.meter = meter
    return tuple(shape), contents


def only_value(initial: c.Initialiser) -> c.Expression:
    """That of a scalar, which may be in braces."""
    match initial:
        case c.Braces([]):
            return c.Literal(0, Scalar.I32, span=initial.span)
        case c.Braces([inner]):
            return only_value(inner)
        case c.Braces() | c.Designated():
            raise SpecError("these are too many values for one number", initial.span, "Give one.")
    return initial


def table(shape: tuple[int, ...], contents: Contents, scalar: Scalar) -> Array | None:
    """The contents as an array, if they are constants."""
    if math.prod(shape) > _LARGEST_TABLE:
        return None
    values = np.zeros(shape, scalar.value)
    for position, value in contents:
        if not isinstance(value.expr, Const):
            return None
        values[position] = value.expr.value
    return values


def _list(
    braces: c.Braces, shape: Sequence[int], start: int, listed: dict[int, c.Expression]
) -> int:
    """Enters the values by their row-major positions, and gives the end of the last.

    Inner braces may be left out, and a later value replaces an earlier one.
    """
    sizes = [math.prod(shape[axis:]) for axis in range(1, len(shape) + 1)]
    at = end = 0
    for item in braces.items:
        depth = next(axis for axis, size in enumerate(sizes, 1) if at % size == 0)
        if isinstance(item, c.Designated):
            if len(item.position) > len(shape) or any(map(operator.ge, item.position, shape)):
                raise SpecError("this is outside the array", item.span, "Make the array larger.")
            at, depth = sum(map(operator.mul, item.position, sizes)), len(item.position)
            item = item.value
        if at >= shape[0] * sizes[0]:
            continue  # as a string's last zero may be; gcc only warns of any other
        if isinstance(item, c.Braces) and depth < len(shape):
            if at < end:
                for position in range(start + at, start + at + sizes[depth - 1]):
                    listed.pop(position, None)
            _list(item, shape[depth:], start + at, listed)
            at += sizes[depth - 1]
        else:
            listed[start + at] = only_value(item)
            at += 1
        end = max(end, at)
    return end


def _allocate(expressions: Expressions, symbol: c.Symbol, extents: Sequence[Value | None]) -> View:
    context = expressions.context
    shape = tuple(each.affine for each in extents if each and each.affine)
    length = extents[0] if len(extents) == 1 and not shape else None
    if symbol.type.is_jagged or (len(shape) < len(extents) and not length):
        raise SpecError(
            f"the extents of the local array `{symbol.name}` must be affine in the sizes",
            symbol.span,
            "Declare it with the largest extents that it needs, or pass it as an argument.",
        )
    name = context.names.variable(symbol.name)
    variable = Variable(name, symbol.type.scalar, Role.LOCAL, shape or (Affine(),))
    context.arrays.append(variable)
    if length:
        context.lengths[variable] = length, symbol.span
    view = context.slots[symbol] = View(variable, shape or (None,))
    return view


def _fill(expressions: Expressions, target: View, source: View | None, symbol: c.Symbol) -> None:
    """Copies an array, or else stores zeros."""
    context, span, variable = expressions.context, symbol.span, target.variable
    names = [context.names.variable(f"{symbol.name}.at") for _ in variable.shape]
    subscripts = tuple(integer(af.affine(name), Scalar.I64) for name in names)
    inside = (
        af.all_of(af.at_most(0, n), af.at_most(n, e - 1))
        for n, e in zip(names, variable.shape, strict=True)
    )
    with expressions.facts.assuming(af.all_of(*inside), *names):
        value = constant(0, variable.type).expr
        if source:
            value = expressions.access(replace(source, subscripts=subscripts), span)
        element = expressions.access(replace(target, subscripts=subscripts), span)
    block, _ = context.collect(lambda: context.emit(element, value, span))
    for name, extent in zip(names[::-1], variable.shape[::-1], strict=True):
        block = [Loop(name, Affine(), extent, 1, tuple(block), span)]
    context.block += block
