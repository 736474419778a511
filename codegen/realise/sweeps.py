"""Sweeps: hoisted updates, run along z with a block of accumulators in vector registers."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.panels import Panels
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Affine, Condition, affine, all_of, at_most
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    Holds,
    If,
    Index,
    Loop,
    Mode,
    Reduce,
    Scope,
    Select,
    Variable,
    type_of,
)
from polyopt.nest.points import Points
from polyopt.nest.scanning import Item, Key, scan, scan_set
from polyopt.nest.work import lane_bytes
from polyopt.partitions.blocked.registers import register_tile, row_width
from polyopt.partitions.blocked.tiling import TILE_Y, Hoisted, Operand, TileShape, X, Y, Z

_ROW, _LANE, _CHUNK = "tile.row", "tile.lane", "tile.chunk"
_BLOCK_X, _BLOCK_Y = "block.x", "block.y"
_YES, _NO_WINNER = Const(True, Scalar.BOOL), Const(Scalar.I64.highest, Scalar.I64)

# The code of one update, given the accumulators that it goes to.
Step = Callable[[Sequence[Access]], Block]


class Sweeps:
    """The code of one hoisted reduction within a tile."""

    def __init__(
        self, update: Hoisted, shape: TileShape, panels: Sequence[Panels], scratch: Scratch
    ) -> None:
        self._update, self._shape, self._panels, self._scratch = update, shape, panels, scratch
        name = update.accumulation.reduction.target.variable.name
        extents = {X: shape.rows, Y: shape.columns}
        kinds = {f"{name}.partial": update.accumulation.start}
        if update.rank is not None:
            kinds[f"{name}.winner"] = _NO_WINNER
        self._accumulators = {
            scratch.array(wanted, start.type, [*extents.values()]): start
            for wanted, start in kinds.items()
        }
        self._gathered = {
            each.value: scratch.array(
                "operand", type_of(each.value), [n for a, n in extents.items() if a in each.axes]
            )
            for each in update.operands
            if each.place is None
        }
        # Stepping through the panels of the first broadcast operand keeps its address linear.
        broadcast = (each.place for each in update.operands if each.place and X in each.axes)
        self._stream = next((q for _, q in broadcast), affine(Z))
        sample = Assign(self._totals()[-1], update.accumulation.value)
        self._lanes = scratch.machine.vector_bytes // lane_bytes((sample,))

    @property
    def variables(self) -> tuple[Variable, ...]:
        return (*self._accumulators, *self._gathered.values())

    def _totals(self) -> list[Access]:
        """The accumulators of the point (x, y)."""
        return [self._in_tile(each, {X, Y}) for each in self._accumulators]

    def combine(self) -> Block:
        """What stands in the point's own code for all its hoisted updates."""
        update, total = self._update, self._totals()[-1]
        if update.rank is None:
            code: Block = (update.accumulation.combine(total),)
            for guard in reversed(update.point_guards):
                code = (If(guard, code),)
            return code
        rank = self._scratch.scalar("winner", Scalar.I64)
        z = affine(rank.variable.name) * update.rank.coefficient(Z)
        replay = walk.substitute(
            walk.substitute((update.statement.node,), update.loop_values), {Z: z}
        )
        return Assign(rank, total), If(Apply(Op.NE, (rank, _NO_WINNER)), replay)

    def prepare(self, given: Points) -> Block:
        code = tuple(n for each in self._accumulators.items() for n in self._filled(*each))
        for operand in self._update.operands:
            if buffer := self._gathered.get(operand.value):
                axes = sorted(operand.axes)
                needed = (operand.needed & self._shape.has(X, Y)).without({X, Y} - operand.axes)
                copy = Assign(self._in_tile(buffer, operand.axes), operand.value)
                code += self._filled(buffer, Const(buffer.type.number(1), buffer.type))
                code += scan_set(axes, needed, given, (copy,))
        return code

    def tile(self, given: Points) -> Block:
        """The updates that are free for the whole tile: a semiring matrix product."""
        phase, (top, left) = self._update.phases.tile, self._shape.corner
        swept = phase.without([X, Y])
        offset = self._stream - affine(_CHUNK) * self._shape.columns
        chunk = swept & all_of(at_most(0, offset), at_most(offset, self._shape.columns - 1))
        chunks = chunk.without([Z])
        step = self._step(self._mask(phase, swept, given), self._read_in_chunk)

        def along_z(body: Block) -> Block:
            item = Item((Z,), chunk, (Key(offset, "chunk.z"),), body)
            return scan([item], given & chunks, compact=True)

        def column(y: Affine, width: int) -> Block:
            def block(x: Affine, height: int) -> Block:
                return self._in_registers(top + x, height, left + y, width, step, along_z)

            return _blocks(_BLOCK_X, self._shape.rows, rows, block)

        rows, columns = register_tile(self._update, self._shape, self._lanes, self._scratch.machine)
        if not chunks & given:
            return ()
        return scan_set(
            [_CHUNK], chunks, given, _blocks(_BLOCK_Y, self._shape.columns, columns, column)
        )

    def row(self, given: Points) -> tuple[Points, Block]:
        """The rows x that have free updates of their own, and the code for one of them."""
        phase = self._update.phases.row
        swept = phase.without([Y])
        rows = swept.without([Z])
        if not rows & given:
            return rows, ()
        step = self._step(self._mask(phase, swept, given), self._read)

        def block(y: Affine, width: int) -> Block:
            def along_z(body: Block) -> Block:
                return scan_set([Z], swept, given & rows, body)

            return self._in_registers(affine(X), 1, self._shape.corner[1] + y, width, step, along_z)

        width = row_width(self._shape, self._lanes, self._scratch.machine)
        return rows, _blocks(_BLOCK_Y, self._shape.columns, width, block)

    def released(self, given: Points) -> tuple[Points, Block]:
        """The pairs (x, z) that wait for a point of their own row, and the code for one of them."""
        phase, awaited = self._update.phases.point, self._update.awaited
        swept = phase.without([Y])
        if awaited is None:
            return swept, ()
        # Accumulators up to the awaited point have been used, so their lanes need no mask.
        mask = self._mask(phase, swept, given, at_most(awaited + 1, Y))
        body = self._step(mask, self._read_fresh)(self._totals())
        body = walk.substitute(body, {Y: self._shape.corner[1] + _LANE})
        return swept, (_counted(_LANE, self._shape.columns, Mode.VECTOR, body),)

    def _mask(
        self, phase: Points, swept: Points, given: Points, unused: Condition = TRUE
    ) -> Condition:
        """Lanes whose accumulator is never read may compute anything that cannot fault."""
        lanes = given & swept & self._shape.has(X, Y)
        if not self._update.must_mask:
            lanes = lanes & self._update.updates.without([Z]) & unused
        return phase.condition(lanes)

    def _step(self, mask: Condition, read: Callable[[Operand], Expr]) -> Step:
        """One update of a point's accumulators, at (x, y, z)."""
        update, gathered = self._update, self._update.accumulation
        reads = {operand.value: read(operand) for operand in update.operands}
        *tests, value = (walk.replace_parts(expr, reads) for expr in update.expressions)
        if mask != TRUE:
            tests.insert(0, Holds(mask))
        if not tests and update.rank is None:
            return lambda totals: (Reduce(totals[0], gathered.op, value),)

        # Loads stay out of the condition where they can, so that only arithmetic is masked.
        term, old = (self._scratch.scalar(name, gathered.type) for name in ("term", "old"))
        wanted = self._scratch.scalar("wanted", Scalar.BOOL)
        test = functools.reduce(_and_then if update.must_mask else _and, tests or [_YES])
        guarded = Select(test, value, gathered.start) if update.must_mask else value
        evaluate = (Assign(wanted, test), Assign(term, guarded))

        def reduction(totals: Sequence[Access]) -> Block:
            new = Select(wanted, Apply(gathered.op, (old, term)), old)
            return *evaluate, Assign(old, totals[0]), Assign(totals[0], new)

        if update.rank is None:
            return reduction
        rank, leader = Index(update.rank), self._scratch.scalar("leader", Scalar.I64)
        tie = _and(Apply(Op.EQ, (term, old)), Apply(Op.LT, (rank, leader)))
        wins = Apply(Op.OR, (Apply(Op.LT if gathered.op is Op.MIN else Op.GT, (term, old)), tie))
        return lambda totals: (
            *evaluate,
            Assign(old, totals[0]),
            Assign(leader, totals[1]),
            Assign(wanted, _and(wanted, wins)),
            Assign(totals[0], Select(wanted, term, old)),
            Assign(totals[1], Select(wanted, rank, leader)),
        )

    def _read(self, operand: Operand, panel: Affine | None = None) -> Expr:
        if operand.channel is None or operand.place is None:
            return self._in_tile(self._gathered[operand.value], operand.axes)
        panel = affine(TILE_Y) if Y in operand.axes else panel
        return self._panels[operand.channel].element(*operand.place, panel)

    def _read_in_chunk(self, operand: Operand) -> Expr:
        aligned = operand.place is not None and operand.place[1] == self._stream
        return self._read(operand, affine(_CHUNK) if aligned else None)

    def _read_fresh(self, operand: Operand) -> Expr:
        """A value that was just computed is still in a register, under its own name."""
        always_read = self._update.updates <= operand.needed
        fresh = operand.producer is not None and X in operand.axes and always_read
        return operand.value if fresh else self._read(operand)

    def _in_registers(
        self,
        x: Affine,
        height: int,
        y: Affine,
        width: int,
        step: Step,
        along_z: Callable[[Block], Block],
    ) -> Block:
        totals = self._totals()
        arrays = [
            self._scratch.array("registers", t.variable.type, (height, width)) for t in totals
        ]
        registers = [walk.element(array, affine(_ROW), affine(_LANE)) for array in arrays]

        def each(body: Block) -> Block:
            body = walk.substitute(body, {X: x + _ROW, Y: y + _LANE})
            lanes = _counted(_LANE, width, Mode.VECTOR, body)
            return (_counted(_ROW, height, Mode.UNROLLED, (lanes,)),)

        load, store = tuple(map(Assign, registers, totals)), tuple(map(Assign, totals, registers))
        return (Scope(tuple(arrays), each(load) + along_z(each(step(registers))) + each(store)),)

    def _in_tile(self, buffer: Variable, axes: frozenset[str] | set[str]) -> Access:
        corner = zip((X, Y), self._shape.corner, strict=True)
        return walk.element(buffer, *(affine(a) - low for a, low in corner if a in axes))

    @staticmethod
    def _filled(buffer: Variable, value: Const) -> Block:
        names = (_ROW, _LANE)[-len(buffer.shape) :]
        body: Block = (Assign(walk.element(buffer, *map(affine, names)), value),)
        for name, extent in reversed(list(zip(names, buffer.shape, strict=True))):
            body = (
                _counted(
                    name, extent.constant, Mode.VECTOR if name == _LANE else Mode.SERIAL, body
                ),
            )
        return body


def _and(left: Expr, right: Expr) -> Expr:
    return Apply(Op.AND, (left, right))


def _and_then(left: Expr, right: Expr) -> Expr:
    return Select(left, right, Const(False, Scalar.BOOL))


def _counted(name: str, count: int, mode: Mode, body: Block) -> Loop:
    return Loop(name, affine(0), affine(count), 1, body, mode=mode)


def _blocks(name: str, length: int, size: int, block: Callable[[Affine, int], Block]) -> Block:
    """Code for each whole block of a length, and for what is left over."""

    def parts() -> Iterator[Block]:
        whole = length // size * size
        if whole > size:
            yield (Loop(name, affine(0), affine(whole), size, block(affine(name), size)),)
        elif whole:
            yield block(affine(0), size)
        if whole < length:
            yield block(affine(whole), length - whole)

    return tuple(node for part in parts() for node in part)
