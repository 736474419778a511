"""How long loops run: whether they are worth threads, and must watch for interrupts."""

from __future__ import annotations

from collections.abc import Mapping

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import build, low
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.nest import ir, walk
from polyopt.nest.affine import Affine, maximum
from polyopt.nest.work import arithmetic_cycles, lane_bytes

_GUESSED_TRIPS = 16  # of a loop whose bounds depend on the data
_SHORT_LOOP = 1024
_ACCESS_CYCLES = 1.0


def trip_count(loop: ir.Loop) -> Affine:
    sign = 1 if loop.step > 0 else -1
    return maximum(((loop.stop - loop.start) * sign + abs(loop.step) - 1) // abs(loop.step), 0)


def cycles(block: ir.Block, machine: Machine) -> low.Expr:
    """A float64 expression that takes each loop's body at the loop's middle iteration."""

    def number(value: float) -> low.Expr:
        return low.Const(float(value), low.Type(Scalar.F64))

    def of_loop(loop: ir.Loop, middles: Mapping[str, Affine], lanes: int) -> low.Expr:
        if loop.mode is ir.Mode.VECTOR:
            lanes = machine.vector_bytes // lane_bytes(loop.body)
        count = build.cast(SCALAR.value(trip_count(loop).substitute(middles)), Scalar.F64)
        middle = (loop.start + loop.stop).substitute(middles) // 2
        return build.apply(Op.MUL, count, of(loop.body, {**middles, loop.variable: middle}, lanes))

    def of(block: ir.Block, middles: Mapping[str, Affine], lanes: int) -> low.Expr:
        fixed, parts = 0.0, []
        for node in block:
            for expr in walk.own_expressions(node):
                reads = sum(bool(access.subscripts) for access in walk.accesses(expr))
                fixed += arithmetic_cycles(expr, lanes) + reads * _ACCESS_CYCLES / lanes
            match node:
                case ir.Loop():
                    parts.append(of_loop(node, middles, lanes))
                case ir.DataLoop(body=body):
                    parts.append(build.apply(Op.MUL, of(body, middles, lanes), _GUESSED_TRIPS))
                case ir.Wavefront(rows, columns, body):
                    for axis in (columns, rows):
                        body = (ir.Loop(axis.variable, axis.start, axis.stop, 1, body),)
                    parts.append(of(body, middles, lanes))
                case _:
                    parts += [of(inner, middles, lanes) for inner in walk.blocks(node) if inner]
        fixed += sum(part.value for part in parts if isinstance(part, low.Const))
        varying = (part for part in parts if not isinstance(part, low.Const))
        return build.combine(Op.ADD, [number(fixed), *varying])

    return of(block, {}, 1)


def needs_poll(loop: ir.Loop) -> bool:
    """An innermost loop that walks through an array ends soon enough by itself."""
    inner = (node for node in walk.nodes(loop.body) if isinstance(node, ir.Loop))
    if not all(map(_is_short, inner)):
        return True
    subscripts = (each for access in walk.block_accesses(loop.body) for each in access.subscripts)
    walks = any(isinstance(s, ir.Index) and s.value.slope(loop.variable) for s in subscripts)
    return not (walks or (_is_short(loop) and not any(isinstance(n, ir.Loop) for n in loop.body)))


def _is_short(loop: ir.Loop) -> bool:
    count = trip_count(loop)
    return count.is_constant and count.constant <= _SHORT_LOOP
