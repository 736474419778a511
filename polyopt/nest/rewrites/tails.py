"""Tails: what ends a loop's body, such as adding to a total, gets a loop of its own afterwards.

The iterations of the first loop then share no scalar, and leave their results in arrays. The second
runs in the source's order, so even a sum of floats stays as it was.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from polyopt.nest import walk
from polyopt.nest.affine import TRUE, affine
from polyopt.nest.analysis.control import reached_expressions
from polyopt.nest.analysis.dependences import Computation, dissect
from polyopt.nest.analysis.statements import rewrite_placed
from polyopt.nest.ir import Access, Assign, Block, DataLoop, Expr, Loop, Node, Role, Variable
from polyopt.nest.points import union
from polyopt.nest.scanning import fresh_name


def with_tails_apart(computation: Computation, is_wanted: Callable[[Loop], bool]) -> Computation:
    taken = {each.variable.name for each in walk.block_accesses(computation.nest.body)}

    def change(position: tuple[int, ...], node: Node) -> Block:
        inside = [s for s in computation.statements if s.position[: len(position)] == position]
        if not (isinstance(node, Loop) and inside and is_wanted(node)):
            return (node,)
        depth = len(position)
        head, tail = _parts(node, depth, computation)
        if not (head and tail) or (results := _results(head, tail)) is None:
            return (node,)
        outer = inside[0].variables[:depth]
        iterations = union(each.domain.without(each.variables[depth:]) for each in inside)
        lows, shape = iterations.box([affine(name) for name in outer], outer)
        place = [affine(name) - low for name, low in zip(outer, lows, strict=True)]
        kept: dict[Expr, Expr] = {}
        for each in results:
            taken.add(name := fresh_name(f"{each.variable.name}.results", taken.__contains__))
            element = walk.element(Variable(name, each.variable.type, Role.LOCAL, shape), *place)
            head, kept[each] = (*head, Assign(element, each, node.span)), element
        tail = walk.map_expressions(tail, lambda expr: walk.replace_parts(expr, kept))
        return replace(node, body=head), replace(node, body=tail)

    body = rewrite_placed(computation.nest.body, change)
    if body == computation.nest.body:
        return computation
    return dissect(
        replace(computation.nest, body=body), computation.private, computation.reassociate
    )


def _parts(loop: Loop, depth: int, computation: Computation) -> tuple[Block, Block]:
    """The tail starts where a scalar is first used that the iterations pass on."""
    scalars = (each for each in walk.written(loop.body) if not each.shape)
    shared = {each for each in scalars if len(computation.private.get(each, ())) < depth}
    at = next((at for at, node in enumerate(loop.body) if shared & _used((node,))), 0)
    head, tail = loop.body[:at], loop.body[at:]
    has_loops = any(isinstance(each, Loop | DataLoop) for each in walk.nodes(tail))
    return ((), ()) if has_loops or walk.written(tail) & _used(head) else (head, tail)


def _used(block: Block) -> set[Variable]:
    return {each.variable for each in walk.block_accesses(block)} | walk.written(block)


def _results(head: Block, tail: Block) -> list[Access] | None:
    """What the tail reads of the head's, if reading it beforehand is harmless."""
    made, later = walk.written(head), walk.written(tail)

    def outermost(expr: Expr) -> Iterator[Access]:
        if isinstance(expr, Access) and expr.variable in made:
            yield expr
        else:
            yield from (each for operand in walk.operands(expr) for each in outermost(operand))

    found = list(dict.fromkeys(a for expr in walk.expressions(tail) for a in outermost(expr)))
    harmless = {
        part
        for part, reach in reached_expressions(tail)
        if part in found and reach.condition == TRUE and (reach.certain or not walk.can_fault(part))
    }
    is_late = any(a.variable in later for each in found for a in walk.accesses(each))
    return found if harmless.issuperset(found) and not is_late else None
