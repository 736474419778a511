"""How parallel loops nest, and from that, which team of threads runs each iteration."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from polyopt.base.operators import Op
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.nest import ir, walk
from polyopt.nest.affine import Affine, affine
from polyopt.nest.analysis.control import trip_count

BLOCK_THREADS, MOST_THREADS = 256, 512
_PARALLEL = (ir.Mode.THREADS, ir.Mode.VECTOR)


class Team(Enum):
    THREAD, WARP, BLOCK, GRID = "thread", "warp", "block", "grid"

    def size(self, block: int) -> int:
        return {Team.THREAD: 1, Team.WARP: low.WARP, Team.BLOCK: block}[self]


@dataclass(frozen=True)
class Chain:
    """Parallel loops directly inside one another, whose iterations form a box."""

    loops: tuple[ir.Loop, ...]

    @classmethod
    def of(cls, loop: ir.Loop) -> Chain:
        loops = [loop]
        while True:
            match loops[-1].body:
                case (ir.Loop(mode=ir.Mode.THREADS) as inner,) if (
                    trip_count(inner).names().isdisjoint(each.variable for each in loops)
                ):
                    loops.append(inner)
                case _:
                    return cls(tuple(loops))

    @property
    def body(self) -> ir.Block:
        return self.loops[-1].body

    @property
    def counts(self) -> list[Affine]:
        return [trip_count(each) for each in self.loops]

    @property
    def constant_count(self) -> int | None:
        known = all(each.is_constant for each in self.counts)
        return math.prod(each.constant for each in self.counts) if known else None


def count_of(chain: Chain) -> low.Expr:
    return build.combine(Op.MUL, map(SCALAR.value, chain.counts))


def modes(block: ir.Block) -> set[ir.Mode]:
    return {node.mode for node in walk.nodes(block) if isinstance(node, ir.Loop)}


def has_parallel_loop(node: ir.Node) -> bool:
    return not modes((node,)).isdisjoint(_PARALLEL)


def lone_loops(
    block: ir.Block, depth: int | None = None
) -> Iterator[ir.Loop | ir.DataLoop | ir.While]:
    """The deepest nests of unknown length, if they have no parallel loop inside or around them."""
    depth = _depth(block) if depth is None else depth
    for node in block:
        if isinstance(node, ir.If | ir.Scope):
            for inner in walk.blocks(node):
                yield from lone_loops(inner, depth)
        elif isinstance(node, ir.Loop | ir.DataLoop | ir.While) and not has_parallel_loop(node):
            yield from [node] * (0 < _depth((node,)) == depth)


def _depth(block: ir.Block) -> int:
    def own(node: ir.Node) -> int:
        is_short = isinstance(node, ir.Loop) and trip_count(node).is_constant
        inside = max(map(_depth, walk.blocks(node)), default=0)
        return inside + (bool(walk.as_counted(node)) and not is_short)

    return max(map(own, block), default=0)


def member_of(team: Team, body: ir.Block) -> Team:
    """The smallest team that has a use for the body's parallel loops, if the larger has several."""
    inside = modes(body)
    if team is Team.WARP or inside.isdisjoint(_PARALLEL):
        return Team.THREAD
    return Team.BLOCK if team is Team.GRID and ir.Mode.THREADS in inside else Team.WARP


def threads_for(body: ir.Block, unknown: int = BLOCK_THREADS) -> int:
    """The size of a block that runs this together: enough for its widest loop."""

    def wanted(node: ir.Node) -> int:
        if not (isinstance(node, ir.Loop) and node.mode is ir.Mode.THREADS):
            return max((wanted(each) for inner in walk.blocks(node) for each in inner), default=1)
        count = (chain := Chain.of(node)).constant_count
        return unknown if count is None else count * member_of(Team.BLOCK, chain.body).size(0)

    return min(-(-max(map(wanted, body)) // low.WARP) * low.WARP, MOST_THREADS)


def serial(block: ir.Block) -> ir.Block:
    def change(node: ir.Node) -> ir.Block:
        if isinstance(node, ir.Loop) and node.mode in _PARALLEL:
            return (replace(node, mode=ir.Mode.SERIAL),)
        return (node,)

    return walk.rewrite_nodes(block, change)


def made_private(
    array: ir.Variable, body: ir.Block, threads: int
) -> tuple[ir.Variable, ir.Block] | None:
    """If each thread only uses its own row of the array: that row, and the body that uses it."""

    def is_own(node: ir.Node, thread: Affine | None) -> bool:
        if isinstance(node, ir.Loop) and node.mode is ir.Mode.THREADS and thread is None:
            whole = (node.start, node.stop, node.step) == (affine(0), affine(threads), 1)
            is_plain = whole and modes(node.body).isdisjoint(_PARALLEL)
            thread = affine(node.variable) if is_plain else affine("no thread")
        accesses = (a for expr in walk.own_expressions(node) for a in walk.accesses(expr))
        rows = (each.subscripts[0] for each in accesses if each.variable == array)
        return all(thread is not None and row == ir.Index(thread) for row in rows) and all(
            is_own(each, thread) for inner in walk.blocks(node) for each in inner
        )

    if len(array.shape) < 2 or not all(is_own(node, None) for node in body):
        return None
    row = replace(array, shape=array.shape[1:])

    def moved(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Access) and expr.variable == array:
            return ir.Access(row, expr.subscripts[1:])
        return walk.map_operands(expr, moved)

    return row, walk.map_expressions(body, moved)
