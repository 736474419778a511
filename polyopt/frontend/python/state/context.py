"""The state of one round of translation: the block being written and the names in scope.

A name is replaced by its value only while nothing can change that. A loop forgets the values that
it assigns, so none outlives the loop variables that it mentions.
"""

from __future__ import annotations

import ast
import functools
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.names import Names
from polyopt.frontend.python.capturing.capture import Function
from polyopt.frontend.python.capturing.definitions import Routine
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.values import NOTHING, TAG, Value
from polyopt.frontend.python.state.bindings import (
    NUMBER,
    UNBOUND,
    UNSET,
    Binding,
    Number,
    Option,
    Site,
    is_stable,
    numbers_of,
    with_numbers,
)
from polyopt.frontend.python.state.lifetimes import Lifetimes
from polyopt.frontend.python.state.paths import HIDDEN, Paths, shown
from polyopt.frontend.python.state.refusals import (
    FollowOnError,
    Refusals,
    UnsetError,
    too_many_options,
)
from polyopt.frontend.python.state.things import (
    BUFFER_SLICE,
    Array,
    Formula,
    NoneError,
    Static,
    Thing,
    like,
)
from polyopt.frontend.python.state.webs import Facts
from polyopt.nest import walk
from polyopt.nest.affine import Affine
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Checked,
    Const,
    Expr,
    Holds,
    If,
    Node,
    Raise,
    Role,
    Variable,
)


class _Undecided(Exception):
    """An expression has come to a value with several options, which the hidden name holds."""

    def __init__(self, name: str, binding: Binding) -> None:
        self.name, self.binding = name, binding


class _Unreached(Exception):
    """An expression has raised on every path, so the rest of its statement never runs."""


@dataclass
class _Attempt:
    """Where the translation of a statement began, and what it is for."""

    block: list[Node]
    start: int
    decided: dict[str, Thing] = field(default_factory=dict)


class Context(Paths):
    def __init__(self, function: Function, facts: Facts, names: Names) -> None:
        super().__init__(function, facts, names)
        self.tables: dict[str, Array] = {}
        self.words: dict[str, dict[str, bool]] = {}  # whether a string argument is each word
        self.counters: set[Variable] = set()  # of data loops, which their bodies never assign
        self.sizes: set[str] = set()  # the names in bounds, subscripts and shapes so far
        self.refusals = Refusals()  # errors, if they are still there in the last round
        self.frozen: set[str] = set()
        self.lifetimes = Lifetimes(self)
        self._spare: set[Variable] = set()
        self._meter = limits.Meter()
        self._attempts: list[_Attempt] = []

    @property
    def in_routine(self) -> bool:
        return isinstance(self.frame.function.definition, Routine)

    def freeze(self, variable: Variable) -> None:
        """Forbids writes to an array from here on, which in a loop is from its start."""
        self.frozen.add(variable.name)
        if len(self.loops) > len(variable.made_in):
            self.facts.mark(("frozen", variable.name))

    def as_size(self, value: Affine) -> Affine:
        self.sizes |= value.names()
        return value

    def visiting(self, node: ast.expr | ast.stmt) -> AbstractContextManager[None]:
        return self._meter.visiting(self.span(node), isinstance(node, ast.stmt))

    def may_copy(self, statement: Site) -> bool:
        return statement not in self.facts.long

    @contextmanager
    def copying(self, statement: Site) -> Iterator[None]:
        """Notes if the copies of a statement come to too much."""
        before = self._meter.statements
        try:
            yield
        finally:
            if self._meter.statements - before > limits.COPIED and self.may_copy(statement):
                self.facts.long.add(statement)
                self.facts.changed = True

    def emit(self, *stores: Assign) -> None:
        for store in stores:
            if store.span is not None:
                limits.check_expression(store.target, store.span)
                limits.check_expression(store.value, store.span)
            self.block.append(store)

    def bind(self, name: str, thing: Thing, site: Site, span: Span) -> None:
        is_number = isinstance(thing, Value)
        if not is_number:
            thing = self.hold(thing, shown(name), site, span)
        numbers = []
        for at, value in enumerate(numbers_of(thing)):
            own = site if is_number else (site, "number", at)
            is_known = not is_number or is_stable(value) or self._is_counter(value)
            stores = self.webs.write(shown(name), own, value, span, needed=not is_known)
            self.emit(*stores)
            if not is_number:
                self._spare.update(each.target.variable for each in stores)
            numbers.append(Number(frozenset([own]), value if is_known else None))
        form = self.lifetimes.form(thing, site)
        self.frame.bindings[name] = Binding({form: Option(thing, tuple(numbers))})
        if (key := (self.frame.calls, name)) in self.facts.marks:
            self.emit(Assign(self.webs.flag(key, f"{name}.bound"), Const(1, TAG), span))
        if self.selector_key(name) in self.facts.marks:
            self.emit(Assign(selector := self.selector(name), self.code(form), span))
            self._spare.add(selector.variable)

    def drop_spare_stores(self) -> None:
        """Those to the selectors and the views' numbers that only an earlier round read."""
        if not self._spare:
            return
        block = tuple(self.block)
        uses = Counter(each.variable for each in walk.block_accesses(block))
        uses.subtract(
            each.target.variable for each in walk.nodes(block) if isinstance(each, Assign)
        )

        def kept(node: Node) -> Block:
            match node:
                case Assign(Access(own), value) if own in self._spare and not uses[own]:
                    return (node,) if walk.can_fault(value) else ()
                case If(Holds(), (), ()):
                    return ()
            return (node,)

        self.block[:] = walk.rewrite_nodes(block, kept)

    def alias(self, name: str, value: Value) -> None:
        """Binds a name that is never assigned to a value that cannot change meanwhile."""
        self.frame.bindings[name] = Binding({NUMBER: Option(value, (Number(frozenset(), value),))})

    def hold(self, thing: Thing, name: str, site: Site, span: Span) -> Thing:
        """The thing as it is now, safe from later assignments."""
        match thing:
            case Value() if not is_stable(thing):
                self.emit(*self.webs.write(name, site, thing, span, needed=True))
                return self.webs.read(name, frozenset([site]), span)
            case tuple():
                return like(
                    thing, (self.hold(x, name, (site, n), span) for n, x in enumerate(thing))
                )
            case Array():
                if thing.read_only == BUFFER_SLICE and not self.in_routine:
                    self.freeze(thing.variable)
                parts = enumerate(thing.numbers)
                held = (self.hold_size(each, f"{name}.at", (site, n), span) for n, each in parts)
                return thing.with_numbers(held)
            case Formula():
                return thing.held(thing, name)
        return thing

    def hold_size(self, value: Value, name: str, site: Site, span: Span) -> Value:
        """One of a view's numbers. Like a counter, its variable has this one assignment."""
        if self._is_counter(value):
            return value
        if not any(isinstance(part, Access) for part, _ in build.walk(value.expr)):
            return value
        variable = self.webs.declare(site, Variable(name, Scalar.I64, Role.LOCAL))
        self.counters.add(variable)
        self.emit(Assign(target := Access(variable, (), span), value.expr, span))
        return Value(target, value.cases)

    def _is_counter(self, value: Value) -> bool:
        return isinstance(value.expr, Access) and value.expr.variable in self.counters

    def read(self, name: str, span: Span) -> Thing:
        binding = self.frame.bindings.get(name, UNBOUND)
        self.facts.follow(binding.passed)
        if binding.is_lost or len(binding.options) > 1:
            raise too_many_options(shown(name), span)
        if binding.has_failed and not binding.options:
            raise FollowOnError(span)
        if UNSET in binding.options:
            raise UnsetError(name, span)
        thing: Thing = NOTHING
        for option in binding.options.values():
            self.lifetimes.prolong(option.thing, binding.passed)
            values = [n.known or self.webs.read(shown(name), n.sites, span) for n in option.numbers]
            thing = with_numbers(option.thing, values)
        if isinstance(thing, Value) and not thing.cases and not name.startswith(HIDDEN):
            self.refusals.unassigned((self.frame.calls, name), name, span)
        if binding.maybe_unbound:
            self.facts.mark(key := (self.frame.calls, name))
            flag = self.webs.flag(key, f"{name}.bound")
            fault = Fault(UnboundLocalError, f"{name} is read before it is assigned", span)
            self.emit(Assign(flag, Checked(flag, 1, 1, fault), span))
        return thing

    def clear_flags(self, span: Span) -> None:
        """Starts a function with none of its names bound."""
        for name in sorted(self.frame.function.definition.local_names):
            if (key := (self.frame.calls, name)) in self.facts.marks:
                self.emit(Assign(self.webs.flag(key, f"{name}.bound"), Const(0, TAG), span))
            if self.selector_key(name) in self.facts.marks:
                self.emit(Assign(self.selector(name), self.code(UNSET), span))

    def choose(
        self,
        condition: Expr,
        then: Callable[[], Thing],
        otherwise: Callable[[], Thing],
        site: Site,
        span: Span,
    ) -> Thing:
        """One of two things. The statements that either needs run only if it is chosen."""
        if isinstance(condition, Const):
            return then() if condition.value else otherwise()
        own = self.frame.function.definition.name if self.frame.calls else "value"
        name, depth = self.hidden(own, site), len(self.path) + 1
        things: dict[int, Thing] = {}

        def evaluate(side: int) -> None:
            thing = (then, otherwise)[side]()
            if len(self.path) == depth:
                things[side] = thing
            else:
                self.bind(name, thing, (site, side), span)

        test, before = build.condition_of(condition), self.frame.bindings
        sides = [
            self.side(
                before,
                given,
                functools.partial(self.deciding, functools.partial(evaluate, side), span),
            )
            for side, given in enumerate((test, None if test is None else ~test))
        ]
        is_bare = not sides[0][0] and not sides[1][0]
        chosen = None
        if len(things) == 2 and (is_bare or isinstance(condition, Holds)):
            chosen = self._selected(condition, things[0], things[1], is_bare, span)
        for side, thing in things.items() if chosen is None else ():
            block, self.frame.bindings = sides[side]
            if walk.falls_through(tuple(block)):
                with self.into(block):
                    self.bind(name, thing, (site, side), span)
        self.meet(test, sides[0], sides[1], span)
        if chosen is None or not is_bare:
            self.emit_if(condition, sides[0][0], sides[1][0], span)
        return (
            self.outcome(name, self.frame.bindings.pop(name, UNBOUND), span)
            if chosen is None
            else chosen
        )

    def _selected(
        self, condition: Expr, first: Thing, second: Thing, is_bare: bool, span: Span
    ) -> Thing | None:
        """The choice as an expression, if it can be one."""
        match first, second:
            case Value(), Value() if is_bare or (is_stable(first) and is_stable(second)):
                return wrapping.select(condition, first, second, span)
            case tuple(), tuple() if type(first) is type(second) and len(first) == len(second):
                pairs = zip(first, second, strict=True)
                items = [self._selected(condition, a, b, is_bare, span) for a, b in pairs]
                found = tuple(each for each in items if each is not None)
                return like(first, found) if len(found) == len(items) else None
            case Static(), Static() if first.value is second.value:
                return first
        return None

    def deciding(
        self, translate: Callable[[], None], span: Span, decided: dict[str, Thing] | None = None
    ) -> None:
        """Translates something that may come to an `outcome` with several options.

        The code up to there is kept. Then it is all translated again for each option, and the code
        up to there, which is the same, is dropped.
        """
        before, depth, decided = dict(self.frame.bindings), len(self.loops), decided or {}
        self._attempts.append(_Attempt(self.block, len(self.block), decided))
        try:
            return translate()
        except _Unreached:
            return None
        except SpecError as error:
            if (kind := self.raised_for(error)) is None:
                raise
            del self.loops[depth:]
            message = error.message.replace("{", "{{").replace("}", "}}")
            return self.block.append(Raise(Fault(kind, message, error.span or span)))
        except _Undecided as undecided:
            name = undecided.name
            self.frame.bindings = before | {name: undecided.binding}
        finally:
            self._attempts.pop()

        def again() -> None:
            thing = self.read(name, span)
            del self.frame.bindings[name]
            self.deciding(translate, span, decided | {name: thing})

        return self.split([name], again, span)

    def raised_for(self, error: SpecError) -> type[Exception] | None:
        """What the run stops with, if the refusal is only of the option that this code is for."""
        if isinstance(error, UnsetError):
            return UnboundLocalError
        return error.raised if isinstance(error, NoneError) and self.lifetimes.has_none() else None

    def outcome(self, name: str, binding: Binding, span: Span) -> Thing:
        """The value of an expression, whose paths have each bound this hidden name."""
        attempt = self._attempts[-1] if self._attempts else None
        attempt = attempt if attempt and attempt.block is self.block else None
        if not (binding.options or binding.is_lost or binding.has_failed):
            if attempt:
                raise _Unreached
            return NOTHING
        if len(binding.options) <= 1:
            self.frame.bindings[name] = replace(binding, maybe_unbound=False)
            thing = self.read(name, span)
            del self.frame.bindings[name]
            return thing
        if attempt is None:
            message = "the array, tuple or None that this gives depends on a condition"
            raise SpecError(message, span, "Assign it to a name first.")
        if name not in attempt.decided:
            raise _Undecided(name, replace(binding, maybe_unbound=False))
        del self.block[attempt.start :]
        return attempt.decided[name]
