"""How long loops run: and so whether they are worth threads."""

from __future__ import annotations

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.nest import ir, walk
from polyopt.nest.analysis.control import trip_count
from polyopt.nest.analysis.work import arithmetic_cycles, lane_bytes

_GUESSED_TRIPS = 16  # of a loop whose bounds depend on the data
_LONGEST_UNROLLED = 16
_ACCESS_CYCLES = 1.0


def cycles(block: ir.Block, machine: Machine, code: build.Code, lanes: int = 1) -> low.Expr:
    """A float64 value that takes each loop's body at the loop's middle iteration.

    It is computed before the loops run, so their own registers are free to hold the middles. That
    assumes that no scalar or size, and no loop around them, has the name of one of these loops.
    """
    fixed, parts = 0.0, []
    has_loops = any(isinstance(node, ir.Loop) for node in walk.nodes(block))
    for node in block:
        for expr in walk.own_expressions(node):
            reads = sum(bool(access.subscripts) for access in walk.accesses(expr))
            fixed += arithmetic_cycles(expr, lanes) + reads * _ACCESS_CYCLES / lanes
        match node:
            case ir.Assign(ir.Access(scalar, ()), ir.Index(value)) if (
                has_loops and scalar.role is ir.Role.SCRATCH  # it may be a bound of one
            ):
                code.add(low.Set(SCALAR.register(scalar), SCALAR.value(value)))
            case ir.If(ir.Holds(), then, (ir.Loop(),)) if any(map(_is_vector, walk.nodes(then))):
                parts.append(cycles(then, machine, code, lanes))  # the other side is the exception
            case ir.Loop():
                parts.append(_loop_cycles(node, machine, code, lanes))
            case ir.DataLoop() | ir.While(repeats=True):
                each = cycles(node.body, machine, code, lanes)
                parts.append(build.apply(Op.MUL, each, _GUESSED_TRIPS))
            case ir.Wavefront(rows, columns, body):
                for axis in (columns, rows):
                    body = (ir.Loop(axis.variable, axis.start, axis.stop, 1, body),)
                parts.append(cycles(body, machine, code, lanes))
            case _:
                parts += [cycles(each, machine, code, lanes) for each in walk.blocks(node) if each]
    fixed += sum(part.value for part in parts if isinstance(part, low.Const))
    varying = (part for part in parts if not isinstance(part, low.Const))
    return build.combine(Op.ADD, [low.Const(fixed, low.Type(Scalar.F64)), *varying])


def _is_vector(node: ir.Node) -> bool:
    return isinstance(node, ir.Loop) and node.mode is ir.Mode.VECTOR


def _loop_cycles(loop: ir.Loop, machine: Machine, code: build.Code, lanes: int) -> low.Expr:
    if loop.mode is ir.Mode.VECTOR:
        lanes = machine.vector_bytes // lane_bytes(loop.body)
    count = build.cast(SCALAR.value(trip_count(loop)), Scalar.F64)
    middle = SCALAR.value((loop.start + loop.stop) // 2)
    code.add(low.Set(low.Var(loop.variable, low.INDEX), middle))
    return code.keep(build.apply(Op.MUL, count, cycles(loop.body, machine, code, lanes)))


def is_unrollable(loop: ir.Loop) -> bool:
    count = trip_count(loop)
    return count.is_constant and count.constant <= _LONGEST_UNROLLED
