"""The updates that are free for a tile, as a semiring matrix product in one block of threads.

The operands go a chunk of z at a time from their channels, through registers, to shared memory.
Each thread has a tile of accumulators, and fetches the next chunk before it uses this one.

It assumes that earlier fronts have finished all that a free update reads, and that a channel has
whole rows for every z that a tile sweeps, since those are copied without a mask.
"""

from __future__ import annotations

from collections.abc import Callable

from polyopt.codegen.realise.gpu.partials import Partials
from polyopt.codegen.realise.gpu.thread_tiles import PIECE, THREAD, ThreadTile
from polyopt.codegen.realise.sweeps import lane_mask
from polyopt.codegen.realise.updates import counted
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, all_of, at_most, minimum
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Holds,
    If,
    Loop,
    Mode,
    Scope,
    Variable,
    type_of,
)
from polyopt.nest.points import Points
from polyopt.partitions.layouts.products.registers import thread_tile
from polyopt.partitions.plan.tiling import X, Y, Z

CHUNK = 16
_FIRST_Z, _DEPTH = "chunk.first", "chunk.z"
_STAGED_BYTES = 128  # that a thread holds of the next chunk
_SHARED_BYTES = 32 << 10


class Product:
    def __init__(self, partials: Partials, given: Points) -> None:
        self.partials, self.given = partials, given
        update, scratch = partials.update, partials.scratch
        self.side = side = partials.shape.rows
        self.swept = update.phases.tile.without([X, Y])
        self.tile = tile = ThreadTile(partials, *thread_tile(update, side), spread=True)
        self.threads = threads = tile.threads

        kinds = [type_of(each.value) for each in partials.packed]
        row_bytes = side * sum(max(kind.size, 4) for kind in kinds)
        self.depth, room = CHUNK, min(_STAGED_BYTES * threads, _SHARED_BYTES)
        while self.depth > 1 and self.depth * row_bytes > room:
            self.depth //= 2
        self.pieces = -(-self.depth * side // threads)
        self.shared = [scratch.array("shared", kind, (self.depth, side)) for kind in kinds]
        self.staged = [scratch.array("staged", kind, (threads, self.pieces)) for kind in kinds]

    def code(self, first: Affine, stop: Affine, slot: Affine) -> Block:
        """Runs the updates with z in `range(first, stop)`, and leaves the sums in the slot."""
        partials, tile, z = self.partials, self.tile, affine(_FIRST_Z)
        begin = tile.each_point(partials.start(tile.totals))
        end = tile.copy(partials.in_slot(slot), tile.totals)
        if not self.swept & self.given:
            return self._scope(tile.on_threads(begin + end))
        begin += tile.gather(self.given)
        chunk = tile.on_threads(self._copy(z, stop, self._to_shared))
        chunk += tile.on_threads(
            self._copy(z + self.depth, stop, self._from_channel) + self._chunk(z, stop)
        )
        return self._scope(
            (
                *tile.on_threads(begin + self._copy(first, stop, self._from_channel)),
                Loop(_FIRST_Z, first, stop, self.depth, chunk),
                *tile.on_threads(end),
            )
        )

    def _scope(self, body: Block) -> Block:
        return (Scope((*self.shared, *self.staged, *self.tile.variables), body),)

    def _chunk(self, first: Affine, stop: Affine) -> Block:
        partials, phase = self.partials, self.partials.update.phases.tile
        pairs = zip(self.shared, partials.packed, strict=True)
        places = (walk.element(array, affine(_DEPTH), partials.offset(e)) for array, e in pairs)
        mask = lane_mask(partials.update, partials.shape, phase, self.swept & self.given)
        step = self.tile.step(places, mask)
        body = walk.substitute(self._if_swept(step), {Z: first + _DEPTH})
        short = Loop(_DEPTH, affine(0), minimum(stop - first, self.depth), 1, body)
        whole = counted(_DEPTH, self.depth, Mode.SERIAL, body)
        return (If(Holds(at_most(first + self.depth, stop)), (whole,), (short,)),)

    def _if_swept(self, body: Block) -> Block:
        """Most often every z between the first and the last has free updates."""
        within = without_gaps(self.swept) & self.given
        return walk.when(self.swept.condition(within), body)

    def _copy(
        self, first: Affine, stop: Affine, move: Callable[[int, Affine, Affine, Access], Assign]
    ) -> Block:
        """Each thread moves its pieces of a chunk, in runs that neighbouring threads continue."""
        code: Block = ()
        run = min(self.tile.width, self.pieces)
        for start in range(0, self.pieces, run):
            place = (affine(THREAD) + start // run * self.threads) * run
            depth, column = place // self.side, place % self.side + PIECE
            moves = [
                move(at, depth, column, walk.element(each, affine(THREAD), affine(PIECE) + start))
                for at, each in enumerate(self.staged)
            ]
            moved = self._if_swept(tuple(counted(PIECE, run, Mode.ALIGNED, (m,)) for m in moves))
            is_short = self.depth * self.side < self.threads
            wanted = all_of(at_most(Z, stop - 1), *[at_most(depth, self.depth - 1)] * is_short)
            code += walk.substitute(walk.when(wanted, moved), {Z: first + depth})
        return code

    def _from_channel(self, at: int, depth: Affine, column: Affine, staged: Access) -> Assign:
        return Assign(staged, self.partials.in_channel(self.partials.packed[at], affine(Z), column))

    def _to_shared(self, at: int, depth: Affine, column: Affine, staged: Access) -> Assign:
        shared: Variable = self.shared[at]
        return Assign(walk.element(shared, depth, column), staged)


def without_gaps(swept: Points) -> Points:
    """Every z from the first to the last."""
    between = swept.renamed({Z: "before"}) & at_most("before", Z)
    between &= swept.renamed({Z: "after"}) & at_most(Z, "after")
    return between.without(["before", "after"])
