"""Planning the loops that were left as written: a tile point's own, and a sum's careful form."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from polyopt.nest import walk
from polyopt.nest.analysis.outlines import middles, typical
from polyopt.nest.analysis.scalars import exposure
from polyopt.nest.ir import (
    Block,
    DataLoop,
    Loop,
    Mode,
    Node,
    Prefetch,
    Scope,
    Variable,
    While,
)
from polyopt.nest.rewrites.lifting import as_assignment
from polyopt.nest.rewrites.short_loops import with_fewer_entries
from polyopt.partitions.plan.plans import Plan, descend
from polyopt.partitions.plan.tiling import RUN, STRIP, TILE_X, TILE_Y, Tiling, X, Y
from polyopt.passes.lone_loops import (
    LoneLoops,
    Path,
    Place,
    each_with_live,
    has_mode,
    on_one_thread,
    roles_of,
    without_mode,
)

_NUMBER = re.compile(r"\.v\d+$")  # which `fresh_name` adds


@dataclass
class PointLoops(LoneLoops):
    point_loops: Mapping[str, Mapping[str, int]]

    def tile(self, block: Block, path: Path, live: set[Variable]) -> Block:
        """`path` has the loops around the tiles."""

        def changed(node: Node, live: set[Variable]) -> Block:
            if isinstance(node, Loop):
                if node.mode is Mode.VECTOR:
                    return (node,)
                if place := self.point_loops.get(_NUMBER.sub("", node.variable)):
                    self.usual |= {**middles(path, self.sizes()), **place}
                    return self._in_point(node, live) or (node,)
            if isinstance(node, Loop | DataLoop | While):
                live = live | exposure(node.body)[0]
            new = walk.map_blocks(node, lambda inner: self.tile(inner, path, live))
            # Copies of a point that has so much to do would only lengthen the code.
            return (node if new == node else without_mode(new, Mode.UNROLLED),)

        return each_with_live(block, live, changed)

    def careful(self, node: Node, live: set[Variable]) -> Block:
        """The source's own loops, which run where a factored sum fails its test."""
        if isinstance(node, Loop):
            return self._in_point(node, live) or (node,)
        return (walk.map_blocks(node, lambda inner: each_with_live(inner, live, self.careful)),)

    def _in_point(self, loop: Loop, live: set[Variable]) -> Block | None:
        """The loop with lanes, if it gains by them."""
        if any(isinstance(n, Scope) or has_mode(n, Mode.VECTOR) for n in walk.nodes(loop.body)):
            return None
        if walk.exits(loop.body) or walk.raises(loop.body):
            return None
        (plain,) = walk.rewrite_nodes((loop,), _as_in_source)
        assert isinstance(plain, Loop)
        roles = roles_of((plain,), live)
        nest = self.plan(self.alone((plain,), roles))
        if not any(has_mode(each, Mode.VECTOR) for each in walk.nodes(nest.body)):
            return None
        fast = on_one_thread(self.adopted(nest, roles, Place()))
        return with_fewer_entries(fast, nest.sizes)


def point_loops_of(plan: Plan) -> dict[str, dict[str, int]]:
    """The loops that run within a point, each with the place of a typical such point."""
    found: dict[str, dict[str, int]] = {}
    steps = (step for region in plan.regions for step, _ in descend(region.step))
    for tiling in (each for each in steps if isinstance(each, Tiling)):
        shape = tiling.shape
        for statement in tiling.statements:
            middle = middles(statement.loops, statement.sizes)
            x, y = (typical(each, statement.sizes, middle) for each in tiling.points[statement])
            place = {X: x, TILE_X: x // shape.rows, STRIP: x // shape.strip}
            place |= {Y: y, TILE_Y: y // shape.columns, RUN: y // shape.run}
            found |= {_NUMBER.sub("", each): place for each in statement.variables[tiling.depth :]}
    return found


def _as_in_source(node: Node) -> Block:
    return () if isinstance(node, Prefetch) else (without_mode(as_assignment(node), Mode.UNROLLED),)
