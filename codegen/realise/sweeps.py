"""Sweeps: hoisted updates, run along z with a block of accumulators in vector registers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from polyopt.base.machine import LINE_BYTES
from polyopt.base.operators import Op
from polyopt.codegen.realise.bits import BYTE, pack_bits
from polyopt.codegen.realise.scales import Chunk, SharedScales, sides
from polyopt.codegen.realise.updates import LANE, ROW, UpdateCode, along, counted
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Affine, Condition, affine, all_of, at_most, minimum
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Block,
    Const,
    Expr,
    Holds,
    If,
    Loop,
    Mode,
    Reduce,
    Scope,
    type_of,
)
from polyopt.nest.points import Points
from polyopt.nest.scanning import Item, Key, scan, scan_set
from polyopt.partitions.layouts.products.registers import register_tile, release_width
from polyopt.partitions.plan.tiling import RUN, TILE_Y, Hoisted, TileShape, X, Y, Z

_CHUNK, _LINE, _BLOCK_X, _BLOCK_Y = "tile.chunk", "chunk.line", "block.x", "block.y"
# Runs a body along z, as the pass with this number of so many.
_Pass = Callable[[Block, Affine, int], Block]


def sweep(code: UpdateCode, phase: Points, top: Affine, height: int, given: Points) -> Block:
    """The updates that are free for some whole rows of a tile: a semiring matrix product.

    It goes through z in chunks, each within one panel of the first operand that is broadcast.
    """
    shape, update = code.shape, code.update
    rows_vary = [] if top == affine(X) else [X]
    swept = phase.without([*rows_vary, Y])
    if not swept & given:
        return ()
    broadcast = (each.place for each in update.operands if each.place and X in each.axes)
    stream = next((q for _, q in broadcast), affine(Z))
    offset = stream - affine(_CHUNK) * shape.columns
    in_chunk = all_of(at_most(0, offset), at_most(offset, shape.columns - 1))
    chunk = swept & in_chunk
    chunks = chunk.without([Z])
    cell = all_of(at_most(top, X), at_most(X, top + height - 1))
    mask, panels = (
        lane_mask(code.update, shape, phase, swept & given & cell),
        {stream: affine(_CHUNK)},
    )
    is_whole_tile = height == shape.rows

    def each_z(body: Block, mode: Mode = Mode.SERIAL) -> Block:
        item = Item((Z,), chunk, (Key(offset, "chunk.z", mode),), body)
        return scan([item], given & chunks, compact=True)

    def ahead(along_z: Callable[[Block], Block]) -> _Pass:
        """Only floats leave the slots to prefetch in every turn, which evens the load."""

        def one_pass(body: Block, number: Affine, passes: int) -> Block:
            if not is_whole_tile:
                return along_z(body)
            if update.accumulation.type.is_float:
                turn = number * shape.columns + offset
                return along_z(_next_chunk(code, stream, turn, passes * shape.columns) + body)
            return _next_chunk(code, stream, number, passes) + along_z(body)

        return one_pass

    reads = code.reads(panels)
    body = _Kernel.of(code, mask, reads).cover(top, height, ahead(each_z))
    first_z, sign = _chunk_start(stream, affine(_CHUNK) * shape.columns), stream.coefficient(Z)
    if is_whole_tile and mask == TRUE and (bits := pack_bits(code, first_z, sign, panels)):
        packed = _Kernel.of(code, mask, bits.reads).cover(
            top, height, ahead(lambda body: (counted(BYTE, bits.steps, Mode.SERIAL, body),))
        )
        is_short = ((chunks & in_chunk) - chunk).without([Z]).condition(given & chunks)
        body = (If(Holds(is_short), body, (Scope(bits.buffers, bits.fill + packed),)),)
    elif height > 1 and mask == TRUE and (factors := sides(code, reads)):
        lanes = given & chunks & cell & shape.has(X, Y)
        used = update.updates.without([Z]) & cell
        tests = used.without([X]).condition(lanes), used.condition(lanes)
        shared = SharedScales(code, Chunk(top, height, offset, each_z, *tests), factors)
        term = Apply(Op.MUL, (shared.left, shared.right))
        zero = Const(0.0, type_of(term))
        plain = _Kernel(code, [shared.total], [zero], lambda sums: (Reduce(sums[0], Op.ADD, term),))
        body = shared.around(plain.cover(top, height, ahead(each_z)), body)
    return scan_set([_CHUNK], chunks, given, along(update.inner, body))


def _chunk_start(stream: Affine, start: Affine) -> Affine:
    """The z at which the stream has this value."""
    return (start - stream.constant) * stream.coefficient(Z)


def release(code: UpdateCode, given: Points) -> Block:
    """The updates that were waiting for a run of points, for the rest of its row."""
    shape, phase, awaited = code.shape, code.update.phases.run, code.update.awaited
    swept = phase.without([Y])
    if awaited is None or not swept & given:
        return ()
    # Accumulators up to the end of the run have been used, so their lanes need no mask.
    beyond = (affine(RUN) + 1) * shape.run
    mask = lane_mask(code.update, shape, phase, swept & given, at_most(beyond, Y))
    kernel = _Kernel.of(code, mask, code.reads({awaited: affine(TILE_Y)}))
    waiting = swept.without([Z])

    def along_z(body: Block) -> Block:
        item = Item((Z,), swept, (Key(awaited, "run.z", Mode.UNROLLED),), body)
        return along(code.update.summed, scan([item], given & waiting, compact=True))

    width = release_width(code.update, shape.columns, code.scratch.machine)
    if width == shape.columns:
        body = kernel.run(affine(X), 1, affine(0), width, along_z)
    else:
        first = (beyond - shape.corner[1]) // width * width
        body = kernel.run(affine(X), 1, affine(_BLOCK_Y), width, along_z)
        body = (Loop(_BLOCK_Y, first, affine(shape.columns), width, body),)
    return walk.when(waiting.condition(given), along(code.update.kept, body))


def lane_mask(
    update: Hoisted, shape: TileShape, phase: Points, swept: Points, unused: Condition = TRUE
) -> Condition:
    """Lanes whose accumulator is never read may compute anything that cannot fault."""
    lanes = swept & shape.has(X, Y)
    if not update.must_mask:
        lanes = lanes & update.updates.without([Z]) & unused
    return phase.condition(lanes)


@dataclass(frozen=True)
class _Kernel:
    """Registers that begin at the `starts`, take a `step` for each z, and end in the `totals`."""

    code: UpdateCode
    totals: Sequence[Access]
    starts: Sequence[Expr]
    step: Callable[[Sequence[Access]], Block]

    @classmethod
    def of(cls, code: UpdateCode, mask: Condition, reads: Mapping[Expr, Expr]) -> _Kernel:
        return cls(code, code.totals, code.totals, lambda own: code.step(own, mask, reads))

    def cover(self, top: Affine, height: int, along_z: _Pass) -> Block:
        """Register tiles over some whole rows. `along_z` is told which of how many passes it is."""
        shape, machine = self.code.shape, self.code.scratch.machine
        rows, columns = register_tile(
            self.code.update, len(self.totals), height, shape.columns, machine
        )
        down = -(-height // rows)
        passes = down * -(-shape.columns // columns)

        def column(y: Affine, width: int) -> Block:
            def block(x: Affine, count: int) -> Block:
                number = y // columns * down + x // rows
                return self.run(
                    top + x, count, y, width, lambda body: along_z(body, number, passes)
                )

            return _blocks(_BLOCK_X, height, rows, block)

        return _blocks(_BLOCK_Y, shape.columns, columns, column)

    def run(
        self, x: Affine, height: int, column: Affine, width: int, along_z: Callable[[Block], Block]
    ) -> Block:
        """Loads a block of accumulators, updates it all for each z, and stores it."""
        totals, scratch = self.totals, self.code.scratch
        arrays = [
            scratch.array("registers", each.variable.type, (height, width)) for each in totals
        ]
        registers = [walk.element(array, affine(ROW), affine(LANE)) for array in arrays]
        place = {X: x + ROW, Y: self.code.shape.corner[1] + column + LANE}

        def each(body: Block) -> Block:
            lanes: Block = (counted(LANE, width, Mode.VECTOR, walk.substitute(body, place)),)
            if height == 1:
                return walk.substitute(lanes, {ROW: 0})
            return (counted(ROW, height, Mode.UNROLLED, lanes),)

        load = tuple(map(Assign, registers, self.starts))
        step, store = self.step(registers), tuple(map(Assign, totals, registers))
        return (Scope(tuple(arrays), each(load) + along_z(each(step)) + each(store)),)


def _next_chunk(code: UpdateCode, stream: Affine, number: Affine, parts: int) -> Block:
    """One of so many parts of the prefetches that cover the next chunk."""
    shape, sign = code.shape, stream.coefficient(Z)
    z = _chunk_start(stream, (affine(_CHUNK) + 1) * shape.columns)
    hints = []
    for operand in code.update.operands:
        if operand.channel is None or operand.place is None:
            continue
        p, q = operand.place
        if Y in operand.axes:
            count, panel = shape.columns, affine(TILE_Y)
            ends = [p.substitute({Z: z + at * sign}) for at in (0, count - 1)]
        else:
            count, panel = shape.rows, q.substitute({Z: z}) // shape.columns
            ends = [p.substitute({X: shape.corner[0] + at}) for at in (0, count - 1)]
        line, share = LINE_BYTES // type_of(operand.value).size, -(-count * shape.columns // parts)
        offset = number * share + affine(_LINE) * line
        packed = code.panels[operand.channel]
        hint = packed.prefetch(operand.subscripts, minimum(*ends), panel, offset)
        hints.append(counted(_LINE, -(-share // line), Mode.UNROLLED, (hint,)))
    return tuple(hints)


def _blocks(name: str, length: int, size: int, block: Callable[[Affine, int], Block]) -> Block:
    """Code for each whole block of a length, and for what is left over."""
    whole = length // size * size
    code: Block = ()
    if whole > size:
        code += (Loop(name, affine(0), affine(whole), size, block(affine(name), size)),)
    elif whole:
        code += block(affine(0), size)
    if whole < length:
        code += block(affine(whole), length - whole)
    return code
