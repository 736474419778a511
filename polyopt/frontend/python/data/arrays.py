"""Arrays: their integer subscripts, elements and attributes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from polyopt.base.errors import Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Holder, Scalar
from polyopt.frontend import build
from polyopt.frontend.python.data import sizes
from polyopt.frontend.python.numbers.arithmetic import apply
from polyopt.frontend.python.numbers.cases import anything
from polyopt.frontend.python.numbers.conversions import (
    Route,
    to_numpy,
    to_python_float,
    to_python_int,
)
from polyopt.frontend.python.numbers.values import Value, constant, unknown
from polyopt.frontend.python.numbers.wrapping import converted
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.refusals import unknown_attribute
from polyopt.frontend.python.state.things import (
    BUFFER_SLICE,
    ONE,
    ZERO,
    Array,
    Axis,
    Formula,
    Rule,
    Shape,
    Static,
    Thing,
    is_letter,
    number,
    operand,
    reject_none,
)
from polyopt.nest import affine as af
from polyopt.nest.ir import (
    Access,
    Assign,
    Role,
    Variable,
    type_of,
)


def whole_number(thing: Thing, purpose: str, span: Span) -> Value:
    reject_none([thing], span)
    value = number(thing, span)
    if any(not case.scalar.is_integer for case in value.cases):
        hint = "Convert it with int()" + (", or divide with //." if value.has_float else ".")
        raise SpecError(f"{purpose} must be an integer, not {value.type_names}", span, hint)
    return value


def subscript(context: Context, array: Array, index: Thing, span: Span, axis: int = 0) -> Array:
    """The array without an axis, at a place that may be out of range or count from the end."""
    own, place = array.axes[axis], sizes.as_int(whole_number(index, "a subscript", span), context)
    is_last = (sizes.known(place) or 0) < 0 and own.length.affine is not None
    back = sizes.plus(own.length, place) if is_last else place
    if own.is_whole:
        if is_last and sizes.known(place) != -1:  # it must not count from the end twice
            back = sizes.choose(sizes.expected(sizes.at_most(ZERO, back)), back, place)
        return fixed(array, axis, back)
    tested = sizes.position(place, own.length, span)
    general = fixed(array, axis, tested)
    if own.along is None:  # nothing would evaluate the test
        first = sizes.plus(general.origin[0], sizes.untested(Op.MIN, tested, ZERO))
        return replace(general, origin=(first, *general.origin[1:]))
    usual = fixed(array, axis, back).origin[own.along]
    if usual.affine is None or back.affine is None or own.length.affine is None:
        return general
    is_inside = af.all_of(
        af.at_most(0, back.affine), af.at_most(back.affine + 1, own.length.affine)
    )
    origin = list(general.origin)
    chosen = build.select(build.holds(af.expect(is_inside)), usual.expr, origin[own.along].expr)
    origin[own.along] = usual if is_inside == af.TRUE else Value(chosen, origin[own.along].cases)
    return replace(general, origin=tuple(origin))


def too_many_subscripts(array: Array, span: Span) -> SpecError:
    rank = len(array.axes)
    axes = f"{rank} axes" if rank > 1 else "1 axis"
    what = array.variable.name if array.is_whole else f"this view of {array.variable.name}"
    message = f"too many subscripts: {what} has {axes}"
    return SpecError(message, span, "Give it one subscript for each axis.")


def fixed(array: Array, axis: int, place: Value) -> Array:
    """The array without an axis, at a place that is known to be on it."""
    return replace(moved(array, axis, place), axes=array.axes[:axis] + array.axes[axis + 1 :])


def moved(array: Array, axis: int, place: Value) -> Array:
    own, origin = array.axes[axis], list(array.origin)
    if own.along is not None:
        origin[own.along] = sizes.plus(origin[own.along], sizes.times(own.step, place))
    return replace(array, origin=tuple(origin))


def located(array: Array, places: Sequence[Value]) -> Array:
    """The part at these places on its first axes."""
    return functools.reduce(lambda part, place: fixed(part, 0, place), places, array)


def access(array: Array, span: Span) -> Access:
    return Access(array.variable, tuple(each.expr for each in array.origin), span)


def load(array: Array, span: Span) -> Thing:
    """The element, once there is a subscript for each axis."""
    if array.axes:
        return array
    if array.items:
        return array.items.load(array, span)
    element = unknown(access(array, span), weak=False)
    if array.holder is Holder.STR:
        return as_letter(to_python_int(element, span))
    return as_pythons(element, span) if array.variable.weak else element


def as_pythons(element: Value, span: Span) -> Value:
    if type_of(element.expr) is Scalar.BOOL:
        return unknown(element.expr, weak=True)
    return to_python_float(element) if element.has_float else to_python_int(element, span)


def as_letter(code: Value) -> Value:
    return Value(code.expr, tuple(replace(case, is_letter=True) for case in code.cases))


def store(context: Context, array: Array, thing: Thing, target: Span, span: Span) -> None:
    """Assigns one element."""
    variable = array.variable
    require_writable(context, array, target)
    if array.items:
        return array.items.store(array, thing, target)
    if array.holder is Holder.EMPTY:  # the subscript is out of range
        thing = ZERO
    elif array.holder is not Holder.ARRAY:
        _require_like_items(variable, operand(thing, span), span)
    route = Route.BUFFER if variable.weak else Route.STORE
    value = to_numpy(converted(operand(thing, span), variable.type), variable.type, route, span)
    return context.emit(Assign(access(array, target), value.expr, span))


def _require_like_items(variable: Variable, value: Value, span: Span) -> None:
    """A list keeps one type, but may take a narrower number, as 0.0 stands for 0."""
    own = variable.type
    for case in value.cases:
        is_narrower = own is Scalar.F64 or (own is Scalar.I64 and not case.is_float)
        fits = is_narrower if variable.weak else case.weak and case.fits(own)
        if case.scalar is not own and not fits:
            name = anything(own, variable.weak).name
            message = f"{variable.name} is a list of {name}, and cannot also hold {case.name}"
            hint = f"Convert the value with {name}(), or pass a list of {case.name}."
            raise SpecError(message, span, hint)


def require_writable(context: Context, array: Array, span: Span) -> None:
    if array.holder is Holder.STR:
        raise SpecError("a string cannot be changed", span, "Pass a bytearray, or a list of codes.")
    name, reason = array.variable.name, array.read_only
    if name in context.frozen or (context.loops and ("frozen", name) in context.facts.marks):
        reason = "A reshaped form of it, which may share its memory, has a name: .copy() that."
        reason = BUFFER_SLICE if array.is_buffer else reason
    if reason is not None:
        raise SpecError(f"{name} cannot be written here", span, reason)


def reject_text(array: Array, span: Span) -> None:
    if array.holder is Holder.STR:
        hint = "For the code of a character, use ord."
        raise SpecError("an array is needed here, not a string", span, hint)


def element(array: Array | Formula, places: Sequence[Value], span: Span) -> Value:
    """At places that are known to be in range, and as NumPy would have it."""
    if isinstance(array, Array):
        reject_text(array, span)
        if array.items:
            raise SpecError("an array is needed here, not a list", span, "Use np.array.")
        return unknown(access(located(array, places), span), weak=False)
    return array.compute([stretched(each, array.shape, places, span) for each in array.operands])


def stretched(
    array: Array | Rule | Formula, shape: Shape, places: Sequence[Value], span: Span
) -> Value:
    """The element that lies at these places once it has been broadcast to the shape."""
    if isinstance(array, Formula):
        return element(replace(array, shape=shape), places, span)
    skipped = len(places) - len(array.shape)
    own = list(map(sizes.stretched, places[skipped:], array.shape, shape[skipped:]))
    return array.at(own) if isinstance(array, Rule) else element(array, own, span)


def viewed(array: Array | Formula, change: Callable[[Array], Array], span: Span) -> Thing:
    """A view of it, or its element. Formulas have views as arrays do."""
    if isinstance(array, Array):
        return load(change(array), span)
    axes = tuple(Axis(length, at) for at, length in enumerate(array.shape))
    view = change(Array(Variable("formula", array.scalar, Role.LOCAL), (ZERO,) * len(axes), axes))
    rule = Rule(view.shape, lambda at: element(array, located(view, at).origin, span), array.reads)
    if not view.axes:
        return rule.at(())
    return replace(array, shape=view.shape, operands=(rule,), compute=operator.itemgetter(0))


def length(array: Array | Formula) -> Value:
    return array.shape[0]


def item(array: Array | Formula, place: Value, span: Span) -> Thing:
    """What a loop over it gives, at a place that is known to be in range."""
    return viewed(array, lambda whole: fixed(whole, 0, place), span)


def attribute(owner: Thing, name: str, span: Span) -> Thing:
    """Of an array, or of a number, which is like one of no axes."""
    array = owner if isinstance(owner, Array | Formula) else None
    shape = array.shape if array else ()
    scalars = {array.scalar} if array else {each.scalar for each in number(owner, span).cases}
    match name:
        case "shape":
            return shape
        case "ndim":
            return constant(len(shape))
        case "dtype" if len(scalars) == 1:
            return Static(np.dtype(scalars.pop().value))
        case "size":
            return functools.reduce(lambda a, b: apply(Op.MUL, (a, b), span), shape or [ONE])
        case "itemsize" if array:
            return constant(array.scalar.size)
        case "real":
            return owner
        case "T" if array:
            return viewed(array, lambda whole: replace(whole, axes=whole.axes[::-1]), span)
    raise unknown_attribute(name, span)


def scalar_type(thing: Thing, span: Span) -> Scalar:
    """The type that a `dtype` argument names."""
    if isinstance(thing, Value) and is_letter(thing) and (code := sizes.known(thing) or 0) > 0:
        thing = Static(chr(code))
    if isinstance(thing, Static) and isinstance(thing.value, str | type | np.dtype):
        try:
            dtype = np.dtype(thing.value)
            if dtype.isnative:
                return Scalar(dtype.name)
        except (TypeError, ValueError, SyntaxError):
            pass
    hint = "Use bool, an integer type of up to 64 bits, np.float32 or np.float64."
    raise SpecError("this is not a supported dtype", span, hint)
