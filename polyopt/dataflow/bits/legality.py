"""The conditions under which an `if` or a `while` means the same at every block width."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence

from polyopt.base.errors import SpecError
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.ir import Bits


def require_skippable(variable: Bits, results: Sequence[Bits]) -> None:
    """Requires that the results and the carries are zero for as long as the variable is."""
    body = ir.body_of([variable], results)
    binders = [each.node for each in body if ir.bound(each.node)]
    # Inner variables are taken to be zero too, until a value given to one shows otherwise.
    assumed = {variable, variable.algebra.zeros}.union(*map(ir.bound, binders))
    while True:
        zero = set(assumed)
        for each in body:
            if _vanishes(each.node, zero):
                zero.add(each)
        refuted = {
            inner for node in binders for inner, value in _assignments(node) if value not in zero
        }
        if assumed.isdisjoint(refuted):
            break
        assumed -= refuted
    carried = (each for each in body if isinstance(each.node, ir.Carrying))
    if not zero.issuperset([*results, *carried]):
        raise SpecError(
            "the body of `when` makes marks that do not stem from its argument",
            hint="Combine each result, and each stream that is advanced, with the argument by `&`.",
        )


def _vanishes(node: ir.Node, zero: set[Bits]) -> bool:
    match node:
        case ir.Logic("&", a, b) | ir.IndexedAdvance(a, b):
            return a in zero or b in zero
        case ir.Logic(_, a, b):
            return a in zero and b in zero
        case ir.Advance(marks) | ir.MatchStar(marks) | ir.ScanThru(marks):
            return marks in zero
        case ir.Result(Bits(node=ir.If(results=results)), index):
            return results[index] in zero
        case ir.Result(Bits(node=ir.While(variables)), index):
            return variables[index] in zero
    return False


def _assignments(node: ir.Node) -> list[tuple[Bits, Bits]]:
    """Each variable that the node binds, with each value that it gives to it."""
    match node:
        case ir.If(variable, condition):
            return [(variable, condition)]
        case ir.While(variables, initial, results):
            return list(zip(variables * 2, initial + results, strict=True))
    return []


def is_monotone(variables: Sequence[Bits], results: Sequence[Bits]) -> bool:
    """Whether the results can only gain marks when the variables do."""
    body = ir.body_of(variables, results)
    varying = set(body)
    for each in body:
        match each.node:
            case ir.Not() | ir.Logic("^") | ir.While(monotone=False):
                return False
            case ir.ScanThru(_, fixed) | ir.IndexedAdvance(_, fixed) if fixed in varying:
                return False
    return True


def require_causal(variables: Sequence[Bits], results: Sequence[Bits]) -> None:
    """Requires that each cycle among the variables leads to a later position."""
    same_position: dict[Bits, Sequence[Bits]] = {}
    for each in ir.body_of(variables, results):
        match each.node:
            case ir.Advance():
                pass
            case ir.IndexedAdvance(_, index):
                same_position[each] = [index]
            case ir.MatchStar(marks):
                same_position[each] = [marks]
            case node:
                same_position[each] = ir.operands(node)
    same_position.update({v: [result] for v, result in zip(variables, results, strict=True)})
    try:
        graphlib.TopologicalSorter(same_position).prepare()
    except graphlib.CycleError:
        raise SpecError(
            "this loop may never settle: a position depends on its own negation",
            hint="Advance the loop's streams before using `~` or `^` on them.",
        ) from None
