"""Solves equations between bit streams, in which every cycle leads to a later position."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence

import networkx as nx

from polyopt.streams.bits import ir
from polyopt.streams.bits.algebra import advance, fixed_point, match_star
from polyopt.streams.bits.ir import Bits


def solve(
    definitions: Mapping[Bits, Bits], given: Mapping[Bits, Bits], wanted: Sequence[Bits]
) -> list[Bits]:
    """The wanted streams, with the given ones replaced and the defined variables eliminated."""
    equations = {unknown: _closed(unknown, value) for unknown, value in definitions.items()}
    graph: nx.DiGraph[Bits] = nx.DiGraph()
    graph.add_nodes_from(equations)
    graph.add_edges_from((x, y) for x, value in equations.items() for y in _ordered(value.free))
    components, known = nx.condensation(graph), dict(given)
    for component in reversed(list(nx.topological_sort(components))):
        members = _ordered(components.nodes[component]["members"])
        order = list(nx.dfs_postorder_nodes(graph.subgraph(members), members[0]))
        _solve_cycle({each: equations[each] for each in order}, known)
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


def _closed(unknown: Bits, value: Bits) -> Bits:
    """`x = s | advance(x) & c` in closed form. So is any logic monotone in `advance(x)`."""
    algebra, previous = unknown.algebra, advance(unknown)
    steps = ir.reachable(
        [value], lambda x: unknown in x.free and isinstance(x.node, ir.Logic | ir.Not)
    )
    signs = {previous: {True}}  # whether more marks in `previous` give more here, or fewer
    for each in steps:
        found = set().union(*(signs.get(x, ()) for x in ir.operands(each.node)))
        if isinstance(each.node, ir.Not):
            found = {not sign for sign in found}
        elif isinstance(each.node, ir.Logic) and each.node.op == "^" and found:
            found = {True, False}
        signs[each] = found
    if signs.get(value) != {True}:
        return value
    cofactors = []
    for constant in (algebra.zeros, algebra.ones):
        new = {previous: constant}
        for each in steps:
            new[each] = _rebuilt(each, [new.get(x, x) for x in ir.operands(each.node)])
        cofactors.append(new[value])
    start, stay = cofactors
    return start | match_star(advance(start), stay) & stay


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
