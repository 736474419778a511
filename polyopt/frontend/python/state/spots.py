"""One use of an array operation in the source, with the statements that it may need."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import Fault, Span
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.python.numbers.cases import Case
from polyopt.frontend.python.numbers.values import Value, hull, integer
from polyopt.frontend.python.state.bindings import Site
from polyopt.frontend.python.state.context import Context
from polyopt.frontend.python.state.things import Shape, number
from polyopt.nest.affine import affine
from polyopt.nest.ir import Access, Assign, Checked, Const, DataLoop, Expr, Loop, Role, Variable


@dataclass(frozen=True)
class Spot:
    """Its site names the variables that it makes, so each of them needs a `part` of its own."""

    context: Context
    site: Site
    span: Span

    @classmethod
    def of(cls, context: Context, node: ast.expr | ast.stmt) -> Spot:
        return cls(context, context.site(node), context.span(node))

    def part(self, *detail: Hashable) -> Spot:
        return replace(self, site=(self.site, *detail))

    def hold(self, value: Value, name: str) -> Value:
        return number(self.context.hold(value, name, (self.site, name), self.span), self.span)

    def size(self, value: Value, name: str) -> Value:
        """Holds one of the numbers of a view."""
        return self.context.hold_size(value, name, (self.site, name), self.span)

    def require(self, test: Expr, error: type[Exception], message: str) -> None:
        """Faults unless the test holds. Unlike a `raise`, that puts no loop in order."""
        if test != build.TRUE:
            sink = self.context.webs.declare(
                (self.site, message), Variable("fault", Scalar.I64, Role.LOCAL)
            )
            fault = Checked(Const(0, Scalar.I64), 1, 1, Fault(error, message, self.span))
            failure = Assign(Access(sink), fault, self.span)
            self.context.emit_if(build.negate(test), [failure], [], self.span)

    def each(self, shape: Shape, body: Callable[[Sequence[Value]], None], *outer: Value) -> None:
        """Loops over all the places of a shape."""
        if len(outer) == len(shape):
            return body(outer)
        context, span, length = self.context, self.span, shape[len(outer)]
        limits.check_loop_depth(len(context.loops), span)
        name, last = f"i{len(outer)}", max(hull(length.cases)[1] - 1, 0)

        def inside(name: str, place: Value) -> None:
            context.loops.append(name)
            self.each(shape, body, *outer, place)
            context.loops.pop()

        if length.affine is not None:
            name = context.names.loop(name, context.loops)
            block, _ = context.collect(lambda: inside(name, integer(affine(name), 0, last)))
            stop = context.as_size(length.affine)
            return context.block.append(Loop(name, affine(0), stop, 1, tuple(block), span))
        template = Variable(name, Scalar.I64, Role.LOCAL)
        counter = context.webs.declare((self.site, name), template, of_loop=True)
        context.counters.add(counter)
        place = Value(Access(counter, (), span), (Case(Scalar.I64, True, 0, last),))
        block, _ = context.collect(lambda: inside(counter.name, place))
        start = Const(0, Scalar.I64)
        return context.block.append(DataLoop(counter, start, length.expr, 1, tuple(block), span))
