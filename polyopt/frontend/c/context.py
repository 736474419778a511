"""The state of one translation: the block being written, and what each variable holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from polyopt.base.errors import Fault, Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import build, limits
from polyopt.frontend.c import arithmetic
from polyopt.frontend.c import syntax as c
from polyopt.frontend.c.facts import Facts
from polyopt.frontend.c.interface import Array
from polyopt.frontend.c.rows import Use
from polyopt.frontend.c.values import Value, common, convert
from polyopt.frontend.c.webs import Unset, provisional
from polyopt.frontend.names import Names
from polyopt.nest import affine as af
from polyopt.nest import walk
from polyopt.nest.affine import Affine
from polyopt.nest.ir import Access, Assign, Checked, Const, Expr, Holds, Node, Role, Variable


@dataclass(frozen=True)
class View:
    """A pointer into an array: its leading subscripts, and an offset along the next axis.

    With a subscript for every axis, it is an element.
    """

    variable: Variable
    extents: tuple[Affine | None, ...]  # as declared
    subscripts: tuple[Value, ...] = ()
    offset: Value | None = None

    @property
    def rank(self) -> int:
        return len(self.extents) - len(self.subscripts)


class Context(build.Writer):
    def __init__(self, names: Names, has_tables: bool = False) -> None:
        super().__init__()
        self.names = names
        self.facts = Facts()
        self.slots: dict[c.Symbol, Variable | View] = {}
        self.known: dict[Variable, Value] = {}  # what stands in for reading a scalar
        self.arrays: list[Variable] = []  # the local ones
        self.lengths: dict[Variable, tuple[Value, Span]] = {}  # of flat ones, if not affine
        self.tables: dict[Variable, Array] | None = {} if has_tables else None
        self.uses: list[Use] = []
        self.sizes: set[str] = set()  # the names in bounds, subscripts and shapes
        self.apart: set[tuple[str, str]] = set()  # an array in a bound, and one its loop writes
        self.loops: list[str] = []
        self.counters: list[tuple[Variable, Value]] = []  # of the counted loops among those
        self.meter = limits.Meter()
        self._scalars = self._labels = 0

    def label(self, kind: str) -> str:
        self._labels += 1
        return f"{kind}.{self._labels}"

    def scalar(self, name: str, scalar: Scalar) -> Variable:
        self._scalars += 1
        return provisional(name, self._scalars, scalar)

    def emit(self, target: Access, value: Expr, span: Span) -> None:
        limits.check_expression(target, span)
        limits.check_expression(value, span)
        self.block.append(Assign(target, value, span))

    def read(self, variable: Variable, span: Span) -> Value:
        return self.known.get(variable) or Value(Access(variable, (), span))

    def write(self, variable: Variable, value: Value | None, span: Span) -> None:
        """Without a value, the variable is left as a declaration leaves it."""
        expr = value.expr if value else Unset(variable.type.number(0), variable.type)
        self.emit(Access(variable, (), span), expr, span)
        self.known.pop(variable, None)
        if value and value.is_stable:
            self.known[variable] = value

    def require(self, test: Expr, span: Span) -> None:
        """An `assert`. Its variable is not provisional, so it stays although nothing reads it."""
        if (condition := build.condition_of(test)) is not None and self.facts.proves(condition):
            return
        # As a number, a test of sizes and counters is made once, before the loops.
        number = convert(Value(test), Scalar.I64, self.facts)
        self.sizes |= condition.names() if condition else set()
        self.arrays.append(flag := Variable(self.names.variable("held"), number.type, Role.LOCAL))
        fault = Fault(AssertionError, "this assertion does not hold", span)
        self.emit(Access(flag, (), span), Checked(number.expr, 1, 1, fault), span)

    def hold(self, value: Value, name: str, span: Span) -> Value:
        """The value as it is now, safe from later assignments."""
        if value.is_stable:
            return value
        self.write(variable := self.scalar(name, value.type), value, span)
        return self.read(variable, span)

    def forget(self, symbols: Iterable[c.Symbol]) -> None:
        for symbol in symbols:
            if isinstance(slot := self.slots.get(symbol), Variable):
                self.known.pop(slot, None)

    def choose(
        self,
        test: Expr,
        then: Callable[[], Value | None],
        otherwise: Callable[[], Value | None],
        span: Span,
    ) -> Value | None:
        """An `if`, or a `?:` if its sides have values. Their statements run only when chosen."""
        if isinstance(test, Const):
            return then() if test.value else otherwise()
        limits.check_expression(test, span)
        if isinstance(test, Holds) and not test.condition.names().isdisjoint(self.loops):
            self.sizes |= test.condition.names()
        before, blocks, values, knowns = self.known, [], [], []
        for side, outcome in ((then, True), (otherwise, False)):
            self.known = dict(before)
            with self.facts.assuming(self.facts.reach.given(test, outcome).condition):
                block, value = self.collect(side)
            blocks.append(block)
            values.append(value)
            knowns.append(self.known)
        match [side for side in (0, 1) if walk.falls_through(tuple(blocks[side]))]:
            case [only]:
                self.known, result = knowns[only], values[only]
            case _:
                self.known = self._joined(test, *knowns)
                result = self._either(test, values, blocks, span)
        if any(blocks):
            self.block += build.branch(test, tuple(blocks[0]), tuple(blocks[1]), span)
        return result

    def _either(
        self, test: Expr, values: list[Value | None], blocks: list[list[Node]], span: Span
    ) -> Value | None:
        first, second = values
        if first is None and second is None:
            return None
        if first is None or second is None:
            raise SpecError("only one side of this gives a value", span, "Return on every path.")
        are_stable = isinstance(test, Holds) and first.is_stable and second.is_stable
        if are_stable or not any(blocks):
            return arithmetic.select(test, first, second, self.facts)
        scalar = first.type if first.type is second.type else common(first.type, second.type)
        target = Access(self.scalar("chosen", scalar), (), span)
        for block, value in zip(blocks, (first, second), strict=True):
            with self.into(block):
                self.emit(target, convert(value, scalar, self.facts).expr, span)
        return Value(target)

    def _joined(
        self, test: Expr, first: dict[Variable, Value], second: dict[Variable, Value]
    ) -> dict[Variable, Value]:
        joined = {}
        for variable, one in first.items():
            if (other := second.get(variable)) is one:
                joined[variable] = one
            elif other and isinstance(test, Holds) and one.affine and other.affine:
                chosen = arithmetic.select(test, one, other, self.facts)
                if chosen.affine and chosen.is_stable:
                    joined[variable] = chosen
        return joined

    def as_size(self, value: Affine) -> Affine:
        self.sizes |= value.names()
        return value

    def guard(self, condition: af.Condition) -> Expr:
        self.sizes |= condition.names()
        return build.holds(condition)
