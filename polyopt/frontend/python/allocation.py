"""The local arrays that a function makes."""

from __future__ import annotations

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.python.arrays import whole_number
from polyopt.frontend.python.context import Context
from polyopt.frontend.python.conversions import Route, to_numpy
from polyopt.frontend.python.spots import Spot
from polyopt.frontend.python.things import Array, Thing, number, operand
from polyopt.frontend.python.values import hull
from polyopt.frontend.python.wrapping import converted
from polyopt.nest import affine as af
from polyopt.nest.affine import Affine
from polyopt.nest.ir import (
    Access,
    Assign,
    Checked,
    Expr,
    Loop,
    Role,
    Variable,
)


def allocate(spot: Spot, shape: Thing, scalar: Scalar, fill: Thing | None, name: str) -> Array:
    context, site, span = spot.context, spot.site, spot.span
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
    return Array.whole(variable, extents)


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
