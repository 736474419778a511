"""The Hasse diagram of some partitions: coarser ones above, each joined to those just finer."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import networkx as nx

from polyopt.partitions.lattice import Partition
from polyopt.report.pictures.svg import CHARACTER, Canvas, Place

_ROW_HEIGHT = 96
_GAP = 16
_LINE = 15
_SWEEPS = 4
_MOST_ROLES = 2
_LONGEST_LABEL = 26


@dataclass
class Node:
    """`roles` say what the partition is to the nest, and `style` which of them matters most."""

    label: str
    style: str = ""
    roles: list[str] = field(default_factory=list)

    @property
    def lines(self) -> list[str]:
        roles = list(dict.fromkeys(self.roles))
        if len(roles) > _MOST_ROLES + 1:
            roles[_MOST_ROLES:] = [f"and {len(roles) - _MOST_ROLES} more"]
        lines = [self.label, *roles]
        return [t if len(t) <= _LONGEST_LABEL else t[: _LONGEST_LABEL - 1] + "…" for t in lines]

    @property
    def size(self) -> Place:
        return max(map(len, self.lines)) * CHARACTER + 16, len(self.lines) * _LINE + 11


def covers(partitions: list[Partition]) -> nx.DiGraph[Partition]:
    """An edge from each partition to those that are finer with nothing in between."""
    order: nx.DiGraph[Partition] = nx.DiGraph()
    order.add_nodes_from(partitions)
    order.add_edges_from((a, b) for a, b in itertools.permutations(partitions, 2) if b < a)
    reduced: nx.DiGraph[Partition] = nx.transitive_reduction(order)
    return reduced


def hasse_diagram(nodes: Mapping[Partition, Node]) -> str:
    ranks = sorted({partition.rank for partition in nodes})
    rows: list[list[Hashable]] = [[each for each in nodes if each.rank == rank] for rank in ranks]
    sizes: dict[Hashable, Place] = {partition: node.size for partition, node in nodes.items()}

    # An edge has a place of its own in each row that it passes, or it could hide behind a node.
    order, routes = covers(list(nodes)), []
    graph: nx.Graph[Hashable] = nx.empty_graph(nodes)
    for coarse, fine in itertools.product(nodes, repeat=2):
        if order.has_edge(coarse, fine):
            passed = range(ranks.index(coarse.rank) + 1, ranks.index(fine.rank))
            stops = [(coarse, fine, at) for at in passed]
            for at, stop in zip(passed, stops, strict=True):
                sizes[stop] = _GAP, max(sizes[each][1] for each in rows[at])
                rows[at].append(stop)
            routes.append([coarse, *stops, fine])
            nx.add_path(graph, routes[-1])
    places = _arrange(rows, sizes, graph)

    def port(stop: Hashable, side: int) -> Place:
        x, y = places[stop]
        return x, y + side * sizes[stop][1] / 2

    canvas = Canvas()
    for route in routes:
        canvas.path([port(stop, side) for stop in route for side in (-1, 1)][1:-1], "edge")
    for partition, node in nodes.items():
        x, y = places[partition]
        canvas.box((x, y), node.size, 7, f"node {node.style}")
        for at, line in enumerate(node.lines):
            height = y + (at - (len(node.lines) - 1) / 2) * _LINE
            canvas.text((x, height), line, "role" if at else "strong")
    return canvas.finish("The Hasse diagram of the partitions")


def _arrange(
    rows: list[list[Hashable]], sizes: Mapping[Hashable, Place], graph: nx.Graph[Hashable]
) -> dict[Hashable, Place]:
    """Centres each row, in an order that puts a node near its neighbours."""
    places: dict[Hashable, Place] = {}

    def barycentre(node: Hashable) -> float:
        return statistics.fmean([places[each][0] for each in graph[node] if each in places] or [0])

    for at, row in list(enumerate(rows)) * _SWEEPS:
        row.sort(key=barycentre)
        widths = [sizes[each][0] + _GAP for each in row]
        for each, width, end in zip(row, widths, itertools.accumulate(widths), strict=True):
            places[each] = end - width / 2 - sum(widths) / 2, at * _ROW_HEIGHT
    return places
