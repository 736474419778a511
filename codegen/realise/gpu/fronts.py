"""The fronts of tiles, one after another. Each has a launch for each product, and one to finish."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.gpu.channels import GlobalChannel
from polyopt.codegen.realise.gpu.partials import Partials
from polyopt.codegen.realise.gpu.products import CHUNK, Product
from polyopt.codegen.realise.gpu.remainders import Remainder
from polyopt.codegen.realise.runs import point_sets
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, equal, maximum, minimum, total
from polyopt.nest.ir import Apply, Assign, Block, Expr, Index, Loop, Mode, Scope
from polyopt.nest.points import Points, union
from polyopt.nest.storage import Storage
from polyopt.partitions.blocked.tiling import TILE_X, TILE_Y, Tiling, X, Y, Z

_FRONT, _SPLIT = "tile.front", "tile.split"
_TILES = (TILE_X, TILE_Y)
# A front with fewer tiles than fill a large card splits each one's z over several blocks. The
# figures are fixed, so the order of a float sum is the same on every card.
_ENOUGH_BLOCKS, _MOST_SPLITS, _SHORTEST_SPLIT = 1024, 32, 4 * CHUNK


def realise_fronts(tiling: Tiling, given: Points, scratch: Scratch) -> Block:
    points = union(point_sets(tiling))
    runs = points.without([X, Y])
    occupied = (points & tiling.shape.has(X, Y)).without([X, Y])
    return walk.when(runs.condition(given), _Fronts(tiling, given & runs, occupied, scratch).code())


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
        self.firsts, self.counts = self.in_front.box([*map(affine, self.free)], _TILES)

    def code(self) -> Block:
        tiling, shape, scratch = self.tiling, self.tiling.shape, self.scratch
        outer = tiling.statements[0].variables[: tiling.depth]
        channels = [GlobalChannel.allocate(c, shape.rows, outer, scratch) for c in tiling.channels]

        free, before = [*map(affine, self.free)], list[Assign]()
        most = self._let("tiles", _product(self.occupied.box(free, _TILES)[1]), before)
        slots = maximum(most, minimum(most * _MOST_SPLITS, _ENOUGH_BLOCKS))
        updates = [Partials(each, shape, channels, slots, scratch) for each in tiling.hoisted]
        partial = [array for each in updates for array in each.arrays]
        extents = (*self.occupied.without(outer).box(free, _TILES)[1], *partial[0].shape[1:])
        scratch.storage += [Storage(each.name, each.type, extents) for each in partial]

        body = self._front(updates, channels)
        if self.fixed:
            (first,), (count,) = self.occupied.box([self.front], _TILES)
            body = (Loop(_FRONT, first, first + count, 1, body),)
        filling = tuple(node for each in channels for node in each.fill(self.inside))
        return (*before, Scope((*(each.values for each in channels), *partial), filling + body))

    def _front(self, updates: Sequence[Partials], channels: Sequence[GlobalChannel]) -> Block:
        before: list[Assign] = []
        products = [Product(each, self.given) for each in updates]
        tiles = self._let("tiles", _product(self.counts), before)
        room = self._let("room", _quotient(affine(_ENOUGH_BLOCKS), maximum(tiles, 1)), before)
        longest = maximum(*(self._longest(each.swept) for each in products))
        wanted = maximum(minimum(room, longest // _SHORTEST_SPLIT, _MOST_SPLITS), 1)
        splits = self._let("splits", Index(wanted), before)

        code: Block = tuple(before)
        for each in products:
            shared = self._if_occupied(self._share(each, splits))
            code += self._each_tile(
                (Loop(_SPLIT, affine(0), splits, 1, shared, mode=Mode.THREADS),)
            )
        slot = self._slot(splits, before := [])
        finish = Remainder(self.tiling, updates, channels, self.given).code(slot, splits)
        return code + self._each_tile(self._if_occupied((*before, *finish)))

    def _share(self, product: Product, splits: Affine) -> Block:
        """One block's stretch of z, which is whole chunks but for the last."""
        before: list[Assign] = []
        slot = self._slot(splits, before) + _SPLIT
        (low,), (count,) = product.swept.box([affine(Z)], [Z])
        chunks = self._let("chunks", _quotient((count - 1) // CHUNK + splits, splits), before)
        skipped = self._let("skipped", _product([chunks, affine(_SPLIT)]), before)
        first = self._let("first", Index(low + skipped * CHUNK), before)
        stop = self._let("stop", Index(minimum(first + chunks * CHUNK, low + count)), before)
        return (*before, *product.code(first, stop, slot))

    def _longest(self, swept: Points) -> Affine:
        """The most values of z that a tile of the front has, or else any number."""
        pairs = swept & swept.renamed({Z: "last z"}) & self.in_front
        return pairs.greatest(affine("last z") - Z + 1, ["last z", Z, *_TILES])

    def _slot(self, splits: Affine, before: list[Assign]) -> Affine:
        """The first of the tile's slots."""
        number, *others = (affine(n) - low for n, low in zip(self.free, self.firsts, strict=True))
        if others:
            number = self._let("earlier", _product([number, self.counts[1]]), before) + others[0]
        return self._let("slot", _product([number, splits]), before)

    def _if_occupied(self, body: Block) -> Block:
        return walk.when(self.occupied.condition(self.inside), body)

    def _each_tile(self, body: Block) -> Block:
        body = walk.substitute(body, self.fixed)
        for name, first, count in [*zip(self.free, self.firsts, self.counts, strict=True)][::-1]:
            body = (Loop(name, first, first + count, 1, body, mode=Mode.THREADS),)
        return body

    def _let(self, name: str, value: Expr, code: list[Assign]) -> Affine:
        """A name for a value that need not be affine."""
        scalar = self.scratch.scalar(f"front.{name}", Scalar.I64)
        code.append(Assign(scalar, value))
        return affine(scalar.variable.name)


def _product(factors: Sequence[Affine]) -> Expr:
    values: list[Expr] = [*map(Index, factors)]
    return functools.reduce(lambda left, right: Apply(Op.MUL, (left, right)), values)


def _quotient(dividend: Affine, divisor: Affine) -> Expr:
    return Apply(Op.FLOORDIV, (Index(dividend), Index(divisor)))
