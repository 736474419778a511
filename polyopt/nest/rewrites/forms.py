"""Integer expressions of a loop as affine ones, whose sizes are what the loop does not change."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from polyopt.base.operators import COMPARISONS, Op
from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import (
    TRUE,
    Affine,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    choose,
    compared,
    expect,
    growth,
    maximum,
    minimum,
)
from polyopt.nest.analysis.control import Reach, within
from polyopt.nest.ir import (
    COEFFICIENT_LIMIT,
    SIZE_LIMIT,
    Access,
    Apply,
    Assign,
    Cast,
    Checked,
    Const,
    Expr,
    Holds,
    Index,
    Select,
    Variable,
    type_of,
)

_ANY_VALUE = 1 << 62  # no affine expression reaches it
_LONGEST_FORM = 2000  # characters, beyond which isl would be lost
_LINEAR = (Op.ADD, Op.SUB, Op.MUL, Op.NEG)


@dataclass(frozen=True)
class Form:
    """The value of an integer expression wherever the needs are met, and no `borders` negative."""

    value: Affine
    needs: tuple[Condition, ...] = ()
    borders: tuple[Affine, ...] = ()
    sizes: tuple[Expr, ...] = ()

    def joined(self, other: Form, value: Affine) -> Form:
        needs, sizes = (
            dict.fromkeys(self.needs + other.needs),
            dict.fromkeys(self.sizes + other.sizes),
        )
        return Form(value, tuple(needs), self.borders + other.borders, tuple(sizes))

    def between(self, low: float, high: float) -> Form:
        above = at_most(math.ceil(low), self.value) if low > -_ANY_VALUE else TRUE
        below = at_most(self.value, math.floor(high)) if high < _ANY_VALUE else TRUE
        return replace(self, needs=(*self.needs, above, below))


# The scalars that are sure to hold a form.
Known = Mapping[Variable, Form]


def within_limits(size: Assign) -> Condition:
    """Where affine arithmetic on it cannot overflow. The test itself may, and then fails."""
    name = size.target.variable.name
    if type_of(_unwidened(size.value)).size < Scalar.I64.size:
        return TRUE
    return all_of(at_most(-SIZE_LIMIT + 1, name), at_most(name, SIZE_LIMIT - 1))


@dataclass
class Forms:
    """Finding a form assumes nothing. To `commit` it does."""

    fresh: Callable[[str], Access]
    changed: set[Variable]
    own: set[str] = field(default_factory=set, init=False)  # the variables of the loops
    sizes: dict[Expr, Assign] = field(default_factory=dict, init=False)  # those that are used
    needs: list[tuple[Reach, Condition]] = field(default_factory=list, init=False)
    looks_ahead: bool = field(default=False, init=False)  # it reads what the loop may never read
    _names: dict[Expr, Access] = field(default_factory=dict, init=False)

    def commit(self, form: Form, reach: Reach) -> Affine:
        self.needs += ((reach, each) for each in form.needs if each != TRUE)
        for size in form.sizes:
            self.use(size)
        return form.value

    def use(self, expr: Expr) -> Affine:
        """Makes it a size."""
        name = self._name(expr := _unwidened(expr))
        value = _if_inside(expr) if self.looks_ahead else expr
        self.sizes.setdefault(expr, Assign(self._names[expr], Cast(value, Scalar.I64)))
        return affine(name)

    def is_used(self, size: Expr) -> bool:
        return _unwidened(size) in self.sizes

    def moves(self, value: Affine | Condition) -> bool:
        return not self.own.isdisjoint(value.names())

    def form(self, expr: Expr, reach: Reach, known: Known) -> Form | None:
        kind = type_of(expr)
        if not kind.is_integer or kind is Scalar.U64:
            return None
        followed = walk.operands(expr) if isinstance(expr, Apply | Cast | Checked) else ()
        parts = [self.form(each, reach, known) for each in followed]
        found, can_hoist = None, self.can_hoist(expr, reach)
        match expr, parts:
            case Const(value), _ if abs(value) < SIZE_LIMIT:
                return Form(affine(int(value)))
            case Index(value), _:
                return self.plain(value)
            case Access(scalar, ()), _ if scalar in known:
                return known[scalar]
            case Cast() | Checked(), [Form() as inner] if not (inner.sizes and can_hoist):
                found = inner.between(expr.low, expr.high) if isinstance(expr, Checked) else inner
            case _ if can_hoist and not self.takes_apart(expr):
                pass
            case Cast(), [Form() as inner]:
                found = inner
            case Apply(Op.NEG), [Form() as inner]:
                found = replace(inner, value=-inner.value)
            case Apply(op), [Form() as left, Form() as right]:
                found = self.applied(op, left, right)
            case Select(), _:
                found = self.chosen(expr, reach, known)
        if found and _is_safe(found.value):
            return found.between(kind.lowest, kind.highest)  # so it has not wrapped
        return Form(affine(self._name(expr)), sizes=(expr,)) if can_hoist else None

    def test(self, expr: Expr, reach: Reach, known: Known) -> tuple[Condition, Form] | None:
        """A comparison as a condition, with a form that says what that assumes."""
        match expr:
            case Holds(condition):
                return condition, Form(affine(0))
            case Apply(op, operands) if op in COMPARISONS:
                left, right = (self.form(each, reach, known) for each in operands)
                if left and right and not (both := left.joined(right, affine(0))).borders:
                    return compared(op, left.value, right.value), both
        return None

    def plain(self, value: Affine) -> Form:
        return Form(value)

    def takes_apart(self, expr: Expr) -> bool:
        """Whether its operands are better sizes than itself: `k` and `k + 1` are then related."""
        return isinstance(expr, Cast) or (isinstance(expr, Apply) and expr.op in _LINEAR)

    def applied(self, op: Op, left: Form, right: Form) -> Form | None:
        first, second = left.value, right.value
        match op:
            case Op.ADD | Op.SUB:
                return left.joined(right, first + second if op is Op.ADD else first - second)
            case Op.MUL if first.is_constant or second.is_constant:
                value = second * first.constant if first.is_constant else first * second.constant
                return left.joined(right, value)
            case Op.FLOORDIV if second.is_constant and second.constant > 0:
                return left.joined(right, first // second.constant)
            case Op.MOD if second.is_constant and second.constant:
                return left.joined(right, first % second.constant)
            case Op.POSITION:
                place = first + second if first.is_constant and first.constant < 0 else first
                inside = Form(place, (at_most(0, place), at_most(place + 1, second)))
                return left.joined(right, place).joined(inside, place)
            case Op.MIN | Op.MAX:
                clamp = self.clamp(op, first, second)
                return left.joined(right, first).joined(clamp, clamp.value)
        return None

    def clamp(self, op: Op, value: Affine, limit: Affine) -> Form:
        """A limit that stands still is expected not to matter, as in a slice."""
        if self.moves(value) and not self.moves(limit):
            is_free = at_most(value, limit) if op is Op.MIN else at_most(limit, value)
            return Form(choose(expect(is_free), value, limit))
        return Form((minimum if op is Op.MIN else maximum)(value, limit))

    def chosen(self, expr: Select, reach: Reach, known: Known) -> Form | None:
        """What is compared with zero is expected not to be negative."""
        sides = [
            self.form(each, reach.given(expr.condition, outcome), known)
            for each, outcome in ((expr.then, True), (expr.otherwise, False))
        ]
        match self.test(expr.condition, reach, known), sides:
            case (condition, test), [Form() as then, Form() as other]:
                condition = expect(condition, _usual_outcome(expr.condition))
                needs = [any_of(~condition, each) for each in then.needs]
                needs += [any_of(condition, each) for each in other.needs]
                both = replace(then.joined(other, affine(0)), needs=tuple(needs))
                return test.joined(both, choose(condition, then.value, other.value))
        return None

    def can_hoist(self, expr: Expr, reach: Reach) -> bool:
        """Whether it is the same throughout the loop, and is safe to compute before it."""
        read = list(walk.accesses(expr))
        if walk.names(expr) & self.own or any(each.variable in self.changed for each in read):
            return False
        is_safe = self.looks_ahead or not any(each.subscripts for each in read)
        return (is_safe and not walk.can_fault(expr)) or reach == Reach() or self.is_used(expr)

    def _name(self, expr: Expr) -> str:
        expr = _unwidened(expr)
        if expr not in self._names:
            is_scalar = isinstance(expr, Access) and not expr.subscripts
            wanted = expr.variable.name if isinstance(expr, Access) and is_scalar else "size"
            self._names[expr] = self.fresh(wanted)
        return self._names[expr].variable.name


def _if_inside(expr: Expr) -> Expr:
    """An affine subscript is known to be in range only where the loop gets to it."""
    expr = walk.map_operands(expr, _if_inside)
    if isinstance(expr, Access) and (places := walk.affine_subscripts(expr)):
        zero = Const(expr.variable.type.number(0), expr.variable.type)
        return Select(Holds(within(expr.variable, places)), expr, zero)
    return expr


def _usual_outcome(test: Expr) -> bool | None:
    match test:
        case Apply(op, (Const(0), _)):
            return COMPARISONS[op](0, 1)
        case Apply(op, (_, Const(0))):
            return COMPARISONS[op](1, 0)
    return None


def _is_safe(value: Affine) -> bool:
    is_small = abs(value.constant) < SIZE_LIMIT and growth(value) <= 4 * COEFFICIENT_LIMIT
    return is_small and (value.is_linear or len(str(value)) <= _LONGEST_FORM)


def _unwidened(expr: Expr) -> Expr:
    is_wider = isinstance(expr, Cast) and expr.type is Scalar.I64 and type_of(expr.value).is_integer
    return _unwidened(walk.operands(expr)[0]) if is_wider else expr
