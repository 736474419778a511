"""Straight-line code of the low IR as combinational logic: branches become multiplexers.

It assumes that an operator's operands have one type, as Verilog would otherwise change their signs.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from polyopt.base.errors import InternalError
from polyopt.base.operators import Op
from polyopt.base.scalars import Number, Scalar
from polyopt.codegen import low
from polyopt.codegen.verilog.text import Names, bits_for, kind, literal
from polyopt.partitions.hardware.design import bits_of

_INFIX = {Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.SHL}
_INFIX |= {Op.LT, Op.LE, Op.GT, Op.GE, Op.EQ, Op.NE}
_OVERFLOWS = {Op.ADD_OVERFLOWS: "+", Op.SUB_OVERFLOWS: "-", Op.MUL_OVERFLOWS: "*"}
_DIVISIONS = (Op.FLOORDIV, Op.MOD, Op.TRUNCDIV, Op.REM)


class Net(NamedTuple):
    """An expression whose operands all have its own type, so that its context cannot widen it."""

    text: str
    scalar: Scalar
    is_atom: bool = True

    def __str__(self) -> str:
        return self.text if self.is_atom else f"({self.text})"


class Table(NamedTuple):
    """All the elements of an array side by side in one vector, the first lowest."""

    name: str
    words: int


class Logic:
    """Declares its wires in `lines`. `faults` are the conditions under which Python would raise."""

    def __init__(
        self, lines: list[str], names: Names, prefix: str, tables: Mapping[str, Table]
    ) -> None:
        self._lines, self._names, self._prefix, self._tables = lines, names, prefix, tables
        self.values: dict[str, Net] = {}
        self.faults: list[str] = []
        self._wires: dict[Net, Net] = {}

    def run(self, block: low.Block, path: tuple[str, ...] = ()) -> None:
        for statement in block:
            match statement:
                case low.Set(var, value):
                    self.values[var.name] = self.net(value)
                case low.Fail():
                    self.faults.append(" && ".join(path) or "1'b1")
                case low.If(condition, then, otherwise):
                    self._branch(self.wire(self.net(condition), "test"), then, otherwise, path)
                case _:
                    raise InternalError(f"a {type(statement).__name__} is not logic")

    def wire(self, net: Net, hint: str) -> Net:
        """The same value under a name, from which bits can be selected."""
        if net.text.isidentifier():
            return Net(net.text, net.scalar)
        if net not in self._wires:
            self._wires[net] = Net(self._names.fresh(self._prefix, hint), net.scalar)
            self._lines.append(f"wire {kind(net.scalar)}{self._wires[net]} = {net.text};")
        return self._wires[net]

    def net(self, expr: low.Expr) -> Net:
        match expr:
            case low.Const(value, low.Type(scalar)):
                return Net(literal(scalar.number(value), scalar), scalar)
            case low.Var(name, low.Type(scalar)):
                return self._short(self.values.get(name) or Net(literal(0, scalar), scalar))
            case low.Cast(value, scalar) if (known := _known(value)) is not None and (
                scalar.lowest <= known <= scalar.highest
            ):
                return Net(literal(known, scalar), scalar)
            case low.Cast(value, scalar):
                return self._cast(self.net(value), scalar)
            case low.Select(condition, then, otherwise):
                return _choice(self.net(condition), self.net(then), self.net(otherwise))
            case low.Load(buffer, index):
                table, bits = self._tables[buffer.name], bits_of(buffer.scalar)
                at = f"{self.wire(self.net(index), 'at')}[{bits_for(table.words) - 1}:0]"
                word = f"{table.name}[{at} * {bits} +: {bits}]"
                return self.wire(Net(word, buffer.scalar), buffer.name)
            case low.Apply(Op.POW, (base, low.Const(exponent))):
                return self._power(self.net(base), int(exponent))
            case low.Apply(op, operands):
                return self._apply(op, self.net(operands[0]), self.net(operands[-1]))
        raise InternalError(f"a {type(expr).__name__} is not logic")

    def _short(self, net: Net) -> Net:
        """In a form that is cheap to mention again."""
        return net if net.is_atom else self.wire(net, "value")

    def _branch(
        self, test: Net, then: low.Block, otherwise: low.Block, path: tuple[str, ...]
    ) -> None:
        before, sides = self.values, []
        for block, taken in ((then, f"{test}"), (otherwise, f"!{test}")):
            self.values = dict(before)
            self.run(block, (*path, taken))
            sides.append(self.values)
        self.values = sides[0] | sides[1]
        for name, value in sides[0].items():
            if (other := sides[1].get(name, value)) != value:
                self.values[name] = _choice(test, *map(self._short, (value, other)))

    def _cast(self, value: Net, scalar: Scalar) -> Net:
        old, new = bits_of(value.scalar), bits_of(scalar)
        if value.scalar is scalar:
            return value
        if scalar is Scalar.BOOL:
            return Net(f"{value} != {literal(0, value.scalar)}", scalar, False)
        value = self.wire(value, "value")
        fill = f"{value}[{old - 1}]" if value.scalar.is_signed else "1'b0"
        text = f"{{{{{new - old}{{{fill}}}}}, {value}}}" if new > old else f"{value}[{new - 1}:0]"
        return self.wire(Net(text, scalar), f"as {scalar.value}")

    def _apply(self, op: Op, a: Net, b: Net) -> Net:
        scalar = a.scalar
        if op in _INFIX or op is Op.SHR:
            sign = ">>>" if op is Op.SHR else op.value
            return Net(f"{a} {sign} {b}", op.result(scalar), False)
        if op in (Op.NEG, Op.NOT):
            return Net(f"{'-' if op is Op.NEG else '~'}{a}", scalar, False)
        a, b = self._short(a), self._short(b)
        if op in (Op.MIN, Op.MAX):
            return _choice(self._apply(Op.LT if op is Op.MIN else Op.GT, b, a), b, a)
        if op is Op.ABS:
            return _choice(_is_negative(a), self._apply(Op.NEG, a, a), a)
        if op in _DIVISIONS:
            return self._divide(op, a, b)
        return self._overflows(_OVERFLOWS[op], self.wire(a, "term"), self.wire(b, "term"))

    def _divide(self, op: Op, a: Net, b: Net) -> Net:
        """Verilog's division truncates, and is undefined for a divisor of zero."""
        scalar, wants_quotient = a.scalar, op in (Op.FLOORDIV, Op.TRUNCDIV)
        zero, rest = Net(literal(0, scalar), scalar), Net(f"{a} % {b}", scalar, False)
        result = Net(f"{a} / {b}", scalar, False) if wants_quotient else rest
        if scalar.is_signed and op in (Op.FLOORDIV, Op.MOD):
            rest, result = self.wire(rest, "remainder"), self.wire(result, "quotient")
            is_off = f"{rest} != {zero} && {_is_negative(rest)} != {_is_negative(b)}"
            mended = f"{result} - {literal(1, scalar)}" if wants_quotient else f"{result} + {b}"
            result = _choice(Net(is_off, Scalar.BOOL, False), Net(mended, scalar, False), result)
        return _choice(self._apply(Op.EQ, b, zero), zero, result)

    def _overflows(self, sign: str, a: Net, b: Net) -> Net:
        """Whether the exact result differs from its own low bits, extended."""
        bits = bits_of(a.scalar)
        more = bits if sign == "*" else 1

        def extended(name: object, low_bits: str = "") -> str:
            fill = f"{name}[{bits - 1}]" if a.scalar.is_signed else "1'b0"
            return f"{{{{{more}{{{fill}}}}}, {name}{low_bits}}}"

        exact = self._names.fresh(self._prefix, "exact")
        self._lines.append(
            f"wire [{bits + more - 1}:0] {exact} = {extended(a)} {sign} {extended(b)};"
        )
        return Net(f"{exact} != {extended(exact, f'[{bits - 1}:0]')}", Scalar.BOOL, False)

    def _power(self, base: Net, exponent: int) -> Net:
        if exponent <= 1:
            return base if exponent == 1 else Net(literal(exponent == 0, base.scalar), base.scalar)
        root = self.wire(self._power(base, exponent // 2), "power")
        square = self._apply(Op.MUL, root, root)
        return self._apply(Op.MUL, square, base) if exponent % 2 else square


def _known(expr: low.Expr) -> Number | None:
    """The value of a constant, or of a table's extent."""
    match expr:
        case low.Const(value):
            return value
        case low.Apply(Op.MAX, (low.Const(first), low.Const(second))):
            return max(first, second)
    return None


def _choice(test: Net, then: Net, otherwise: Net) -> Net:
    return Net(f"{test} ? {then} : {otherwise}", then.scalar, False)


def _is_negative(value: Net) -> Net:
    return Net(f"{value} < {literal(0, value.scalar)}", Scalar.BOOL, False)
