"""The expressions of the low IR in LLVM, and the registers and buffers that they name."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import assert_never

from polyopt.base.operators import Op
from polyopt.codegen import low
from polyopt.codegen.llvm import arithmetic, bitwise, memory
from polyopt.codegen.llvm.builder import Builder, Value, constant, identifier, spell, suffix
from polyopt.codegen.llvm.memory import Pointer
from polyopt.codegen.low import formulas, walk

_BY_LANE = {*formulas.FUNCTIONS, Op.FLOORDIV, Op.MOD}
_RARELY = '!prof !{!"branch_weights", i32 1, i32 1000}'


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
        self.moving: set[low.Buffer] = set()  # own ones, whose `ref` is where the address is kept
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
        if buffer in self.moving:
            slot = self.own_buffers[buffer]
            return replace(slot, ref=self.code.let(f"load ptr, ptr {slot.ref}"))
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
            case low.Apply(op, operands, expansion=low.Expansion() as expansion):
                return _expanded(code, op, expansion, [self(x) for x in operands])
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
            case low.Fold(op, value) if op in formulas.FUNCTIONS and not code.module.math_prefix:
                combine = functools.partial(_expanded, code, op, low.Expansion())
                return arithmetic.by_halves(code, combine, self(value))
            case low.Fold(op, value):
                return arithmetic.fold(code, op, self(value))
            case low.Reinterpret(value, kind):
                return code.value(kind, f"bitcast {self(value)} to {spell(kind)}")
            case low.Bitwise(bit_op, operands):
                return bitwise.apply(code, bit_op, [self(x) for x in operands])
        assert_never(expr)


def _expanded(code: Builder, op: Op, expansion: low.Expansion, operands: Sequence[Value]) -> Value:
    """Calls the formula for each register's worth of lanes. LLVM inlines it if it is short."""
    module, kind = code.module, operands[0].type
    width = min(module.vector_bytes // kind.scalar.size, 1 << (kind.lanes - 1).bit_length())
    has_fma = module.has_feature("fma") or module.has_feature("neon")
    formula = formulas.formula(op, expansion, replace(kind, lanes=width), has_fma)
    used = operands[: len(formula.parameters)]

    def write(inner: Builder, given: Sequence[Value]) -> Value:
        return _Working(inner, formula, has_fma).result(given)

    def call(piece: Sequence[Value]) -> Value:
        return _call(code, formula.name, "", write, piece)

    if width == kind.lanes:
        return call(used)
    starts = range(0, kind.lanes, width)
    picks = ([min(at + k, kind.lanes - 1) for k in range(width)] for at in starts)
    pieces = [call([code.shuffle([each], lanes) for each in used]) for lanes in picks]
    while len(pieces) > 1:
        twos = (pieces[at : at + 2] for at in range(0, len(pieces), 2))
        pieces = [code.shuffle([x[0], x[-1]], range(2 * x[0].type.lanes)) for x in twos]
    return code.shuffle(pieces, range(kind.lanes))


def _call(
    code: Builder,
    name: str,
    attributes: str,
    write: Callable[[Builder, Sequence[Value]], Value],
    operands: Sequence[Value],
) -> Value:
    """Of a function that is written on first use."""
    kind = operands[0].type
    symbol = f"@{name}.{suffix(kind)}"
    if symbol not in code.module:
        inner = Builder(code.module)
        given = [Value(kind, inner.name("given")) for _ in operands]
        inner.do(f"ret {write(inner, given)}")
        header = f"internal {spell(kind)} {symbol}({', '.join(map(str, given))})"
        # Said outright, so that equal calls are merged before they are inlined.
        code.module.define(symbol, f"{header} willreturn memory(none) {attributes}", inner.text())
    return code.value(kind, f"call {spell(kind)} {symbol}({', '.join(map(str, operands))})")


class _Working(Evaluator):
    """Emits a formula. What it fuses is not left to LLVM, which might choose by the width."""

    def __init__(self, code: Builder, formula: formulas.Formula, has_fma: bool) -> None:
        super().__init__(Scope(code, frozenset(), {}), fuse=False)
        self._formula, self._has_fma = formula, has_fma

    def result(self, given: Sequence[Value]) -> Value:
        scope, formula = self._scope, self._formula
        scope.set_once = {var.name for var, n in walk.writes(formula.body).items() if n == 1}
        for var, value in zip(formula.parameters, given, strict=True):
            scope.set_once.add(var.name)
            scope.write(var, value)
        self._block(formula.body)
        return self(formula.result)

    def _block(self, block: low.Block) -> None:
        code = self._scope.code
        for statement in block:
            match statement:
                case low.Set(var, value):
                    self._scope.write(var, self(value))
                case low.If(condition, body, _, seldom):
                    then, after = code.name("then"), code.name("endif")
                    code.branch(self(condition), then, after, _RARELY * seldom)
                    code.begin(then)
                    self._values.clear()
                    self._block(body)
                    code.jump(after)
                    code.begin(after)
            self._values.clear()

    def _emit(self, expr: low.Expr) -> Value:
        code = self._scope.code
        match expr:
            case low.Apply(Op.ADD, (c, low.Apply(Op.MUL, (a, b))), True) if self._has_fma:
                return code.intrinsic("fma", self(a), self(b), self(c))
            case low.Apply(op, operands, expansion=None) if op in _BY_LANE:
                # Out of line, so that the usual way stays short and keeps its registers.
                def write(inner: Builder, given: Sequence[Value]) -> Value:
                    return arithmetic.apply(inner, op, given, fuse=False)

                values = [self(x) for x in operands]
                return _call(code, f"each_{op.name.lower()}", "noinline cold", write, values)
        return super()._emit(expr)
