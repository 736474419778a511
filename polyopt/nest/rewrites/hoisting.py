"""Moving outwards a loop that no dependence crosses, such as a batch that is written innermost.

It assumes that the dependences are all that orders two operations.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from polyopt.nest.affine import affine
from polyopt.nest.analysis.dependences import Computation, among, crossing, dissect
from polyopt.nest.analysis.outlines import lengths
from polyopt.nest.analysis.statements import Statement, rewrite_placed
from polyopt.nest.ir import Block, Loop, Node


def with_outer_batches(computation: Computation, places: Sequence[int]) -> Computation:
    """Puts the longest such loop round each of the outermost loops at these places."""
    moved: dict[int, Loop] = {}
    private = dict(computation.private)
    for at, group in itertools.groupby(computation.statements, lambda each: each.position[0]):
        statements = list(group)
        if at in places and (loops := _free_loops(statements, computation)):
            moved[at] = loop = max(loops, key=lambda each: lengths([each], computation.nest.sizes))
            for scalar in {r.variable for s in statements for r in s.references} & private.keys():
                others = (name for name in computation.private[scalar] if name != loop.variable)
                private[scalar] = (loop.variable, *others)

    def change(position: tuple[int, ...], node: Node) -> Block:
        if not isinstance(node, Loop) or (loop := moved.get(position[0])) is None:
            return (node,)
        if len(position) == 1:
            return (replace(loop, body=(node,)),)
        if node.variable != loop.variable:
            return (node,)
        return node.body if replace(node, body=()) == loop else ()  # in which nothing ever runs

    if not moved:
        return computation
    nest = replace(computation.nest, body=rewrite_placed(computation.nest.body, change))
    return dissect(nest, private, computation.reassociate)


def _free_loops(statements: Sequence[Statement], computation: Computation) -> list[Loop]:
    """Those that all the statements are in, under one name and with the same fixed bounds."""
    counters = {name for each in statements for name in each.variables}
    ranges = [{replace(loop, body=()) for loop in each.loops[1:]} for each in statements]
    dependences = among(computation.dependences, statements)
    return [
        loop
        for loop in (replace(each, body=()) for each in statements[0].loops[1:])
        if all(loop in own for own in ranges)
        and counters.isdisjoint(loop.start.names() | loop.stop.names())
        and not crossing(dependences, dict.fromkeys(statements, affine(loop.variable)))
    ]
