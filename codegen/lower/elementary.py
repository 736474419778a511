"""Which operators are computed by polyopt's own formulas, and which by the printer or libm."""

from __future__ import annotations

from collections.abc import Iterator

from polyopt.base.machine import Machine
from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.low.formulas import FUNCTIONS
from polyopt.codegen.low.formulas.powers import LARGEST_CONSTANT
from polyopt.nest import ir, walk

_FEWEST_DIVIDED_BYTES = 32  # in narrower vectors, dividing lane by lane is as quick


class Elementary:
    """One at a time, the C library's tables are quicker than a formula.

    But what a nest has in lanes anywhere is a formula elsewhere in it too. So equal arguments give
    equal values, in a vector, in the iterations left over, and in another loop. Only a recurrence,
    which waits for every result, keeps the library.
    """

    def __init__(self, body: ir.Block, machine: Machine) -> None:
        self._divides = machine.vector_bytes >= _FEWEST_DIVIDED_BYTES
        loops = (n for n in walk.nodes(body) if isinstance(n, ir.Loop) and n.mode is ir.Mode.VECTOR)
        nodes = [node for loop in loops for node in walk.nodes(loop.body)]
        parts = {p for node in nodes for p in _applications(node)}
        self._chained = set(_in_recurrences(body)) - parts
        self._in_lanes = {each.op for each in nodes if isinstance(each, ir.Reduce)}
        self._in_lanes |= {p.op for p in parts if not _multiplies(p)}
        if machine.architecture == "x86_64" and "+fma" not in machine.features:
            self._in_lanes.discard(Op.POW)  # its exact products would take too long

    def apply(self, expr: ir.Apply, operands: list[low.Expr]) -> low.Expr:
        plain = build.apply(expr.op, *operands)
        kind, last = low.type_of(plain), expr.operands[-1]
        if kind.scalar.is_float:
            expansion = _multiplies(expr)
            has_formula = expr.op in self._in_lanes and expr.op in FUNCTIONS
            if not expansion and has_formula and expr not in self._chained:
                expansion = low.Expansion()
            is_square = expansion == low.Expansion(2.0)  # which every printer knows
            return low.Apply(expr.op, plain.operands, expansion=None if is_square else expansion)
        is_division = expr.op in (Op.FLOORDIV, Op.MOD) and not isinstance(last, ir.Const)
        if is_division and self._divides and kind.lanes > 1 and kind.scalar is not Scalar.U64:
            wide = tuple(build.cast(each, Scalar.I64) for each in plain.operands)
            return build.cast(low.Apply(expr.op, wide, expansion=low.Expansion()), kind.scalar)
        return plain


def _applications(node: ir.Node) -> Iterator[ir.Apply]:
    parts = (part for expr in walk.own_expressions(node) for part in walk.subexpressions(expr))
    return (each for each in parts if isinstance(each, ir.Apply) and each.op in FUNCTIONS)


def _in_recurrences(body: ir.Block) -> Iterator[ir.Apply]:
    """The functions in innermost loops whose results flow back to their own arguments."""
    for loop in (each for each in walk.nodes(body) if isinstance(each, ir.Loop | ir.DataLoop)):
        nodes = list(walk.nodes(loop.body))
        if any(isinstance(each, ir.Loop | ir.DataLoop) for each in nodes):
            continue
        stores = [each for each in nodes if isinstance(each, ir.Assign | ir.Reduce)]
        for store in stores:
            for part in _applications(store):
                if store.target.variable in _sources(part, stores):
                    yield part


def _sources(value: ir.Expr, stores: list[ir.Assign | ir.Reduce]) -> set[ir.Variable]:
    found: set[ir.Variable] = set()
    values = [value]
    while new := {each.variable for expr in values for each in walk.accesses(expr)} - found:
        found |= new
        values = [each.value for each in stores if each.target.variable in new]
    return found


def _multiplies(expr: ir.Apply) -> low.Expansion | None:
    """How a float power is made of products, if it can be."""
    match expr:
        case ir.Apply(Op.POW, (_, ir.Const(value))):
            if 0 < abs(value) <= LARGEST_CONSTANT and value % 0.5 == 0:
                return low.Expansion(float(value))
        case ir.Apply(Op.POW, (_, ir.Cast(value))) if not ir.type_of(value).is_float:
            return low.Expansion(is_whole=True)
    return None
