"""The low IR as indented text, in a notation close to Python's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import assert_never

from polyopt.base.scalars import Scalar
from polyopt.codegen import low


def to_text(function: low.Function) -> str:
    parameters = ", ".join(
        f"{p.name}: {p.scalar.value}[]"
        if isinstance(p, low.Buffer)
        else f"{p.name}: {type_text(p.type)}"
        for p in function.parameters
    )
    flags = " disjoint" * function.disjoint + " fuse" * function.fuse
    return "\n".join([f"def {function.name}({parameters}){flags}:", *_block(function.body), ""])


def type_text(kind: low.Type) -> str:
    return kind.scalar.value + (f"x{kind.lanes}" if kind.lanes > 1 else "")


def heading(statement: low.Stmt) -> str:
    """A statement without the blocks under it."""
    text = expression_text
    match statement:
        case low.Set(var, value):
            return f"{var.name} = {text(value)}"
        case low.Store(buffer, index, value, mask):
            return f"{_place(buffer, index, low.type_of(value).lanes, mask)} = {text(value)}"
        case low.Prefetch(buffer, index):
            return f"prefetch {_place(buffer, index, 1, None)}"
        case low.If(condition):
            return f"if {text(condition)}:"
        case low.For(var, start, stop, step):
            stride = f", {step}" if step != 1 else ""
            return f"for {var.name} in range({_list([start, stop])}{stride}):"
        case low.Parallel(var, count, work):
            return f"parallel {var.name} in range({text(count)}), work {text(work)}:"
        case low.Wavefront(variables, counts, ordered, work):
            axes = ", ".join(
                f"{var.name} in {'ordered ' * waits}range({text(count)})"
                for var, count, waits in zip(variables, counts, ordered, strict=True)
            )
            return f"wavefront {axes}, work {text(work)}:"
        case low.Allocate(buffer, count):
            verb = "share" if statement.shared else "allocate"
            return f"{verb} {buffer.name}: {buffer.scalar.value}[{text(count)}]:"
        case low.Fail(fault, values):
            arguments = ", ".join([repr(fault.message), *map(text, values)])
            return f"fail {fault.error.__name__}({arguments})"
        case low.Loop(label=label):
            return f"loop {label}".rstrip() + ":"
        case low.Break(label):
            return f"break {label}".rstrip()
        case low.Copy(target, target_index, source, source_index, count):
            places = _place(target, target_index, 1, None), _place(source, source_index, 1, None)
            return f"copy {text(count)} to {places[0]} from {places[1]}"
        case low.Reallocate(buffer, count, kept):
            return f"reallocate {buffer.name}[{text(count)}], keeping {text(kept)}"
        case low.Surrender(buffer, owner):
            return f"surrender {buffer.name} to {owner.name}"
        case low.Locate(result, buffer):
            return f"{text(result)} = address of {buffer.name}"
        case low.Service(result, name, operands):
            return f"{text(result)} = {name}({', '.join(map(text, operands))})"
        case low.Poll():
            return "poll"
        case low.Barrier(warp_only):
            return "warp barrier" if warp_only else "barrier"
        case low.Exchange(result, value, lane):
            return f"{text(result)} = exchange({_list([value, lane])})"
        case low.Ballot(result, condition):
            return f"{text(result)} = ballot({text(condition)})"
        case low.Atomic(result, op, buffer, index, value):
            place = _place(buffer, index, 1, None)
            return f"{text(result)} = atomic({op.value}, {place}, {text(value)})"
    assert_never(statement)


def expression_text(expr: low.Expr) -> str:
    match expr:
        case low.Const(value, kind):
            plain = kind.lanes == 1 and kind.scalar in (Scalar.BOOL, Scalar.I64, Scalar.F64)
            return repr(kind.scalar.number(value)) if plain else f"{type_text(kind)}({value!r})"
        case low.Var(name):
            return name
        case low.Apply(op, (left, right)) if _is_infix(expr):
            return f"{_operand(left)} {op.value} {_operand(right)}"
        case low.Apply(op, operands):
            return f"{op.value}({_list(operands)})"
        case low.Cast(value, scalar):
            return f"{scalar.value}({expression_text(value)})"
        case low.Select(condition, then, otherwise):
            return f"select({_list([condition, then, otherwise])})"
        case low.Load(buffer, index, lanes, mask):
            return _place(buffer, index, lanes, mask)
        case low.Broadcast(value, lanes):
            return f"broadcast({expression_text(value)}, {lanes})"
        case low.Iota(kind):
            return f"iota({type_text(kind)})"
        case low.Shuffle(sources, picks):
            return f"shuffle({_list(sources)}, {list(picks)})"
        case low.Fold(op, value):
            return f"fold({op.value}, {expression_text(value)})"
        case low.Reinterpret(value, kind):
            return f"reinterpret({expression_text(value)}, {type_text(kind)})"
        case low.Bitwise(bit_op, operands):
            return f"{bit_op.value}({_list(operands)})"
    assert_never(expr)


def _block(block: low.Block) -> Iterator[str]:
    for statement in block:
        lines = [heading(statement)]
        match statement:
            case low.If(_, then, otherwise):
                lines += _block(then)
                if otherwise:
                    lines += ["else:", *_block(otherwise)]
            case low.For() | low.Loop() | low.Parallel() | low.Wavefront() | low.Allocate():
                lines += _block(statement.body)
        yield from (f"    {line}" for line in lines)
    if not block:
        yield "    pass"


def _place(buffer: low.Buffer, index: low.Expr, lanes: int, mask: low.Expr | None) -> str:
    width = f" :{lanes}" if lanes > 1 else ""
    guard = "" if mask is None else f" where {expression_text(mask)}"
    return f"{buffer.name}[{expression_text(index)}{width}{guard}]"


def _is_infix(expr: low.Expr) -> bool:
    return (
        isinstance(expr, low.Apply) and len(expr.operands) == 2 and not expr.op.value[0].isalpha()
    )


def _operand(expr: low.Expr) -> str:
    return f"({expression_text(expr)})" if _is_infix(expr) else expression_text(expr)


def _list(exprs: Iterable[low.Expr]) -> str:
    return ", ".join(map(expression_text, exprs))
