"""The paths through a function: where they fork, and where they meet again after a jump.

An expression never sees a name with several options. A statement that mentions one is translated
for each of them, under a test of the name's selector.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, jumps, limits
from polyopt.frontend.names import Names
from polyopt.frontend.python.capturing.capture import Function
from polyopt.frontend.python.capturing.definitions import Definition
from polyopt.frontend.python.state.bindings import (
    UNSET,
    Bindings,
    Form,
    Site,
    folded,
    merged,
    narrowed,
)
from polyopt.frontend.python.state.webs import Facts, Webs
from polyopt.nest import affine as af
from polyopt.nest.affine import Condition
from polyopt.nest.ir import Access, Apply, Const, Exit, Expr, Node, Role, Variable, While
from polyopt.nest.walk import falls_through

HIDDEN = "%"  # starts a name that the source does not have


@dataclass
class Frame:
    """One inlined copy of a function."""

    function: Function
    calls: tuple[ast.AST, ...] = ()
    caller: Frame | None = None
    bindings: Bindings = field(default_factory=dict)
    statement: Site = None  # the one being translated
    mentioned: frozenset[str] = frozenset()  # the names that it reads

    def chain(self) -> Iterator[Frame]:
        """Itself and its callers."""
        frame: Frame | None = self
        while frame is not None:
            yield frame
            frame = frame.caller


@dataclass
class Target:
    """A place that jumps go to. Each arrival has the affine test for it, if there is one."""

    label: str
    depth: int  # of the path, where the stretch that they leave began
    arrivals: list[tuple[Condition | None, Bindings]] = field(default_factory=list)


class Paths(build.Writer):
    def __init__(self, function: Function, facts: Facts, names: Names) -> None:
        super().__init__()
        self.frame = Frame(function)
        self.facts = facts
        self.names = names
        self.loops: list[str] = []  # the variables of the enclosing loops
        self.webs = Webs(facts, names, self.loops)
        self.path: list[Condition | None] = []  # None for a loop, or a test of the data
        self.targets: list[Target] = []  # those that are open
        self.taken: list[tuple[str, Form]] = []  # the options that the enclosing forks are for
        self._copy = 0

    def span(self, node: ast.expr | ast.stmt | ast.arg) -> Span:
        return _span(self.frame.function.definition, node)

    def site(self, node: ast.AST, *detail: Hashable) -> Site:
        return self.frame.calls, self._copy, node, *detail

    @contextmanager
    def within(self, detail: Hashable) -> Iterator[None]:
        """Gives sites of their own to nodes that are translated once for each detail."""
        outer, self._copy = self._copy, self.facts.number((self._copy, detail))
        try:
            yield
        finally:
            self._copy = outer

    def hidden(self, name: str, site: Site) -> str:
        """A name to bind that nothing else has. Its variables are called by the given one."""
        return f"{HIDDEN}{name}{HIDDEN}{self.facts.number(site)}"

    def label(self, name: str) -> str:
        return self.names.variable(name)

    @contextmanager
    def given(self, test: Condition | None) -> Iterator[None]:
        self.path.append(test)
        try:
            yield
        finally:
            self.path.pop()

    def emit_if(self, condition: Expr, then: list[Node], otherwise: list[Node], span: Span) -> None:
        limits.check_expression(condition, span)
        self.block += build.branch(condition, tuple(then), tuple(otherwise), span)

    def fork(
        self, condition: Expr, then: Callable[[], None], otherwise: Callable[[], None], span: Span
    ) -> None:
        """An `if` statement."""
        if isinstance(condition, Const):
            return then() if condition.value else otherwise()
        test, before = build.condition_of(condition), self.frame.bindings
        first = self.side(before, test, then)
        second = self.side(before, None if test is None else ~test, otherwise)
        self.meet(test, first, second, span)
        return self.emit_if(condition, first[0], second[0], span)

    def side(
        self, before: Bindings, test: Condition | None, translate: Callable[[], None]
    ) -> tuple[list[Node], Bindings]:
        self.frame.bindings = dict(before)
        with self.given(test), self.into(block := list[Node]()):
            translate()
        return block, self.frame.bindings

    def meet(
        self,
        test: Condition | None,
        first: tuple[list[Node], Bindings],
        second: tuple[list[Node], Bindings],
        span: Span,
    ) -> None:
        """A side that has left takes no part."""
        going = [bindings for block, bindings in (first, second) if falls_through(tuple(block))]
        if len(going) == 2:
            self.frame.bindings = merged(going[0], going[1], test, span)
        else:
            self.frame.bindings = going[0] if going else first[1]

    def target(self, name: str) -> Target:
        return Target(self.label(name), len(self.path))

    def jump(self, target: Target, span: Span) -> None:
        tests = [each for each in self.path[target.depth :] if each is not None]
        is_affine = len(tests) == len(self.path) - target.depth
        target.arrivals.append(
            (af.all_of(*tests) if is_affine else None, dict(self.frame.bindings))
        )
        self.block.append(Exit(target.label, span))

    def up_to(
        self, target: Target, translate: Callable[[], None], span: Span, repeats: bool = False
    ) -> None:
        """Translates the stretch of code that ends at the target, or that repeats until then."""
        self.targets.append(target)
        try:
            with self.into(nodes := list[Node]()):
                translate()
        finally:
            self.targets.pop()
        block = tuple(nodes)
        if target.arrivals:
            last = [(None, self.frame.bindings)] if falls_through(block) and not repeats else []
            self.frame.bindings = folded([*target.arrivals, *last], span)
        template = Variable(f"{target.label}.done", Scalar.BOOL, Role.LOCAL)

        def flag() -> Access:
            return Access(self.webs.declare(("left", target.label), template))

        if repeats:
            self.block.append(While(target.label, block, span))
        else:
            self.block += jumps.enclose(target.label, block, flag, span)

    def selector_key(self, name: str) -> Hashable:
        return "which", () if name.startswith(HIDDEN) else self.frame.calls, name

    def selector(self, name: str) -> Access:
        """It has the number of the form that the name was given last."""
        return self.webs.flag(self.selector_key(name), f"{shown(name)}.which", Scalar.I32)

    def code(self, form: Form) -> Const:
        return Const(0 if form == UNSET else self.facts.number(form), Scalar.I32)

    def split(self, names: Iterable[str], translate: Callable[[], None], span: Span) -> None:
        """Translates once for each way of giving these names one option each."""
        bindings = self.frame.bindings
        left = sorted(n for n in names if n in bindings and len(bindings[n].options) > 1)
        if not left:
            return translate()
        name, binding = left[0], bindings[left[0]]
        self.facts.follow(binding.passed)
        whens = [each.when for each in binding.options.values() if each.when is not None]
        if len(whens) == len(binding.options):
            tests = [build.holds(each) for each in whens]
        else:
            self.facts.mark(self.selector_key(name))
            tests = [Apply(Op.EQ, (self.selector(name), self.code(f))) for f in binding.options]
        ways = [(test, [(name, form)]) for test, form in zip(tests, binding.options, strict=True)]
        return self.by_options(ways, lambda: self.split(left[1:], translate, span), span)

    def by_options(
        self,
        ways: Sequence[tuple[Expr, Sequence[tuple[str, Form]]]],
        translate: Callable[[], None],
        span: Span,
    ) -> None:
        """Forks for each way: a test, and options. The last way's test is not needed."""
        (test, options), *others = ways

        def first() -> None:
            count = len(self.taken)
            for name, form in options:
                self.frame.bindings = narrowed(self.frame.bindings, name, form)
            self.taken += options
            try:
                translate()
            finally:
                del self.taken[count:]

        if not others:
            return first()
        rest = functools.partial(self.by_options, others, translate, span)
        return self.fork(test, first, rest, span)


@functools.lru_cache(maxsize=4096)
def _span(definition: Definition, node: ast.expr | ast.stmt | ast.arg) -> Span:
    return definition.span(node)


def shown(name: str) -> str:
    return name.split(HIDDEN)[1] if name.startswith(HIDDEN) else name
