"""The code of a register tile: start a block of accumulators, update it, and add it to the target.

Rows past the last repeat that one, and lanes past the last column load nothing: neither is stored.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import TRUE, Affine, Condition, affine, all_of, at_most, equal, minimum
from polyopt.nest.ir import (
    Access,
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
    Select,
)
from polyopt.nest.points import Points
from polyopt.nest.rewrites.accumulation import accumulation
from polyopt.nest.scanning import Item, Key, scan_set
from polyopt.partitions.plan.encodings import as_bytes
from polyopt.partitions.plan.registers import RegisterTile, Side

_ROW, _LANE, _COLUMN, _CHUNK = "register.row", "register.lane", "register.column", "register.chunk"


def register_item(
    tile: RegisterTile, update: Reduce, keys: tuple[Key, ...], scratch: Scratch
) -> Item:
    """Its points are the corners of the blocks. The `update` has its arrays as laid out."""
    statement, sides = tile.statement, (tile.rows, tile.columns)
    updates = statement.domain.without([each.variable for each in sides])
    corners = statement.domain.without(tile.depth) & all_of(*map(_starts_block, sides))
    for name, side in tile.chunks.items():
        first = affine(_CHUNK)
        used = updates.without(each for each in tile.depth if each != name) & _starts_block(side)
        corners &= used.renamed({name: _CHUNK})
        updates &= all_of(at_most(first, name), at_most(name, first + side.size - 1))
        keys = tuple(replace(each, value=each.value.substitute({name: first})) for each in keys)
    variables = [each for each in statement.variables if each not in tile.depth]
    body = _Tile(tile, update, updates, corners, scratch).code()
    return Item((*variables, *[_CHUNK] * len(tile.chunks)), corners, keys, body)


def _starts_block(side: Side) -> Condition:
    return equal((affine(side.variable) - side.first) % side.size, 0)


@dataclass(frozen=True)
class _Tile:
    tile: RegisterTile
    update: Reduce
    updates: Points
    corners: Points
    scratch: Scratch

    def code(self) -> Block:
        *taller, least = self.tile.heights
        rows, code = self.tile.rows, self._across(least)
        for height in taller:
            is_tall = Holds(at_most(affine(rows.variable) + least, rows.last))
            code = (If(is_tall, self._across(height), code),)
        return code

    def _across(self, height: int) -> Block:
        """A whole block of columns, or else what there is of one, a vector at a time."""
        columns, lanes = self.tile.columns, self.tile.lanes
        first, stop, each = affine(columns.variable), columns.last + 1, affine(_COLUMN)
        half, start = columns.size // 2, first
        wide: Block = ()
        if half > lanes:
            wide = walk.when(at_most(first + half, stop), self._block(height, first, half))
            start += (stop - first) // half * half
        # The last vector overlaps the one before it, unless there is none.
        left = minimum(each, stop - lanes)
        rest = Loop(_COLUMN, start, stop, lanes, self._block(height, left, lanes, new=each))
        few = self._block(height, first, lanes, exists=at_most(first + _LANE, columns.last))
        short = If(Holds(at_most(columns.first + lanes, stop)), (*wide, rest), few)
        whole = self._block(height, first, columns.size)
        return (If(Holds(at_most(first + columns.size, stop)), whole, (short,)),)

    def _block(
        self,
        height: int,
        left: Affine,
        width: int,
        new: Affine | None = None,
        exists: Condition = TRUE,
    ) -> Block:
        """Columns before the `new` one have been done."""
        rows, columns = self.tile.rows, self.tile.columns
        parts = as_bytes(accumulation(self.update, never_empty=True))
        array = self.scratch.array("registers", parts.type, (height, width))
        total = walk.element(array, affine(_ROW), affine(_LANE))
        row, column = affine(rows.variable) + _ROW, left + _LANE

        def loaded(expr: Expr) -> Expr:
            if exists != TRUE and isinstance(expr, Access) and _LANE in walk.names(expr):
                kind = expr.variable.type
                return Select(Holds(exists), expr, Const(kind.number(0), kind))
            return walk.map_operands(expr, loaded)

        def each(body: Block, wanted: Condition = TRUE) -> Block:
            lanes = Loop(_LANE, affine(0), affine(width), 1, body, mode=Mode.VECTOR)
            inside = walk.when(wanted, (lanes,))
            return (Loop(_ROW, affine(0), affine(height), 1, inside, mode=Mode.UNROLLED),)

        place = {rows.variable: minimum(row, rows.last), columns.variable: column}
        value = loaded(walk.substitute_expression(parts.value, place))
        step = each((Reduce(total, parts.op, value, self.update.span),))
        join = walk.substitute((parts.combine(total),), place | {rows.variable: row})
        stores = each(walk.when(exists, join), at_most(row, rows.last))
        if new is not None:
            some = each(walk.when(at_most(new, column), join), at_most(row, rows.last))
            stores = (If(Holds(at_most(new, left)), stores, some),)
        start = each((Assign(total, parts.start),))
        sweep = scan_set(self.tile.depth, self.updates, self.corners, step)
        return (Scope((array,), start + sweep + stores),)
