"""Chooses the partition whose cells are the positions of the stream.

The stream loops fix the direction of each row. What is left is to line the rows up, so that no
operation reads a later position than its own. The candidates come from the lattice: where the
partitions of a write and of a read coarsen to one function, the operations with one value of that
function pass data among themselves.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, total
from polyopt.nest.ir import Access, Assign, If, Index, Loop, Nest, Variable
from polyopt.partitions.lattice import Partition
from polyopt.partitions.parabix import loops
from polyopt.partitions.parabix.lines import Line, Misfit, Origin, Read, Row, Unrolled
from polyopt.partitions.parabix.terms import Kind

_WEIGHTS = (0, 1, -1, 2, -2)
_HIGHEST_RANK = 4


class Candidate(NamedTuple):
    """A partition, where it comes from, and why it was not chosen."""

    partition: str
    source: str
    objection: str | None = None


@dataclass(frozen=True)
class Axis:
    """An element's position is its coordinate plus the offset of its row."""

    offsets: Mapping[Row, int]
    candidates: tuple[Candidate, ...]

    def distance(self, line: Line, read: Read) -> int:
        apart = line.coordinate.constant - read.coordinate.constant
        return apart + self.offsets[line.row] - self.offsets[read.row]


class LaterRead(Misfit):
    """Streams carry values only towards later positions."""


class _Edge(NamedTuple):
    reader: Row
    read: Read
    apart: int


def choose(nest: Nest, streaming: loops.Streaming, unrolled: Unrolled) -> Axis:
    edges = _edges(unrolled)
    rows = {line.row for line in unrolled.lines} | {edge.read.row for edge in edges}
    writes = list(_writes(nest, streaming))
    chosen, verdicts = None, []
    for function, source in _functions(nest, streaming.seed, writes).items():
        weights = _weights(function, writes)
        offsets = {
            row: sum(w * x for w, x in zip(weights.get(row.variable, ()), row.start, strict=False))
            for row in rows
        }
        found = _shifted(offsets, edges, lambda row: row.variable if row.direction else row)
        objection = None
        if isinstance(found, Misfit):
            objection = found.message
        elif chosen is not None:
            objection = "it fits too, and is no better"
        else:
            chosen = found
        verdicts.append(Candidate(_name(function, writes), source, objection))
    if chosen is None:
        found = _shifted(dict.fromkeys(rows, 0), edges, lambda row: row)
        if isinstance(found, Misfit):
            raise found
        name = f"J({streaming.seed.variable} + a shift for each row)"
        chosen, verdicts = found, [*verdicts, Candidate(name, "the distances of the reads")]
    return Axis(chosen, tuple(verdicts))


def _edges(unrolled: Unrolled) -> list[_Edge]:
    """For each two rows, the read that reaches furthest ahead."""
    tightest: dict[tuple[Row, Row], _Edge] = {}
    for line in unrolled.lines:
        for leaf in line.leaves():
            if leaf.kind is Kind.TALLY:
                raise leaf.data.origin.misfit("is needed in a stream, but known only at its end")
            if leaf.kind is Kind.COMPUTED:
                read: Read = leaf.data
                if line.coordinate.terms != read.coordinate.terms:
                    why = "is no constant distance along the stream from where it is used"
                    raise read.origin.misfit(why)
                apart = line.coordinate.constant - read.coordinate.constant
                known = tightest.get((line.row, read.row))
                if known is None or apart < known.apart:
                    tightest[line.row, read.row] = _Edge(line.row, read, apart)
    return list(tightest.values())


class _Write(NamedTuple):
    target: Access
    reads: list[Access]
    variables: tuple[str, ...]
    along: Loop


def _writes(nest: Nest, streaming: loops.Streaming) -> Iterator[_Write]:
    """The assignments in stream loops, with what they and the tests around them read."""
    nodes = sorted(loops.placed(nest.body), key=lambda each: -len(each[1]))
    tests = [node for node, _ in nodes if isinstance(node, If)]
    for node, path in nodes:
        along = [loop for loop in path if id(loop) in streaming.loops]
        if isinstance(node, Assign) and along:
            around = [t.condition for t in tests if any(x is node for x in walk.nodes((t,)))]
            reads = [x for each in (node.value, *around) for x in walk.accesses(each)]
            yield _Write(node.target, reads, tuple(loop.variable for loop in path), along[0])


def _linear(access: Access) -> list[Affine]:
    """The subscripts, with zero for those that the lattice cannot describe."""
    return [
        each.value if isinstance(each, Index) and each.value.is_linear else Affine()
        for each in access.subscripts
    ]


def _functions(nest: Nest, seed: Loop, writes: list[_Write]) -> dict[Affine, str]:
    """Each read is paired with its statement's write, and with the loop's writes to its array."""
    found: dict[Affine, str] = {}
    for consumer, producer in itertools.product(writes, repeat=2):
        variables = tuple(dict.fromkeys(consumer.variables + producer.variables))
        for read in consumer.reads if consumer.along is producer.along else ():
            if producer is not consumer and read.variable != producer.target.variable:
                continue
            first, second = (Partition.over(variables, _linear(x)) for x in (producer.target, read))
            functions = list(first | second)
            slope = functions[0].coefficient(consumer.along.variable) if len(functions) == 1 else 0
            if abs(slope) == 1:
                found.setdefault(functions[0] * slope, f"the read `{Origin(read, nest.span).text}`")
    found.setdefault(affine(seed.variable), "a loop variable")
    return found


def _name(function: Affine, writes: list[_Write]) -> str:
    """With the variables in loop order."""
    order = {x: at for write in reversed(writes) for at, x in enumerate(write.variables)}
    terms = sorted(function.terms, key=lambda term: order.get(str(term[0]), 0))
    return f"J({Affine(tuple(terms))})"


def _weights(function: Affine, writes: list[_Write]) -> dict[Variable, tuple[int, ...]]:
    """The function in terms of each array's subscripts, where one of its writes shows that."""
    found: dict[Variable, tuple[int, ...]] = {}
    for write in writes:
        subscripts = _linear(write.target)
        if write.target.variable in found or len(subscripts) > _HIGHEST_RANK:
            continue
        for weights in itertools.product(_WEIGHTS, repeat=len(subscripts)):
            rest = total(x * w for x, w in zip(subscripts, weights, strict=True)) - function
            if rest.names().isdisjoint([*write.variables, *function.names()]):
                found[write.target.variable] = weights
                break
    return found


def _shifted(
    offsets: Mapping[Row, int], edges: list[_Edge], group: Callable[[Row], Hashable]
) -> dict[Row, int] | Misfit:
    """The offsets, with each group of rows delayed as a whole until it reads nothing later."""
    graph: nx.DiGraph[Hashable] = nx.DiGraph()
    graph.add_weighted_edges_from(("start", group(row), 0) for row in offsets)
    graph.add_node("start")
    for edge in edges:
        pair = group(edge.read.row), group(edge.reader)
        distance = edge.apart + offsets[edge.reader] - offsets[edge.read.row]
        if not graph.has_edge(*pair) or distance < graph.edges[pair]["weight"]:
            graph.add_edge(*pair, weight=distance, origin=edge.read.origin)
    try:
        delays = nx.single_source_bellman_ford_path_length(graph, "start")
    except nx.NetworkXUnbounded:
        part = {x: at for at, xs in enumerate(nx.strongly_connected_components(graph)) for x in xs}
        cyclic = [(a != b, x) for a, b, x in graph.edges(data=True) if part[a] == part[b]]
        _, worst = min(cyclic, key=lambda x: (x[1]["weight"] >= 0, x[0], x[1]["weight"]))
        origin: Origin = worst["origin"]
        why = f"reads a later position of the stream, {-worst['weight']} ahead"
        return LaterRead(f"`{origin.text}` {why}", origin.span)
    return {row: offset - int(delays[group(row)]) for row, offset in offsets.items()}
