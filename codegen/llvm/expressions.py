"""The expressions of the low IR in LLVM, and the registers and buffers that they name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import assert_never

from polyopt.codegen import low
from polyopt.codegen.llvm import arithmetic, bitwise, memory
from polyopt.codegen.llvm.builder import Builder, Value, constant, identifier, spell
from polyopt.codegen.llvm.memory import Pointer


class Scope:
    """The registers and buffers of one LLVM function.

    A register is a stack slot, which SROA turns into SSA values. One that is set in a single place,
    and read only further on in that block, needs none. What the function takes from the code around
    it is noted on first use, and becomes a parameter.
    """

    def __init__(
        self,
        code: Builder,
        outer_registers: frozenset[low.Var],
        outer_buffers: Mapping[low.Buffer, Pointer],
    ) -> None:
        self.code = code
        self.outer_registers = outer_registers
        self.outer_buffers = outer_buffers
        self.own_buffers: dict[low.Buffer, Pointer] = {}
        self.captured_registers: dict[low.Var, Value] = {}
        self.captured_buffers: dict[low.Buffer, Pointer] = {}
        self.set_once: set[str] = set()
        self._slots: dict[low.Var, str] = {}
        self._at_hand: dict[str, Value] = {}  # those set once, in the blocks that are open
        self._unwritten: dict[str, tuple[int, Value]] = {}  # their stores, each with a blank line

    @contextmanager
    def block(self) -> Iterator[None]:
        count = len(self._at_hand)
        yield
        while len(self._at_hand) > count:
            self._at_hand.popitem()

    def read(self, var: low.Var) -> Value:
        if (value := self._at_hand.get(var.name)) is not None:
            return value
        name = identifier(var.name)
        if var in self.outer_registers and var not in self.captured_registers:
            self.captured_registers[var] = Value(var.type, self.code.name(name))
        return self.code.value(var.type, f"load {spell(var.type)}, ptr {self._slot(var)}", name)

    def write(self, var: low.Var, value: Value) -> None:
        if var.name in self.set_once:
            self._at_hand[var.name] = value if value.known is None else Value(value.type, value.ref)
            self._unwritten[var.name] = len(self.code.lines), value
            self.code.lines.append("")
        else:
            self.code.do(f"store {value}, ptr {self._slot(var)}")

    def pointer(self, buffer: low.Buffer) -> Pointer:
        if buffer in self.own_buffers:
            return self.own_buffers[buffer]
        if buffer not in self.captured_buffers:
            ref = self.code.name(identifier(buffer.name))
            self.captured_buffers[buffer] = replace(self.outer_buffers[buffer], ref=ref)
        return self.captured_buffers[buffer]

    def initialise_at(self, line: int) -> None:
        """Gives every register its first value at an earlier place, now that all are known."""
        for var, slot in self._slots.items():
            if var.name in self._unwritten:
                blank, value = self._unwritten[var.name]
                self.code.lines[blank] = f"  store {value}, ptr {slot}"
        self.code.lines[line:line] = [
            f"  store {self.captured_registers.get(var) or constant(0, var.type)}, ptr {slot}"
            for var, slot in self._slots.items()
        ]

    def _slot(self, var: low.Var) -> str:
        if var not in self._slots:
            self._slots[var] = self.code.alloca(spell(var.type), identifier(var.name))
        return self._slots[var]


class Evaluator:
    """Emits expressions at one point of the program, a shared subexpression only once."""

    def __init__(self, scope: Scope, fuse: bool) -> None:
        self._scope = scope
        self._fuse = fuse
        self._values: dict[int, Value] = {}

    def __call__(self, expr: low.Expr) -> Value:
        if (value := self._values.get(id(expr))) is None:
            value = self._values[id(expr)] = self._emit(expr)
        return value

    def mask(self, expr: low.Expr | None) -> Value | None:
        return None if expr is None else self(expr)

    def _emit(self, expr: low.Expr) -> Value:
        code = self._scope.code
        match expr:
            case low.Var():
                return self._scope.read(expr)
            case low.Const(number, kind):
                return constant(number, kind)
            case low.Apply(op, operands):
                return arithmetic.apply(
                    code, op, [self(x) for x in operands], self._fuse and expr.fused
                )
            case low.Cast(value, scalar):
                return arithmetic.cast(code, self(value), scalar)
            case low.Select(condition, then, otherwise, erratic):
                return code.select(self(condition), self(then), self(otherwise), erratic)
            case low.Load(buffer, index, lanes, mask):
                base = self._scope.pointer(buffer)
                return memory.load(code, base, self(index), lanes, self.mask(mask))
            case low.Broadcast(value, lanes):
                lane = self(value)
                if lane.known is not None:
                    return constant(lane.known, low.Type(lane.type.scalar, lanes))
                return code.shuffle([lane], [0] * lanes)
            case low.Iota(kind):
                if kind.lanes == 1:
                    return constant(0, kind)
                numbers = (constant(k, low.Type(kind.scalar)) for k in range(kind.lanes))
                return Value(kind, f"<{', '.join(map(str, numbers))}>")
            case low.Shuffle(sources, picks):
                return code.shuffle([self(x) for x in sources], picks)
            case low.Fold(op, value):
                return arithmetic.fold(code, op, self(value))
            case low.Reinterpret(value, kind):
                return code.value(kind, f"bitcast {self(value)} to {spell(kind)}")
            case low.Bitwise(bit_op, operands):
                return bitwise.apply(code, bit_op, [self(x) for x in operands])
        assert_never(expr)
