"""Arrays as flat buffers: their parameters, their strides, and loads and stores across lanes."""

from __future__ import annotations

from dataclasses import dataclass

from polyopt.base.operators import Op
from polyopt.base.scalars import Scalar
from polyopt.codegen import low
from polyopt.codegen.low import build
from polyopt.codegen.lower.lanes import SCALAR
from polyopt.nest.ir import Role, Variable, extent_name

_IMPOSSIBLE_COUNT = 1 << 59


def buffer_of(array: Variable) -> low.Buffer:
    return low.Buffer(array.name, array.type)


def argument_parameters(array: Variable) -> list[low.Buffer | low.Var]:
    axes = range(len(array.shape))
    extents = [low.Var(extent_name(array.name, axis), low.INDEX) for axis in axes]
    return [buffer_of(array), *extents, *(stride_parameter(array, axis) for axis in axes)]


def stride_parameter(array: Variable, axis: int) -> low.Var:
    return low.Var(f"{array.name}.strides[{axis}]", low.INDEX)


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
    rough = build.combine(Op.MUL, (build.cast(extent, Scalar.F64) for extent in extents))
    fits = build.apply(Op.LT, rough, _IMPOSSIBLE_COUNT)
    return build.select(fits, build.combine(Op.MUL, extents), build.index(_IMPOSSIBLE_COUNT))


@dataclass(frozen=True)
class Address:
    """Where lanes find their elements: from `index` on, upwards or downwards, or one by one."""

    buffer: low.Buffer
    index: low.Expr
    lanes: int
    descending: bool = False

    def load(self, mask: low.Expr | None) -> low.Expr:
        if self.lanes == 1:
            return low.Load(self.buffer, self.index)
        return self._ordered(
            low.Load(self.buffer, self._start, self.lanes, mask and self._ordered(mask))
        )

    def store(self, value: low.Expr, mask: low.Expr | None) -> low.Store:
        value = self._ordered(build.widen(value, self.lanes))
        return low.Store(self.buffer, self._start, value, mask and self._ordered(mask))

    @property
    def _start(self) -> low.Expr:
        return build.apply(Op.SUB, self.index, self.lanes - 1) if self.descending else self.index

    def _ordered(self, value: low.Expr) -> low.Expr:
        return (
            low.Shuffle((value,), tuple(reversed(range(self.lanes)))) if self.descending else value
        )
