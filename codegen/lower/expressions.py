"""Lowering expressions. A value that is the same in every lane stays a scalar.

Unless the nest is checked, an affine subscript is taken to be in range wherever the tests around
it that `may_guard` it hold, whatever the other tests say. So it is read without regard to those.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from polyopt.base.errors import Fault, Span
from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.deferred import Deferred
from polyopt.codegen.lower.elementary import Elementary
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.codegen.lower.ranges import is_computed, may_be_negative, uncast
from polyopt.codegen.lower.speculation import is_erratic, may_guard, takes_both
from polyopt.codegen.lower.strict import failures, symptom
from polyopt.nest import ir, walk
from polyopt.nest.analysis.work import WIDEST_STEP, is_costly


def _is_speculative(lanes: Lanes) -> bool:
    return lanes.count == 1 and lanes.active is not None


def _where(lanes: Lanes, failed: low.Expr) -> low.Expr:
    """A failure in a lane that runs. Testing a lone lane's mask first would be a branch again."""
    if lanes.active is not None and lanes.count == 1:
        return low.Select(lanes.active, failed, build.like(failed, False), erratic=True)
    if lanes.divergence and lanes.active is lanes.running and build.lanes_of(failed) == 1:
        return failed
    return build.both(lanes.active, failed)


def is_own(access: ir.Access, lanes: Lanes) -> bool:
    """Whether it is one whole vector of the problems' own memory."""
    others = access.subscripts[:-1]
    return bool(lanes.divergence) and access.variable.by_lane and not any(map(lanes.differ, others))


def unless_all(mask: low.Expr, code: Callable[[low.Expr | None], Sequence[low.Stmt]]) -> low.If:
    """The code without its mask where that is full, as it is in all but a batch's last vector."""
    return low.If(low.Fold(Op.AND, mask), tuple(code(None)), tuple(code(mask)))


def _extent(array: ir.Variable, axis: int) -> low.Expr:
    return build.apply(Op.MAX, SCALAR.value(array.shape[axis]), 0)


def _is_outside(subscript: low.Expr, extent: low.Expr) -> low.Expr:
    return build.apply(Op.GE, build.cast(subscript, Scalar.U64), build.cast(extent, Scalar.U64))


def _moving(access: ir.Access, lanes: Lanes) -> list[int]:
    return [axis for axis, each in enumerate(access.subscripts) if lanes.differ(each)]


def _wrapped(index: low.Expr, length: low.Expr) -> low.Expr:
    return build.select(build.apply(Op.LT, index, 0), build.apply(Op.ADD, index, length), index)


@dataclass(frozen=True)
class Expressions:
    """If `checked`, nothing is assumed about subscripts: each is tested where it is used.

    Given the `cpu` that will run it, the code is shaped for that. Without `elementary`, functions
    are left to the printer's library. If it `wraps`, a tested subscript may count from the end.
    """

    code: build.Code
    checked: bool
    function_span: Span
    cpu: Machine | None = field(default=None, kw_only=True)
    elementary: Elementary | None = field(default=None, kw_only=True)
    wraps: bool = field(default=False, kw_only=True)
    deferred: Deferred = field(default_factory=Deferred, init=False, compare=False)

    def lower(self, expr: ir.Expr, lanes: Lanes) -> low.Expr:
        known = (value for each, value in lanes.known if each == expr)
        return next(known, None) or self._afresh(expr, lanes)

    def _afresh(self, expr: ir.Expr, lanes: Lanes) -> low.Expr:
        match expr:
            case ir.Const(value, scalar):
                return low.Const(scalar.number(value), low.Type(scalar))
            case ir.Index(value):
                return lanes.value(value)
            case ir.Holds(condition):
                return lanes.holds(condition)
            case ir.Access(variable, ()):
                return lanes.register(variable)
            case ir.Access() if _is_speculative(lanes) and walk.faults_here(expr):
                return self._load_if_inside(expr, lanes)
            case ir.Access():
                assumed = not self.checked and walk.affine_subscripts(expr) is not None
                if not assumed and (shifted := self._shifted_axes(expr, lanes)):
                    return self._load_shifted(expr, shifted, lanes)
                return self._load(expr, lanes, lanes.valid if assumed else lanes.active)
            case ir.Apply(Op.POSITION):
                return self._position(expr, lanes)
            case ir.Apply():
                return self._apply(expr, lanes)
            case ir.Cast(ir.Index(value), scalar) if (
                scalar.is_float
                and self.cpu
                and lanes.count > 1
                and (exact := lanes.as_float(value))
            ):
                return build.cast(exact, scalar)
            case ir.Cast(value, scalar):
                source = uncast(value) if lanes.count > 1 else value
                return build.cast(self.lower(source, lanes), scalar)
            case ir.Select():
                return self._select(expr, lanes)
            case ir.Checked():
                return self._checked(expr, lanes)

    def _load(self, access: ir.Access, lanes: Lanes, mask: low.Expr | None) -> low.Expr:
        """Where some problem is sure to run, idle lanes can read harmlessly without a mask."""
        address = self.address(access, lanes)
        if is_own(access, lanes):
            return address.load(None)
        if mask is None or mask is not lanes.running or address.lanes == 1:
            return address.load(mask)
        if build.lanes_of(address.index) > 1:
            return address.gather(mask, self.code)
        value = self.code.register(low.Type(access.variable.type, lanes.count))
        self.code.add(unless_all(mask, lambda own: [low.Set(value, address.load(own))]))
        return value

    def _may_wrap(self, access: ir.Access, axis: int) -> bool:
        subscript = access.subscripts[axis]
        is_assumed = isinstance(subscript, ir.Index) and not self.checked
        is_tested = not (is_assumed or access.variable.role is ir.Role.SCRATCH)
        return self.wraps and is_tested and may_be_negative(subscript, access.variable)

    def _shifted_axes(self, access: ir.Access, lanes: Lanes) -> list[int]:
        """Those along which whole vectors reach the elements, unless some count from the end."""
        if self.checked or self.is_gathered(access, lanes):
            return []
        return [axis for axis in _moving(access, lanes) if self._may_wrap(access, axis)]

    def _load_shifted(self, access: ir.Access, axes: list[int], lanes: Lanes) -> low.Expr:
        outside = []
        for axis in axes:
            subscript, extent = access.subscripts[axis], _extent(access.variable, axis)
            ends = [(subscript, SCALAR), (lanes.in_last(subscript), SCALAR)]
            for each in ends if lanes.active is None else [(subscript, lanes)]:
                outside.append(_is_outside(self.lower(*each), extent))
        some = build.any_lane(build.both(lanes.active, build.combine(Op.OR, outside)))
        value = self.code.register(low.Type(access.variable.type, lanes.count))
        sides = []
        for is_gathered in True, False:
            with self.code.block() as side:
                address = self.address(access, lanes, is_gathered=is_gathered)
                self.code.add(low.Set(value, address.load(lanes.active)))
            sides.append(tuple(side))
        self.code.add(low.If(some, sides[0], sides[1], seldom=True))
        return value

    def _fail_if(self, lanes: Lanes, failed: low.Expr, fault: Fault, *values: low.Expr) -> None:
        """Idle problems seldom fail, so their mask is looked at only then."""
        if lanes.divergence is None or lanes.active is not lanes.running:
            return self.code.fail_if(_where(lanes, failed), fault, *values)
        failed = self.code.keep(failed)
        with self.code.inside(functools.partial(low.If, build.any_lane(failed), seldom=True)):
            return self.code.fail_if(_where(lanes, failed), fault, *values)

    def address(
        self,
        access: ir.Access,
        lanes: Lanes,
        *,
        is_hint: bool = False,
        is_store: bool = False,
        is_gathered: bool = False,
    ) -> arrays.Address:
        array, moving = access.variable, _moving(access, lanes)
        is_gathered |= self.checked or (is_store and any(self._may_wrap(access, n) for n in moving))
        step = None if is_gathered else self._step(access, moving, lanes, is_store)
        is_run = step is not None

        def value(axis: int, subscript: ir.Expr, within: Lanes) -> low.Expr:
            found = self.lower(subscript, within)
            assumed = isinstance(subscript, ir.Index) and not self.checked
            if assumed or is_hint or array.role is ir.Role.SCRATCH:
                return found
            wraps = self._may_wrap(access, axis) and not (is_run and axis in moving)
            return self._in_range(found, access, axis, within, wraps)

        def first_value(axis: int, subscript: ir.Expr) -> low.Expr:
            if isinstance(subscript, ir.Index):
                return value(axis, subscript, SCALAR)
            if lanes.active is not None:
                return low.Shuffle((value(axis, subscript, lanes),), (0,))
            first = value(axis, subscript, SCALAR)
            value(axis, lanes.in_last(subscript), SCALAR)  # then those between are in range too
            return first

        values = [
            first_value(axis, each) if is_run and axis in moving else value(axis, each, lanes)
            for axis, each in enumerate(access.subscripts)
        ]
        index = arrays.offset(array, values)
        count = lanes.count if is_run else build.lanes_of(index)
        return arrays.Address(arrays.buffer_of(array), index, count, step or 1)

    def can_blend(self, target: ir.Access, lanes: Lanes) -> bool:
        """Whether to store in all lanes, with what was there in those that do not run.

        That is harmless unless a thread of the caller's writes it, which none may if it is tested.
        """
        is_own = target.variable.role is ir.Role.LOCAL or target in lanes.tested
        is_inside = not self.checked and lanes.valid is None and walk.affine_subscripts(target)
        return bool(self.cpu and not self.cpu.cheap_masks and is_own and is_inside)

    def is_gathered(self, access: ir.Access, lanes: Lanes) -> bool:
        moving = _moving(access, lanes)
        return bool(moving) and self._step(access, moving, lanes, is_store=False) is None

    def _step(
        self, access: ir.Access, moving: list[int], lanes: Lanes, is_store: bool
    ) -> int | None:
        """From one lane's element to the next one's, if whole vectors are the way to reach them."""
        step = 0
        for axis in moving:
            subscript, stride = access.subscripts[axis], access.variable.stride(axis)
            if isinstance(subscript, ir.Index):
                slope = lanes.slope(subscript.value)
            else:
                slope = lanes.rise(subscript) if self.cpu and not lanes.divergence else None
            if slope is None or stride is None:
                return None
            step += slope * stride
        if abs(step) == 1:
            return step
        is_masked = is_store or lanes.active is not None
        can_skip = self.cpu is not None and (self.cpu.cheap_masks or not is_masked)
        return step if can_skip and 0 < abs(step) <= min(WIDEST_STEP, lanes.count // 2) else None

    def can_speculate(self, test: ir.Expr, governed: Iterable[ir.Expr]) -> bool:
        """Whether evaluating these regardless of the test is harmless and cheap."""
        for expr in governed:
            reads = any(access.subscripts for access in walk.accesses(expr))
            if (
                walk.can_fault(expr)
                or is_costly(expr)
                or (reads and (self.checked or may_guard(test)))
            ):
                return False
        return True

    def takes_both(self, choice: ir.If | ir.Select, lanes: Lanes) -> bool:
        """Whether scalar code is to run both sides, with the test as the mask of its one lane."""
        if lanes.count > 1 or self.checked or self.cpu is None:
            return False
        return _is_speculative(lanes) or takes_both(choice)

    @contextmanager
    def masked(
        self, lanes: Lanes, mask: low.Expr, test: ir.Expr, governed: Iterable[ir.Expr]
    ) -> Iterator[Lanes]:
        """The lanes in a mask. If there are none, what they share is skipped unless harmless."""
        inner = lanes.narrowed(mask, is_affine=may_guard(test))
        parts = (p for expr in governed for p in walk.subexpressions(expr))
        shared = (
            p
            for p in parts
            if not lanes.differ(p) or (isinstance(p, ir.Access) and is_own(p, lanes))
        )
        guards_reads = self.checked or may_guard(test)
        if any(
            walk.faults_here(p)
            or (
                isinstance(p, ir.Access)
                and p.subscripts
                and (guards_reads or not walk.affine_subscripts(p))
            )
            for p in shared
        ):
            some = build.any_lane(inner.active or mask)
            with self.code.inside(lambda body: low.If(some, body)):
                yield inner
        else:
            yield inner

    def _load_if_inside(self, access: ir.Access, lanes: Lanes) -> low.Expr:
        """A scalar's masked load is a branch, so its mask is one that can be predicted."""
        array, values, outside = access.variable, [], []
        for axis, subscript in enumerate(access.subscripts):
            value = self.code.keep(self.lower(subscript, lanes))
            if not isinstance(subscript, ir.Index):
                value = self._in_range(value, access, axis, lanes, self._may_wrap(access, axis))
            values.append(value)
            outside.append(_is_outside(value, _extent(array, axis)))
        inside = build.apply(Op.NOT, build.combine(Op.OR, outside))
        return low.Load(arrays.buffer_of(array), arrays.offset(array, values), 1, inside)

    def _in_range(
        self, value: low.Expr, access: ir.Access, axis: int, lanes: Lanes, wraps: bool
    ) -> low.Expr:
        value, array = self.code.keep(value), access.variable
        extent = _extent(array, axis)
        message = f"subscript {{0}} is out of range for {array.axis_name(axis)}, of length {{1}}"
        fault = Fault(IndexError, message, access.span or self.function_span)
        if wraps and not is_computed(access.subscripts[axis]):
            return self._wrapped_inside(value, extent, fault, lanes)
        # With no branch that rejoins, LLVM can merge the tests of a subscript that is repeated.
        found = self.code.keep(_wrapped(value, extent)) if wraps else value
        self._fail_if(lanes, _is_outside(found, extent), fault, value, extent)
        return found

    def _position(self, expr: ir.Apply, lanes: Lanes) -> low.Expr:
        index, length = (self.code.keep(self.lower(each, lanes)) for each in expr.operands)
        if expr.strict is None:
            return _wrapped(index, length)
        fault = Fault(IndexError, "subscript {0} is out of range for a length of {1}", expr.strict)
        return self._wrapped_inside(index, length, fault, lanes)

    def _wrapped_inside(
        self, index: low.Expr, length: low.Expr, fault: Fault, lanes: Lanes
    ) -> low.Expr:
        """An index that is neither negative nor too large costs one comparison."""
        outside = _is_outside(index, length)
        if lanes.active is not None and lanes.count == 1:  # LLVM would branch on the mask first
            own = low.Select(lanes.active, index, build.like(index, 0), erratic=True)
            outside = _is_outside(own, length)
        elif not (lanes.divergence and lanes.active is lanes.running):
            outside = _where(lanes, outside)
        found = self.code.copy(build.widen(index, max(map(build.lanes_of, (index, length)))))
        with self.code.inside(functools.partial(low.If, build.any_lane(outside), seldom=True)):
            self.code.add(low.Set(found, _wrapped(index, length)))
            self.code.fail_if(_where(lanes, _is_outside(found, length)), fault, index, length)
        return found

    def _apply(self, expr: ir.Apply, lanes: Lanes) -> low.Expr:
        operands = [self.lower(operand, lanes) for operand in expr.operands]
        if expr.strict is not None:
            operands = [self.code.keep(operand) for operand in operands]
        own = self.elementary
        result = own.apply(expr, operands) if own else build.apply(expr.op, *operands)
        if expr.strict is None:
            return result
        result = self.code.keep(result)
        with self.code.block() as tests:
            for failed, error, message in failures(expr.op, operands, result):
                fault = Fault(error, message, expr.strict)
                if lanes.count == 1 and lanes.active and expr.op in (Op.ADD, Op.SUB, Op.MUL):
                    # Even a side that is not taken seldom overflows.
                    self.code.add(
                        low.If(failed, (low.If(lanes.active, (low.Fail(fault),)),), seldom=True)
                    )
                else:
                    self._fail_if(lanes, failed, fault)
        if tests and self.cpu and (sign := symptom(expr.op, result)):
            tests = [low.If(build.any_lane(_where(lanes, sign)), tuple(tests), seldom=True)]
        self.code.add(*tests)
        return result

    def _checked(self, expr: ir.Checked, lanes: Lanes) -> low.Expr:
        if self.deferred.is_open:
            value = self.code.keep(self.lower(expr.value, lanes))
            return self.deferred.gather(expr, value, lanes.active, self.code)
        checks = [expr]
        while isinstance(inner := checks[0].value, ir.Checked):
            checks.insert(0, inner)
        value, kind = self.code.keep(self.lower(inner, lanes)), ir.type_of(expr)

        def fails(least: Number, most: Number) -> low.Expr:
            above = build.apply(Op.GE, value, max(least, kind.lowest))
            below = build.apply(Op.LE, value, min(most, kind.highest))
            return build.apply(Op.NOT, build.apply(Op.AND, above, below))

        reported = () if kind.is_float else (value,)
        with self.code.block() as tests:
            for each in checks:
                self._fail_if(lanes, fails(each.low, each.high), each.fault, *reported)
        if checks[1:]:  # one test tells whether any of them fails
            some = fails(max(each.low for each in checks), min(each.high for each in checks))
            tests = [low.If(build.any_lane(_where(lanes, some)), tuple(tests), seldom=True)]
        self.code.add(*tests)
        return value

    def _select(self, expr: ir.Select, lanes: Lanes) -> low.Expr:
        test = self.code.keep(self.lower(expr.condition, lanes))
        sides = (expr.then, expr.otherwise)
        if self.can_speculate(expr.condition, sides):
            chosen = build.select(test, *(self.lower(side, lanes) for side in sides))
            return replace(chosen, erratic=self.cpu is not None and is_erratic(expr.condition))
        if self.takes_both(expr, lanes):
            then, otherwise = (
                self.lower(side, lanes.narrowed(mask, is_affine=False))
                for side, mask in zip(sides, (test, build.apply(Op.NOT, test)), strict=True)
            )
            return low.Select(test, then, otherwise, erratic=True)
        return self._one_side(expr, test, lanes)

    def _one_side(self, expr: ir.Select, test: low.Expr, lanes: Lanes) -> low.Expr:
        sides = (expr.then, expr.otherwise)
        kind = low.Type(ir.type_of(expr), lanes.count if lanes.differ(expr) else 1)
        results = [self.code.register(kind) for _ in sides]

        def evaluate(at: int, within: Lanes, into: low.Var) -> None:
            self.code.add(low.Set(into, build.widen(self.lower(sides[at], within), kind.lanes)))

        if build.lanes_of(test) > 1:
            for at, mask in enumerate((test, build.apply(Op.NOT, test))):
                with self.masked(lanes, mask, expr.condition, [sides[at]]) as within:
                    evaluate(at, within, results[at])
            return build.select(test, *results)
        with self.code.block() as then:
            evaluate(0, lanes, results[0])
        with self.code.block() as otherwise:
            evaluate(1, lanes, results[0])
        self.code.add(low.If(test, tuple(then), tuple(otherwise)))
        return results[0]
