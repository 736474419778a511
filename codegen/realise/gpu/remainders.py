"""What is left of a tile after its free updates, in one block of threads.

The points go in steps, and those of a step are independent. If they wait for each other, then in
each step groups of threads first share out the updates that remain, along z. One thread for each
point then joins their sums, runs the point's own statements, and fills the channels.

It assumes that no dependence runs backwards along an ordered axis or at all along another, and that
every scalar lives within one point. The checker holds a tiling to both.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyopt.codegen.realise.gpu.channels import GlobalChannel
from polyopt.codegen.realise.gpu.partials import Partials
from polyopt.codegen.realise.runs import walked_tables
from polyopt.codegen.realise.updates import counted
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine, all_of, at_most, equal
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Expr,
    Holds,
    If,
    Loop,
    Mode,
    Prefetch,
    Scope,
    type_of,
)
from polyopt.nest.points import Points
from polyopt.nest.scanning import Item, key, scan
from polyopt.partitions.plan.tiling import P, Point, Q, Tiling, X, Y, Z

_STEP, _GROUP, _OTHER = "tile.step", "block.group", "tile.other"
_THREADS = 512
_SHARED_BYTES = 32 << 10


class Remainder:
    def __init__(
        self,
        tiling: Tiling,
        updates: Sequence[Partials],
        channels: Sequence[GlobalChannel],
        given: Points,
    ) -> None:
        self.tiling, self.updates, self.channels = tiling, updates, channels
        self.shape, self.side = tiling.shape, tiling.shape.rows
        self.given = given & self.shape.has(X, Y)
        self.left = {
            each: (each.update.updates & self.shape.has(X, Y)) - each.update.phases.tile
            for each in updates
        }

    def code(self, slot: Affine, splits: Affine) -> Block:
        """The free updates have left their sums in so many slots, from this one on."""
        if not any(self.tiling.ordered):
            sums = tuple(n for each in self.updates for n in self._gather(each, slot, splits))
            return self._each_point(sums + self._point())

        joined: Block = ()
        for each in self.updates:
            store = tuple(map(Assign, each.in_slot(slot), each.scalars))
            joined += self._joined(each, slot, splits) + store
        for _, reference, values in walked_tables(self.tiling):
            is_used = reference.points.substitute(values).without([Z]).condition(self.given)
            joined += walk.when(is_used, walk.substitute((Prefetch(reference.access),), values))
        return self._each_point(joined) + self._steps(slot)

    def _each_point(self, body: Block) -> Block:
        for name, first in zip((Y, X), self.shape.corner[::-1], strict=True):
            body = (Loop(name, first, first + self.side, 1, body, mode=Mode.THREADS),)
        return body

    def _joined(self, partials: Partials, slot: Affine, splits: Affine) -> Block:
        others = partials.merge(partials.scalars, partials.in_slot(slot + _OTHER))
        first = map(Assign, partials.scalars, partials.in_slot(slot))
        return (*first, Loop(_OTHER, affine(1), splits, 1, others))

    def _gather(self, partials: Partials, slot: Affine, splits: Affine) -> Block:
        """All of one point's hoisted updates, on one thread."""
        rest = self._updates(partials, self.left[partials], self.given, affine(0), 1)
        return self._joined(partials, slot, splits) + rest

    def _steps(self, slot: Affine) -> Block:
        """A step is a diagonal, a row or a column. `along` numbers its points."""
        (top, left), ordered = self.shape.corner, self.tiling.ordered
        along, across = (Y, X) if ordered[0] else (X, Y)
        corner = {X: top, Y: left}
        lane = affine(along) - corner[along]
        other = corner[across] + _STEP - (lane if all(ordered) else 0)
        step = self.given & equal(across, other)
        is_inside = self.shape.has(X, Y) if all(ordered) else all_of()

        def on_threads(body: Block) -> Block:
            point = walk.substitute(walk.when(is_inside, body), {across: other})
            return (
                Loop(along, corner[along], corner[along] + self.side, 1, point, mode=Mode.THREADS),
            )

        busy = [each for each in self.updates if self.left[each] & self.given]
        size = sum(start.type.size for each in busy for start in each.starts.values())
        groups = max(
            min(_THREADS // self.side, self.side // 4, _SHARED_BYTES // (self.side * size or 1)), 1
        )
        sums = {
            each: [
                each.scratch.array("shared", s.type, (groups, self.side))
                for s in each.starts.values()
            ]
            for each in busy
        }
        shares: Block = ()
        joined: Block = ()
        for each in self.updates:
            so_far = tuple(map(Assign, each.scalars, each.in_slot(slot)))
            if each not in busy:
                joined += so_far
                continue
            own = [walk.element(array, affine(_GROUP), lane) for array in sums[each]]
            shares += (If(Holds(equal(_GROUP, 0)), so_far, each.start(each.scalars)),)
            shares += self._updates(each, self.left[each] & step, step, affine(_GROUP), groups)
            shares += tuple(map(Assign, own, each.scalars))
            merge = each.merge(each.scalars, own)
            joined += walk.substitute(tuple(map(Assign, each.scalars, own)), {_GROUP: 0})
            joined += (Loop(_GROUP, affine(1), affine(groups), 1, merge, mode=Mode.UNROLLED),)
        body = (counted(_GROUP, groups, Mode.THREADS, on_threads(shares)),) if busy else ()
        count = 2 * self.side - 1 if all(ordered) else self.side
        steps = counted(_STEP, count, Mode.SERIAL, (*body, *on_threads(joined + self._point())))
        return (Scope(tuple(array for each in sums.values() for array in each), (steps,)),)

    def _updates(
        self, partials: Partials, left: Points, given: Points, share: Affine, shares: int
    ) -> Block:
        """One share of the point's remaining updates, into its scalars.

        All points of the step go through the same z, so that their reads are adjacent.
        """
        swept = left.without([X, Y])
        if not left & given:
            return ()
        places: dict[Expr, Access] = {
            each.value: partials.scratch.scalar("operand", type_of(each.value))
            for each in partials.gathered
        }
        reads: dict[Expr, Expr] = dict(places)
        for each in partials.packed:
            reads[each.value] = partials.in_channel(each, affine(Z), partials.offset(each))
        wanted = left.without([Z])
        loops: Block = ()
        for piece in swept.pieces():
            (first,), (count,) = piece.box([affine(Z)], [Z])
            step = partials.step(partials.scalars, left.condition(given & wanted & piece), reads)
            body = walk.when(piece.condition(given & _between(first, count)), step)
            loops += (Loop(Z, first + share, first + count, shares, body),)
        return walk.when(wanted.condition(given), partials.gather(places, given & wanted) + loops)

    def _point(self) -> Block:
        return scan(list(self._items()), self.given, compact=True)

    def _items(self) -> Iterator[Item]:
        """What the point (x, y) does, in source order, and then what it puts in the channels."""
        tiling, inner = self.tiling, 2 * self.tiling.depth + 1

        def here(point: Point) -> Condition:
            return all_of(*map(equal, point, (X, Y)))

        hoisted = {each.update.statement: each for each in self.updates}
        for statement in tiling.statements:
            if (partials := hoisted.get(statement)) is None:
                keys = (key(0), *map(key, statement.order[inner:]))
                points = statement.domain & here(tiling.points[statement])
                yield Item(statement.variables[tiling.depth :], points, keys, (statement.node,))
                continue
            update, values = partials.update, partials.update.loop_values
            keys = (key(0), *(key(each.substitute(values)) for each in statement.order[inner:]))
            yield Item((Z,), update.first, keys, partials.combine())
            bound = statement.domain.substitute(values) - update.updates
            yield Item((Z,), bound, keys, walk.substitute((statement.node,), values))
        for at, packed in enumerate(self.channels):
            if producer := packed.channel.producer:
                keys = (key(1), key(at), key(P), key(Q))
                yield Item((P, Q), packed.channel.filled & here(producer), keys, (packed.copy(),))


def _between(first: Affine, count: Affine) -> Condition:
    return all_of(at_most(first, Z), at_most(Z, first + count - 1))
