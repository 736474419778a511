"""Loads, stores and prefetches in LLVM: adjacent or scattered, masked or not."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from polyopt.base.scalars import Scalar
from polyopt.codegen.llvm.arithmetic import cast
from polyopt.codegen.llvm.builder import Builder, Value, constant, element, spell, suffix, vector
from polyopt.codegen.low import Type


@dataclass(frozen=True)
class Pointer:
    """The start of a buffer, and the attributes that it has as a function's parameter.

    Vectors in it lie at multiples of their size, up to `alignment`. `guard`, if there is one,
    writes a test before each access, from its address, its bytes and their alignment.
    """

    scalar: Scalar
    ref: str
    attributes: str = ""
    alignment: int = 1
    metadata: str = ""  # for each of its loads and stores
    guard: Callable[[str, int, int], None] | None = None

    @property
    def stored(self) -> Scalar:
        return Scalar.U8 if self.scalar is Scalar.BOOL else self.scalar

    def aligned(self, lanes: int) -> int:
        return max(math.gcd(lanes * self.stored.size, self.alignment), self.stored.size)


def load(code: Builder, base: Pointer, index: Value, lanes: int, mask: Value | None) -> Value:
    kind = Type(base.stored, lanes)
    address = accessed(code, base, index, lanes, inbounds=mask is None)
    if mask is None and index.type.lanes == 1:
        value = code.value(
            kind, f"load {spell(kind)}, ptr {address}, align {base.aligned(lanes)}{base.metadata}"
        )
    elif mask is None:
        # As quick as a processor's own gather, and LLVM can move these out of a loop.
        places = (code.lane(index, lane) for lane in range(lanes))
        plain = replace(base, scalar=base.stored)
        value = code.from_lanes([load(code, plain, each, 1, None) for each in places])
    else:
        callee, place, enabled = _masked(code, ("load", "gather"), kind, index, address, mask)
        operands = f"{place}, {enabled}, {vector(kind)} zeroinitializer"
        value = code.value(kind, f"call {vector(kind)} {callee}({operands})")
        # LLVM 22 would merge a select by the same mask into the load, and move that past stores.
        value = code.value(kind, f"freeze {vector(kind)} {value.ref}")
        if lanes == 1:
            value = code.value(kind, f"extractelement {vector(kind)} {value.ref}, i32 0")
    return cast(code, value, base.scalar)


def store(code: Builder, base: Pointer, index: Value, value: Value, mask: Value | None) -> None:
    value = cast(code, value, base.stored)
    address = accessed(code, base, index, value.type.lanes, inbounds=mask is None)
    if mask is None and index.type.lanes == 1:
        code.do(
            f"store {value}, ptr {address}, align {base.aligned(value.type.lanes)}{base.metadata}"
        )
        return
    if mask is not None and value.type.lanes == 1:
        # A store that is not wanted goes to the stack. Only a volatile one stays free of a branch.
        spare = code.alloca(spell(value.type), "spare")
        chosen = code.let(f"select {mask}, ptr {address}, ptr {spare}, !unpredictable !{{}}")
        code.do(f"store volatile {value}, ptr {chosen}, align {base.aligned(1)}")
        return
    callee, place, enabled = _masked(code, ("store", "scatter"), value.type, index, address, mask)
    code.do(f"call void {callee}({code.as_vector(value)}, {place}, {enabled})")


def copy(
    code: Builder, target: tuple[Pointer, Value], source: tuple[Pointer, Value], count: Value
) -> None:
    to, origin = (_address(code, *place, inbounds=False) for place in (target, source))
    size = code.binary("mul", count, target[0].stored.size)
    code.do(f"call void @llvm.memmove.p0.p0.i64(ptr {to}, ptr {origin}, {size}, i1 false)")


def prefetch(code: Builder, base: Pointer, index: Value) -> None:
    address = _address(code, base, index, inbounds=False)
    code.do(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 2, i32 1)")


def accessed(code: Builder, base: Pointer, index: Value, lanes: int, inbounds: bool) -> str:
    """The address of an access that is about to happen."""
    address = _address(code, base, index, inbounds and not base.guard)
    if base.guard:
        base.guard(address, lanes * base.stored.size, base.aligned(lanes))
    return address


def _address(code: Builder, base: Pointer, index: Value, inbounds: bool) -> str:
    opcode = "getelementptr inbounds" if inbounds else "getelementptr"
    return code.let(f"{opcode} {element(base.stored)}, ptr {base.ref}, {index}")


def _masked(
    code: Builder,
    verbs: tuple[str, str],
    kind: Type,
    index: Value,
    address: str,
    mask: Value | None,
) -> tuple[str, str, str]:
    """The intrinsic for an adjacent or a scattered access, and its address and mask operands."""
    data = suffix(kind) if kind.lanes > 1 else f"v1{suffix(kind)}"
    enabled = code.as_vector(mask or constant(True, Type(Scalar.BOOL, kind.lanes)))
    place = f"{address}, i32 {kind.scalar.size}"
    if index.type.lanes == 1:
        return f"@llvm.masked.{verbs[0]}.{data}.p0", f"ptr {place}", enabled
    callee = f"@llvm.masked.{verbs[1]}.{data}.v{kind.lanes}p0"
    return callee, f"<{kind.lanes} x ptr> {place}", enabled
