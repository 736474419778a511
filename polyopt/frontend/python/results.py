"""What the `return` statements of a kernel give: the variables for it, and how they are boxed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend.python.capturing.forms import named_key
from polyopt.frontend.python.data import allocation, arrays, lists, pieces, sizes
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.values import TAG, Value, split
from polyopt.frontend.python.state.bindings import Site
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    ZERO,
    Array,
    Formula,
    Static,
    Thing,
    describe,
    is_letter,
)
from polyopt.nest import ir
from polyopt.nest.ir import (
    Access,
    Assign,
    Const,
    Expr,
    Listing,
    Result,
    Role,
    Variable,
    View,
    type_of,
)

# Stores an expression as a result, given a name for it and whether it is a Python number.
Keep = Callable[[Expr, str, bool], Variable]

_SEVERAL = "several results"


class Returns:
    """Statements that return the same types share their variables, and then need no selector."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._choices: list[ir.Returns] = []

    def add(self, thing: Thing, site: Site, span: Span) -> None:
        found = self._returned(thing, (), site, span)
        if found not in self._choices:
            self._choices.append(found)
        if len(self._choices) > 1:
            self._context.facts.mark(_SEVERAL)
        if _SEVERAL in self._context.facts.marks:
            number = Const(self._choices.index(found), Scalar.I32)
            self._context.emit(Assign(Access(self._selector()), number, span))

    def finish(self) -> ir.Returns:
        if len(self._choices) > 1:
            return Result(tuple(self._choices), self._selector())
        return self._choices[0] if self._choices else None

    def _selector(self) -> Variable:
        template = Variable("result.which", Scalar.I32, Role.RESULT)
        return self._context.webs.declare(_SEVERAL, template)

    def _returned(self, thing: Thing, place: Hashable, site: Site, span: Span) -> ir.Returns:
        match thing:
            case Static(None):
                return None
            case Value() if not is_letter(thing):
                return _number(self._context, thing, self._keeper(place, span), span)
            case tuple():
                parts = enumerate(thing)
                items = tuple(self._returned(each, (place, n), site, span) for n, each in parts)
                return Result((items,), named=key) if (key := named_key(type(thing))) else items
            case Array(read_only=pieces.COPIED):
                raise SpecError(
                    "this list, or an item of it, cannot be returned", span, pieces.COPIED
                )
            case Formula():
                held = self._context.hold(thing, "result", (site, place), span)
                if isinstance(held, Array):
                    return self._array(held, (site, place), span)
            case Array() if lists.is_list(thing) and (thing.items or not thing.is_whole):
                lists.require_no_tuple(thing, "returned", span)
                return self._list(lists.current(self._context, thing), (site, place), span)
            case Array():
                return self._array(thing, (site, place), span)
        hint = "Return numbers, arrays, lists, None, and tuples of those."
        raise SpecError(f"{describe(thing)} cannot be returned", span, hint)

    def _keeper(self, place: Hashable, span: Span) -> Keep:
        def keep(expr: Expr, name: str, weak: bool) -> Variable:
            template = Variable(name, type_of(expr), Role.RESULT, weak=weak)
            variable = self._context.webs.declare(("result", place, template), template)
            self._context.emit(Assign(Access(variable, (), span), expr, span))
            return variable

        return keep

    def _list(self, array: Array, place: Hashable, span: Span) -> Listing:
        """Each number of an item goes where a result of its own would, but in an array."""
        context, spot = self._context, Spot(self._context, place, span)
        first = arrays.load(arrays.located(array, [ZERO] * len(array.axes)), span)
        if array.is_whole and isinstance(first, Value) and _is_plainly_pythons(first):
            return Listing(Result((array.variable,)))
        outset, columns, items = lists.Outset(context), dict[Hashable, Array](), list[ir.Returns]()

        def item(thing: Thing, field: Hashable, at: Sequence[Value]) -> ir.Returns:
            def keep(expr: Expr, name: str, weak: bool) -> Variable:
                if (key := (field, name, type_of(expr), weak)) not in columns:
                    with outset.returning():
                        own = spot.part(key)
                        columns[key] = allocation.make(own, array.shape, key[2], name, weak=weak)
                target = arrays.access(arrays.located(columns[key], at), span)
                context.emit(Assign(target, expr, span))
                return target.variable

            if type(thing) is tuple:
                return tuple(item(each, (field, n), at) for n, each in enumerate(thing))
            if not isinstance(thing, Value) or is_letter(thing):
                message = f"a list that holds {describe(thing)} cannot be returned"
                raise SpecError(message, span, "Give it numbers, or plain tuples of numbers.")
            return _number(context, thing, keep, span)

        def turn(at: Sequence[Value]) -> None:
            items.append(item(arrays.load(arrays.located(array, at), span), (), at))

        spot.each(array.shape, turn)
        return Listing(items[0])

    def _array(self, array: Array, place: Hashable, span: Span) -> ir.Returns:
        variable = array.variable
        if array.is_whole:
            return Result((variable,))
        if variable.weak:
            hint = "Return its bounds, or make it an array with np.array."
            raise SpecError(f"part of {variable.name} cannot be returned", span, hint)

        def kept(value: Value, *detail: Hashable) -> Variable | int:
            if (known := sizes.known(value)) is not None:
                return known
            return self._keeper((place, *detail), span)(value.expr, "result.at", True)

        # The subscript of a whole axis has been neither tested nor counted from the end.
        moving = {each.along for each in array.axes}
        starts = zip(array.origin, allocation.extents(self._context, variable), strict=True)
        origin = tuple(
            kept(first if axis in moving else sizes.position(first, extent, span), axis)
            for axis, (first, extent) in enumerate(starts)
        )
        axes = tuple(
            ir.ViewAxis(each.along, kept(each.step, n, "step"), kept(each.length, n, "length"))
            for n, each in enumerate(array.axes)
        )
        return View(variable, origin, axes)


def _number(context: Context, value: Value, keep: Keep, span: Span) -> Result:
    value = wrapping.used(value)
    if len(value.cases) <= 1 or _is_nearly_uniform(value):
        return Result((keep(value.expr, "result", all(case.weak for case in value.cases)),))
    choices: list[Variable] = []
    selectors: list[Variable] = []

    def choose(value: Value) -> None:
        if len(value.cases) == 1:
            selectors.append(keep(Const(len(choices), TAG), "result.type", False))
            choices.append(keep(value.expr, "result", value.cases[0].weak))
        else:
            test, one, others = split(value)
            context.fork(test, lambda: choose(one), lambda: choose(others), span)

    choose(value)
    return Result(tuple(choices), selectors[0])


def _is_plainly_pythons(value: Value) -> bool:
    """Whether `tolist` gives it from its carrier."""
    match value.cases:
        case [case]:
            return case.weak and not case.is_letter and case.scalar is type_of(value.expr)
    return False


def _is_nearly_uniform(value: Value) -> bool:
    """Whether it has the carrier's type, but for constants such as the 0 that a sum starts from.

    Those are returned in that type too. To tell them apart would slow down every reduction.
    """
    scalar = type_of(value.expr)
    others = [case for case in value.cases if case.weak or case.scalar is not scalar]
    return len(others) < len(value.cases) and all(
        case.weak and case.values is not None and case.fits(scalar) for case in others
    )
