"""Packed channels in memory: panels a tile wide, each holding only the rows that are used."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen.realise.scratch import Scratch
from polyopt.nest import walk
from polyopt.nest.affine import Affine, affine, all_of, at_most, choose, maximum, minimum
from polyopt.nest.ir import (
    Access,
    Apply,
    Assign,
    Axis,
    Block,
    Expr,
    Index,
    Mode,
    Prefetch,
    Scope,
    Variable,
    type_of,
)
from polyopt.nest.points import Points
from polyopt.nest.scanning import Item, key, scan, scan_set
from polyopt.nest.storage import Storage
from polyopt.partitions.plan.tiling import PANEL, P, PackedChannel, Q, names_of


@dataclass(frozen=True)
class Panels:
    """Row p of a panel is row `starts[panel - first] + p` of `values`, after any inner axes."""

    channel: PackedChannel
    width: int
    values: Variable
    starts: Variable
    first: Affine
    count: Access
    rows: Access

    @classmethod
    def allocate(
        cls, channel: PackedChannel, width: int, outer: Sequence[str], scratch: Scratch
    ) -> Panels:
        name = channel.name
        count, rows = (scratch.scalar(f"{name}.{what}", Scalar.I64) for what in ("panels", "rows"))
        values = scratch.array(
            name,
            type_of(channel.value),
            (*(each.extent for each in channel.inner), rows.variable.name, width),
        )
        starts = scratch.array(f"{name}.starts", Scalar.I64, (count.variable.name,))
        scratch.storage.append(_storage(values, channel.extent.without(outer)))
        return cls(
            channel, width, values, starts, channel.extent.least(PANEL, [PANEL, P]), count, rows
        )

    def element(
        self, inner: Sequence[Expr], p: Affine, q: Affine, panel: Affine | None = None
    ) -> Access:
        """Where the panel is not known, it is worked out at each access."""
        panel = q // self.width if panel is None else panel
        row = Apply(Op.ADD, (walk.element(self.starts, panel - self.first), Index(p)))
        return Access(self.values, (*inner, row, Index(q - panel * self.width)))

    def prefetch(self, inner: Sequence[Expr], p: Affine, panel: Affine, offset: Affine) -> Prefetch:
        """Asks for what lies at an offset from the start of a row, which need not exist."""
        last = affine(self.count.variable.name) - 1
        start = walk.element(self.starts, maximum(minimum(panel - self.first, last), 0))
        row = Apply(Op.ADD, (start, Index(p)))
        return Prefetch(Access(self.values, (*inner, row, Index(offset))))

    def copy(self, panel: Affine | None = None) -> Assign:
        inner = [Index(affine(each.name)) for each in self.channel.inner]
        return Assign(self.element(inner, affine(P), affine(Q), panel), self.channel.value)

    def around(self, body: Block, given: Points) -> Block:
        extent = self.channel.extent
        used = extent.without([PANEL, P]).condition(given)
        count = choose(used, extent.greatest(PANEL, [PANEL, P]) - self.first + 1, affine(0))
        low, high = extent.least(P, [P]), extent.greatest(P, [P])
        start = walk.element(self.starts, affine(PANEL) - self.first)
        place = (
            Assign(start, Apply(Op.SUB, (self.rows, Index(low)))),
            Assign(self.rows, Apply(Op.ADD, (self.rows, Index(high - low + 1)))),
        )
        # With an even count, a point's values would all compete for a few of the cache's sets.
        odd = Assign(self.rows, Apply(Op.OR, (self.rows, Index(affine(1)))))
        inside = (
            Assign(self.rows, Index(affine(0))),
            *scan_set([PANEL], extent.without([P]), given, place),
            *[odd] * bool(self.channel.inner),
            Scope((self.values,), self._fill(given) + body),
        )
        return Assign(self.count, Index(count)), Scope((self.starts,), inside)

    def _fill(self, given: Points) -> Block:
        if self.channel.producer:
            return ()
        left = affine(PANEL) * self.width
        points = self.channel.filled & all_of(at_most(left, Q), at_most(Q, left + self.width - 1))
        adjacent = all(
            Q not in walk.names(subscript)
            or (axis == access.variable.unit_axis and isinstance(subscript, Index))
            for access in walk.accesses(self.channel.value)
            for axis, subscript in enumerate(access.subscripts)
        )
        inner = names_of(self.channel.inner)
        lanes = key(Q, Mode.VECTOR if adjacent else Mode.SERIAL)
        order = (key(PANEL, Mode.THREADS), key(P), *map(key, inner), lanes)
        item = Item((PANEL, P, Q, *inner), points, order, (self.copy(affine(PANEL)),))
        return scan([item], given, compact=True)


def _storage(values: Variable, extent: Points) -> Storage:
    used = extent.without([P])
    rows = choose(used.condition(), extent.greatest(P, [P]) - extent.least(P, [P]) + 1, affine(0))
    panels = Axis(PANEL, used.least(PANEL, [PANEL]), used.greatest(PANEL, [PANEL]) + 1, False)
    *inner, _, width = values.shape
    return Storage(values.name, values.type, (*inner, rows, width), panels)
