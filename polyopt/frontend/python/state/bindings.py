"""What is known of the names at one point, and what is left of that where paths meet.

A name has an *option* for each form of thing that it may hold. Things of one form differ only in
their numbers, each of which is kept as a scalar name's is.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from polyopt.base.errors import Span
from polyopt.frontend import build, limits
from polyopt.frontend.python.numbers.cases import join
from polyopt.frontend.python.numbers.values import Value, select
from polyopt.frontend.python.state.things import Array, Thing, like
from polyopt.nest import affine as af
from polyopt.nest.affine import Condition
from polyopt.nest.ir import Access, Const, Role

Site = Hashable  # an assignment, in one inlined copy of its function
Form = Hashable  # the same from one round of translation to the next

NUMBER: Form = "number"
UNSET: Form = "unset"  # of a name that is not yet bound, in a loop that carries arrays in it
_SUBSTITUTED_SIZE = 40


@dataclass(frozen=True, eq=False)
class Number:
    sites: frozenset[Site]  # the assignments that may have come last
    known: Value | None  # what to put in its place, if it needs no variable


@dataclass(frozen=True, eq=False)
class Option:
    """`when` tells it from the name's other options, if an affine condition can.

    It is never held together with another name's option if each has the other in `apart`.
    """

    thing: Thing  # but for its numbers
    numbers: tuple[Number, ...] = ()
    when: Condition | None = None
    apart: frozenset[tuple[str, Form]] = frozenset()


@dataclass(frozen=True)
class Passage:
    """A name's way round a loop, or out of it. So many other loops are `around` that one."""

    loop: Site
    name: str
    around: int
    is_round: bool


@dataclass(frozen=True, eq=False)
class Binding:
    options: Mapping[Form, Option] = field(default_factory=dict)
    maybe_unbound: bool = False
    is_lost: bool = False  # it has more options than can be followed
    has_failed: bool = False  # an assignment of it was refused
    passed: frozenset[Passage] = frozenset()  # by what is not a number, since it was assigned
    choice: object = None  # shared by the bindings whose options' `when` are the same

    @property
    def known(self) -> Thing | None:
        """What it holds, if that needs no variable."""
        if len(self.options) != 1 or self.is_lost:
            return None
        [option] = self.options.values()
        values = [each.known for each in option.numbers if each.known is not None]
        return with_numbers(option.thing, values) if len(values) == len(option.numbers) else None

    @property
    def is_number(self) -> bool:
        return self.options.keys() <= {NUMBER} and not self.is_lost


Bindings = dict[str, Binding]

UNBOUND = Binding(maybe_unbound=True)
FAILED = Binding(has_failed=True)


def is_stable(value: Value) -> bool:
    """Whether the value can be substituted for a name: it is small, and nothing can change it."""
    parts = [part for part, _ in islice(build.walk(value.expr), _SUBSTITUTED_SIZE + 1)]
    match parts:
        case [Access(variable)]:
            return variable.role is Role.ARGUMENT
        case [Const()]:
            return len(value.cases) == 1
    return value.affine is not None and len(parts) <= _SUBSTITUTED_SIZE


def leaves(thing: Thing) -> Iterator[Thing]:
    if isinstance(thing, tuple):
        for each in thing:
            yield from leaves(each)
    else:
        yield thing


def map_leaves(thing: Thing, change: Callable[[Thing], Thing]) -> Thing:
    if not isinstance(thing, tuple):
        return change(thing)
    return like(thing, (map_leaves(each, change) for each in thing))


def arrays_in(thing: Thing) -> list[Array]:
    return [each for each in leaves(thing) if isinstance(each, Array)]


def numbers_of(thing: Thing) -> list[Value]:
    found: list[Value] = []
    for each in leaves(thing):
        if isinstance(each, Value | Array):
            found += each.numbers if isinstance(each, Array) else [each]
    return found


def with_numbers(thing: Thing, numbers: Sequence[Value]) -> Thing:
    rest = iter(numbers)

    def change(leaf: Thing) -> Thing:
        if isinstance(leaf, Array):
            return leaf.with_numbers(rest)
        return next(rest) if isinstance(leaf, Value) else leaf

    return map_leaves(thing, change)


def merged(first: Bindings, second: Bindings, test: Condition | None, span: Span) -> Bindings:
    """Where two paths meet. The test, if there is an affine one, holds on the first alone."""
    both = {
        name: either(first.get(name, UNBOUND), second.get(name, UNBOUND), test, span)
        for name in first | second
    }
    chosen = [name for name, b in both.items() if len(b.options) > 1 and not b.maybe_unbound]
    choices = [(name, form) for name in chosen for form in both[name].options]
    for name in chosen:
        options = dict(both[name].options)
        for form, option in options.items():
            apart = frozenset(
                other
                for other in choices
                if other[0] != name
                and not any(_are_together(each, (name, form), other) for each in (first, second))
            )
            options[form] = replace(option, apart=apart)
        both[name] = replace(both[name], options=options)
    return both


def _are_together(bindings: Bindings, one: tuple[str, Form], other: tuple[str, Form]) -> bool:
    a, b = (bindings[name].options.get(form) for name, form in (one, other))
    return a is not None and b is not None and not (other in a.apart and one in b.apart)


def narrowed(bindings: Bindings, name: str, form: Form) -> Bindings:
    """Given that the name has this option."""
    result = dict(bindings)
    for other, binding in bindings.items():
        if other == name:
            result[name] = replace(binding, options={form: binding.options[form]})
        elif len(binding.options) > 1:
            left = {
                own: option
                for own, option in binding.options.items()
                if _are_together(bindings, (name, form), (other, own))
            }
            result[other] = replace(binding, options=left or binding.options)
    return result


def either(first: Binding, second: Binding, test: Condition | None, span: Span) -> Binding:
    if first is second:
        return first
    is_same_choice = first.choice is not None and first.choice is second.choice
    options, is_lost = {}, first.is_lost or second.is_lost
    for form in {**first.options, **second.options}:
        a, b = first.options.get(form), second.options.get(form)
        option = a or second.options[form]
        numbers = option.numbers
        if a and b:
            pairs = zip(a.numbers, b.numbers, strict=True)
            numbers = tuple(_either_number(*pair, test, span) for pair in pairs)
        when = option.when
        if not is_same_choice:
            when = None if test is None else _when(first, second, form, test)
        options[form] = Option(option.thing, numbers, when)
    is_lost |= len(options) > limits.OPTIONS
    return Binding(
        {} if is_lost else options,
        first.maybe_unbound or second.maybe_unbound,
        is_lost,
        first.has_failed or second.has_failed,
        first.passed | second.passed,
        first.choice if is_same_choice else object(),
    )


def _when(first: Binding, second: Binding, form: Form, test: Condition) -> Condition | None:
    sides = []
    for binding in (first, second):
        option = binding.options.get(form)
        own = af.FALSE if option is None else af.TRUE if len(binding.options) == 1 else option.when
        if own is None:
            return None
        sides.append(own)
    if sides[0] == sides[1]:
        return sides[0]
    when = af.any_of(af.all_of(test, sides[0]), af.all_of(~test, sides[1]))
    return when if limits.is_manageable(when) else None


def _either_number(first: Number, second: Number, test: Condition | None, span: Span) -> Number:
    if first is second:
        return first
    a, b, known = first.known, second.known, None
    if a is not None and b is not None:
        if are_alike(a, b):
            known = a if a.cases == b.cases else replace(a, cases=join(a.cases + b.cases))
        elif test is not None and is_stable(a) and is_stable(b):
            chosen = select(build.holds(test), a, b, span)
            known = chosen if is_stable(chosen) else None
    return Number(first.sites | second.sites, known)


def are_alike(first: Value, second: Value) -> bool:
    """Whether they are the same number, though they may have other bounds."""
    return first is second or (
        first.expr == second.expr
        and len(first.cases) == len(second.cases) == len(join(first.cases + second.cases)) == 1
        and (first.affine, first.may_wrap) == (second.affine, second.may_wrap)
        and not (first.exact or second.exact)
    )


def folded(ways: Sequence[tuple[Condition | None, Bindings]], span: Span) -> Bindings:
    """Where several paths meet. Each is taken if its test holds, and none before it was."""
    return functools.reduce(
        lambda later, way: merged(way[1], later, way[0], span), ways[-2::-1], ways[-1][1]
    )
