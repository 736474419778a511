"""Translates statements.

An expression is evaluated only when its statement runs. That assumes that the statements which it
needs first write nothing that it has read. So a right side with several targets is held before any
is assigned, and so is every operand in a statement that turns out to write as it is evaluated.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.python.data import arrays, sizes
from polyopt.frontend.python.numbers import wrapping
from polyopt.frontend.python.numbers.values import Value, constant, unknown
from polyopt.frontend.python.state import copies
from polyopt.frontend.python.state.bindings import FAILED, UNBOUND
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.paths import Target
from polyopt.frontend.python.state.refusals import FollowOnError, unsupported
from polyopt.frontend.python.state.repeats import Repeat, finishing_totals, names_in
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import (
    NONE,
    ZERO,
    Array,
    Formula,
    Thing,
    describe,
    unsuitable,
)
from polyopt.frontend.python.syntax import raising
from polyopt.frontend.python.syntax.loops import Loops
from polyopt.frontend.python.syntax.ranges import Iteration, Range
from polyopt.frontend.python.syntax.text_calls import TextCalls
from polyopt.nest.ir import Access, Const, Expr, Role, Variable
from polyopt.nest.walk import falls_through

# What is left of a test or a bound that has been refused, so that the statements under it are seen.
_UNKNOWN = Access(Variable("refused", Scalar.I64, Role.LOCAL))


@dataclass(frozen=True)
class _Jumps:
    leave: Target
    go_on: Target


class Statements(TextCalls):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._jumps: list[_Jumps] = []

    def block(self, body: Sequence[ast.stmt]) -> None:
        context = self.context
        for node in body:
            start = len(context.block)
            with context.visiting(node):
                if parts := copies.with_head_first(context, node):
                    self.block(parts)
                else:
                    self._under_options(node, functools.partial(self._guarded, node))
            if not falls_through(tuple(context.block[start:])):
                return

    def _under_options(self, node: ast.stmt | ast.expr, translate: Callable[[], None]) -> None:
        context, frame, span = self.context, self.context.frame, self.context.span(node)
        outer = frame.statement, frame.mentioned
        frame.statement, frame.mentioned = context.site(node), copies.mentioned(node)
        attempt = functools.partial(context.deciding, translate, span)
        try:
            if not (names := copies.copied_for(context, node)):
                return attempt()
            is_compound = isinstance(node, ast.If | ast.For | ast.While)
            with context.copying(frame.statement) if is_compound else nullcontext():
                context.split(names, attempt, span)
        finally:
            frame.statement, frame.mentioned = outer

    def _guarded(self, node: ast.stmt) -> None:
        with self._recovering(node):
            self._statement(node)

    @contextmanager
    def _recovering(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        """Notes a refusal, and goes on without the names that the node would have assigned."""
        context, span = self.context, self.context.span(node)
        before, depth, blind = (
            dict(context.frame.bindings),
            len(context.loops),
            context.refusals.blind,
        )
        try:
            yield
        except SpecError as error:
            if isinstance(error, limits.TooMuchError) or context.raised_for(error):
                raise
            context.frame.bindings = before
            del context.loops[depth:]
            names = names_in(node, ast.Store) | _defined(node)
            context.refusals.add(error, blind, [(context.frame.calls, name) for name in names])
            before.update(dict.fromkeys(names, FAILED))
            if isinstance(node, ast.Return | ast.Raise):
                self.returning(None, None, span)

    def _statement(self, node: ast.stmt) -> None:
        context, span = self.context, self.context.span(node)
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.Assign(targets, value):
                self._assignment(targets, value, span)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assignment([target], value, span)
            case ast.AugAssign():
                self._update(node, span)
            case ast.If(test, then, otherwise):
                sides = (functools.partial(self.block, side) for side in (then, otherwise))
                context.fork(self._test(test), next(sides), next(sides), span)
            case ast.For():
                with finishing_totals(context, node):
                    self._for(node, span)
            case ast.While():
                with finishing_totals(context, node):
                    self._while(node, span)
            case ast.Break():
                context.jump(self._jumps[-1].leave, span)
            case ast.Continue():
                context.jump(self._jumps[-1].go_on, span)
            case ast.Return(value):
                thing = NONE if value is None else self.thing(value, "result")
                self.returning(thing, context.site(node), span)
            case ast.Raise():
                raising.emit_raise(self, node, span)
            case ast.Assert(test, message):
                parts = [message] if message else []
                fail = functools.partial(raising.emit_fault, self, AssertionError, parts, span)
                context.fork(build.negate(self.condition(test)), fail, lambda: None, span)
            case ast.Expr(value):
                self._expression(value, span)
            case ast.With(body=body) | ast.Try(body=body):
                with self._recovering(node):
                    raise unsupported(node, span)
                self.block(body)
            case _:
                raise unsupported(node, span)

    def _expression(self, node: ast.expr, span: Span) -> None:
        thing = self.thing(node)
        if not isinstance(node, ast.Call | ast.NamedExpr):
            hint = "Assign it to something, or remove the line."
            raise SpecError("the value of this expression is not used", span, hint)
        self.context.hold(thing, "unused", self.context.site(node, "unused"), span)  # it may fault

    def _test(self, node: ast.expr) -> Expr:
        with self._recovering(node):
            return self.condition(node)
        return build.cast(_UNKNOWN, Scalar.BOOL)

    def _turn(self, body: Sequence[ast.stmt], leave: Target, span: Span) -> None:
        self._jumps.append(_Jumps(leave, self.context.target("turn")))
        try:
            self.context.up_to(self._jumps[-1].go_on, functools.partial(self.block, body), span)
        finally:
            self._jumps.pop()

    def _for(self, node: ast.For, span: Span) -> None:
        context = self.context
        iteration = Iteration((Range(ZERO, unknown(_UNKNOWN, weak=True)),))
        is_refused = True
        with self._recovering(node.iter):
            iteration, is_refused = self.iteration(node), False
        leave = context.target("loop")

        def turn(item: Thing) -> None:
            with self._recovering(node.target):
                if is_refused:
                    raise FollowOnError(span)
                self.assign(node.target, item, context.span(node.target))
            self._turn(node.body, leave, span)

        def decided(item: Thing) -> None:
            context.deciding(functools.partial(turn, item), span)

        def translate() -> None:
            names = names_in(node.target, ast.Store).union(
                *(names_in(n, ast.Store) for n in node.body)
            )
            with context.lifetimes.pinning(context.frame.mentioned):
                Loops(Spot.of(context, node), iteration, node.target, names, decided).emit()
            if falls_through(tuple(context.block)):
                self.block(node.orelse)

        context.up_to(leave, translate, span)

    def _while(self, node: ast.While, span: Span) -> None:
        context = self.context
        limits.check_loop_depth(len(context.loops), span)
        done = context.target("loop")
        leave = context.target("loop") if node.orelse else done
        names = names_in(node.test, ast.Store).union(*(names_in(n, ast.Store) for n in node.body))

        def tested() -> None:
            turn = functools.partial(self._turn, node.body, leave, span)
            context.fork(
                self._test(node.test), turn, functools.partial(context.jump, done, span), span
            )

        def turns() -> None:
            body = functools.partial(self._under_options, node.test, tested)
            repeat = Repeat(context, (context.site(node), 0), names, span)
            repeat.run(f"while.{len(context.loops)}", body, runs=True)

        def translate() -> None:
            context.up_to(done, turns, span, repeats=True)
            if done.arrivals:
                self.block(node.orelse)

        return context.up_to(leave, translate, span) if node.orelse else translate()

    def _update(self, node: ast.AugAssign, span: Span) -> None:
        target = node.target
        if isinstance(target, ast.Subscript):
            return self.update(node)
        if not isinstance(target, ast.Name):
            raise unsupported(target, span)
        if isinstance(old := self.thing(target), Array):
            return self.update(node, old)
        new = self.binary(node, node.op, old, self.thing(node.value))
        if isinstance(new, Value):
            new = self._updated(target.id, node.op, new, span)
        return self.assign(target, new, span)

    def _assignment(self, targets: Sequence[ast.expr], node: ast.expr, span: Span) -> None:
        first = targets[0]
        thing = self.thing(node, first.id if isinstance(first, ast.Name) else "array")
        match first, node, thing:
            case ast.Name(name), ast.BinOp(op=operator), Value() as new if name in copies.mentioned(
                node
            ):
                thing = self._updated(name, operator, new, span)
        if len(targets) > 1 or isinstance(first, ast.Tuple | ast.List):
            thing = self.context.hold(thing, "value", self.context.site(node, "held"), span)
        for target in targets:
            self.assign(target, thing, span)

    def _updated(self, name: str, operator: ast.operator, new: Value, span: Span) -> Value:
        """Arithmetic on a name for a Python constant starts a total, even with no loop round it."""
        old = self.context.frame.bindings.get(name, UNBOUND).known
        is_start = isinstance(old, Value) and isinstance(old.expr, Const) and old.cases[0].weak
        is_sum = isinstance(operator, ast.Add | ast.Sub | ast.Mult)
        return wrapping.as_total(new, span) if is_start and is_sum else new

    def assign(self, target: ast.expr, thing: Thing, span: Span) -> None:
        context = self.context
        match target:
            case ast.Name(name):
                context.bind(name, thing, context.site(target), span)
            case ast.Subscript():
                self.store(target, thing, span)
            case ast.Tuple(targets) | ast.List(targets):
                spot = Spot(context, context.site(target, "unpacked"), span)
                for each, item in zip(targets, _unpacked(spot, thing, targets), strict=True):
                    self.assign(each.value if isinstance(each, ast.Starred) else each, item, span)
            case _:
                raise unsupported(target, context.span(target))


def _unpacked(spot: Spot, thing: Thing, targets: Sequence[ast.expr]) -> Sequence[Thing]:
    """An item for each target."""
    count = len(targets)
    starred = next((at for at, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if isinstance(thing, Array | Formula) and starred is None:
        is_right = sizes.expected(sizes.equal(arrays.length(thing), constant(count)))
        spot.require(is_right, ValueError, f"expected {count} values to unpack")
        items = tuple(arrays.item(thing, constant(at), spot.span) for at in range(count))
        thing = spot.context.hold(items, "value", spot.site, spot.span)
    if isinstance(thing, tuple) and starred is not None and len(thing) >= count - 1:
        after = len(thing) - (count - 1 - starred)
        return (*thing[:starred], thing[starred:after], *thing[after:])
    if isinstance(thing, tuple) and len(thing) == count:
        return thing
    found = describe(thing)
    if isinstance(thing, tuple):
        found = f"{len(thing)} value{'s' * (len(thing) != 1)}"
    hint = "Give the right side one item for each name."
    raise unsuitable(thing, f"cannot unpack {found} into {count}", spot.span, hint, TypeError)


def _defined(node: ast.AST) -> set[str]:
    """The names that a definition or an import binds."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {each.asname or each.name.partition(".")[0] for each in node.names}
    return {node.name} if isinstance(node, ast.FunctionDef | ast.ClassDef) else set()
