"""The updates that are free for a tile, as a semiring matrix product in one block of threads.

The operands go a chunk of z at a time from their channels, through registers, to shared memory.
Each thread has a tile of accumulators, and fetches the next chunk before it uses this one. An
array whose first subscript is the thread stays in that thread's registers.

It assumes that earlier fronts have finished all that a free update reads, and that a channel has
whole rows for every z that a tile sweeps, since those are copied without a mask.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.gpu.partials import Partials
from polyopt.codegen.realise.sweeps import lane_mask
from polyopt.codegen.realise.updates import counted
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, all_of, at_most, minimum
from polyopt.nest.ir import (
    Access,
    Assign,
    Block,
    Expr,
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
_THREAD, _ROW, _COLUMN, _PIECE = "block.thread", "thread.row", "thread.column", "thread.piece"
_FIRST_Z, _DEPTH = "chunk.first", "chunk.z"
_VECTOR_BYTES = 16  # of the widest access to memory
_STAGED_BYTES = 128  # that a thread holds of the next chunk
_SHARED_BYTES = 32 << 10


class Product:
    def __init__(self, partials: Partials, given: Points) -> None:
        self.partials, self.given = partials, given
        update, scratch = partials.update, partials.scratch
        self.side = side = partials.shape.rows
        self.swept = update.phases.tile.without([X, Y])
        self.rows, self.columns = thread_tile(update, side)
        self.threads = threads = side * side // (self.rows * self.columns)

        kinds = [type_of(each.value) for each in partials.packed]
        self.width = _VECTOR_BYTES // max((max(kind.size, 4) for kind in kinds), default=4)
        row_bytes = side * sum(max(kind.size, 4) for kind in kinds)
        self.depth, room = CHUNK, min(_STAGED_BYTES * threads, _SHARED_BYTES)
        while self.depth > 1 and self.depth * row_bytes > room:
            self.depth //= 2
        self.pieces = -(-self.depth * side // threads)
        self.shared = [scratch.array("shared", kind, (self.depth, side)) for kind in kinds]
        self.staged = [scratch.array("staged", kind, (threads, self.pieces)) for kind in kinds]

        self.totals = [
            self._registers("registers", s.type, {X, Y}) for s in partials.starts.values()
        ]
        self.fetched = [
            self._registers("operand", type_of(each.value), each.axes) for each in partials.packed
        ]
        self.gathered = {
            each.value: self._registers("operand", type_of(each.value), each.axes)
            for each in partials.gathered
        }

    def code(self, first: Affine, stop: Affine, slot: Affine) -> Block:
        """Runs the updates with z in `range(first, stop)`, and leaves the sums in the slot."""
        partials, z = self.partials, affine(_FIRST_Z)
        begin = self._each_point(partials.start(self.totals))
        stores = map(Assign, partials.in_slot(slot), self.totals)
        end: Block = tuple(
            counted(_ROW, self.rows, Mode.UNROLLED, self._in_runs(each, Y)) for each in stores
        )
        end = walk.substitute(end, {X: self._coordinate(X, affine(_ROW))})
        if not self.swept & self.given:
            return self._scope(self._on_threads(begin + end))
        for value, place in self.gathered.items():
            begin += self._each_point(partials.gather({value: place}, self._in_tile))
        chunk = self._on_threads(self._copy(z, stop, self._to_shared))
        chunk += self._on_threads(
            self._copy(z + self.depth, stop, self._from_channel) + self._chunk(z, stop)
        )
        return self._scope(
            (
                *self._on_threads(begin + self._copy(first, stop, self._from_channel)),
                Loop(_FIRST_Z, first, stop, self.depth, chunk),
                *self._on_threads(end),
            )
        )

    @property
    def _in_tile(self) -> Points:
        return self.given & self.partials.shape.has(X, Y)

    def _registers(self, name: str, kind: Scalar, axes: Collection[str]) -> Access:
        own = ((X, _ROW, self.rows), (Y, _COLUMN, self.columns))
        names, extents = zip(
            (_THREAD, self.threads), *(e[1:] for e in own if e[0] in axes), strict=True
        )
        return walk.element(self.partials.scratch.array(name, kind, extents), *map(affine, names))

    def _scope(self, body: Block) -> Block:
        held = (each.variable for each in (*self.totals, *self.fetched, *self.gathered.values()))
        return (Scope((*self.shared, *self.staged, *held), body),)

    def _on_threads(self, body: Block) -> Block:
        return (counted(_THREAD, self.threads, Mode.THREADS, body),)

    def _coordinate(self, axis: str, number: Affine) -> Affine:
        """A thread's points come in runs of one vector, with its neighbours' runs in between."""
        thread, across = affine(_THREAD), self.side // self.columns
        top, left = self.partials.shape.corner
        first, place = (top, thread // across) if axis == X else (left, thread % across)
        count = self.rows if axis == X else self.columns
        run = min(self.width, count)
        return first + number // run * (self.side // count * run) + place * run + number % run

    def _each_point(self, body: Block) -> Block:
        point = {X: self._coordinate(X, affine(_ROW)), Y: self._coordinate(Y, affine(_COLUMN))}
        row = counted(_COLUMN, self.columns, Mode.UNROLLED, walk.substitute(body, point))
        return (counted(_ROW, self.rows, Mode.UNROLLED, (row,)),)

    def _in_runs(self, copy: Assign, axis: str) -> Block:
        """A copy for each of the thread's rows or columns, a vector at a time."""
        name, count = (_ROW, self.rows) if axis == X else (_COLUMN, self.columns)
        run, code = min(self.width, count), []
        for start in range(0, count, run):
            values = {axis: self._coordinate(axis, affine(start)) + _PIECE}
            copies = walk.substitute((copy,), {**values, name: affine(_PIECE) + start})
            code.append(counted(_PIECE, run, Mode.ALIGNED, copies))
        return tuple(code)

    def _chunk(self, first: Affine, stop: Affine) -> Block:
        partials, phase = self.partials, self.partials.update.phases.tile
        reads: dict[Expr, Expr] = dict(self.gathered)
        step: Block = ()
        for operand, array, held in zip(partials.packed, self.shared, self.fetched, strict=True):
            fetch = Assign(held, walk.element(array, affine(_DEPTH), partials.offset(operand)))
            step += self._in_runs(fetch, X if X in operand.axes else Y)
            reads[operand.value] = held
        mask = lane_mask(partials.update, partials.shape, phase, self.swept & self.given)
        step += self._each_point(partials.step(self.totals, mask, reads))
        body = walk.substitute(self._if_swept(step), {Z: first + _DEPTH})
        short = Loop(_DEPTH, affine(0), minimum(stop - first, self.depth), 1, body)
        whole = counted(_DEPTH, self.depth, Mode.SERIAL, body)
        return (If(Holds(at_most(first + self.depth, stop)), (whole,), (short,)),)

    def _if_swept(self, body: Block) -> Block:
        """Most often every z between the first and the last has free updates."""
        between = self.swept.renamed({Z: "before"}) & at_most("before", Z)
        between &= self.swept.renamed({Z: "after"}) & at_most(Z, "after")
        within = between.without(["before", "after"]) & self.given
        return walk.when(self.swept.condition(within), body)

    def _copy(
        self, first: Affine, stop: Affine, move: Callable[[int, Affine, Affine, Access], Assign]
    ) -> Block:
        """Each thread moves its pieces of a chunk, in runs that neighbouring threads continue."""
        code: Block = ()
        run = min(self.width, self.pieces)
        for start in range(0, self.pieces, run):
            place = (affine(_THREAD) + start // run * self.threads) * run
            depth, column = place // self.side, place % self.side + _PIECE
            moves = [
                move(at, depth, column, walk.element(each, affine(_THREAD), affine(_PIECE) + start))
                for at, each in enumerate(self.staged)
            ]
            moved = self._if_swept(tuple(counted(_PIECE, run, Mode.ALIGNED, (m,)) for m in moves))
            is_short = self.depth * self.side < self.threads
            wanted = all_of(at_most(Z, stop - 1), *[at_most(depth, self.depth - 1)] * is_short)
            code += walk.substitute(walk.when(wanted, moved), {Z: first + depth})
        return code

    def _from_channel(self, at: int, depth: Affine, column: Affine, staged: Access) -> Assign:
        return Assign(staged, self.partials.in_channel(self.partials.packed[at], affine(Z), column))

    def _to_shared(self, at: int, depth: Affine, column: Affine, staged: Access) -> Assign:
        shared: Variable = self.shared[at]
        return Assign(walk.element(shared, depth, column), staged)
