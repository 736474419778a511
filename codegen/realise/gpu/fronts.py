"""The fronts of tiles, one after another. Each has a launch for each product, and one to finish.

The code may be repeated, where the loop around it is cut in pieces, so it sets each name that it
uses. It assumes that a tile waits only for tiles that are no later along each ordered axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyopt.codegen.realise.gpu.channels import GlobalChannel
from polyopt.codegen.realise.gpu.names import Names
from polyopt.codegen.realise.gpu.partials import Partials
from polyopt.codegen.realise.gpu.products import CHUNK, Product
from polyopt.codegen.realise.gpu.remainders import Remainder
from polyopt.codegen.realise.runs import point_sets
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, equal, maximum, minimum, total
from polyopt.nest.ir import Block, Loop, Mode, Scope
from polyopt.nest.points import Points, union
from polyopt.nest.storage import Storage
from polyopt.partitions.plan.tiling import TILE_X, TILE_Y, Tiling, X, Y, Z

_FRONT, _SPLIT = "tile.front", "tile.split"
_TILES = (TILE_X, TILE_Y)
# A front with fewer tiles than fill a large card splits each one's z over several blocks. The
# figures are fixed, so the order of a float sum is the same on every card.
_ENOUGH_BLOCKS, _MOST_SPLITS, _SHORTEST_SPLIT = 768, 32, 4 * CHUNK


def realise_fronts(tiling: Tiling, given: Points, scratch: Scratch) -> Block:
    points = union(point_sets(tiling))
    runs = points.without([X, Y])
    occupied = (points & tiling.shape.has(X, Y)).without([X, Y])
    return walk.when(runs.condition(given), _Fronts(tiling, given & runs, occupied, scratch).code())


class _Tiles(NamedTuple):
    """The box around a front's tiles, in their free coordinates."""

    firsts: list[Affine]
    counts: list[Affine]


class _Fronts:
    def __init__(self, tiling: Tiling, inside: Points, occupied: Points, scratch: Scratch) -> None:
        self.tiling, self.inside, self.occupied, self.scratch = tiling, inside, occupied, scratch
        self.given = (inside & occupied).convex_cover()
        ordered = [name for name, waits in zip(_TILES, tiling.ordered, strict=True) if waits]
        self.front = total(map(affine, ordered))
        # The front fixes one coordinate of its tiles, and the others are free.
        self.fixed = {name: affine(_FRONT) - self.front + name for name in ordered[-1:]}
        self.free = [name for name in _TILES if name not in self.fixed]
        self.in_front = occupied & equal(self.front, _FRONT) if ordered else occupied

    def code(self) -> Block:
        tiling, shape, names = self.tiling, self.tiling.shape, Names(self.scratch)
        outer = tiling.statements[0].variables[: tiling.depth]
        channels = [GlobalChannel.allocate(c, shape.rows, outer, names) for c in tiling.channels]

        free = [*map(affine, self.free)]
        most = names.product("most.tiles", *self.occupied.box(free, _TILES)[1])
        slots = names.let("slots", maximum(most, minimum(most * _MOST_SPLITS, _ENOUGH_BLOCKS)))
        updates = [Partials(each, shape, channels, slots, self.scratch) for each in tiling.hoisted]
        partial = [array for each in updates for array in each.arrays]
        extents = (*self.occupied.without(outer).box(free, _TILES)[1], *partial[0].shape[1:])
        self.scratch.storage += [Storage(each.name, each.type, extents) for each in partial]

        body = self._front(updates, channels)
        if self.fixed:
            (first,), (count,) = self.occupied.box([self.front], _TILES)
            body = (Loop(_FRONT, first, first + count, 1, body),)
        filling = tuple(node for each in channels for node in each.fill(self.inside))
        return (*names.code, Scope((*(each.values for each in channels), *partial), filling + body))

    def _front(self, updates: Sequence[Partials], channels: Sequence[GlobalChannel]) -> Block:
        names, products = Names(self.scratch), [Product(each, self.given) for each in updates]
        firsts, counts = self.in_front.box([*map(affine, self.free)], _TILES)
        tiles = _Tiles(
            [names.let("first.tile", each) for each in firsts],
            [names.let("tiles", each) for each in counts],
        )
        count = maximum(names.product("front.tiles", *tiles.counts), 1)
        room = names.quotient("room", affine(_ENOUGH_BLOCKS), count)
        longest = maximum(*(self._longest(each.swept) for each in products))
        wanted = maximum(minimum(room, longest // _SHORTEST_SPLIT, _MOST_SPLITS), 1)
        splits = names.let("splits", wanted)

        code = names.code
        for each in products:
            share = self._if_occupied(self._share(each, tiles, splits))
            code += self._each(
                tiles, (Loop(_SPLIT, affine(0), splits, 1, share, mode=Mode.THREADS),)
            )
        slot = self._slot(tiles, splits, names := Names(self.scratch))
        finish = Remainder(self.tiling, updates, channels, self.given).code(slot, splits)
        return code + self._each(tiles, self._if_occupied(names.code + finish))

    def _share(self, product: Product, tiles: _Tiles, splits: Affine) -> Block:
        """One block's stretch of z, which is whole chunks but for the last."""
        slot = self._slot(tiles, splits, names := Names(self.scratch)) + _SPLIT
        (low,), (count,) = product.swept.box([affine(Z)], [Z])
        count = names.let("free", count)
        chunks = names.quotient("chunks", (count - 1) // CHUNK + splits, splits)
        skipped = names.product("skipped", chunks, affine(_SPLIT))
        first = names.let("first.z", low + skipped * CHUNK)
        stop = names.let("stop.z", minimum(first + chunks * CHUNK, low + count))
        return names.code + product.code(first, stop, slot)

    def _longest(self, swept: Points) -> Affine:
        """The most values of z that a tile of the front has, or else any number."""
        pairs = swept & swept.renamed({Z: "last z"}) & self.in_front
        return pairs.greatest(affine("last z") - Z + 1, ["last z", Z, *_TILES])

    def _slot(self, tiles: _Tiles, splits: Affine, names: Names) -> Affine:
        """The first of the tile's slots."""
        number, *others = (affine(n) - low for n, low in zip(self.free, tiles.firsts, strict=True))
        if others:
            number = names.product("earlier", number, tiles.counts[1]) + others[0]
        return names.product("slot", number, splits)

    def _if_occupied(self, body: Block) -> Block:
        return walk.when(self.occupied.condition(self.inside), body)

    def _each(self, tiles: _Tiles, body: Block) -> Block:
        body = walk.substitute(body, self.fixed)
        for name, first, count in [*zip(self.free, *tiles, strict=True)][::-1]:
            body = (Loop(name, first, first + count, 1, body, mode=Mode.THREADS),)
        return body
