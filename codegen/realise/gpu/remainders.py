"""What is left of a tile after its free updates, in one block of threads.

The points go in steps, and those of a step are independent. Before each, all threads run the
updates that the last one has allowed. One thread for each point then takes its sums, runs its own
statements, and fills the channels.

It assumes that no dependence runs backwards along an ordered axis or at all along another, and that
every scalar lives within one point. The checker holds a tiling to both.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyopt.codegen.realise.gpu.channels import GlobalChannel
from polyopt.codegen.realise.gpu.partials import Partials
from polyopt.codegen.realise.gpu.thread_tiles import THREAD, ThreadTile
from polyopt.codegen.realise.gpu.waves import STEP, Waves
from polyopt.codegen.realise.runs import walked_tables
from polyopt.codegen.realise.updates import counted
from polyopt.nest import walk
from polyopt.nest.affine import Affine, Condition, affine, all_of, at_most, equal
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Expr,
    Loop,
    Mode,
    Prefetch,
    Scope,
    type_of,
)
from polyopt.nest.points import Points, where
from polyopt.nest.scanning import Item, key, scan
from polyopt.partitions.plan.tiling import P, Point, Q, Tiling, X, Y, Z

_LANE, _TURN, _OTHER = "block.lane", "thread.turn", "tile.other"
# A thread's rows and columns, by the side of the tile.
_HELD = {8: (2, 1), 16: (2, 2), 32: (2, 2), 64: (4, 4), 128: (8, 4)}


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
        top, left = self.shape.corner
        lane = affine(Y) - left if tiling.ordered[0] else affine(X) - top
        self.waiting = {
            each: Waves(tiling, ThreadTile(each, *_HELD[self.side], spread=False), lane, given)
            for each in updates
            if any(tiling.ordered)
        }

    def code(self, slot: Affine, splits: Affine) -> Block:
        """The free updates have left their sums in so many slots, from this one on."""
        return self._in_steps(slot, splits) if self.waiting else self._at_once(slot, splits)

    def _at_once(self, slot: Affine, splits: Affine) -> Block:
        code: Block = ()
        for each in self.updates:
            others = each.merge(each.scalars, each.in_slot(slot + _OTHER))
            code += tuple(map(Assign, each.scalars, each.in_slot(slot)))
            code += (Loop(_OTHER, affine(1), splits, 1, others),)
            code += self._updates(each, each.left, each.left.without([X, Y]))
        code += self._point()
        for name, first in zip((Y, X), self.shape.corner[::-1], strict=True):
            code = (Loop(name, first, first + self.side, 1, code, mode=Mode.THREADS),)
        return code

    def _in_steps(self, slot: Affine, splits: Affine) -> Block:
        fetches, begin, before, own = self._prefetches(), Block(), Block(), Block()
        for each, waves in self.waiting.items():
            fetches += tuple(node for wave in waves.waves for node in wave.prefetch())
            begin += waves.begin(slot, splits)
            before += waves.before_step()
            own += tuple(map(Assign, each.scalars, waves.sums))
            own += self._updates(each, waves.late, waves.late)
        tile = self.waiting[self.updates[0]].tile
        points = counted(_LANE, self.side, Mode.THREADS, self._in_step(own + self._point()))
        count = sum(self.tiling.ordered) * (self.side - 1) + 1
        body = (
            *tile.on_threads(self._in_turns(fetches, tile.threads) + begin),
            counted(STEP, count, Mode.SERIAL, (*tile.on_threads(before), points)),
        )
        return (Scope(tuple(v for each in self.waiting.values() for v in each.variables), body),)

    def _in_turns(self, body: Block, threads: int) -> Block:
        """For all points, with neighbours in a row on neighbouring threads."""
        (top, left), number = self.shape.corner, affine(_TURN) * threads + THREAD
        body = walk.substitute(body, {X: top + number // self.side, Y: left + number % self.side})
        return body and (counted(_TURN, self.side**2 // threads, Mode.SERIAL, body),)

    def _in_step(self, body: Block) -> Block:
        """For the lane's point in the step, if it has one."""
        (top, left), ordered, lane = self.shape.corner, self.tiling.ordered, affine(_LANE)
        other = affine(STEP) - (lane if all(ordered) else 0)
        x, y = (other, lane) if ordered[0] else (lane, other)
        is_inside = all_of(at_most(0, other), at_most(other, self.side - 1))
        return walk.when(is_inside, walk.substitute(body, {X: top + x, Y: left + y}))

    def _prefetches(self) -> Block:
        code: Block = ()
        for _, reference, values in walked_tables(self.tiling):
            is_used = reference.points.substitute(values).without([Z]).condition(self.given)
            code += walk.when(is_used, walk.substitute((Prefetch(reference.access),), values))
        return code

    def _updates(self, partials: Partials, left: Points, swept: Points) -> Block:
        """Some updates of the point, into its scalars, in loops over the z of `swept`.

        If that is the same for all points, their reads are adjacent.
        """
        given = self.given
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
            body = walk.when(piece.condition(given & _between(affine(Z), first, count)), step)
            loops += (Loop(Z, first, first + count, 1, body),)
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
                points = packed.channel.filled & here(producer)
                yield Item((P, Q), points, keys, (packed.copy(), *self._passed_on(at, points)))

    def _passed_on(self, channel: int, points: Points) -> Block:
        """The value at (p, q) goes to each wave that waits for it."""
        code: Block = ()
        for wave in (wave for each in self.waiting.values() for wave in each.waves):
            column = affine(Q) - self.shape.corner[wave.axis == Y]
            is_own = where(_between(column, affine(0), affine(self.side))).condition(
                points & self.given
            )
            for operand, array in wave.shared.items():
                if operand.channel == channel:
                    value = self.channels[channel].channel.value
                    code += walk.when(is_own, (Assign(walk.element(array, column), value),))
        return code


def _between(value: Affine, first: Affine, count: Affine) -> Condition:
    return all_of(at_most(first, value), at_most(value, first + count - 1))
