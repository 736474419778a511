"""Solves equations between bit streams, in which every cycle leads to a later position.

So they have one solution, and any identity of logic may be used on an equation by itself.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence

import networkx as nx

from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.algebra import advance, fixed_point, match_star
from polyopt.dataflow.bits.ir import Bits

_LONGEST_STRIDE = 256  # a loop that steps so far settles a block in two or three turns


def solve(
    definitions: Mapping[Bits, Bits], given: Mapping[Bits, Bits], wanted: Sequence[Bits]
) -> list[Bits]:
    """The wanted streams, with the given ones replaced and the defined variables eliminated."""
    graph: nx.DiGraph[Bits] = nx.DiGraph()
    graph.add_nodes_from(definitions)
    graph.add_edges_from((x, y) for x, value in definitions.items() for y in _ordered(value.free))
    components, known = nx.condensation(graph), dict(given)
    for component in reversed(list(nx.topological_sort(components))):
        members = _ordered(components.nodes[component]["members"])
        order = list(nx.dfs_postorder_nodes(graph.subgraph(members), members[0]))
        _solve_cycle({x: _closed(x, definitions[x], len(order) == 1) for x in order}, known)
    return [_substitute(each, known) for each in wanted]


def _ordered(streams: frozenset[Bits] | set[Bits]) -> list[Bits]:
    return sorted(streams, key=lambda each: each.serial)


def _solve_cycle(equations: Mapping[Bits, Bits], known: dict[Bits, Bits]) -> None:
    """A loop's variables are only those that are used before their own equation."""
    pending, early = set(equations), set[Bits]()
    for unknown, value in equations.items():
        early |= value.free & pending
        pending.remove(unknown)
    feedback = _ordered(early)

    def step(*variables: Bits) -> list[Bits]:
        latest, results = dict(zip(feedback, variables, strict=True)), {}
        for unknown, value in equations.items():
            results[unknown] = latest[unknown] = _substitute(value, ChainMap(dict(latest), known))
        return [results[each] for each in feedback]

    if feedback:
        zeros = [feedback[0].algebra.zeros] * len(feedback)
        known.update(zip(feedback, fixed_point(zeros, step), strict=True))
    for unknown, value in equations.items():
        if unknown not in early:
            known[unknown] = _substitute(value, known)


def _closed(unknown: Bits, value: Bits, is_alone: bool) -> Bits:
    """The equation in a form that takes fewer turns, if it has the unknown at just one distance."""
    algebra = unknown.algebra
    steps = ir.reachable(
        [value], lambda x: unknown in x.free and isinstance(x.node, ir.Logic | ir.Not)
    )
    used = {value, *(x for each in steps for x in ir.operands(each.node))}
    own = [x.node for x in used if isinstance(x.node, ir.Advance) and x.node.marks is unknown]
    if not own:
        return value
    distance = min(each.distance for each in own)
    previous, cofactors = advance(unknown, distance), []
    for constant in (algebra.zeros, algebra.ones):
        new = {previous: constant}
        for each in steps:
            new[each] = _rebuilt(each, [new.get(x, x) for x in ir.operands(each.node)])
        cofactors.append(new[value])
    start, stay = cofactors
    if distance == 1 and _is_monotone(value, previous, steps):
        return start | match_star(advance(start), stay) & stay
    if not is_alone or unknown in start.free | stay.free:
        return value
    # Any logic on one bit is linear in it, so the recurrence can be composed with itself.
    slope = start ^ stay
    while distance < _LONGEST_STRIDE:
        start ^= slope & advance(start, distance)
        slope &= advance(slope, distance)
        distance *= 2
    return start ^ slope & advance(unknown, distance)


def _is_monotone(value: Bits, operand: Bits, steps: Sequence[Bits]) -> bool:
    signs = {operand: {True}}  # whether more marks in the operand give more here, or fewer
    for each in steps:
        found = set().union(*(signs.get(x, ()) for x in ir.operands(each.node)))
        if isinstance(each.node, ir.Not):
            found = {not sign for sign in found}
        elif isinstance(each.node, ir.Logic) and each.node.op == "^" and found:
            found = {True, False}
        signs[each] = found
    return signs[value] == {True}


def _substitute(root: Bits, known: MutableMapping[Bits, Bits]) -> Bits:
    for each in ir.reachable([root], lambda each: each not in known):
        known[each] = _rebuilt(each, [known[x] for x in ir.operands(each.node)])
    return known[root]


def _rebuilt(stream: Bits, operands: Sequence[Bits]) -> Bits:
    match stream.node:
        case ir.Not():
            return ~operands[0]
        case ir.Logic(op):
            return stream.algebra.logic(op, *operands)
        case ir.Advance(_, distance):
            return advance(operands[0], distance)
        case ir.MatchStar():
            return match_star(*operands)
    return stream
