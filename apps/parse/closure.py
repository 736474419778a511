"""Sums the derivations that consume no input: those of the empty string, and unary chains.

Either may run round a cycle, so each mode solves a strongly connected component in its own way.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from polyopt.apps.parse.equations import ROUNDING, Solver, Term
from polyopt.apps.parse.tables import ENDLESS, NONE


class Production(NamedTuple):
    """A rule with at most two children, over numbered symbols."""

    parent: int
    children: tuple[int, ...]
    weight: Any


class Link(NamedTuple):
    """A unary rule, or a binary one whose other child derives the empty string."""

    parent: int
    child: int
    weight: Any
    empty_before: int = NONE
    empty_after: int = NONE


class Weights:
    """A semiring on Python's numbers. This one is max-plus, whose sums have a winner."""

    one: Any = 0.0
    endless: Any = math.inf

    def plus(self, a: Any, b: Any) -> Any:
        return max(a, b)

    def times(self, a: Any, b: Any) -> Any:
        return a + b

    def solve(
        self, rules: Sequence[Production], values: dict[int, Any], winners: dict[int, int]
    ) -> bool:
        """Add the least solution for a component's symbols to `values`, if it is finite.

        `winners` gets each symbol's best rule, by position. A tie never closes a cycle.
        """
        for _ in range(len({rule.parent for rule in rules}) + 1):
            is_settled = True
            for position, (parent, children, weight) in enumerate(rules):
                if all(child in values for child in children):
                    value = weight + sum(values[child] for child in children)
                    if value > values.get(parent, -math.inf) + ROUNDING:
                        values[parent], winners[parent], is_settled = value, position, False
            if is_settled:
                return True
        return False


class Counts(Weights):
    one = 1
    endless = ENDLESS

    def plus(self, a: Any, b: Any) -> Any:
        return ENDLESS if ENDLESS in (a, b) else a + b

    def times(self, a: Any, b: Any) -> Any:
        return ENDLESS if ENDLESS in (a, b) else a * b

    def solve(
        self, rules: Sequence[Production], values: dict[int, Any], winners: dict[int, int]
    ) -> bool:
        return False


class LogSums(Weights):
    def __init__(self) -> None:
        self._solver = Solver()

    def plus(self, a: Any, b: Any) -> Any:
        return float(np.logaddexp(a, b))

    def solve(
        self, rules: Sequence[Production], values: dict[int, Any], winners: dict[int, int]
    ) -> bool:
        place = {symbol: k for k, symbol in enumerate(sorted({rule.parent for rule in rules}))}
        terms = [
            Term(
                place[parent],
                [place[child] for child in children if child in place],
                weight + sum(values[child] for child in children if child not in place),
            )
            for parent, children, weight in rules
        ]
        if (solution := self._solver.least_solution(terms, len(place))) is None:
            return False
        values.update(zip(place, solution.tolist(), strict=True))
        return True


def derivable(rules: Sequence[Production], given: Iterable[int] = ()) -> set[int]:
    """The symbols that derive some string of the given ones."""
    users = defaultdict(list)
    for position, rule in enumerate(rules):
        for child in rule.children:
            users[child].append(position)
    missing = [len(rule.children) for rule in rules]
    pending = [*given, *(rule.parent for rule in rules if not rule.children)]
    found = set()
    while pending:
        if (symbol := pending.pop()) not in found:
            found.add(symbol)
            for position in users[symbol]:
                missing[position] -= 1
                if not missing[position]:
                    pending.append(rules[position].parent)
    return found


def empty_derivations(
    rules: Sequence[Production], weights: Weights
) -> tuple[dict[int, Any], dict[int, tuple[int, ...]]]:
    """For each symbol that can vanish: the weight of that, and its children in the best way."""
    nullable = derivable(rules)
    by_parent = defaultdict(list)
    for rule in rules:
        if nullable.issuperset(rule.children):
            by_parent[rule.parent].append(rule)
    edges = [(c, r.parent) for own in by_parent.values() for r in own for c in r.children]
    values: dict[int, Any] = {}
    best: dict[int, tuple[int, ...]] = {}
    for members in _components(nullable, edges):
        own = [rule for symbol in members for rule in by_parent[symbol]]
        winners = _settle(members, own, values, weights)
        best |= {symbol: own[position].children for symbol, position in winners.items()}
    return values, best


def unary_chains(
    links: Sequence[Link], feet: Iterable[int], weights: Weights
) -> Iterator[tuple[int, int, Any, int]]:
    """For each foot and each symbol that derives it, itself included: those two, the weight of
    all chains between them, and the topmost link of the best chain.
    """
    components = _components((), [(link.child, link.parent) for link in links])
    rank = {symbol: k for k, members in enumerate(components) for symbol in members}
    above = defaultdict(list)
    for position, link in enumerate(links):
        above[link.child].append(position)

    for foot in feet:
        if foot not in above:
            yield foot, foot, weights.one, NONE
            continue
        values: dict[int, Any] = {}
        entering: dict[int, list[int]] = {rank[foot]: []}
        queue = [rank[foot]]
        while queue:
            current = heapq.heappop(queue)
            members = components[current]
            leaving = [position for symbol in members for position in above.get(symbol, ())]
            used = entering[current] + [p for p in leaving if rank[links[p].parent] == current]
            own = [Production(links[p].parent, (links[p].child,), links[p].weight) for p in used]
            if current == rank[foot]:
                used, own = [NONE, *used], [Production(foot, (), weights.one), *own]
            winners = _settle(members, own, values, weights)
            for symbol in members:
                top = used[winners[symbol]] if symbol in winners else NONE
                yield foot, symbol, values[symbol], top
            for position in leaving:
                if (later := rank[links[position].parent]) != current:
                    if later not in entering:
                        heapq.heappush(queue, later)
                    entering.setdefault(later, []).append(position)


def _components(nodes: Iterable[int], edges: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The strongly connected components, each after those with an edge into it."""
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    condensed = nx.condensation(graph)
    return [sorted(condensed.nodes[k]["members"]) for k in nx.topological_sort(condensed)]


def _settle(
    members: Sequence[int], rules: Sequence[Production], values: dict[int, Any], weights: Weights
) -> Mapping[int, int]:
    """Give values to one component, from those before it. Returns the winning rules' positions."""
    winners: dict[int, int] = {}
    symbol = members[0]
    if len(members) > 1 or any(symbol in rule.children for rule in rules):
        if not weights.solve(rules, values, winners):
            values.update(dict.fromkeys(members, weights.endless))
        return winners
    for position, (_, children, value) in enumerate(rules):
        for child in children:
            value = weights.times(value, values[child])
        total = weights.plus(values[symbol], value) if position else value
        if total != values.get(symbol):
            values[symbol], winners[symbol] = total, position
    return winners
