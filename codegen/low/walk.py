"""Visiting and rebuilding the expressions and statements of the low IR that nests lower to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from polyopt.codegen import low

Rewrite = Callable[[low.Expr], low.Expr]


def operands(expr: low.Expr) -> tuple[low.Expr, ...]:
    match expr:
        case low.Apply() | low.Shuffle():
            return expr.operands
        case low.Cast() | low.Broadcast() | low.Fold() | low.Reinterpret():
            return (expr.value,)
        case low.Select(condition, then, otherwise):
            return condition, then, otherwise
        case low.Load(index=index, mask=mask):
            return (index,) if mask is None else (index, mask)
    return ()


def map_operands(expr: low.Expr, rewrite: Rewrite) -> low.Expr:
    match expr:
        case low.Apply(op, given, fused, expansion):
            return low.Apply(op, tuple(map(rewrite, given)), fused, expansion)
        case low.Shuffle((only,), picks):
            return low.Shuffle((rewrite(only),), picks)
        case low.Shuffle((first, second), picks):
            return low.Shuffle((rewrite(first), rewrite(second)), picks)
        case low.Cast() | low.Broadcast() | low.Fold() | low.Reinterpret():
            return replace(expr, value=rewrite(expr.value))
        case low.Select(condition, then, otherwise, erratic):
            return low.Select(rewrite(condition), rewrite(then), rewrite(otherwise), erratic)
        case low.Load(buffer, index, lanes, mask):
            return low.Load(buffer, rewrite(index), lanes, mask and rewrite(mask))
    return expr


def parts(exprs: Iterable[low.Expr]) -> Iterator[low.Expr]:
    """The expressions and everything inside them."""
    pending = list(exprs)[::-1]
    while pending:
        yield (expr := pending.pop())
        pending += operands(expr)[::-1]


def registers(exprs: Iterable[low.Expr]) -> list[low.Var]:
    return [part for part in parts(exprs) if isinstance(part, low.Var)]


def loads(exprs: Iterable[low.Expr]) -> list[low.Load]:
    return [part for part in parts(exprs) if isinstance(part, low.Load)]


def substitute(expr: low.Expr, value_of: Callable[[low.Var], low.Expr]) -> low.Expr:
    if isinstance(expr, low.Var):
        return value_of(expr)
    return map_operands(expr, lambda operand: substitute(operand, value_of))


def own(statement: low.Stmt) -> tuple[low.Expr, ...]:
    """What a statement evaluates, apart from the blocks under it."""
    match statement:
        case low.Set(value=only) | low.Prefetch(index=only) | low.If(condition=only):
            return (only,)
        case low.Store(_, index, value, mask):
            return (index, value) if mask is None else (index, value, mask)
        case low.For(start=start, stop=stop):
            return start, stop
        case low.Exchange(_, value, lane):
            return value, lane
        case low.Parallel(count=count, work=work):
            return count, work
        case low.Wavefront(counts=counts, work=work):
            return *counts, work
        case low.Allocate(count=count):
            return (count,)
        case low.Fail(values=values):
            return values
    return ()


def map_own(statement: low.Stmt, rewrite: Rewrite) -> low.Stmt:
    match statement:
        case low.Set(var, value):
            return low.Set(var, rewrite(value))
        case low.Store(buffer, index, value, mask):
            return low.Store(buffer, rewrite(index), rewrite(value), mask and rewrite(mask))
        case low.Prefetch(buffer, index):
            return low.Prefetch(buffer, rewrite(index))
        case low.If(condition):
            return replace(statement, condition=rewrite(condition))
        case low.For(start=start, stop=stop):
            return replace(statement, start=rewrite(start), stop=rewrite(stop))
        case low.Parallel(count=count, work=work):
            return replace(statement, count=rewrite(count), work=rewrite(work))
        case low.Wavefront(counts=(rows, columns), work=work):
            return replace(statement, counts=(rewrite(rows), rewrite(columns)), work=rewrite(work))
        case low.Allocate(count=count):
            return replace(statement, count=rewrite(count))
        case low.Fail(fault, values):
            return low.Fail(fault, tuple(map(rewrite, values)))
    return statement


def blocks(statement: low.Stmt) -> tuple[low.Block, ...]:
    match statement:
        case low.If(_, then, otherwise):
            return then, otherwise
        case low.For() | low.Loop() | low.Parallel() | low.Wavefront() | low.Allocate():
            return (statement.body,)
    return ()


def map_blocks(statement: low.Stmt, rewrite: Callable[[low.Block], low.Block]) -> low.Stmt:
    match statement:
        case low.If(condition, then, otherwise):
            return low.If(condition, rewrite(then), rewrite(otherwise))
        case low.For() | low.Loop() | low.Parallel() | low.Wavefront() | low.Allocate():
            return replace(statement, body=rewrite(statement.body))
    return statement


def repeats(loop: low.Loop) -> bool:
    return loop.body[-1:] != (low.Break(loop.label),)


def statements(block: low.Block) -> Iterator[low.Stmt]:
    """Every statement at any depth, in the order of the text."""
    pending = list(block)[::-1]
    while pending:
        yield (statement := pending.pop())
        for inner in blocks(statement)[::-1]:
            pending += inner[::-1]


def expressions(block: low.Block) -> Iterator[low.Expr]:
    return (expr for statement in statements(block) for expr in own(statement))


def reads(block: low.Block) -> Counter[low.Var]:
    return Counter(registers(expressions(block)))


def writes(block: low.Block) -> Counter[low.Var]:
    return Counter(
        each.var for each in statements(block) if isinstance(each, low.Set | low.For | low.Parallel)
    )


def stored(block: low.Block) -> set[low.Buffer]:
    return {each.buffer for each in statements(block) if isinstance(each, low.Store)}


def inputs(block: low.Block) -> list[low.Buffer | low.Var]:
    """The buffers and registers that a block uses but does not make, in a fixed order."""
    inside = list(statements(block))
    made = {*writes(block), *(each.buffer for each in inside if isinstance(each, low.Allocate))}
    buffers = [each.buffer for each in inside if isinstance(each, low.Store | low.Prefetch)]
    buffers += [load.buffer for load in loads(expressions(block))]
    used: list[low.Buffer | low.Var] = [*buffers, *reads(block)]
    return [each for each in dict.fromkeys(used) if each not in made]
