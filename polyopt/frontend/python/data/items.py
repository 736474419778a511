"""The items of a local list: their types, which the rounds find, and the arrays that hold them.

The list's own variable has the first number of each item. Arrays of its shape have the other
numbers of a tuple, and the tags of those whose type has to be told as they run.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build
from polyopt.frontend.python.data import arrays, sizes
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.cases import Cases, carrier
from polyopt.frontend.python.numbers.conversions import Route, to_numpy
from polyopt.frontend.python.numbers.values import NOTHING, TAG, Value, carry, constant, select
from polyopt.frontend.python.state.bindings import Site, leaves, map_leaves
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.things import Array, Rule, Thing, describe, number, unsuitable
from polyopt.nest.ir import Access, Assign, Expr, Role, Variable, type_of


class LocalItems:
    """Of the lists that one place makes. It outlives the rounds, and only grows."""

    def __init__(self, context: Context, site: Site) -> None:
        self.context, self._site = context, site
        self.grows = False
        self._form: Thing | None = None  # an item, with NOTHING for each of its numbers
        self._stores: dict[Span, None] = {}
        self.wanted: Span | None = None  # where it was read while nothing was known to be stored
        self._is_empty = False
        self._loops: list[tuple[tuple[str, ...], str, Site]] = []

    @classmethod
    def at(cls, context: Context, site: Site) -> LocalItems:
        found: LocalItems = context.facts.lists.setdefault(site, cls(context, site))
        return found

    def start_round(self, context: Context) -> None:
        self.context, self._loops, self.wanted = context, [], None

    @property
    def has_stores(self) -> bool:
        return bool(self._stores)

    def take_for_empty(self, span: Span) -> None:
        self._stores[span], self._is_empty = None, True
        self.context.facts.assign((self._site, 0, span), constant(0).cases)

    @property
    def scalar(self) -> Scalar:
        return carrier(self._cases(0))

    def let_grow(self) -> None:
        self.context.facts.changed |= not self.grows
        self.grows = True

    def variables(self, own: Variable) -> Iterator[Variable]:
        for field in range(self._count):
            yield self._values(own, field)
            if self._is_tagged(field):
                yield self._tags(own, field)

    def load(self, place: Array, span: Span) -> Thing:
        fields = iter(range(self._count))
        return map_leaves(self._blank, lambda _: self._read(place, next(fields), span))

    def store(self, place: Array, thing: Thing, span: Span) -> None:
        self._require_form(thing, span)
        self._stores[span] = None
        facts, stores = self.context.facts, list[tuple[Variable, Expr]]()
        for field, leaf in enumerate(leaves(thing)):
            assert isinstance(leaf, Value)
            value, site = wrapping.used(leaf), (self._site, field, span)
            facts.connect(frozenset([site]))  # so that news of its types brings another round
            facts.assign(site, value.cases)
            variable = self._values(place.variable, field)
            expr = carry(value, self._cases(field), span)
            stores.append((variable, build.cast(expr, variable.type)))
            if self._is_tagged(field):
                stores.append((self._tags(place.variable, field), value.tag_expr()))
        subscripts = arrays.access(place, span).subscripts
        if len(stores) > 1:  # each of these may read what another store changes
            subscripts = tuple(self._held(each, at, span) for at, each in enumerate(subscripts))
            stores = [(each, self._held(expr, each.name, span)) for each, expr in stores]
        self.context.emit(*(Assign(Access(v, subscripts, span), e, span) for v, e in stores))

    def as_numpys(self, array: Array, span: Span) -> tuple[Rule, Scalar]:
        """Its type is that of all the items that it may have, whichever it has."""
        cases = [case for field in range(self._count) for case in self._cases(field)]
        is_flat = not isinstance(self._blank, tuple) or len(self._blank) == self._count
        if not is_flat or any(case.is_letter for case in cases):
            hint = "Give it numbers, or plain tuples of numbers."
            raise SpecError("this list cannot be made an array", span, hint)
        kinds = [case.scalar.value for case in cases if not self._is_empty]
        scalar = Scalar(np.result_type(*kinds or ["float64"]).name)
        width = self._count if isinstance(self._blank, tuple) else None
        return tabulated(array, width, scalar, span), scalar

    def note_loop(self, array: Array, site: Site) -> None:
        if self.grows and array.variable.resized:
            self._loops.append((tuple(self.context.loops), array.variable.name, site))

    def open_loops(self, variable: Variable) -> list[Site]:
        """The sites of the loops over it that the code at hand is in."""
        around = tuple(self.context.loops)
        own = (each for each in self._loops if each[1] == variable.name)
        return [site for loops, _, site in own if around[: len(loops)] == loops]

    @property
    def _blank(self) -> Thing:
        return NOTHING if self._form is None else self._form

    @property
    def _count(self) -> int:
        return len(list(leaves(self._blank)))

    def _cases(self, field: int) -> Cases:
        sites = frozenset((self._site, field, span) for span in self._stores)
        return self.context.facts.cases_of(sites)

    def _require_form(self, thing: Thing, span: Span) -> None:
        others = [each for each in leaves(thing) if not isinstance(each, Value)]
        if others or not list(leaves(thing)):
            hint = (
                "A list takes numbers, or tuples of numbers. Keep arrays in a tuple, and make a "
                "table in one go, as in [[0] * m for _ in range(n)]."
            )
            what = describe(others[0]) if others else "an empty tuple"
            culprit = others[0] if others else thing
            raise unsuitable(culprit, f"{what} cannot be put in a list here", span, hint)
        if isinstance(thing, Value) and not thing.cases:
            return  # it may yet be found to be a tuple
        form = map_leaves(thing, lambda _: NOTHING)
        if self._form is None:
            self._form, self.context.facts.changed = form, True
        if form != self._form or type(form) is not type(self._form):
            hint = "Give it only numbers, or only tuples of one length."
            raise SpecError("the items of this list are not all of one form", span, hint)

    def _read(self, place: Array, field: int, span: Span) -> Value:
        if not (cases := self._cases(field)):
            self.wanted = span
            return NOTHING
        subscripts = arrays.access(place, span).subscripts

        def tag() -> Expr:
            self.context.facts.mark((self._site, field, "tag"))
            return Access(self._tags(place.variable, field), subscripts, span)

        stored = Access(self._values(place.variable, field), subscripts, span)
        return Value(build.cast(stored, carrier(cases)), cases, None, tag)

    def _is_tagged(self, field: int) -> bool:
        return (self._site, field, "tag") in self.context.facts.marks

    def _values(self, own: Variable, field: int) -> Variable:
        return self._beside(own, str(field), carrier(self._cases(field))) if field else own

    def _tags(self, own: Variable, field: int) -> Variable:
        return self._beside(own, f"{field}.type", TAG)

    def _beside(self, own: Variable, suffix: str, scalar: Scalar) -> Variable:
        template = replace(own, name=f"{own.name}.item{suffix}", type=scalar)
        return self.context.webs.declare(("beside", template.name), template)

    def _held(self, expr: Expr, detail: Hashable, span: Span) -> Expr:
        if not any(isinstance(part, Access) for part, _ in build.walk(expr)):
            return expr
        template = Variable("item", type_of(expr), Role.LOCAL)
        held = Access(self.context.webs.declare((self._site, span, detail, template), template))
        self.context.emit(Assign(held, expr, span))
        return held


def tabulated(array: Array, width: int | None, scalar: Scalar, span: Span) -> Rule:
    """A list as NumPy's array. Tuples of this width give it another axis."""
    rank = len(array.axes)

    def at(places: Sequence[Value]) -> Value:
        item = arrays.load(arrays.located(array, places[:rank]), span)
        found, *rest = (to_numpy(number(n, span), scalar, Route.CALL, span) for n in leaves(item))
        for field, each in enumerate(rest, 1):
            found = select(sizes.equal(places[rank], constant(field)), each, found, span)
        return found

    return Rule((*array.shape, *([] if width is None else [constant(width)])), at, (array,))


def give_up_waiting(lists: Iterable[LocalItems]) -> bool:
    """Once the facts stand still, takes a list that is read but gets no items for one of ints.

    Says whether there was one. Those that are only its copies then get their types from it.
    """
    for each in sorted(lists, key=lambda each: each.has_stores):
        if each.wanted is not None:
            each.take_for_empty(each.wanted)
            return True
    return False
