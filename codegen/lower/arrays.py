"""Arrays as flat buffers: their parameters, their strides, and loads and stores across lanes."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.nest.ir import Role, Variable, extent_name, stride_name

_IMPOSSIBLE_COUNT = 1 << 59
_LEAST_BYTES = 256


def buffer_of(array: Variable) -> low.Buffer:
    return low.Buffer(array.name, array.type)


def argument_parameters(array: Variable) -> list[low.Buffer | low.Var]:
    axes = range(len(array.shape))
    extents = [low.Var(extent_name(array.name, axis), low.INDEX) for axis in axes]
    return [buffer_of(array), *extents, *(stride_parameter(array, axis) for axis in axes)]


def stride_parameter(array: Variable, axis: int) -> low.Var:
    return low.Var(stride_name(array.name, axis), low.INDEX)


def is_adjacent(array: Variable, axis: int) -> bool:
    return axis == array.unit_axis


def offset(array: Variable, subscripts: list[low.Expr]) -> low.Expr:
    axes = range(len(subscripts))
    terms = [(_stride(array, axis), *_split(subscripts[axis])) for axis in axes]
    # Neighbouring elements then share the part that varies, and the rest is computed once.
    varying = [
        value if stride is None else build.apply(Op.MUL, value, stride)
        for stride, value, _ in terms
    ]
    fixed = [
        build.index(shift) if stride is None else build.apply(Op.MUL, stride, shift)
        for stride, _, shift in terms
        if shift
    ]
    return build.combine(Op.ADD, [*varying, *([build.combine(Op.ADD, fixed)] if fixed else [])])


def _stride(array: Variable, axis: int) -> low.Expr | None:
    if is_adjacent(array, axis):
        return None
    if (known := array.stride(axis)) is not None:
        return build.index(known)
    if array.role is Role.ARGUMENT:
        return stride_parameter(array, axis)
    return build.combine(Op.MUL, map(SCALAR.value, array.shape[axis + 1 :]))


def _split(value: low.Expr) -> tuple[low.Expr, int]:
    match value:
        case low.Apply(Op.ADD, (rest, low.Const(shift))):
            return rest, int(shift)
    return value, 0


def element_count(array: Variable) -> low.Expr:
    """Negative extents count as empty, and a product that overflows as too much to allocate."""
    if all(extent.is_constant for extent in array.shape):
        count = 1
        for extent in array.shape:
            count *= max(extent.constant, 0)
        return build.index(min(count, _IMPOSSIBLE_COUNT))
    extents = [build.apply(Op.MAX, SCALAR.value(extent), 0) for extent in array.shape]
    if array.resized and len(extents) == 1:
        return extents[0]
    rough = build.combine(Op.MUL, (build.cast(extent, Scalar.F64) for extent in extents))
    fits = build.apply(Op.LT, rough, _IMPOSSIBLE_COUNT)
    return build.select(fits, build.combine(Op.MUL, extents), build.index(_IMPOSSIBLE_COUNT))


def resize(array: Variable, extents: Sequence[low.Expr], keeps: bool, code: build.Code) -> None:
    """Memory is reused while it is large enough. It at least doubles when it is not."""
    room = low.Var(f"{array.name}%room", low.INDEX)
    for axis, extent in enumerate([code.copy(each) for each in extents]):
        code.add(low.Set(low.Var(extent_name(array.name, axis), low.INDEX), extent))
    count = code.keep(element_count(array))
    with code.inside(functools.partial(low.If, build.apply(Op.GT, count, room), seldom=True)):
        least = build.apply(Op.MAX, build.apply(Op.MUL, room, 2), _LEAST_BYTES // array.type.size)
        wanted = code.copy(build.apply(Op.MAX, count, least))
        code.add(low.Reallocate(buffer_of(array), wanted, room if keeps else build.index(0)))
        code.add(low.Set(room, wanted))


def joined(parts: Sequence[low.Expr]) -> low.Expr:
    """Equal vectors end to end. Their number is a power of two."""
    if len(parts) == 1:
        return parts[0]
    first, second = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
    return low.Shuffle((first, second), tuple(range(2 * build.lanes_of(first))))


def _terms(value: low.Expr) -> Iterator[low.Expr]:
    if isinstance(value, low.Apply) and value.op is Op.ADD:
        yield from (term for each in value.operands for term in _terms(each))
    else:
        yield value


@dataclass(frozen=True)
class Address:
    """Where lanes find their elements: from `index` on, a `step` apart, or else one by one."""

    buffer: low.Buffer
    index: low.Expr
    lanes: int
    step: int = 1

    def load(self, mask: low.Expr | None) -> low.Expr:
        if self.lanes == 1:
            return low.Load(self.buffer, self.index)
        if self.step == 1:
            return low.Load(self.buffer, self.index, self.lanes, mask)
        value: low.Expr = low.Const(
            self.buffer.scalar.number(0), low.Type(self.buffer.scalar, self.lanes)
        )
        for start, places in self._pieces():
            piece = low.Load(self.buffer, start, self.lanes, mask and self._spread(mask, places))
            picks = (
                self.lanes + places[lane] if lane in places else lane for lane in range(self.lanes)
            )
            value = low.Shuffle((value, piece), tuple(picks))
        return value

    def gather(self, running: low.Expr, code: build.Code) -> low.Expr:
        """Idle lanes read some other's element. Each lane's own part of an index is taken apart
        from what they share, so that it can leave a loop in which only that changes.
        """
        terms = list(_terms(self.index))
        shared = [each.value for each in terms if isinstance(each, low.Broadcast)]
        own = [each for each in terms if not isinstance(each, low.Broadcast)]
        if not (shared and own):
            return low.Load(
                self.buffer, build.select(running, self.index, build.index(0)), self.lanes
            )
        base, offsets = (code.keep(build.combine(Op.ADD, each)) for each in (shared, own))
        some = low.Fold(Op.MAX, build.select(running, offsets, build.like(base, Scalar.I64.lowest)))
        offsets = code.copy(build.select(running, offsets, some))
        places = (
            build.apply(Op.ADD, base, low.Shuffle((offsets,), (n,))) for n in range(self.lanes)
        )
        twice = [low.Broadcast(low.Load(self.buffer, each), 2) for each in places]
        return joined(
            [low.Shuffle(two, (0, 2)) for two in zip(twice[::2], twice[1::2], strict=True)]
        )

    def stores(self, value: low.Expr, mask: low.Expr | None) -> list[low.Store]:
        value = build.widen(value, self.lanes)
        if self.step == 1:
            return [low.Store(self.buffer, self.index, value, mask)]
        if self.step != -1 and mask is None:
            mask = low.Const(True, low.Type(Scalar.BOOL, self.lanes))
        return [
            low.Store(
                self.buffer, start, self._spread(value, places), mask and self._spread(mask, places)
            )
            for start, places in self._pieces()
        ]

    def _pieces(self) -> Iterator[tuple[low.Expr, dict[int, int]]]:
        """Vectors that lie between the outermost lanes, each with the places of its lanes."""
        offsets = [lane * self.step for lane in range(self.lanes)]
        least, beyond = min(offsets), max(offsets) + 1
        for first in range(least, beyond, self.lanes):
            start = min(first, beyond - self.lanes)
            own = {
                lane: at - start for lane, at in enumerate(offsets) if 0 <= at - first < self.lanes
            }
            if own:
                yield build.apply(Op.ADD, self.index, start), own

    def _spread(self, value: low.Expr, places: dict[int, int]) -> low.Expr:
        """Each lane at its place, with zeros between."""
        lanes = {place: lane for lane, place in places.items()}
        picks = tuple(lanes.get(place, self.lanes) for place in range(self.lanes))
        return low.Shuffle((value, build.like(value, 0)), picks)
