"""Finding the blocked plan of a loop nest: which statements to tile, and under which loops."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

from polyopt.base.machine import Machine
from polyopt.nest import walk
from polyopt.nest.analysis.statements import Statement
from polyopt.partitions.layouts.products.axes import (
    assign_points,
    orient,
    plane_axes,
)
from polyopt.partitions.layouts.products.frames import Frame, frames
from polyopt.partitions.layouts.products.hoisting import hoist
from polyopt.partitions.layouts.products.packing import pack
from polyopt.partitions.layouts.products.registers import tile_shape
from polyopt.partitions.layouts.tiled import BandTiler, has_tiles
from polyopt.partitions.plan.cells import Cell
from polyopt.partitions.plan.lives import private_arrays
from polyopt.partitions.plan.plans import Step, descend, series
from polyopt.partitions.plan.tiling import Hoisted, NotBlockable, Point, Tiling
from polyopt.partitions.plan.tiling_checker import check_tiling, lives_in_one_point
from polyopt.partitions.plan.violations import Violation

# How many choices of axes are tried for a group before giving up.
_ATTEMPTS = 4


def blocked(cell: Cell, machine: Machine, tiler: BandTiler) -> Step:
    search = _Search(machine, tiler, [])
    step = search.plan_loop(cell)
    if not has_tiles(step) and not any(isinstance(each, Tiling) for each, _ in descend(step)):
        reason = "no reduction forms a product, and no tiling of the loops would gain"
        raise NotBlockable(search.obstacles[0] if search.obstacles else reason)
    return step


@dataclass(frozen=True)
class _Search:
    machine: Machine
    tiler: BandTiler
    obstacles: list[str]

    def plan(self, cell: Cell) -> Step:
        return series([self.plan_loop(part) for part in cell.by_position(len(cell.outer))])

    def plan_loop(self, cell: Cell) -> Step:
        """Blocks the whole loop; failing that, the parts it distributes into; or else its body."""
        depth = len(cell.outer)
        deep = [s for s in cell.statements if s.reduction and len(s.loops) >= depth + 3]
        if not deep:
            return self.tiler.plan(cell)
        whole = self.tiling(cell)
        if whole and not whole.stragglers and _is_sure(whole):
            return whole
        choices: list[Step] = [whole] if whole else []
        if len(parts := list(cell.cycles())) > 1 and (steps := self.distributed(cell, parts)):
            choices.append(series(steps))
        if not any(isinstance(s, Tiling) and _is_sure(s) for c in choices for s, _ in descend(c)):
            choices.append(self.tiler.plan(cell))
            if any(len(each.loops) > depth + 3 for each in deep):
                choices.append(cell.level(cell.loop(depth), self.plan))
        return min(choices, key=lambda step: self.tiler.cycles(step, cell))

    def distributed(self, cell: Cell, parts: list[Cell]) -> list[Step]:
        steps: list[Step] = []
        tilings = [(part, self.tiling(part)) for part in parts]
        if not any(tiling for _, tiling in tilings):
            return []
        for is_plain, group in itertools.groupby(tilings, lambda pair: pair[1] is None):
            if is_plain:  # neighbours may stay in one loop
                steps.append(self.tiler.plan(cell.only(s for p, _ in group for s in p.statements)))
            else:
                steps += [tiling for _, tiling in group if tiling]
        return steps

    def tiling(self, cell: Cell) -> Tiling | None:
        reductions = {s: own for s in cell.statements if (own := self.frames(s, cell))}
        leaders = itertools.chain.from_iterable(reductions.values())
        choices = ((leader, axes) for leader in leaders for axes in plane_axes(leader))
        best = None
        for leader, axes in itertools.islice(choices, _ATTEMPTS):
            try:
                found = self.along(cell, reductions, leader, axes)
            except NotBlockable as obstacle:
                self.obstacles.append(str(obstacle))
                continue
            if best is None or len(found.hoisted) > len(best.hoisted):
                best = found
            if len(best.hoisted) == len(reductions) or (best.inner and not best.stragglers):
                break
        return best

    def frames(self, statement: Statement, cell: Cell) -> list[Frame]:
        if self.machine.is_gpu and len(statement.loops) != len(cell.outer) + 3:
            return []
        return [each for each in frames(statement, cell) if self.tiler.tile or each.is_long]

    def along(
        self, cell: Cell, reductions: dict[Statement, list[Frame]], leader: Frame, axes: Point
    ) -> Tiling:
        depth = len(cell.outer)
        points, ordered = orient(assign_points(leader, axes, cell.statements), cell.dependences)
        shape = tile_shape([*reductions], self.machine, self.tiler.tile)
        hoisted: list[Hoisted] = []
        refusal = None
        for statement, own in reductions.items():
            fitting = (each for each in own if each.partition(points[statement]) == each.target)
            frame = leader if statement is leader.statement else next(fitting, own[0])
            try:
                hoisted.append(hoist(frame, points, shape))
            except NotBlockable as obstacle:
                refusal = NotBlockable(f"{statement.name} has no free updates: {obstacle}")
        if refusal and not hoisted:
            raise refusal
        if any(operand.producer for update in hoisted for operand in update.operands):
            ordered = (True, True)
        on_gpu = self.machine.is_gpu
        written = walk.written(tuple(each.node for each in cell.statements))
        packed = pack(hoisted, shape, written, broadcasts=not on_gpu)
        tiling = Tiling(cell.statements, depth, points, ordered, shape, *packed, on_gpu)
        if not on_gpu:
            folded = (a for a in private_arrays(tiling) if lives_in_one_point(a, tiling, cell))
            tiling = replace(tiling, folded=tuple(folded))
        try:
            check_tiling(tiling, cell)
        except Violation as violation:
            raise NotBlockable(str(violation)) from None
        return tiling


def _is_sure(tiling: Tiling) -> bool:
    """With inner axes and no recurrence, other loops may make the better product."""
    return not tiling.inner or any(each.producers for each in tiling.hoisted)
