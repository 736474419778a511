"""Our own walks of graphs, against NetworkX."""

import networkx as nx
import pytest

from polyopt.base.graphs import components


@pytest.mark.parametrize("count", [0, 1, 5, 12])
def test_components_and_their_order(count):
    for seed in range(100):
        graph = nx.gnp_random_graph(count, 0.03 * (seed % 10), seed, directed=True)
        condensed = nx.condensation(graph)
        members = nx.get_node_attributes(condensed, "members")
        order = nx.lexicographical_topological_sort(condensed, lambda x, m=members: min(m[x]))
        assert components(graph, graph.edges) == [members[each] for each in order]
