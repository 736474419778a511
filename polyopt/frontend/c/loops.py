"""Finds the counter, the step and the bounds of a `for` statement, and emits the loop.

Only the step may change the counter, and nothing in the loop its bounds: both are checked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.arithmetic import binary
from polyopt.frontend.c.expressions import Expressions
from polyopt.frontend.c.facts import in_range
from polyopt.frontend.c.values import Value, common, constant, convert, integer, settled
from polyopt.nest import affine as af
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Choice, Condition, Constraint, Junction
from polyopt.nest.analysis import control
from polyopt.nest.analysis.control import Reach
from polyopt.nest.ir import (
    COEFFICIENT_LIMIT,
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
_FLAG = "Bound the counter, as in i < n, and put any other test in an `if` in the body."


@dataclass(frozen=True)
class _Header:
    counter: c.Name
    step: int
    tests: tuple[c.Expression, ...]
    others: tuple[c.Expression, ...] = ()  # the other steps, which belong at the end of the body
    ending: tuple[c.Expression, ...] = ()  # those, and the counter's own if a later one reads it
    steps_first: bool = False  # as in `for (i = n; i-- > 0;)`


def emit_loop(expressions: Expressions, node: c.For, body: Callable[[], object]) -> None:
    context = expressions.context
    limits.check_loop_depth(len(context.loops), node.span)
    header = _header(expressions, node)
    changed = c.assigned(node.body, *header.others)
    if header.counter.symbol in changed:
        hint = "Change a copy of it, or make the change the loop's step."
        raise SpecError(
            f"the body changes the counter `{header.counter.symbol.name}`", node.span, hint
        )
    if not all(map(c.is_pure, header.tests)):
        raise SpecError("the condition of a loop cannot assign", node.test.span, _FLAG)

    def iteration() -> None:
        body()
        for each in header.ending:
            expressions.effect(each)

    emitter = _Emitter(expressions, header, node.span, iteration, changed)
    if not emitter.affine():
        emitter.data()


def _header(expressions: Expressions, node: c.For) -> _Header:
    test, span = node.test, node.span
    if isinstance(test, c.Assignment):
        test = c.Binary("!=", test, c.Literal(0, Scalar.I32, span=span), span=test.span)
    match test:
        case c.Binary(">" | "!=", c.Assignment(c.Name() as name, "-", _, True)):
            _require_integer(name)
            return _Header(name, -1, (replace(test, left=name),), node.steps, node.steps, True)
    tested = c.mentioned(node.test)
    for step in node.steps:
        if isinstance(step, c.Assignment) and isinstance(counter := step.target, c.Name):
            if counter.symbol not in tested:
                continue
            _require_integer(counter)
            others = tuple(each for each in node.steps if each is not step)
            expressions.context.forget(c.assigned(node.body, *others) - {counter.symbol})
            is_read = counter.symbol in c.mentioned(*node.steps[node.steps.index(step) + 1 :])
            amount, ending = _step(expressions, counter, step), node.steps if is_read else others
            return _Header(counter, amount, (*_conjuncts(test),), others, ending)
    hint = "Step a variable that the condition tests: for (i = 0; i < n; i++)."
    raise SpecError("this loop has no counter", span, hint)


def _require_integer(counter: c.Name) -> None:
    if counter.symbol.type.rank or not counter.symbol.type.scalar.is_integer:
        hint = "Count with an int, and work out the value or the subscript from it."
        raise SpecError("the counter of a loop must be an integer", counter.span, hint)


def _step(expressions: Expressions, counter: c.Name, step: c.Assignment) -> int:
    sign, amount = step.operator, step.value
    if sign is None and isinstance(amount, c.Binary):
        if _is(amount.left, counter):
            sign, amount = amount.operator, amount.right
        elif _is(amount.right, counter) and amount.operator == "+":
            sign, amount = "+", amount.left
    if sign in ("+", "-") and c.is_pure(amount) and counter.symbol not in c.mentioned(amount):
        value = expressions.number(amount)
        if isinstance(value.expr, Const) and not value.type.is_float:
            size = int(value.expr.value)
            if 0 < abs(size) <= COEFFICIENT_LIMIT:
                return size if sign == "+" else -size
    raise SpecError(
        f"the step of a loop must add a constant of 1 to {COEFFICIENT_LIMIT}, or subtract one",
        step.span,
        "Make it a macro, or count the steps: for (q = 0; q < count; q++) { i = q * step; ... }.",
    )


def _is(node: c.Expression, counter: c.Name) -> bool:
    return isinstance(node, c.Name) and node.symbol is counter.symbol


def _conjuncts(test: c.Expression) -> Iterator[c.Expression]:
    if isinstance(test, c.Binary) and test.operator == "&&":
        yield from _conjuncts(test.left)
        yield from _conjuncts(test.right)
    else:
        yield test


class _Emitter:
    def __init__(
        self,
        expressions: Expressions,
        header: _Header,
        span: Span,
        iteration: Callable[[], None],
        changed: set[c.Symbol],
    ) -> None:
        self.expressions, self.context = expressions, expressions.context
        self.facts = expressions.facts
        self.header, self.span, self.iteration, self.changed = header, span, iteration, changed
        self.step, self.sign = header.step, 1 if header.step > 0 else -1
        self.name, self.scalar = header.counter.symbol.name, header.counter.symbol.type.scalar
        self.start = expressions.number(header.counter)
        slot = self.context.slots[header.counter.symbol]
        assert isinstance(slot, Variable)
        self.slot = slot
        self.context.forget(changed)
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
                condition = self._until(condition, name, start, test.span)
            elif is_unequal:
                condition = ~condition
            for part in _parts(condition):
                slope = part.value.slope(name) if isinstance(part, Constraint) else None
                if name not in part.names():
                    guards.append(part)
                elif not (slope and isinstance(part, Constraint)) or part.is_equality:
                    raise SpecError("this condition does not bound the counter", test.span, _FLAG)
                elif slope * sign > 0:  # once true, it stays so
                    guards.append(part.substitute({name: start}))
                else:
                    stops.append(((part.value - counter * slope) // abs(slope) + 1) * sign)
            seen = af.all_of(seen, condition)
        if not stops:
            raise self._endless()
        stop = self._plainest((af.minimum if sign > 0 else af.maximum)(*stops), start)
        guard = af.all_of(*guards)
        guard = af.TRUE if self.facts.proves(guard) else guard
        return (guard, stop) if limits.is_manageable(stop) else None

    def _until(self, equality: Condition, name: str, start: Affine, span: Span) -> Condition:
        """`i != n` as `i < n`, which it is wherever the loop ends."""
        slope = equality.value.slope(name) if isinstance(equality, Constraint) else None
        if not isinstance(equality, Constraint) or slope not in (1, -1):
            raise SpecError("this condition does not bound the counter", span, _FLAG)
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

    def _endless(self) -> SpecError:
        return SpecError(
            "this loop moves away from its bound, or has none",
            self.span,
            "Count up with < or down with >. For an unsigned counter: for (i = n; i-- > 0;).",
        )

    def _body(self, name: str, counter: Value) -> tuple[Node, ...]:
        context = self.context
        outer = dict(context.known)
        context.known[self.slot] = counter
        context.loops.append(name)
        block, _ = context.collect(self.iteration)
        context.loops.pop()
        context.known = outer
        return tuple(block)

    def data(self) -> None:
        """A loop whose bounds are read once, which is right if its body cannot change them."""
        context, facts, span, sign = self.context, self.facts, self.span, self.sign
        context.known.pop(self.slot, None)
        start = self._wide(self.start)
        preparation, stops = context.collect(
            lambda: [self._stop(t, start) for t in self.header.tests]
        )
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
            hint = "Copy the bound to a variable before the loop, or keep it unchanged in the body."
            raise SpecError("the body of this loop may change its bound", span, hint)
        arrays = [[v.name for v in side if v.role is Role.ARGUMENT] for side in (inputs, written)]
        context.apart.update((read, write) for read in arrays[0] for write in arrays[1])
        for bound in (start, stop):
            limits.check_expression(bound.expr, span)
        context.block.append(DataLoop(variable, start.expr, stop.expr, self.step, body, span))
        context.write(self.slot, final, span)

    def _stop(self, test: c.Expression, start: Value) -> Value:
        counter, facts = self.header.counter, self.facts
        if not isinstance(test, c.Binary) or test.operator not in _MIRRORED:
            raise SpecError("this condition does not bound the counter", test.span, _FLAG)
        sign, other = test.operator, test.right
        if _is(test.right, counter):
            sign, other = _MIRRORED[sign], test.left
        if not (
            _is(test.left, counter) or _is(test.right, counter)
        ) or counter.symbol in c.mentioned(other):
            raise SpecError("this condition does not bound the counter", test.span, _FLAG)
        if sign[0] == (">" if self.sign > 0 else "<") or (sign == "!=" and abs(self.step) > 1):
            raise self._endless()
        bound = self.expressions.number(other)
        if bound.type.is_float:
            hint = "Round it to an int before the loop."
            raise SpecError("the bound of a loop must be an integer", other.span, hint)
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
