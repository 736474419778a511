"""Declares local arrays and pointers, and works out the contents that initialisers give."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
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
    shape[0] = len(initial.items) if is_open else shape[0]
    listed = list(_elements(deque(initial.items), shape, ()))
    shape[0] = listed[-1][0][0] + 1 if is_open and listed else shape[0]
    return tuple(shape), [(at, expressions.typed(each, symbol.type.scalar)) for at, each in listed]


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


def _elements(
    items: deque[c.Initialiser], shape: Sequence[int], position: tuple[int, ...]
) -> Iterator[tuple[tuple[int, ...], c.Expression]]:
    """Takes one array's worth of items. Inner braces may be left out."""
    if not shape:
        item = items.popleft()
        while isinstance(item, c.Braces) and item.items:
            item = item.items[0]
        if not isinstance(item, c.Braces):
            yield position, item
        return
    for at in range(shape[0]):
        if not items:
            return
        own = items
        if len(shape) > 1 and isinstance(first := items[0], c.Braces):
            own = deque(first.items)
            items.popleft()
        yield from _elements(own, shape[1:], (*position, at))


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
