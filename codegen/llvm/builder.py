"""LLVM assembly as text: typed values, constants, and the instructions of one function."""

from __future__ import annotations

import ctypes
import functools
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from polyopt.base.scalars import Number, Scalar
from polyopt.codegen.low import Type

BOOL = Type(Scalar.BOOL)
_UNPREDICTABLE = "!unpredictable !{}"


@dataclass(frozen=True)
class Value:
    """An SSA value or a constant. It prints as an operand, with its type."""

    type: Type
    ref: str
    known: Number | None = None  # what every lane of a constant holds
    is_erratic: bool = False  # it was selected by a test that cannot be predicted

    def __str__(self) -> str:
        return f"{spell(self.type)} {self.ref}"


def bits(scalar: Scalar) -> int:
    return 1 if scalar is Scalar.BOOL else 8 * scalar.size


@functools.cache
def element(scalar: Scalar) -> str:
    return {Scalar.F32: "float", Scalar.F64: "double"}.get(scalar) or f"i{bits(scalar)}"


@functools.cache
def spell(kind: Type) -> str:
    return element(kind.scalar) if kind.lanes == 1 else vector(kind)


@functools.cache
def vector(kind: Type) -> str:
    """The type as an LLVM vector, even if it has one lane."""
    return f"<{kind.lanes} x {element(kind.scalar)}>"


@functools.cache
def suffix(kind: Type) -> str:
    """The type as it is written in the name of an intrinsic."""
    name = f"{'f' if kind.scalar.is_float else 'i'}{bits(kind.scalar)}"
    return name if kind.lanes == 1 else f"v{kind.lanes}{name}"


def identifier(name: str) -> str:
    """A name that needs no quotes, whatever the user called the thing."""
    return re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_]", "_", name)[:64]


def constant(number: Number, kind: Type) -> Value:
    # Floats are not remembered, since -0.0 equals 0.0.
    return (_constant if isinstance(number, float) else _remembered)(number, kind)


def _constant(number: Number, kind: Type) -> Value:
    scalar = kind.scalar
    if scalar.is_float:
        known: Number = ctypes.c_float(number).value if scalar is Scalar.F32 else float(number)
        text = "0x" + struct.pack(">d", known).hex().upper()
    elif scalar is Scalar.BOOL:
        known = bool(number)
        text = str(known).lower()
    else:
        lowest = int(scalar.lowest)
        known = (int(number) - lowest) % (1 << bits(scalar)) + lowest
        text = str(known)
    return Value(kind, text if kind.lanes == 1 else f"splat ({element(scalar)} {text})", known)


_remembered = functools.lru_cache(4096)(_constant)


class Module:
    """The functions, declarations and metadata of one LLVM module."""

    def __init__(self, attributes: str, math_prefix: str = "") -> None:
        self.math_prefix = math_prefix  # before the C library's names for its functions
        self._attributes = attributes
        self._entities: dict[str, str] = {}
        self._metadata: list[str] = []

    def has_feature(self, name: str) -> bool:
        """Whether the target has the instructions. LLVM aborts on an intrinsic that it lacks."""
        return f"+{name}" in re.split('[",]', self._attributes)

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has_feature("avx512bw") else 32 if self.has_feature("avx2") else 16

    def __contains__(self, symbol: str) -> bool:
        return symbol in self._entities

    def declare(self, symbol: str, text: str) -> None:
        self._entities.setdefault(symbol, text)

    def define(self, symbol: str, header: str, body: str) -> None:
        self._entities[symbol] = f"define {header} #0 {{\n{body}\n}}"

    def loop_metadata(self, setting: str) -> str:
        """LLVM ignores a loop's node unless it refers to itself."""
        return self._distinct(f', !{{!"{setting}"}}')

    def disjoint_scopes(self, count: int) -> list[str]:
        """For each of so many buffers, metadata which says that an access touches no other."""
        domain = self._distinct("")
        scopes = [self._distinct(f", {domain}") for _ in range(count)]
        others = (", ".join(each for each in scopes if each != own) for own in scopes)
        pairs = zip(scopes, others, strict=True)
        return [f", !alias.scope !{{{own}}}, !noalias !{{{rest}}}" for own, rest in pairs]

    def annotate(self, name: str, fields: str) -> None:
        """Adds a node to the named metadata."""
        node = f"!{len(self._metadata)}"
        self._metadata.append(f"{node} = !{{{fields}}}\n!{name} = !{{{node}}}")

    def _distinct(self, rest: str) -> str:
        name = f"!{len(self._metadata)}"
        self._metadata.append(f"{name} = distinct !{{{name}{rest}}}")
        return name

    def __str__(self) -> str:
        attributes = f"attributes #0 = {{ {self._attributes} }}"
        return "\n".join([*self._entities.values(), attributes, *self._metadata, ""])


class Builder:
    """Appends instructions to the body of one function."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.lines: list[str] = []
        self.block = "%entry"
        self._allocas: list[str] = []
        self._names = 0

    def text(self) -> str:
        return "\n".join(["entry:", *self._allocas, *filter(None, self.lines)])

    def name(self, hint: str = "t") -> str:
        self._names += 1
        return f"%{hint}.{self._names}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def let(self, instruction: str, hint: str = "t") -> str:
        name = self.name(hint)
        self.lines.append(f"  {name} = {instruction}")
        return name

    def value(self, kind: Type, instruction: str, hint: str = "t") -> Value:
        return Value(kind, self.let(instruction, hint))

    def alloca(self, what: str, hint: str) -> str:
        """Stack memory in the entry block, where SROA looks for it."""
        name = self.name(hint)
        self._allocas.append(f"  {name} = alloca {what}")
        return name

    def begin(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")
        self.block = label

    def jump(self, label: str) -> None:
        self.do(f"br label {label}")

    def branch(self, condition: Value, then: str, otherwise: str, metadata: str = "") -> None:
        if condition.is_erratic and not metadata:
            metadata = _UNPREDICTABLE  # which keeps LLVM from branching on its parts in turn
        self.do(f"br {condition}, label {then}, label {otherwise}{metadata and ', '}{metadata}")

    def binary(self, opcode: str, left: Value, right: Value | Number) -> Value:
        return self.value(left.type, f"{opcode} {left}, {_like(left, right).ref}")

    def compare(self, predicate: str, left: Value, right: Value | Number) -> Value:
        opcode = "fcmp" if left.type.scalar.is_float else "icmp"
        kind = Type(Scalar.BOOL, left.type.lanes)
        return self.value(kind, f"{opcode} {predicate} {left}, {_like(left, right).ref}")

    def select(
        self, condition: Value, then: Value, otherwise: Value | Number, erratic: bool = False
    ) -> Value:
        erratic &= condition.type.lanes == 1
        hint = f", {_UNPREDICTABLE}" * erratic
        ref = self.let(f"select {condition}, {then}, {_like(then, otherwise)}{hint}")
        return Value(then.type, ref, is_erratic=erratic)

    def convert(self, opcode: str, value: Value, scalar: Scalar) -> Value:
        kind = Type(scalar, value.type.lanes)
        return self.value(kind, f"{opcode} {value} to {spell(kind)}")

    def intrinsic(self, name: str, first: Value, *rest: Value) -> Value:
        """An intrinsic whose result has the type of its first operand. LLVM declares it."""
        operands = ", ".join(map(str, (first, *rest)))
        callee = f"@llvm.{name}.{suffix(first.type)}"
        return self.value(first.type, f"call {spell(first.type)} {callee}({operands})")

    def as_vector(self, value: Value) -> str:
        """The value as a vector operand, with its type."""
        if value.type.lanes > 1:
            return str(value)
        kind = vector(value.type)
        return f"{kind} {self.let(f'insertelement {kind} poison, {value}, i32 0')}"

    def lane(self, value: Value, lane: int) -> Value:
        if value.type.lanes == 1:
            return value
        return self.value(Type(value.type.scalar), f"extractelement {value}, i32 {lane}")

    def from_lanes(self, lanes: Sequence[Value]) -> Value:
        if len(lanes) == 1:
            return lanes[0]
        result = Value(Type(lanes[0].type.scalar, len(lanes)), "poison")
        for position, lane in enumerate(lanes):
            result = self.value(result.type, f"insertelement {result}, {lane}, i32 {position}")
        return result

    def shuffle(self, operands: Sequence[Value], picks: Sequence[int]) -> Value:
        kind = operands[0].type
        if len(picks) == 1:
            return self.lane(operands[picks[0] // kind.lanes], picks[0] % kind.lanes)
        first = self.as_vector(operands[0])
        second = self.as_vector(operands[1]) if len(operands) > 1 else f"{vector(kind)} poison"
        instruction = f"shufflevector {first}, {second}, {_picks(tuple(picks))}"
        return self.value(Type(kind.scalar, len(picks)), instruction)


@functools.lru_cache(256)
def _picks(picks: tuple[int, ...]) -> str:
    return f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"


def _like(model: Value, operand: Value | Number) -> Value:
    return operand if isinstance(operand, Value) else constant(operand, model.type)
