"""Brings the bindings at the end of a loop's body round to its start, and past the loop.

The options at the start grow from round to round. Those of a name that is always assigned before
it is read are left out. Where each turn takes the arrays from one arrangement to the next, as a
swap does, the arrangement is an affine function of the turn.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from polyopt.base.errors import Span
from polyopt.frontend import build
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.values import Exact, Value
from polyopt.frontend.python.state.bindings import (
    NUMBER,
    UNBOUND,
    UNSET,
    Binding,
    Bindings,
    Form,
    Number,
    Option,
    Passage,
    Site,
    are_alike,
    arrays_in,
    folded,
    merged,
    narrowed,
)
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.lifetimes import is_opaque
from polyopt.frontend.python.state.paths import HIDDEN
from polyopt.frontend.python.state.things import NONE
from polyopt.nest import affine as af
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition
from polyopt.nest.ir import Expr, Role

Arrangement = tuple[tuple[str, Form], ...]


@dataclass(frozen=True)
class Turns:
    """Of an affine loop: how many have gone before this one, and how many there are in all."""

    gone: Affine
    count: Affine


@dataclass
class Repeat:
    """One loop. `names` are those that it assigns."""

    context: Context
    site: Site
    names: Collection[str]
    span: Span

    def __post_init__(self) -> None:
        self._around = len(self.context.loops)

    def run(
        self, variable: str, body: Callable[[], None], runs: bool, turns: Turns | None = None
    ) -> None:
        """Translates the body. It `runs` if there is surely a turn."""
        context = self.context
        key = self.site, *context.taken
        carried = self._carried(key)
        entry = self._entry(carried)
        marks = [(target, len(target.arrivals)) for target in context.targets]
        head = self._head(entry, carried)
        context.frame.bindings = dict(head)
        start = len(context.block)
        context.loops.append(variable)
        with context.given(None):
            cycle = self._arranged(entry, key, body, turns)
        context.loops.pop()
        for target, count in marks:
            late = target.arrivals[count:]
            target.arrivals[count:] = [(None, self._left(b, head, variable)) for _, b in late]
        if not walk.falls_through(tuple(context.block[start:])):
            context.frame.bindings = entry
            return
        end = self._left(context.frame.bindings, head, variable)
        self._carry(key, carried, end)
        end = entry | {name: end[name] for name in self.names if name in end}
        after = end if runs else merged(entry, end, None, self.span)
        if cycle and turns:
            ways = [(test, _arranged_as(after, each)) for test, each in cycle.tests(turns.count)]
            after = folded(
                [(test, b) for test, b in ways if b is not None] or [(None, after)], self.span
            )
        context.frame.bindings = after

    def passage(self, name: str, is_round: bool = True) -> Passage:
        return Passage(self.site, name, self._around, is_round)

    def _entry(self, carried: Bindings) -> Bindings:
        """To be unbound is an option too, for a name that carries arrays round."""
        entry = dict(self.context.frame.bindings)
        for name, end in carried.items():
            own = entry.get(name, UNBOUND)
            is_read = self.passage(name) in self.context.facts.followed
            if own.maybe_unbound and is_read and not (end.is_number or own.is_lost):
                options = {**own.options, UNSET: Option(NONE)}
                options = {form: Option(each.thing, each.numbers) for form, each in options.items()}
                entry[name] = replace(own, options=options, maybe_unbound=False, choice=None)
        return entry

    def _head(self, entry: Bindings, carried: Bindings) -> Bindings:
        facts = self.context.facts
        again = dict(entry)
        for name, binding in carried.items():
            if self.passage(name) not in facts.followed:
                options = {f: each for f, each in binding.options.items() if f == NUMBER}
                binding = replace(binding, options=options, is_lost=False)
            again[name] = binding
        head = merged(entry, again, None, self.span)
        for name in self.names:
            binding = head.get(name, UNBOUND)
            if NUMBER in binding.options:
                number = Number(binding.options[NUMBER].numbers[0].sites, None)
                option = replace(binding.options[NUMBER], numbers=(number,))
                binding = replace(binding, options={**binding.options, NUMBER: option})
            if not (binding.is_number and carried.get(name, UNBOUND).is_number):
                binding = replace(binding, passed=binding.passed | {self.passage(name)})
            options = {form: replace(each, when=None) for form, each in binding.options.items()}
            head[name] = replace(binding, options=options, choice=None)
        return head

    def _carried(self, key: Hashable) -> Bindings:
        found = {}
        for name, binding in self.context.facts.carried.get(key, {}).items():
            pairs = ((f, self.context.lifetimes.revived(f, o)) for f, o in binding.options.items())
            options = {form: option for form, option in pairs if option is not None}
            found[name] = replace(binding, options=options)
        return found

    def _carry(self, key: Hashable, assumed: Bindings, end: Bindings) -> None:
        facts, old = self.context.facts, self._carried(key)
        new = {
            name: replace(end[name], has_failed=False, maybe_unbound=False)
            for name in self.names
            if name in end
        }
        if old:
            new = merged(old, new, None, self.span)
        facts.changed |= _essence(new) != _essence(assumed)
        facts.carried[key] = new

    def _left(self, bindings: Bindings, head: Bindings, variable: str) -> Bindings:
        """Without all that is true only within one turn."""
        result = dict(bindings)
        for name, binding in bindings.items():
            before = head.get(name, UNBOUND)
            if binding is before or not (name in self.names or name.startswith(HIDDEN)):
                continue
            options = {
                form: _without_turn(option, before.options.get(form), variable)
                for form, option in binding.options.items()
            }
            is_lost = binding.is_lost or any(is_opaque(f) for f in options.keys() - before.options)
            passed = binding.passed | (set() if binding.is_number else {self.passage(name, False)})
            options = {} if is_lost else options
            result[name] = replace(
                binding, options=options, is_lost=is_lost, passed=passed, choice=None
            )
        return result

    def _arranged(
        self, entry: Bindings, key: Hashable, body: Callable[[], None], turns: Turns | None
    ) -> _Cycle | None:
        """Translates the body once for each arrangement of the arrays that it exchanges."""
        context, head = self.context, self.context.frame.bindings
        names = sorted(name for name in self.names if _has_arrays_to_choose(head[name]))
        names = [name for name in names if self.passage(name) in context.facts.followed]
        if not (names and context.may_copy(self.site)):
            body()
            return None
        steps = context.facts.steps.setdefault((key, *names), {})
        found: dict[Arrangement, set[Arrangement | None]] = {}

        def turn() -> None:
            before, start = _arrangement(context.frame.bindings, names), len(context.block)
            body()
            if before is not None and walk.falls_through(tuple(context.block[start:])):
                found.setdefault(before, set()).add(_arrangement(context.frame.bindings, names))

        cycle = _cycle(_arrangement(entry, names), steps, head) if turns else None
        with context.copying(self.site):
            if cycle and turns:
                ways = [(build.holds(test), each) for test, each in cycle.tests(turns.gone)]
                context.by_options(ways, turn, self.span)
            else:
                context.split(names, turn, self.span)
        for before, afters in found.items():
            after = afters.pop() if len(afters) == 1 else None
            context.facts.changed |= turns is not None and steps.get(before, ()) != after
            steps[before] = after
        return cycle


@dataclass(frozen=True)
class _Cycle:
    """The arrangements at the start of the first turns. Those from `lead` on then repeat."""

    arrangements: list[Arrangement]
    lead: int

    def tests(self, gone: Affine) -> list[tuple[Condition, Arrangement]]:
        """Each holds for its arrangement, given that none before it does."""
        period = len(self.arrangements) - self.lead
        return [
            (af.at_most(gone, at) if at < self.lead else af.equal(gone % period, at % period), each)
            for at, each in enumerate(self.arrangements)
        ]


def _cycle(
    first: Arrangement | None, steps: dict[Arrangement, Arrangement | None], head: Bindings
) -> _Cycle | None:
    seen: list[Arrangement] = []
    while first is not None and _arranged_as(head, first) is not None:
        if first in seen:
            return _Cycle(seen, seen.index(first))
        seen.append(first)
        first = steps.get(first)
    return None


def _arrangement(bindings: Bindings, names: Collection[str]) -> Arrangement | None:
    found = tuple((name, form) for name in names for form in bindings[name].options)
    return found if [name for name, _ in found] == list(names) else None


def _arranged_as(bindings: Bindings, arrangement: Arrangement) -> Bindings | None:
    for name, form in arrangement:
        if form not in bindings[name].options:
            return None
        bindings = narrowed(bindings, name, form)
        bindings[name] = replace(bindings[name], choice=None)
    return bindings


def _has_arrays_to_choose(binding: Binding) -> bool:
    holders = [each for each in binding.options.values() if arrays_in(each.thing)]
    return len(holders) > 1 and not binding.maybe_unbound


def _without_turn(option: Option, before: Option | None, variable: str) -> Option:
    def lasts(value: Value, at: int) -> bool:
        if before and (old := before.numbers[at].known) and are_alike(old, value):
            return True
        names = walk.names(value.expr) | (value.affine.names() if value.affine else set())
        reads = (each.variable for each in walk.accesses(value.expr))
        is_plain = len(value.cases) == 1 and variable not in names
        return is_plain and all(each.role is Role.ARGUMENT for each in reads)

    numbers = (
        each if each.known is None or lasts(each.known, at) else Number(each.sites, None)
        for at, each in enumerate(option.numbers)
    )
    return replace(option, numbers=tuple(numbers), when=None)


def _essence(bindings: Bindings) -> object:
    """All that the start of the next turn depends on."""

    def of(form: Form, option: Option) -> object:
        knowns = [None if form == NUMBER else each.known for each in option.numbers]
        values = [each and (each.expr, each.cases) for each in knowns]
        return [each.sites for each in option.numbers], values, option.apart

    return {
        name: (
            binding.is_lost,
            binding.passed,
            {form: of(form, each) for form, each in binding.options.items()},
        )
        for name, binding in bindings.items()
    }


@functools.lru_cache(maxsize=4096)
def names_in(node: ast.AST, use: type[ast.expr_context]) -> frozenset[str]:
    nodes = ast.walk(node)
    return frozenset(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, use))


@contextmanager
def finishing_totals(context: Context, loop: ast.For | ast.While) -> Iterator[None]:
    """Tests before a loop the totals that it only reads, so that its body need not."""
    span, before = context.span(loop), {}
    has_risks = context.facts.totals.risks
    names = names_in(loop, ast.Load) - names_in(loop, ast.Store) if has_risks else frozenset()
    for name in sorted(names):
        binding = context.frame.bindings.get(name, UNBOUND)
        if not (binding.options and binding.is_number) or binding.known or binding.maybe_unbound:
            continue
        [number], site = binding.options[NUMBER].numbers, context.site(loop, name, "total")
        value = context.webs.read(name, number.sites, span)
        if not (value.exact and value.exact.is_total):
            continue
        if site in context.facts.marks:
            known = context.hold(wrapping.verified(value), name, site, span)
            assert isinstance(known, Value)
        else:
            ask = functools.partial(_marking, context, site, value.expr)
            exact = Exact(value.exact.scalar, value.exact.span, ask, is_total=True)
            known = replace(value, exact=exact)
        option = Option(known, (Number(number.sites, known),))
        before[name], context.frame.bindings[name] = binding, Binding({NUMBER: option})
    count = [(target, len(target.arrivals)) for target in context.targets]
    yield
    late = (bindings for target, old in count for _, bindings in target.arrivals[old:])
    for bindings in (context.frame.bindings, *late):
        bindings.update(before)


def _marking(context: Context, site: Site, expr: Expr) -> Expr:
    context.facts.mark(site)
    return expr
