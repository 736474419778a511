"""Emits a loop: with affine bounds, with bounds that are read once, or else with its own test."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from polyopt.base.errors import Fault, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.arithmetic import binary
from polyopt.frontend.c.counters import Header, header_of, is_counter
from polyopt.frontend.c.expressions import Expressions
from polyopt.frontend.c.facts import in_range
from polyopt.frontend.c.targets import Target
from polyopt.frontend.c.values import Value, common, constant, convert, integer, settled
from polyopt.nest import affine as af
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Choice, Condition, Constraint, Junction
from polyopt.nest.analysis import control
from polyopt.nest.analysis.control import Reach
from polyopt.nest.ir import (
    Access,
    Apply,
    Checked,
    Const,
    DataLoop,
    Loop,
    Node,
    Role,
    Variable,
)

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}
_WRAPS = "the counter of this loop wraps round"


def emit_loop(
    expressions: Expressions, node: c.For, body: Callable[[], None], after: Target
) -> None:
    context = expressions.context
    limits.check_loop_depth(len(context.loops), node.span)
    changed = c.assigned(node.body, node.test, *node.steps)
    known, context.known = context.known, dict(context.known)
    context.forget(changed)

    def iteration(steps: Sequence[c.Expression]) -> None:
        body()
        for each in steps:
            expressions.effect(each)

    turn: Callable[[], None] = partial(iteration, node.steps)
    if header := header_of(expressions, node):
        emitter = _Emitter(expressions, header, node, partial(iteration, header.ending), known)
        block, is_done = context.collect(lambda: emitter.affine() or emitter.data())
        if is_done:
            return after.close(block, node.span)
        turn = emitter.spent or turn
    context.forget(changed)
    context.loops.append(after.label)
    block, _ = context.collect(partial(_turn, expressions, node, turn, after))
    context.loops.pop()
    return after.close(block, node.span, repeats=True)


def _turn(expressions: Expressions, node: c.For, turn: Callable[[], None], after: Target) -> None:
    """One of a loop that only its test ends."""
    if not node.tests_first:
        turn()
    test = expressions.condition(node.test)
    onward = turn if node.tests_first else lambda: None
    expressions.context.choose(test, onward, partial(after.jump, node.span), node.span)


class _Emitter:
    def __init__(
        self,
        expressions: Expressions,
        header: Header,
        node: c.For,
        iteration: Callable[[], None],
        known: Mapping[Variable, Value],
    ) -> None:
        self.expressions, self.context = expressions, expressions.context
        self.facts = expressions.facts
        self.header, self.node, self.span, self.iteration = header, node, node.span, iteration
        self.step, self.sign = header.step, 1 if header.step > 0 else -1
        self.name, self.scalar = header.counter.symbol.name, header.counter.symbol.type.scalar
        slot = self.context.slots[header.counter.symbol]
        assert isinstance(slot, Variable)
        self.slot, self.start = slot, known.get(slot) or expressions.number(header.counter)
        # Emits one turn of a body that was translated before it proved to change the bounds.
        self.spent: Callable[[], None] | None = None
        # Overflow of an int or a long is undefined, so those never wrap.
        self.may_wrap = not self.scalar.is_signed or self.scalar.size < 4

    def affine(self) -> bool:
        context, facts, sign = self.context, self.facts, self.sign
        name = context.names.loop(self.name, context.loops)
        doubts: list[tuple[Reach, Condition, str]] = []
        outer, facts.doubts = facts.doubts, doubts
        start = settled(self.start, facts).affine
        found = start and self._affine_bounds(name, start)
        facts.doubts = outer
        if not start or not found:
            return False
        guard, stop = found
        loop = Loop(name, context.as_size(start), context.as_size(stop), self.step, (), self.span)
        distance = af.maximum((stop - start) * sign, 0)
        last = start + (distance + abs(self.step) - 1) // abs(self.step) * self.step
        last = af.choose(guard, last, start)
        if self.may_wrap:
            doubts.append((facts.reach, in_range(last, self.scalar), _WRAPS))
        tested = af.at_most(af.affine(name) * sign, last * sign)
        for reach, condition, problem in doubts:
            if name in reach.loops:
                reach = replace(reach, condition=af.all_of(reach.condition, tested))
            facts.require(reach, condition, problem, self.span)
        if self.header.steps_first:
            loop, last = replace(loop, start=start - 1, stop=stop - 1), last - 1
        with facts.assuming(af.all_of(guard, control.iterations(loop)), name):
            body = self._body(name, integer(af.affine(name), self.scalar))
        context.block += build.branch(
            context.guard(guard), (replace(loop, body=body),), (), self.span
        )
        context.write(self.slot, integer(last, self.scalar, self.may_wrap), self.span)
        return True

    def _affine_bounds(self, name: str, start: Affine) -> tuple[Condition, Affine] | None:
        """What must hold for the loop to start, and where it stops."""
        counter, sign = af.affine(name), self.sign
        self.context.known[self.slot] = integer(counter, self.scalar)
        onward = af.at_most(start * sign, counter * sign)
        guards, stops, seen = [], [], in_range(counter, self.scalar)
        for test in self.header.tests:
            is_unequal = isinstance(test, c.Binary) and test.operator == "!="
            if isinstance(test, c.Binary) and is_unequal:
                test = replace(test, operator="==")
            with self.facts.assuming(af.all_of(onward, seen), name):
                _, expr = self.context.collect(partial(self.expressions.condition, test))
            if (condition := build.condition_of(expr)) is None:
                return None
            if is_unequal and name in condition.names():
                if (condition := self._until(condition, name, start)) is None:
                    return None
            elif is_unequal:
                condition = ~condition
            for part in _parts(condition):
                slope = part.value.slope(name) if isinstance(part, Constraint) else None
                if name not in part.names():
                    guards.append(part)
                elif not (slope and isinstance(part, Constraint)) or part.is_equality:
                    return None
                elif slope * sign > 0:  # once true, it stays so
                    guards.append(part.substitute({name: start}))
                else:
                    stops.append(((part.value - counter * slope) // abs(slope) + 1) * sign)
            seen = af.all_of(seen, condition)
        if not stops:
            return None
        stop = self._plainest((af.minimum if sign > 0 else af.maximum)(*stops), start)
        guard = af.all_of(*guards)
        guard = af.TRUE if self.facts.proves(guard) else guard
        return (guard, stop) if limits.is_manageable(stop) else None

    def _until(self, equality: Condition, name: str, start: Affine) -> Condition | None:
        """`i != n` as `i < n`, which it is wherever the loop ends."""
        slope = equality.value.slope(name) if isinstance(equality, Constraint) else None
        if not isinstance(equality, Constraint) or slope not in (1, -1):
            return None
        remaining = equality.value * (-slope * self.sign)
        distance = remaining.substitute({name: start})
        reaches = af.all_of(af.at_most(0, distance), af.equal(distance % abs(self.step), 0))
        self.facts.doubt(reaches, "this loop steps past its bound")
        return af.at_most(1, remaining)

    def _plainest(self, stop: Affine, start: Affine) -> Affine:
        """`n / 2` rounds up for a negative n, which does not matter if the loop is then empty."""
        clamp = af.maximum if self.sign > 0 else af.minimum
        for atom, factor in stop.terms:
            if isinstance(atom, Choice):
                plain = stop - Affine(((atom, factor),)) + atom.then * factor
                if self.facts.proves(af.equal(clamp(start, stop), clamp(start, plain))):
                    stop = plain
        return stop

    def _body(self, name: str, counter: Value) -> tuple[Node, ...]:
        context = self.context
        outer = dict(context.known)
        context.known[self.slot] = counter
        context.loops.append(name)
        context.counters.append((self.slot, counter))
        block, _ = context.collect(self.iteration)
        context.counters.pop()
        context.loops.pop()
        context.known = outer
        return tuple(block)

    def data(self) -> bool:
        """A loop whose bounds are read once, which is right if its body cannot change them."""
        context, facts, span, sign = self.context, self.facts, self.span, self.sign
        context.known.pop(self.slot, None)
        start = self._wide(self.start)
        preparation, found = context.collect(
            lambda: [self._stop(t, start) for t in self.header.tests]
        )
        if len(stops := [each for each in found if each]) < len(found):
            return False
        context.block += preparation
        stop = stops[0]
        for other in stops[1:]:
            stop = Value(Apply(Op.MIN if sign > 0 else Op.MAX, (stop.expr, other.expr)))
        inputs = {each.variable for each in walk.accesses(stop.expr)}
        inputs |= {each.variable for each in walk.block_accesses(tuple(preparation))}

        def compute(operator: str, left: Value, right: Value | int) -> Value:
            right = constant(right, Scalar.I64) if isinstance(right, int) else right
            return binary(operator, left, right, facts, span)

        distance = compute("-", *((stop, start) if sign > 0 else (start, stop)))
        count = Value(Apply(Op.MAX, (distance.expr, Const(0, Scalar.I64))))
        count = compute("/", compute("+", count, abs(self.step) - 1), abs(self.step))
        last = compute("+", start, compute("*", count, self.step))
        if self.header.steps_first:
            start, stop, last = (compute("-", each, 1) for each in (start, stop, last))
        final = context.hold(convert(last, self.scalar, facts), self.name, span)
        variable = Variable(context.names.variable(self.name, of_loop=True), Scalar.I64, Role.LOCAL)
        context.arrays.append(variable)
        body = self._body(
            variable.name, convert(Value(Access(variable, (), span)), self.scalar, facts)
        )
        written = walk.written(body)
        if inputs & written:
            self.spent = partial(self._again, variable, body)
            return False
        arrays = [[v.name for v in side if v.role is Role.ARGUMENT] for side in (inputs, written)]
        context.apart.update((read, write) for read in arrays[0] for write in arrays[1])
        for bound in (start, stop):
            limits.check_expression(bound.expr, span)
        context.block.append(DataLoop(variable, start.expr, stop.expr, self.step, body, span))
        context.write(self.slot, final, span)
        return True

    def _again(self, variable: Variable, body: tuple[Node, ...]) -> None:
        context, span = self.context, self.span
        counter = convert(context.read(self.slot, span), Scalar.I64, self.facts)
        context.emit(Access(variable, (), span), counter.expr, span)
        context.block += body
        for each in self.node.steps:
            if each not in self.header.ending:
                self.expressions.effect(each)

    def _stop(self, test: c.Expression, start: Value) -> Value | None:
        counter, facts = self.header.counter, self.facts
        if not isinstance(test, c.Binary) or test.operator not in _MIRRORED:
            return None
        sign, other = test.operator, test.right
        if is_counter(test.right, counter):
            sign, other = _MIRRORED[sign], test.left
        if not (
            is_counter(test.left, counter) or is_counter(test.right, counter)
        ) or counter.symbol in c.mentioned(other):
            return None
        if sign[0] == (">" if self.sign > 0 else "<") or (sign == "!=" and abs(self.step) > 1):
            return None
        bound = self.expressions.number(other)
        if bound.type.is_float:
            return None
        compared = common(self.scalar, bound.type)
        stop = self._wide(convert(bound, compared, facts))
        if sign in ("<=", ">="):
            stop = binary("+", stop, constant(self.sign, Scalar.I64), facts, test.span)
        slack, low, high = abs(self.step) - 1, Scalar.I64.lowest, Scalar.I64.highest
        if self.may_wrap and (slack or "=" in sign or not build.widens(bound.type, self.scalar)):
            if self.sign > 0:
                stop = self._within(stop, low, min(self.scalar.highest, high) - slack)
            else:
                stop = self._within(stop, self.scalar.lowest + slack, high)
        needs = [start] if self.scalar.is_signed and not compared.is_signed else []
        if sign == "!=":
            ends = (stop, start) if self.sign > 0 else (start, stop)
            needs.append(binary("-", *ends, facts, test.span))
        for each in needs:
            if not (each.affine and facts.proves(af.at_most(0, each.affine))):
                zero = Apply(Op.MIN, (self._within(each, 0, high).expr, Const(0, Scalar.I64)))
                stop = Value(Apply(Op.ADD, (stop.expr, zero)))
        return stop

    def _wide(self, value: Value) -> Value:
        if value.type is Scalar.U64 and not settled(value, self.facts).affine:
            value = self._within(value, 0, Scalar.I64.highest)
        return convert(value, Scalar.I64, self.facts)

    def _within(self, value: Value, low: float, high: float) -> Value:
        if isinstance(value.expr, Const) and low <= value.expr.value <= high:
            return value
        return Value(Checked(value.expr, low, high, Fault(SpecError, _WRAPS, self.span)))


def _parts(condition: Condition) -> tuple[Condition, ...]:
    is_conjunction = isinstance(condition, Junction) and condition.kind == "and"
    return condition.parts if isinstance(condition, Junction) and is_conjunction else (condition,)
