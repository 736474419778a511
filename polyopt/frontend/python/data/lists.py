"""Makes local lists, and changes their lengths.

A list is an array with `items`. One that never changes its length has a shape like any array's.
One that does is resized, and a scalar has its length, which every alias must read afresh.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeGuard

from polyopt.base.errors import Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Holder
from polyopt.frontend import build
from polyopt.frontend.python.data import allocation, arrays, sizes
from polyopt.frontend.python.data.items import LocalItems
from polyopt.frontend.python.numbers.arithmetic import apply
from polyopt.frontend.python.numbers.values import Value, hull
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import ONE, ZERO, Array, Shape, Thing
from polyopt.nest import walk
from polyopt.nest.ir import Access, Assign

# Gives the place for a list of this shape: a new one, or a row of a table.
Destination = Callable[[Shape], Array]

FRESH_ROWS = "Make each row afresh, as in [[0] * m for _ in range(n)] or [row[:] for row in table]."
CHANGED_IN_LOOP = "changed in a loop"
_UNEVEN = "the rows of a list of lists must all have one length"


@dataclass(frozen=True)
class Run:
    """Consecutive items. Those of a literal read no list, and so can wait."""

    length: Value
    item: Callable[[Value], Thing]
    is_literal: bool = False


def is_list(thing: object) -> TypeGuard[Array]:
    return isinstance(thing, Array) and thing.holder not in (Holder.ARRAY, Holder.STR)


def may_be_tuple(thing: object) -> bool:
    return isinstance(thing, Array) and thing.holder is Holder.TUPLE


def require_no_tuple(thing: object, use: str, span: Span) -> None:
    """For a use in which a tuple differs from a list."""
    if may_be_tuple(thing):
        hint = "Write out its items, as in (p[0], p[1])."
        raise SpecError(f"a table with tuples, or a part of one, cannot be {use}", span, hint)


def grows(array: Array) -> bool:
    own = array.items
    return isinstance(own, LocalItems) and own.grows and array.variable.resized


def current(context: Context, array: Array) -> Array:
    """With the length that it has whenever that is evaluated."""
    if not (grows(array) and array.is_whole):
        return array
    [length] = allocation.extents(context, array.variable)
    return replace(array, axes=(replace(array.axes[0], length=length),))


def new(spot: Spot, name: str, shape: Shape) -> Array:
    items = LocalItems.at(spot.context, spot.site)
    made = allocation.make(
        spot, shape, items.scalar, name, weak=True, fellows=items.variables, grows=items.grows
    )
    return current(spot.context, replace(made, holder=Holder.LIST, items=items))


def new_growing(spot: Spot, name: str) -> Array:
    LocalItems.at(spot.context, spot.site).let_grow()
    return new(spot, name, (ZERO,))


def single(thing: Thing) -> Run:
    return Run(ONE, lambda _: thing, is_literal=True)


def run_of(spot: Spot, array: Array) -> Run:
    if len(array.axes) > 1:
        raise SpecError("this would share its rows with another list", spot.span, FRESH_ROWS)
    array = current(spot.context, array)
    return Run(arrays.length(array), lambda at: arrays.item(array, at, spot.span))


def repeated(spot: Spot, run: Run, count: Thing) -> Run:
    times = sizes.as_int(arrays.whole_number(count, "a list's multiplier", spot.span), spot.context)
    if hull(times.cases)[0] < 0:
        times = sizes.untested(Op.MAX, times, ZERO)
    if sizes.known(run.length) == 1:
        item = spot.context.hold(run.item(ZERO), "item", (spot.site, "item"), spot.span)
        return Run(times, lambda _: item, is_literal=True)
    length = sizes.as_int(apply(Op.MUL, (run.length, times), spot.span), spot.context)
    period = sizes.untested(Op.MAX, run.length, ONE)
    return Run(length, lambda at: run.item(sizes.untested(Op.MOD, at, period)))


def written(spot: Spot, runs: Sequence[Run], destination: Destination) -> Array:
    target = destination((functools.reduce(sizes.plus, (each.length for each in runs), ZERO),))
    write(spot, runs, target, ZERO)
    return target


def write(spot: Spot, runs: Sequence[Run], target: Array, start: Value) -> None:
    def store(run: Run, start: Value, at: Sequence[Value]) -> None:
        place = arrays.fixed(target, 0, sizes.plus(start, at[0]))
        arrays.store(spot.context, place, run.item(at[0]), spot.span, spot.span)

    for number, run in enumerate(runs):
        if sizes.known(run.length) == 1:
            store(run, start, [ZERO])
        else:
            length = sizes.as_length(run.length)
            spot.part("run", number).each((length,), functools.partial(store, run, start))
        start = sizes.plus(start, run.length)


def resize(spot: Spot, array: Array, length: Value) -> None:
    context, span, items = spot.context, spot.span, array.items
    if not isinstance(items, LocalItems) or len(array.variable.shape) > 1:
        what = "a list that is given" if items is None else "a list of lists, or a row of one,"
        hint = "Keep the items in a list of their own, which list() makes, or count those in use."
        raise SpecError(f"{what} cannot change its length", span, hint)
    items.let_grow()
    for site in items.open_loops(array.variable):
        context.facts.mark((site, CHANGED_IN_LOOP))
        hint = "Loop over a copy, or write `while i < len(items)`."
        raise SpecError("this changes the length of a list that a loop runs over", span, hint)
    if grows(array):
        scalar = arrays.length(current(context, array)).expr
        assert isinstance(scalar, Access)
        context.emit(Assign(scalar, length.expr, span))
        allocation.resize(spot, items.variables(array.variable), (scalar,), keeps=True)


def extend(spot: Spot, array: Array, runs: Sequence[Run]) -> None:
    """The runs may read the list itself."""
    start = spot.size(arrays.length(current(spot.context, array)), "end")
    runs = [replace(r, length=spot.part(n).size(r.length, "more")) for n, r in enumerate(runs)]
    resize(spot, array, functools.reduce(sizes.plus, (each.length for each in runs), start))
    write(spot, runs, array, start)


def append(spot: Spot, array: Array, thing: Thing) -> None:
    extend(spot, array, [single(spot.context.hold(thing, "item", (spot.site, "item"), spot.span))])


def pop(spot: Spot, array: Array) -> Thing:
    length = arrays.length(current(spot.context, array))
    spot.require(sizes.at_most(ONE, length), IndexError, "pop from empty list")
    last = sizes.minus(length, ONE)
    item = arrays.item(array, last, spot.span)
    held = spot.context.hold(item, "popped", (spot.site, "popped"), spot.span)
    resize(spot, array, last)
    return held


class Outset:
    """A point before some loops, at which code can still be put while they are translated."""

    def __init__(self, context: Context) -> None:
        self._context, self._block, self._depth = context, context.block, len(context.loops)
        self._known = {each.name for each in context.webs.variables.values()}

    @contextmanager
    def returning(self) -> Iterator[None]:
        loops = self._context.loops
        inner, loops[self._depth :] = loops[self._depth :], []
        try:
            with self._context.into(self._block):
                yield
        finally:
            loops += inner

    def can_evaluate(self, value: Value) -> bool:
        inner = set(self._context.loops[self._depth :])
        own = {each.name for each in self._context.webs.variables.values()} - self._known
        used = {*walk.names(value.expr), *(a.variable.name for a in walk.accesses(value.expr))}
        return used.isdisjoint(inner | own)


class Table:
    """A list whose items may turn out to be lists. It is made once the first of them is."""

    def __init__(self, spot: Spot, length: Value, destination: Destination) -> None:
        self._spot, self._length, self._destination = spot, length, destination
        self._outset = Outset(spot.context)
        self.array: Array | None = None

    def part(self, place: Value, shape: Shape) -> Array:
        """The row of this shape at a place, or the element if there is no shape."""
        spot = self._spot
        if self.array is None and all(map(self._outset.can_evaluate, shape)):
            # With no rows their lengths are not evaluated, which could fault.
            has_rows = sizes.at_most(ONE, self._length)
            lengths = (sizes.choose(has_rows, n, ZERO) if n.affine is None else n for n in shape)
            with self._outset.returning():
                self.array = self._destination((self._length, *lengths))
        if self.array is None or len(self.array.axes) != len(shape) + 1:
            raise SpecError(_UNEVEN, spot.span, "Give each row the greatest length.")
        part = arrays.fixed(self.array, 0, place)
        alike = sizes.all_of(map(sizes.equal, shape, part.shape))
        if alike == build.FALSE:
            raise SpecError(_UNEVEN, spot.span, "Give each row the greatest length.")
        spot.require(sizes.expected(alike), SpecError, _UNEVEN)
        return part

    def put(self, place: Value, item: Thing) -> None:
        span = self._spot.span
        arrays.store(self._spot.context, self.part(place, ()), item, span, span)

    def finished(self) -> Array:
        return self.array or self._destination((self._length,))
