"""Rewrites the low IR into the part of it that maps directly onto C, as a list of passes.

They assume that an expression has no effects, and that an allocated buffer has no second name.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from polyopt.base.errors import Fault
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.c import names
from polyopt.codegen.c.pieces import split_vectors
from polyopt.codegen.c.webs import separate
from polyopt.codegen.low import build, walk
from polyopt.codegen.low.verify import verify

_MOST_PROMOTED = 64  # accesses of different places; more would not fit in registers anyway
_LONGEST_FOLDED = 32  # operators and operands in a statement that a temporary is folded into


def prepare(function: low.Function, vector_bytes: int) -> low.Function:
    verify(function)
    parameters = {each for each in function.parameters if isinstance(each, low.Var)}
    body = _plain_control(function.body, itertools.count())
    body = separate(body, parameters)  # which makes the subscripts of register tiles constant
    body = _promote(body)
    body = split_vectors(body, vector_bytes, function.disjoint)
    body = separate(body, parameters)
    body = without_temporaries(body)
    function = replace(function, body=body)
    verify(function)
    return function


def _plain_control(block: low.Block, serials: Iterator[int]) -> low.Block:
    """Without polls, reported values and wavefronts, and with each work estimate in a register."""
    plain: list[low.Stmt] = []
    for statement in block:
        match statement := walk.map_blocks(statement, lambda body: _plain_control(body, serials)):
            case low.Poll():
                pass
            case low.Fail(fault):
                plain.append(low.Fail(_general(fault)))
            case low.Parallel(work=work) | low.Wavefront(work=work):
                serial = next(serials)
                cycles = low.Var(f"{names.WORK}{serial}", low.Type(Scalar.F64))
                statement = replace(statement, work=cycles)
                plain.append(low.Set(cycles, work))
                if isinstance(statement, low.Wavefront):
                    plain += _diagonals(statement, serial)
                else:
                    plain.append(statement)
            case _:
                plain.append(statement)
    return tuple(plain)


def _general(fault: Fault) -> Fault:
    """A status tells neither values nor columns, so faults that differ only there are one."""
    text = fault.message.format(*"_" * low.MAX_REPORTED).replace("{", "{{").replace("}", "}}")
    return Fault(fault.error, text, fault.span._replace(start=0, end=0))


def _diagonals(grid: low.Wavefront, serial: int) -> low.Block:
    def register(name: str) -> low.Var:
        return low.Var(f"{name}%grid{serial}", low.INDEX)

    (x, y), zero = grid.vars, build.index(0)
    rows, columns, cell = register("rows"), register("columns"), register("cell")
    loop: low.Stmt
    match grid.ordered:
        case True, True:
            diagonal, first = register("diagonal"), register("first")
            count = build.apply(Op.SUB, build.apply(Op.ADD, rows, columns), 1)
            entering = build.apply(Op.ADD, build.apply(Op.SUB, diagonal, columns), 1)
            end = build.apply(Op.MIN, build.apply(Op.ADD, diagonal, 1), rows)
            row, length = register("row"), register("length")
            place = (
                low.Set(row, build.apply(Op.ADD, first, cell)),
                low.Set(x, row),
                low.Set(y, build.apply(Op.SUB, diagonal, row)),
            )
            share = build.apply(Op.DIV, grid.work, build.cast(count, Scalar.F64))
            body = (
                low.Set(first, build.apply(Op.MAX, entering, 0)),
                low.Set(length, build.apply(Op.SUB, end, first)),
                low.Parallel(cell, length, share, place + grid.body),
            )
            loop = low.For(diagonal, zero, count, 1, body)
        case True, False:
            loop = low.Parallel(y, columns, grid.work, (_in_turn(x, rows, grid.body, cell),))
        case _:
            loop = low.Parallel(x, rows, grid.work, (_in_turn(y, columns, grid.body, cell),))
    return low.Set(rows, grid.counts[0]), low.Set(columns, grid.counts[1]), loop


def _in_turn(var: low.Var, count: low.Expr, body: low.Block, cell: low.Var) -> low.For:
    """Cells one after another, each of which starts from the same registers."""
    private = low.Parallel(cell, build.index(1), low.Const(0.0, low.Type(Scalar.F64)), body)
    return low.For(var, build.index(0), count, 1, (private,))


def _promote(block: low.Block) -> low.Block:
    """Turns a buffer that is only used in whole pieces at fixed places into registers."""
    promoted: list[low.Stmt] = []
    for statement in block:
        statement = walk.map_blocks(statement, _promote)
        if isinstance(statement, low.Allocate) and (places := _places(statement)):
            promoted += _in_registers(statement.body, statement.buffer, places)
        else:
            promoted.append(statement)
    return tuple(promoted)


def _places(allocation: low.Allocate) -> dict[low.Expr, low.Var]:
    buffer, body = allocation.buffer, allocation.body
    accesses = [
        (load.index, load.lanes, load.mask)
        for load in walk.loads(walk.expressions(body))
        if load.buffer == buffer
    ]
    for each in walk.statements(body):
        if isinstance(each, low.Parallel) or (
            isinstance(each, low.Prefetch) and each.buffer == buffer
        ):
            return {}
        if isinstance(each, low.Store) and each.buffer == buffer:
            accesses.append((each.index, build.lanes_of(each.value), each.mask))
    spans = set()
    for index, lanes, _ in accesses:
        if not isinstance(index, low.Const):
            return {}
        spans.add((int(index.value), lanes))
    ordered = sorted(spans)
    if len(spans) > _MOST_PROMOTED or any(sum(a) > b[0] for a, b in itertools.pairwise(ordered)):
        return {}
    stem = names.stem(buffer.name).split(".")[0]
    return {
        build.index(start): low.Var(
            f"{stem}{number}%{buffer.name}.{start}x{lanes}.{buffer.scalar.value}",
            low.Type(buffer.scalar, lanes),
        )
        for number, (start, lanes) in enumerate(ordered)
    }


def _in_registers(
    block: low.Block, buffer: low.Buffer, places: dict[low.Expr, low.Var]
) -> low.Block:
    def read(expr: low.Expr) -> low.Expr:
        expr = walk.map_operands(expr, read)
        if not (isinstance(expr, low.Load) and expr.buffer == buffer):
            return expr
        var = places[expr.index]
        return var if expr.mask is None else low.Select(expr.mask, var, build.like(var, 0))

    def rewrite(statement: low.Stmt) -> low.Stmt:
        statement = walk.map_own(statement, read)
        if isinstance(statement, low.Store) and statement.buffer == buffer:
            var, mask, value = places[statement.index], statement.mask, statement.value
            return low.Set(var, value if mask is None else low.Select(mask, value, var))
        return walk.map_blocks(statement, lambda inner: tuple(map(rewrite, inner)))

    # Setting them here keeps their live ranges from reaching out of the block.
    return (*(low.Set(var, build.like(var, 0)) for var in places.values()), *map(rewrite, block))


def without_temporaries(body: low.Block) -> low.Block:
    return _fold_temporaries(body, walk.reads(body), walk.writes(body))


def _fold_temporaries(
    block: low.Block, reads: Counter[low.Var], writes: Counter[low.Var]
) -> low.Block:
    """Moves the value of a temporary into its only use, if only other registers are set between."""
    done: list[low.Stmt] = []
    for statement in block:
        statement = walk.map_blocks(statement, lambda body: _fold_temporaries(body, reads, writes))
        changed: set[low.Var] = set()
        for at in reversed(range(len(done))):
            if not isinstance(earlier := done[at], low.Set):
                break
            is_single = reads[earlier.var] == writes[earlier.var] == 1
            if is_single and (folded := _folded(earlier, statement, changed)):
                statement = folded
                del done[at]
            else:
                changed.add(earlier.var)
        done.append(statement)
    return tuple(done)


def _folded(temporary: low.Set, user: low.Stmt, changed: set[low.Var]) -> low.Stmt | None:
    var, value = temporary.var, temporary.value
    if not names.is_temporary(var) or var not in walk.registers(walk.own(user)):
        return None
    size = sum(1 for _ in walk.parts((value, *walk.own(user))))
    is_short = size <= _LONGEST_FOLDED or var in walk.own(user)
    if not (is_short and changed.isdisjoint(walk.registers([value]))):
        return None
    return walk.map_own(user, lambda e: walk.substitute(e, lambda v: value if v == var else v))
