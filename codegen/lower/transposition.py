"""Copies between the rows of some problems and an array in which the lane comes last.

They go by squares, each transposed within 16 bytes of a vector, where shuffles are cheapest. The
last square of a row overlaps the one before. It assumes that some lane is running.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower import arrays
from polyopt.codegen.lower.expressions import Expressions
from polyopt.codegen.lower.lanes import SCALAR, Lanes
from polyopt.nest import ir, walk
from polyopt.nest.affine import Affine, affine

_SQUARE_BYTES = 16


@dataclass(frozen=True)
class Transposition:
    """A loop that copies `rows` to `columns` if it goes `inwards`, and else back."""

    loop: ir.Loop
    rows: ir.Access
    columns: ir.Access
    inwards: bool
    lanes: Lanes
    expressions: Expressions

    @classmethod
    def of(cls, loop: ir.Loop, lanes: Lanes, expressions: Expressions) -> Transposition | None:
        match loop.body:
            case (ir.Assign(target, ir.Access() as source),) if lanes.is_whole and loop.step == 1:
                inwards = target.variable.by_lane
                rows, columns = (source, target) if inwards else (target, source)
                if _crosses(rows, columns, loop.variable, lanes):
                    return cls(loop, rows, columns, inwards, lanes, expressions)
        return None

    @property
    def _side(self) -> int:
        return min(_SQUARE_BYTES // self.rows.variable.type.size, self.lanes.count)

    def lower(self, one_by_one: Callable[[], None]) -> None:
        code, loop = self.expressions.code, self.loop
        starts = low.Buffer(code.register(low.INDEX, "rows").name, Scalar.I64)
        count = build.index(self.lanes.count)
        with code.block() as squares, code.inside(functools.partial(low.Allocate, starts, count)):
            code.add(low.Store(starts, build.index(0), self._starts()))
            self._groups(starts)
        with code.block() as elements:
            one_by_one()
        is_long = build.apply(Op.GE, SCALAR.value(loop.stop - loop.start), self._side)
        code.add(low.If(is_long, tuple(squares), tuple(elements)))

    def _starts(self) -> low.Expr:
        """Each lane's share of the offset. Idle lanes come last, and repeat the last that runs."""
        lanes, code = self.lanes, self.expressions.code
        assert lanes.active is not None
        own = [each if lanes.varies(each) else affine(0) for each in _places(self.rows)]
        starts = code.copy(arrays.offset(self.rows.variable, list(map(lanes.value, own))))
        numbers = low.Iota(low.type_of(starts))
        last = low.Fold(Op.MAX, build.select(lanes.active, numbers, build.index(0)))
        only = build.select(build.apply(Op.EQ, numbers, last), starts, build.index(0))
        return build.select(lanes.active, starts, low.Fold(Op.ADD, only))

    def _groups(self, starts: low.Buffer) -> None:
        """The lanes descend, so that what idle ones write is overwritten."""
        code, loop, side, cpu = self.expressions.code, self.loop, self._side, self.expressions.cpu
        width = min(cpu.lanes(self.rows.variable.type) if cpu else side, self.lanes.count)
        group, along = code.register(low.INDEX, "group"), code.register(low.INDEX, "square")
        top, stop = build.index(self.lanes.count - width), SCALAR.value(loop.stop)
        with code.inside(functools.partial(low.For, group, top, build.index(-1), -width)):
            rows = [
                code.copy(low.Load(starts, build.apply(Op.ADD, group, n))) for n in range(width)
            ]
            with code.inside(
                functools.partial(low.For, along, SCALAR.value(loop.start), stop, side)
            ):
                first = build.apply(Op.MIN, along, build.apply(Op.SUB, stop, side))
                code.add(low.Set(low.Var(loop.variable, low.INDEX), first))
                shared = code.copy(self._shared(self.rows, 0))
                self._square(
                    [build.apply(Op.ADD, each, shared) for each in rows],
                    [
                        build.apply(Op.ADD, self._shared(self.columns, n), group)
                        for n in range(side)
                    ],
                )

    def _shared(self, access: ir.Access, ahead: int) -> low.Expr:
        """The part of an offset that all lanes share, so many iterations on."""
        later = {self.loop.variable: affine(self.loop.variable) + ahead}
        places = (
            affine(0) if self.lanes.varies(e) else e.substitute(later) for e in _places(access)
        )
        return arrays.offset(access.variable, list(map(SCALAR.value, places)))

    def _square(self, rows: Sequence[low.Expr], columns: Sequence[low.Expr]) -> None:
        code, side = self.expressions.code, self._side
        across, down = (arrays.buffer_of(each.variable) for each in (self.rows, self.columns))
        if self.inwards:
            loaded = [low.Load(across, each, side) for each in rows]
            vectors = _transposed([arrays.joined(loaded[n::side]) for n in range(side)], code)
            code.add(*map(functools.partial(low.Store, down), columns, vectors))
            return
        vectors = _transposed([low.Load(down, each, len(rows)) for each in columns], code)
        for lane in reversed(range(len(rows))):
            first = lane - lane % side
            part = low.Shuffle((vectors[lane % side],), tuple(range(first, first + side)))
            code.add(low.Store(across, rows[lane], part))


def _places(access: ir.Access) -> tuple[Affine, ...]:
    return walk.affine_subscripts(access) or ()


def _crosses(rows: ir.Access, columns: ir.Access, counter: str, lanes: Lanes) -> bool:
    """Whether the loop goes along the rows of one array, and the lanes along the other's."""
    array, across, down = rows.variable, _places(rows), _places(columns)
    if not (across and down and columns.variable.by_lane) or array.by_lane:
        return False
    along = [int(axis == array.unit_axis) for axis in range(len(across))]
    return (
        any(along)
        and array.type is not Scalar.BOOL
        and [each.slope(counter) for each in across] == along
        and any(map(lanes.varies, across))
        and not any(lanes.varies(each) and counter in each.names() for each in across)
        and not any(map(lanes.varies, down[:-1]))
    )


def _transposed(vectors: Sequence[low.Expr], code: build.Code) -> list[low.Expr]:
    """The squares that lie side by side in these vectors, by rounds of interleaving."""
    side, width = len(vectors), build.lanes_of(vectors[0])
    half = side // 2
    zips = [
        tuple(
            square + start + at // 2 + at % 2 * width
            for square in range(0, width, side)
            for at in range(side)
        )
        for start in (0, half)
    ]
    found = list(map(code.keep, vectors))
    for _ in range(half.bit_length()):
        pairs = zip(found[:half], found[half:], strict=True)
        found = [code.keep(low.Shuffle(pair, picks)) for pair in pairs for picks in zips]
    return found
