"""Emits the loops of an iteration: affine ones where their bounds allow."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass, replace

from polyopt.base.errors import Span
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.python.data import sizes
from polyopt.frontend.python.numbers.cases import Case
from polyopt.frontend.python.numbers.values import Value, constant, hull, integer
from polyopt.frontend.python.state.paths import shown
from polyopt.frontend.python.state.repeats import Repeat, Turns
from polyopt.frontend.python.state.spots import Spot
from polyopt.frontend.python.state.things import Thing
from polyopt.frontend.python.syntax.ranges import Iteration, Range
from polyopt.nest import affine as af
from polyopt.nest import walk
from polyopt.nest.ir import (
    COEFFICIENT_LIMIT,
    Access,
    Apply,
    Assign,
    Block,
    Const,
    DataLoop,
    Holds,
    If,
    Loop,
    Node,
    Role,
    Variable,
)


@dataclass(frozen=True)
class Loops:
    """The body is given each item. It assigns the `names`, those of the target among them."""

    spot: Spot
    iteration: Iteration
    target: ast.expr
    names: Collection[str]
    body: Callable[[Thing], None]

    def emit(self, *counters: Value) -> None:
        level = len(counters)
        if level == len(self.iteration.ranges):
            return self.body(self.iteration.at(counters))
        if level == 0 and self.iteration.unrolled is not None:
            return self._unrolled(self.iteration.unrolled)
        return self._loop(self.iteration.ranges[level], counters)

    def _unrolled(self, most: int) -> None:
        context, stop = self.spot.context, self.iteration.ranges[0].stop
        start = len(context.block)
        for turn in range(most):
            is_there = sizes.at_most(constant(turn + 1), stop)
            with context.within((self.spot.site, turn)):
                once = functools.partial(self.emit, constant(turn))
                context.fork(is_there, once, lambda: None, self.spot.span)
            if not walk.falls_through(tuple(context.block[start:])):
                return

    def _loop(self, own: Range, outer: Sequence[Value]) -> None:
        context, span = self.spot.context, self.spot.span
        limits.check_loop_depth(len(context.loops), span)
        first, stop = hull(own.start.cases), hull(own.stop.cases)
        runs = first[1] < stop[0] if own.step > 0 else first[0] > stop[1]
        name, site = self._counter_name(len(outer)), (self.spot.site, len(outer))

        def translated(variable: str, counter: Value, turns: Turns | None = None) -> Block:
            body = functools.partial(self.emit, *outer, counter)
            with context.into(block := list[Node]()):
                Repeat(context, site, self.names, span).run(variable, body, runs, turns)
            return tuple(block)

        start, end = own.start.affine, own.stop.affine
        if start is not None and end is not None and abs(own.step) <= COEFFICIENT_LIMIT:
            name = context.names.loop(name, context.loops)
            count = af.maximum(-((start - end) // own.step), 0)
            turns = Turns((af.affine(name) - start) // own.step, count)
            block = translated(name, integer(af.affine(name), *own.bounds), turns)
            loop = Loop(name, context.as_size(start), context.as_size(end), own.step, block, span)
            context.block += _with_flags_sunk(loop, context.webs.flags)
            return
        template = Variable(name, Scalar.I64, Role.LOCAL)
        variable = context.webs.declare(site, template, of_loop=True)
        context.counters.add(variable)
        counter = Value(Access(variable, (), span), (Case(Scalar.I64, True, *own.bounds),))
        block = translated(variable.name, counter)
        bounds = [build.cast(bound.expr, Scalar.I64) for bound in (own.start, own.stop)]
        for bound in bounds:
            limits.check_expression(bound, span)
        counted = DataLoop(variable, bounds[0], bounds[1], own.step, block, span)
        context.block += _with_flags_raised(counted, context.webs.flags, span)

    def _counter_name(self, level: int) -> str:
        count = len(self.iteration.ranges)
        match self.target:
            case ast.Name(name) if count == 1:
                return shown(name) + ("" if self.iteration.item is None else ".at")
            case ast.Tuple([ast.Name(name), _]) if count == 1:
                return name
            case ast.Tuple(items) if len(items) == count and isinstance(
                own := items[level], ast.Name
            ):
                return own.id
        return "i" if count == 1 else f"i{level}"


def _with_flags_sunk(loop: Loop, flags: Container[Variable]) -> Block:
    """The loop, with flags that every iteration sets alike set once after it instead.

    Left inside, such a store would make a plain reduction look like a recurrence.
    """
    small, large = (loop.start, loop.stop) if loop.step > 0 else (loop.stop, loop.start)
    kept, moved = _steady_flags(loop.body, loop.variable, flags)
    after: list[Node] = []
    for guard, store in moved:
        test = build.holds(af.all_of(af.at_most(small + 1, large), guard))
        assert store.span
        after += build.branch(test, (store,), (), store.span)
    return (replace(loop, body=kept), *after) if kept else tuple(after)


def _with_flags_raised(loop: DataLoop, flags: set[Variable], span: Span) -> Block:
    """The same for bounds from the data, which the loop may change, so the flags go before it."""
    read = {each.variable for bound in (loop.start, loop.stop) for each in walk.accesses(bound)}
    kept, moved = _steady_flags(loop.body, loop.variable.name, flags - read)
    if not (kept and moved):
        return (loop,)
    runs = Apply(Op.LT if loop.step > 0 else Op.GT, (loop.start, loop.stop))
    stores = (build.branch(build.holds(guard), (store,), (), span) for guard, store in moved)
    before = tuple(node for each in stores for node in each)
    return (*build.branch(runs, before, (), span), replace(loop, body=kept))


def _steady_flags(
    body: Block, counter: str, flags: Container[Variable]
) -> tuple[Block, list[tuple[af.Condition, Assign]]]:
    """The body without the stores that can leave it, and those with their conditions."""
    kept: list[Node] = []
    moved: list[tuple[af.Condition, Assign]] = []
    for node in body:
        store, guard = node, af.TRUE
        if isinstance(node, If) and isinstance(node.condition, Holds) and not node.otherwise:
            store, guard = node.then[0] if len(node.then) == 1 else node, node.condition.condition
        match store:
            case Assign(Access(flag), Const(), Span()) if (
                flag in flags
                and counter not in guard.names()
                and sum(each.variable == flag for each in walk.block_accesses(body)) == 1
                and not walk.exits(body)
            ):
                moved.append((guard, store))
            case _:
                kept.append(node)
    return tuple(kept), moved
