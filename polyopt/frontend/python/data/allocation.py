"""The local arrays that a function makes.

A shape that is affine in the sizes is allocated once, at entry. One that is affine in the loops'
variables too is a view, of what `with_bounded_rooms` finds for it. Any other is resized as it runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from polyopt.base.errors import Fault, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.python.data import arrays, sizes
from polyopt.frontend.python.numbers.conversions import Route, to_numpy
from polyopt.frontend.python.numbers.values import Value, hull, integer, limited, unknown
from polyopt.frontend.python.numbers.wrapping import converted
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import ZERO, Array, Axis, Shape, Thing, operand
from polyopt.nest import affine as af
from polyopt.nest.ir import SIZE_LIMIT, Access, Assign, Checked, Expr, Resize, Role, Variable

# Gives the arrays that always have a variable's shape, itself among them.
Fellows = Callable[[Variable], Iterable[Variable]]

_NEGATIVE = "negative dimensions are not allowed"


def allocate(spot: Spot, shape: Thing, scalar: Scalar, fill: Thing | None, name: str) -> Array:
    span, given = spot.span, shape if isinstance(shape, tuple) else (shape,)
    if not given:
        raise SpecError("an array needs at least one axis", span, "Use a scalar variable.")
    array = make(spot, [arrays.whole_number(each, "a size", span) for each in given], scalar, name)
    if fill is not None:
        value = to_numpy(converted(operand(fill, span), scalar), scalar, Route.FILL, span)
        held = spot.hold(value, f"{name}.fill").expr

        def store(places: Sequence[Value]) -> None:
            spot.context.emit(
                Assign(arrays.access(arrays.located(array, places), span), held, span)
            )

        spot.part("fill").each(array.shape, store)
    return array


def make(
    spot: Spot,
    shape: Sequence[Value],
    scalar: Scalar,
    name: str,
    *,
    weak: bool = False,
    fellows: Fellows = lambda own: [own],
    grows: bool = False,
) -> Array:
    """An array of undefined elements. Its lengths are integers, which may be negative."""
    context = spot.context
    wanted = [sizes.as_int(each, context) if each.cases else ZERO for each in shape]
    template = Variable(name, scalar, Role.LOCAL, weak=weak, made_in=tuple(context.loops))
    lengths = [each.affine for each in wanted if each.affine is not None]
    if grows or len(lengths) < len(wanted) or context.lifetimes.must_resize(spot.site):
        return _resized(spot, wanted, template, fellows, grows)
    doubtful = [each.affine for each in wanted if hull(each.cases)[0] < 0]
    for length in dict.fromkeys(filter(None, doubtful)):
        fault = Fault(ValueError, _NEGATIVE, spot.span)
        checked = Checked(build.index(length), 0, Scalar.I64.highest, fault)
        sink = context.webs.declare(
            (spot.site, length), Variable(f"{name}.size", Scalar.I64, Role.LOCAL)
        )
        context.emit(Assign(Access(sink), checked, spot.span))
    # Room is found before the body runs, even for an array that it never gets as far as making.
    room = tuple(af.maximum(each, 0) if each in doubtful else each for each in lengths)
    variable = context.lifetimes.declare(spot.site, replace(template, shape=room))
    is_fixed = [each.names().isdisjoint(context.loops) for each in lengths]
    if not all(is_fixed):
        resize(spot, fellows(variable), tuple(map(build.index, room)), keeps=False)
    whole = Array.whole(variable, lengths)
    axes = (replace(each, is_whole=own) for each, own in zip(whole.axes, is_fixed, strict=True))
    return replace(whole, axes=tuple(axes))


def resize(spot: Spot, variables: Iterable[Variable], shape: tuple[Expr, ...], keeps: bool) -> None:
    spot.context.block += (Resize(Access(v, shape, spot.span), keeps, spot.span) for v in variables)


def _resized(
    spot: Spot, wanted: Sequence[Value], template: Variable, fellows: Fellows, grows: bool
) -> Array:
    context, span = spot.context, spot.span
    template = replace(template, shape=(af.affine(0),) * len(wanted), resized=True)
    variable = context.lifetimes.declare(spot.site, template)
    faults = (
        Fault(ValueError, _NEGATIVE, span),
        Fault(MemoryError, "cannot allocate {} items", span),
    )
    lengths, held = [], _extent_scalars(context, variable)
    for value, scalar in zip(wanted, held, strict=True):
        low, high = hull(value.cases)
        expr = limited(value.expr, (low, 0), (0, int(Scalar.I64.highest)), faults[0])
        expr = limited(expr, (0, high), (0, SIZE_LIMIT - 1), faults[1])
        context.emit(Assign(scalar, expr, span))
        if not grows:
            context.counters.add(scalar.variable)
        lengths.append(sizes.as_length(value if value.affine else Value(scalar, value.cases)))
    resize(spot, fellows(variable), tuple(held), keeps=False)
    axes = tuple(Axis(length, at, is_whole=True) for at, length in enumerate(lengths))
    return Array(variable, (ZERO,) * len(axes), axes)


def _extent_scalars(context: Context, variable: Variable) -> list[Access]:
    template = Variable(f"{variable.name}.length", Scalar.I64, Role.LOCAL)
    keys = (("extent", variable.name, axis) for axis in range(len(variable.shape)))
    return [Access(context.webs.declare(key, template)) for key in keys]


def extents(context: Context, variable: Variable) -> Shape:
    """As they are now. One in a loop's variable is only a bound."""
    if variable.resized:
        held = _extent_scalars(context, variable)
        return tuple(sizes.as_length(unknown(each, weak=True)) for each in held)
    is_own = [not any(map(context.names.is_loop, each.names())) for each in variable.shape]
    known = zip(variable.shape, is_own, strict=True)
    return tuple(integer(n if own else af.affine(SIZE_LIMIT), 0, SIZE_LIMIT) for n, own in known)
