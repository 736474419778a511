"""The Hasse diagram of some partitions: coarser ones above, each joined to those just finer."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Mapping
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
    graph = covers(list(nodes))
    ranks = sorted({partition.rank for partition in nodes})
    rows = [[each for each in nodes if each.rank == rank] for rank in ranks]
    places: dict[Partition, Place] = {}

    def lay_out(at: int) -> None:
        widths = [nodes[each].size[0] + _GAP for each in rows[at]]
        for each, width, end in zip(rows[at], widths, itertools.accumulate(widths), strict=True):
            places[each] = end - width / 2 - sum(widths) / 2, at * _ROW_HEIGHT

    def barycentre(partition: Partition) -> float:
        others = [places[each][0] for each in nx.all_neighbors(graph, partition)]
        return statistics.fmean(others or [0])

    for at in range(len(rows)):
        lay_out(at)
    for at in list(range(len(rows))) * _SWEEPS:
        rows[at].sort(key=barycentre)
        lay_out(at)

    def port(partition: Partition, side: int) -> Place:
        x, y = places[partition]
        return x, y + side * nodes[partition].size[1] / 2

    canvas = Canvas()
    for coarse, fine in itertools.product(nodes, repeat=2):
        if graph.has_edge(coarse, fine):
            canvas.path([port(coarse, 1), port(fine, -1)], "edge")
    for partition, node in nodes.items():
        x, y = places[partition]
        canvas.box((x, y), node.size, 7, f"node {node.style}")
        for at, line in enumerate(node.lines):
            height = y + (at - (len(node.lines) - 1) / 2) * _LINE
            canvas.text((x, height), line, "role" if at else "strong")
    return canvas.finish("The Hasse diagram of the partitions")
