"""A reduction's updates that are not free for a tile, each of which runs once its operands exist.

A tile's points go in steps. What one step computes passes through shared memory to the threads that
hold the accumulators of later points, so a step needs one update of each for each such operand.
Older operands come from their channels.
"""

from __future__ import annotations

from collections.abc import Iterator

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.gpu.products import without_gaps
from polyopt.codegen.realise.gpu.thread_tiles import ThreadTile
from polyopt.codegen.realise.sweeps import lane_mask
from polyopt.nest import walk
from polyopt.nest.affine import (
    TRUE,
    Affine,
    Condition,
    affine,
    all_of,
    any_of,
    at_most,
    equal,
    total,
)
from polyopt.nest.ir import (
    Apply,
    Assign,
    Block,
    Cast,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Prefetch,
    Variable,
    type_of,
)
from polyopt.nest.points import Points, union
from polyopt.partitions.plan.tiling import Point, Tiling, X, Y, Z

STEP, _OTHER = "tile.step", "tile.other"
_MOST_IN_FLIGHT = 128  # bytes that a thread loads before it uses any
_HERE = (affine(X), affine(Y))


def step_of(tiling: Tiling, point: Point) -> Affine:
    """A step is a diagonal, a row or a column."""
    axes = zip(point, tiling.shape.corner, tiling.ordered, strict=True)
    return total(value - first for value, first, is_ordered in axes if is_ordered)


class Wave:
    """The updates whose newest operands come from `producer`, where that point is in the tile.

    Each row or column along `axis` has at most one `z` for which it was in the last step.
    """

    def __init__(self, tiling: Tiling, tile: ThreadTile, producer: Point, updates: Points) -> None:
        self.tile, self.updates, self.swept = tile, updates, updates.without([X, Y])
        partials, step = tile.partials, step_of(tiling, producer)
        newest = [each for each in partials.packed if each.producer == producer]
        self.axis, self.across = (X, Y) if X in newest[0].axes else (Y, X)
        self.z = (affine(STEP) - 1 - step.substitute({Z: 0})) * step.coefficient(Z)
        self.is_awaited = at_most(step + 1, step_of(tiling, _HERE))
        self.shared = {
            each: partials.scratch.array("shared", type_of(each.value), (tile.side,))
            for each in newest
        }
        self.older = [each for each in partials.packed if each not in newest]
        self.held = {
            each.value: tile.registers(
                "operand", type_of(each.value), each.axes | {self.axis}, self.axis
            )
            for each in partials.packed
        }

    def prefetch(self) -> Block:
        """A share, for the point (x, y), of the older operands of all steps."""
        partials, (top, left) = self.tile.partials, self.tile.partials.shape.corner
        (first,), (count,) = self.swept.box([affine(Z)], [Z])
        places = (partials.in_channel(e, first + X - top, affine(Y) - left) for e in self.older)
        return walk.when(at_most(affine(X) - top + 1, count), tuple(map(Prefetch, places)))

    def code(self, given: Points) -> Block:
        """The updates that the last step allows."""
        tile, partials = self.tile, self.tile.partials
        loads: Block = ()
        for each in self.older:
            source = partials.in_channel(each, affine(Z), partials.offset(each))
            load = Assign(self.held[each.value], source)
            loads += tile.in_runs(load, self.across) if self.across in each.axes else (load,)
        size = sum(type_of(each.value).size for each in self.older) * tile.side**2 // tile.threads
        first, last = (loads, ()) if size <= _MOST_IN_FLIGHT else ((), loads)
        code = self._each_line(first)
        for operand, array in self.shared.items():
            source = walk.element(array, partials.offset(operand))
            code += tile.in_runs(Assign(self.held[operand.value], source), self.axis)
        return code + self._updates(last, given)

    def _updates(self, loads: Block, given: Points) -> Block:
        """An accumulator that is not read again may hold anything, so most tiles need no mask."""
        update, shape = self.tile.partials.update, self.tile.partials.shape
        lanes = self.swept & given & shape.has(X, Y)
        if not update.must_mask:
            lanes = lanes & update.updates.without([Z]) & self.is_awaited
        if not (odd := (lanes - self.updates).without([X, Y, Z])):
            return self._masked(loads, TRUE)
        masked = self._masked(loads, self.updates.condition(lanes & odd))
        if (self.swept & given) <= odd:
            return masked
        return (If(Holds(odd.condition(given)), masked, self._masked(loads, TRUE)),)

    def _masked(self, loads: Block, mask: Condition) -> Block:
        tile = self.tile
        reads: dict[Expr, Expr] = {**tile.gathered, **self.held}
        return self._each_line(
            loads + tile.along(self.across, tile.partials.step(tile.totals, mask, reads))
        )

    def _each_line(self, body: Block) -> Block:
        """Where its z is swept. That lies near the tile, so one short comparison tells."""
        (first,), (count,) = self.swept.box([affine(Z)], [Z])
        words = (Cast(Index(each), Scalar.U32) for each in (affine(Z) - first, count))
        code = body and (If(Apply(Op.LT, tuple(words)), body),)
        return self.tile.along(self.axis, walk.substitute(code, {Z: self.z}))


class Waves:
    """One reduction's accumulators during the steps. A step's own go to their `lane` in `sums`.

    The updates that read nothing from the tile run before the steps. Those that fit no wave are
    `late`, and for the point itself to run.
    """

    def __init__(self, tiling: Tiling, tile: ThreadTile, lane: Affine, given: Points) -> None:
        self.tiling, self.tile, self.given = tiling, tile, given
        partials, shape = tile.partials, tiling.shape
        left = partials.left & given
        self._early = left - any_of(*(shape.has(*each) for each in partials.update.producers))
        self.waves = list(self._waves(left))
        self.late = left - self._early - union(each.updates for each in self.waves)
        self.sums = [
            walk.element(partials.scratch.array("shared", each.type, (tile.side,)), lane)
            for each in partials.starts.values()
        ]
        self._others = tile.accumulators()

    @property
    def variables(self) -> list[Variable]:
        shared = (array for each in self.waves for array in each.shared.values())
        return [*shared, *(each.variable for each in self.sums), *self.tile.variables]

    def begin(self, slot: Affine, splits: Affine) -> Block:
        """Joins the sums of the free updates, which are in so many slots from this one on."""
        tile, partials = self.tile, self.tile.partials
        join = tile.copy(self._others, partials.in_slot(slot + _OTHER))
        join += tile.each_point(partials.merge(tile.totals, self._others))
        return (
            *tile.copy(tile.totals, partials.in_slot(slot)),
            Loop(_OTHER, affine(1), splits, 1, join),
            *tile.gather(self.given),
            *(node for each in self._early.without([X, Y]).pieces() for node in self._sweep(each)),
        )

    def before_step(self) -> Block:
        tile, is_now = self.tile, equal(step_of(self.tiling, _HERE), STEP)
        updates = tuple(node for each in self.waves for node in each.code(self.given))
        code = walk.when(at_most(1, STEP), updates)
        code += tile.each_point(walk.when(is_now, tuple(map(Assign, self.sums, tile.totals))))
        x, y = (tile.coordinate(axis, affine(count - 1)) for axis, count in tile.counts.items())
        return walk.when(at_most(STEP, step_of(self.tiling, (x, y))), code)

    def _sweep(self, swept: Points) -> Block:
        """The early updates with these z."""
        tile, partials = self.tile, self.tile.partials
        mask = lane_mask(partials.update, partials.shape, self._early, swept & self.given)
        places = (partials.in_channel(e, affine(Z), partials.offset(e)) for e in partials.packed)
        (first,), (count,) = swept.box([affine(Z)], [Z])
        is_swept = swept.condition(without_gaps(swept) & self.given)
        return (Loop(Z, first, first + count, 1, walk.when(is_swept, tile.step(places, mask))),)

    def _waves(self, left: Points) -> Iterator[Wave]:
        tiling, partials = self.tiling, self.tile.partials
        producers = partials.update.producers
        for producer in producers:
            step = step_of(tiling, producer)
            axes = {each.axes for each in partials.packed if each.producer == producer}
            if len(axes) != 1 or step.slope(Z) not in (1, -1):
                continue
            is_newest = (
                any_of(~tiling.shape.has(*each), at_most(step_of(tiling, each), step))
                for each in producers
            )
            is_awaited = at_most(step + 1, step_of(tiling, _HERE))
            updates = left & all_of(tiling.shape.has(*producer), is_awaited, *is_newest)
            if updates and without_gaps(swept := updates.without([X, Y])) <= swept:
                yield Wave(tiling, self.tile, producer, updates)
                left = left - updates
