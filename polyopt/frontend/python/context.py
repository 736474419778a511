"""The state of one round of translation: the block being written and the names in scope.

A name is replaced by its value only while nothing can change that. A loop forgets the value of
every name that it assigns, so none outlives the loop variables that it mentions.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.names import Names
from polyopt.frontend.python import wrapping
from polyopt.frontend.python.capture import Function
from polyopt.frontend.python.definitions import Routine
from polyopt.frontend.python.things import Array, Formula, Static, Thing, describe, like
from polyopt.frontend.python.values import TAG, Exact, Value, select
from polyopt.frontend.python.webs import UNBOUND, Binding, Facts, Site, Webs
from polyopt.nest.affine import Affine
from polyopt.nest.ir import (
    Access,
    Assign,
    Checked,
    Const,
    Expr,
    Holds,
    Node,
    Role,
    Variable,
)

Bindings = dict[str, Binding]

_SUBSTITUTED_SIZE = 40


@dataclass
class Frame:
    """One inlined copy of a function."""

    function: Function
    calls: tuple[Hashable, ...] = ()
    callers: tuple[Function, ...] = ()
    bindings: Bindings = field(default_factory=dict)


class Context(build.Writer):
    def __init__(self, function: Function, facts: Facts, names: Names) -> None:
        super().__init__()
        self.frame = Frame(function)
        self.facts = facts
        self.names = names
        self.tables: dict[str, Array] = {}
        self.words: dict[str, dict[str, bool]] = {}  # whether a string argument is each word
        self.loops: list[str] = []  # the variables of the enclosing loops
        self.webs = Webs(facts, names, self.loops)
        self.counters: set[Variable] = set()  # of data loops, which their bodies never assign
        self.sizes: set[str] = set()  # the names in bounds, subscripts and shapes so far
        self.unassigned: SpecError | None = None  # an error if it is still there in the last round
        self.frozen: set[str] = set()
        self._meter = limits.Meter()

    def span(self, node: ast.expr | ast.stmt | ast.arg) -> Span:
        return self.frame.function.definition.span(node)

    def site(self, node: ast.AST, *detail: Hashable) -> Site:
        return self.frame.calls, node, *detail

    @contextmanager
    def within(self, detail: Hashable) -> Iterator[None]:
        """Gives what is translated sites of its own."""
        outer = self.frame
        self.frame = replace(outer, calls=(*outer.calls, detail))
        yield
        self.frame = outer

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

    def emit(self, *stores: Assign) -> None:
        for store in stores:
            if store.span is not None:
                limits.check_expression(store.target, store.span)
                limits.check_expression(store.value, store.span)
            self.block.append(store)

    def emit_if(self, condition: Expr, then: list[Node], otherwise: list[Node], span: Span) -> None:
        limits.check_expression(condition, span)
        self.block += build.branch(condition, tuple(then), tuple(otherwise), span)

    def bind(self, name: str, thing: Thing, site: Site, span: Span) -> None:
        if isinstance(thing, Value):
            known = is_stable(thing) or (
                isinstance(thing.expr, Access) and thing.expr.variable in self.counters
            )
            self.emit(*self.webs.write(name, site, thing, span, needed=not known))
            self.frame.bindings[name] = Binding(frozenset([site]), thing if known else None)
        else:
            self.frame.bindings[name] = Binding(known=self.hold(thing, name, site, span))
        if (key := (self.frame.calls, name)) in self.facts.marks:
            self.emit(Assign(self.webs.flag(key, f"{name}.bound"), Const(1, TAG), span))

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
                parts = enumerate(thing.numbers)
                held = (self.hold_size(each, f"{name}.at", (site, n), span) for n, each in parts)
                return thing.with_numbers(held)
            case Formula():
                return thing.held(thing, name)
        return thing

    def hold_size(self, value: Value, name: str, site: Site, span: Span) -> Value:
        """One of a view's numbers. Like a counter, its variable has this one assignment."""
        if isinstance(value.expr, Access) and value.expr.variable in self.counters:
            return value
        if not any(isinstance(part, Access) for part, _ in build.walk(value.expr)):
            return value
        variable = self.webs.declare(site, Variable(name, Scalar.I64, Role.LOCAL))
        self.counters.add(variable)
        self.emit(Assign(target := Access(variable, (), span), value.expr, span))
        return Value(target, value.cases)

    def read(self, name: str, span: Span) -> Thing:
        binding = self.frame.bindings.get(name, UNBOUND)
        if binding.known is not None:
            return binding.known
        if binding.conflict:
            raise SpecError(
                f"{name} is an array, a tuple or None that depends on the path taken",
                span,
                "Only a number may. Start from math.inf instead of None, and give each item of "
                "a tuple its own name. To alternate between two rows, give one array a first "
                "axis of 2 and subscript it with i % 2.",
            )
        value = self.webs.read(name, binding.sites, span)
        if not value.cases and self.unassigned is None:
            message = f"{name} is read before it is assigned"
            self.unassigned = SpecError(message, span, "Give it a value first.")
        if binding.maybe_unbound:
            self.facts.mark(key := (self.frame.calls, name))
            flag = self.webs.flag(key, f"{name}.bound")
            fault = Fault(UnboundLocalError, f"{name} is read before it is assigned", span)
            self.emit(Assign(flag, Checked(flag, 1, 1, fault), span))
        return value

    def clear_flags(self, span: Span) -> None:
        """Starts a function with none of its names bound."""
        for name in sorted(self.frame.function.definition.local_names):
            if (key := (self.frame.calls, name)) in self.facts.marks:
                self.emit(Assign(self.webs.flag(key, f"{name}.bound"), Const(0, TAG), span))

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
        before = self.frame.bindings
        self.frame.bindings = dict(before)
        first_block, first = self.collect(then)
        self.frame.bindings = dict(before)
        second_block, second = self.collect(otherwise)
        self.frame.bindings = before
        direct = not first_block and not second_block

        def merge(first: Thing, second: Thing, site: Site) -> Thing:
            match first, second:
                case Value(), Value():
                    if direct or (
                        isinstance(condition, Holds) and is_stable(first) and is_stable(second)
                    ):
                        return wrapping.select(condition, first, second, span)
                    name = self.frame.function.definition.name if self.frame.calls else "value"
                    for side, block, value in ((0, first_block, first), (1, second_block, second)):
                        with self.into(block):
                            self.emit(*self.webs.write(name, (site, side), value, span, True))
                    return self.webs.read(name, frozenset([(site, 0), (site, 1)]), span)
                case tuple(), tuple() if len(first) == len(second):
                    pairs = enumerate(zip(first, second, strict=True))
                    return like(first, (merge(a, b, (site, n)) for n, (a, b) in pairs))
            if _is_same(first, second):
                return first
            raise SpecError(
                f"this is {describe(first)} or {describe(second)}, depending on a condition",
                span,
                "Only numbers can be chosen at run time, and a helper must return on every path. "
                "For arrays, put the whole statement under an `if`.",
            )

        result = merge(first, second, site)
        if not direct:
            self.emit_if(condition, first_block, second_block, span)
        return result

    def fork(
        self, condition: Expr, then: Callable[[], None], otherwise: Callable[[], None], span: Span
    ) -> None:
        """An `if` statement."""
        if isinstance(condition, Const):
            return then() if condition.value else otherwise()
        before = self.frame.bindings
        self.frame.bindings = dict(before)
        first_block, _ = self.collect(then)
        first, self.frame.bindings = self.frame.bindings, dict(before)
        second_block, _ = self.collect(otherwise)
        second = self.frame.bindings
        self.frame.bindings = {
            name: _either(condition, first.get(name, UNBOUND), second.get(name, UNBOUND), span)
            for name in first | second
        }
        return self.emit_if(condition, first_block, second_block, span)

    @contextmanager
    def finishing_totals(self, loop: ast.For) -> Iterator[None]:
        """Tests before a loop the totals that it only reads, so that its body need not."""
        span, before = self.span(loop), {}
        names = _names(loop, ast.Load) - _names(loop, ast.Store) if self.facts.totals.risks else ()
        for name in sorted(names):
            binding = self.frame.bindings.get(name, UNBOUND)
            if binding.known or binding.conflict or binding.maybe_unbound:
                continue
            value, site = self.webs.read(name, binding.sites, span), self.site(loop, name, "total")
            if not (value.exact and value.exact.is_total):
                continue
            if site in self.facts.marks:
                known = self.hold(wrapping.verified(value), name, site, span)
            else:
                ask = functools.partial(self._marking, site, value.expr)
                exact = Exact(value.exact.scalar, value.exact.span, ask, is_total=True)
                known = replace(value, exact=exact)
            before[name], self.frame.bindings[name] = binding, replace(binding, known=known)
        yield
        self.frame.bindings.update(before)

    def _marking(self, site: Site, expr: Expr) -> Expr:
        self.facts.mark(site)
        return expr

    @contextmanager
    def repeating(self, loop: ast.For | ast.While, runs: bool) -> Iterator[None]:
        """Brings the bindings at the end of a loop's body round to its start, and past the loop."""
        names = sorted(_names(loop, ast.Store))
        for name in names:
            carried = self.facts.carried.get(self.site(loop, name), Binding())
            self.frame.bindings[name] = _merge(self.frame.bindings.get(name, UNBOUND), carried)
        start = dict(self.frame.bindings)
        yield
        for name in names:
            end = self.frame.bindings[name]
            self.facts.carry_round(self.site(loop, name), end)
            start[name] = _merge(end, end if runs else start[name])
        self.frame.bindings = start


def is_stable(value: Value) -> bool:
    """Whether the value can be substituted for a name: it is small, and nothing can change it."""
    parts = [part for part, _ in islice(build.walk(value.expr), _SUBSTITUTED_SIZE + 1)]
    match parts:
        case [Access(variable)]:
            return variable.role is Role.ARGUMENT
        case [Const()]:
            return len(value.cases) == 1
    return value.affine is not None and len(parts) <= _SUBSTITUTED_SIZE


def _names(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _is_same(first: Thing, second: Thing) -> bool:
    if isinstance(first, Static) and isinstance(second, Static):
        return first.value is second.value
    return first == second


def _merge(first: Binding, second: Binding) -> Binding:
    conflict = any(b.conflict or not isinstance(b.known, Value | None) for b in (first, second))
    return Binding(
        first.sites | second.sites, None, first.maybe_unbound or second.maybe_unbound, conflict
    )


def _either(condition: Expr, first: Binding, second: Binding, span: Span) -> Binding:
    if first is second:
        return first
    merged = _merge(first, second)
    match first.known, second.known:
        case Value() as a, Value() as b if isinstance(condition, Holds):
            if is_stable(chosen := select(condition, a, b, span)):
                return replace(merged, known=chosen)
    return merged
