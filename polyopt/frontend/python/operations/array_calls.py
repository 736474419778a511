"""Sends each call to its handler or its routine, and a function of numbers to each element."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyopt.base.errors import SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend.python.data import arrays, formulas, sizes
from polyopt.frontend.python.data.assignments import assign, require_same_kind
from polyopt.frontend.python.numbers import values
from polyopt.frontend.python.numbers.comparisons import compare
from polyopt.frontend.python.numbers.conversions import Route, to_numpy
from polyopt.frontend.python.numbers.values import Value, constant, truth
from polyopt.frontend.python.operations import library, shapes
from polyopt.frontend.python.operations.inlining import Caller
from polyopt.frontend.python.operations.library import Call
from polyopt.frontend.python.routines import builtin, intrinsics, table
from polyopt.frontend.python.routines.table import BUILTINS, ROUTINES, Routine
from polyopt.frontend.python.state.things import (
    NONE,
    ZERO,
    Array,
    Rule,
    Static,
    Thing,
    is_none,
    number,
)
from polyopt.nest.ir import Const

COMPARISONS = {
    Op.LT: np.less,
    Op.LE: np.less_equal,
    Op.GT: np.greater,
    Op.GE: np.greater_equal,
    Op.EQ: np.equal,
    Op.NE: np.not_equal,
}


@dataclass(frozen=True, eq=False)
class Method:
    function: object
    owner: Thing


def method(owner: Thing, name: str) -> Static | None:
    function = table.method(name)
    is_known = function in ROUTINES or function in _HANDLERS
    return Static(Method(function, owner), "a method") if is_known else None


def call(caller: Caller, site: Call) -> Thing:
    if isinstance(bound := site.function, Method):
        site = replace(site, function=bound.function, positional=(bound.owner, *site.positional))
    function = site.function if isinstance(site.function, Hashable) else None
    if isinstance(function, intrinsics.Intrinsic):
        return _evaluated(site) if function.function else _INTRINSICS[function](site)
    if function is np.where and len(site.positional) == 1:
        function = np.nonzero
    if function is round and _rounds_as_numpy(site):
        function = np.round
    if handler := _HANDLERS.get(function):
        return handler(site)
    if routine := ROUTINES.get(function):
        return _run(caller, site, routine)
    if function in (min, max) and (items := _tuples_among(site)):
        return caller.run_plainly(builtin.best_tuple, items, constant(function is max))
    if function in BUILTINS and _is_of_sequence(site):
        _require_arguments(site, BUILTINS[function])
        return caller.run_plainly(BUILTINS[function], *site.positional, **site.keywords)
    is_numpys = isinstance(function, type) and issubclass(function, np.generic)
    if isinstance(function, np.ufunc) or is_numpys or function in (abs, pow):
        return _for_each(site, library.call)
    return library.call(site)


def _rounds_as_numpy(site: Call) -> bool:
    """Python's own floats are rounded in decimal."""
    first, *digits = site.positional or [NONE]
    return isinstance(first, Value) and bool(digits) and not any(c.weak for c in first.cases)


def _tuples_among(site: Call) -> tuple[Thing, ...]:
    """What `min` or `max` chooses from, if those are all tuples."""
    items = site.positional[0] if len(site.positional) == 1 else site.positional
    if site.keywords or not isinstance(items, tuple):
        return ()
    return items if all(isinstance(each, tuple) for each in items) else ()


def _is_of_sequence(site: Call) -> bool:
    if site.function in (min, max):
        return len(site.positional) == 1 and formulas.is_array(site.positional[0])
    return True


def _run(caller: Caller, site: Call, routine: Routine) -> Thing:
    """A tuple or a list stands for an array, unless the parameter is one for several."""
    _require_arguments(site, routine)

    def given(name: str, thing: Thing) -> Thing:
        spot = site.spot.part(name)
        if name in ("arrays", "tup") and isinstance(thing, tuple):
            return shapes.as_arrays(spot, thing)
        return thing if name == "axis" else shapes.as_arrays(spot, [thing])[0]

    positional = map(given, inspect.signature(routine).parameters, site.positional)
    return caller.run(routine, *positional, **{k: given(k, v) for k, v in site.keywords.items()})


def _require_arguments(site: Call, routine: Routine) -> None:
    signature = inspect.signature(routine)
    try:
        signature.bind(*site.positional, **site.keywords)
    except TypeError:
        hint = f"It takes {', '.join(signature.parameters)}."
        raise SpecError(
            f"these arguments of {site.name} are not supported", site.span, hint
        ) from None


def _for_each(site: Call, scalar_call: Callable[[Call], Thing]) -> Thing:
    """A ufunc, whose result may go `out` to an array."""
    given, keywords = site.positional, dict(site.keywords)
    count = site.function.nin if isinstance(site.function, np.ufunc) else len(given)
    out = given[count] if len(given) == count + 1 else keywords.pop("out", NONE)
    operands = shapes.as_arrays(site.spot, given[:count])

    def compute(*numbers: Value) -> Value:
        return number(scalar_call(replace(site, positional=numbers, keywords=keywords)), site.span)

    if len(given) > count + 1 or (is_none(out) and not any(map(formulas.is_array, operands))):
        return scalar_call(site)
    result = formulas.elementwise(site.spot, compute, operands)
    if is_none(out):
        return result
    if not isinstance(out, Array):
        raise SpecError("`out` must be an array", site.span, "Assign the result instead.")
    require_same_kind(site.spot, result, out.scalar)
    assign(site.spot.part("out"), out, result)
    return out


def _comparison(op: Op) -> Callable[[Call], Thing]:
    def compared(site: Call) -> Thing:
        left, right = site.numbers(2)
        test = compare(op, left, right, site.span)
        return to_numpy(test, Scalar.BOOL, Route.CALL, site.span)

    return lambda site: _for_each(site, compared)


def _where(site: Call) -> Thing:
    test, *sides = shapes.as_arrays(site.spot, site.arguments("condition", "x", "y"))
    scalar = shapes.common_type(tuple(sides), site.spot)

    def chosen(test: Value, *sides: Value) -> Value:
        then, otherwise = (to_numpy(_typed(each), scalar, Route.CALL, site.span) for each in sides)
        return values.select(truth(test), then, otherwise, site.span)

    return formulas.elementwise(site.spot, chosen, [test, *sides])


def _typed(value: Value) -> Value:
    """As an array of it would be, which then wraps round where a Python int would raise."""
    is_plain = len(value.cases) == 1
    return replace(value, cases=(replace(value.cases[0], weak=False),)) if is_plain else value


def _result_type(site: Call) -> Thing:
    return Static(np.dtype(shapes.common_type(site.positional, site.spot).value))


def _evaluated(site: Call) -> Thing:
    def plain(thing: Thing) -> object:
        if isinstance(thing, Value) and isinstance(thing.expr, Const):
            return thing.expr.value
        is_none = isinstance(thing, Static) and thing.value is None
        return None if is_none else np.dtype(arrays.scalar_type(thing, site.span).value)

    assert isinstance(site.function, intrinsics.Intrinsic) and site.function.function
    result = site.function.function(*map(plain, site.positional))
    return constant(result) if isinstance(result, np.generic) else Static(result)


def _constants(things: tuple[Thing, ...]) -> list[Any]:
    return [each.value for each in things if isinstance(each, Static)]


def _require(site: Call) -> Thing:
    test = sizes.expected(truth(number(site.positional[0], site.span)))
    site.spot.require(test, *_constants(site.positional))
    return NONE


def _refuse(site: Call) -> Thing:
    message, hint = _constants(site.positional)
    raise SpecError(message, site.span, hint)


def _stored(site: Call) -> Thing:
    array = shapes.array_of(site, site.positional[0])
    return array if isinstance(array, Array) else formulas.stored(site.spot, array, "work")


def _is_table(site: Call) -> Thing:
    [thing] = site.positional
    return constant(formulas.is_numpys(thing) and len(shapes.array_of(site, thing).shape) > 1)


def _generated(site: Call) -> Thing:
    count = sizes.as_int(
        arrays.whole_number(site.positional[0], "a length", site.span), site.context
    )
    length = site.spot.size(sizes.capped(count, ZERO, Op.MAX), "length")

    def at(places: Sequence[Value]) -> Value:
        return to_numpy(places[0], Scalar.I64, Route.CALL, site.span)

    return formulas.by_rule(site.spot, Rule((sizes.as_length(length),), at), Scalar.I64)


def _snapshot(site: Call) -> Thing:
    return shapes.snapshot(site.spot, *(shapes.array_of(site, each) for each in site.positional))


_INTRINSICS: dict[object, Callable[[Call], Thing]] = {
    intrinsics.require: _require,
    intrinsics.refuse: _refuse,
    intrinsics.stored: _stored,
    intrinsics.is_stored: lambda site: constant(isinstance(site.positional[0], Array)),
    intrinsics.is_table: _is_table,
    intrinsics.generated: _generated,
    intrinsics.snapshot: _snapshot,
}
_HANDLERS: dict[object, Callable[[Call], Thing]] = {
    **shapes.HANDLERS,
    **{function: _comparison(op) for op, function in COMPARISONS.items()},
    np.where: _where,
    np.result_type: _result_type,
}
