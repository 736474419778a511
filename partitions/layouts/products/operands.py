"""The operands of a hoisted update: the parts worth keeping for reuse along some axis."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from polyopt.base.scalars import Scalar
from polyopt.nest import walk
from polyopt.nest.affine import TRUE
from polyopt.nest.analysis.control import Reach, has_affine_part, reached_operands
from polyopt.nest.analysis.work import is_costly
from polyopt.nest.ir import Access, Cast, Const, Expr, Index, type_of
from polyopt.nest.points import NOTHING, Points
from polyopt.partitions.plan.tiling import (
    InnerAxis,
    NotBlockable,
    Operand,
    Point,
    X,
    Y,
    Z,
    names_of,
)

AXES = frozenset((X, Y, Z))


@dataclass
class Splitter:
    """Gathers them from each expression that it is given to split."""

    updates: Points
    producers: Mapping[Expr, Point]
    inner: tuple[InnerAxis, ...]
    operands: dict[Expr, Operand] = field(default_factory=dict)
    evaluated: set[Expr] = field(default_factory=set)  # the parts that each update computes
    must_mask: bool = False

    def split(self, expr: Expr, reach: Reach) -> None:
        axes = walk.names(expr) & AXES
        reads = [access for access in walk.accesses(expr) if access.subscripts]
        if axes <= {Z} or isinstance(expr, Const):
            # One value serves all lanes. Some lane needs it, unless a condition says otherwise.
            conditional = not reach.certain or reach.condition != TRUE
            self.must_mask |= conditional and (
                walk.can_fault(expr) or bool(reads and reach.condition != TRUE)
            )
        elif self.is_operand(expr, axes, reach):
            inner = self.inner_axes(expr)
            others = (*(AXES - axes), *names_of(e for e in self.inner if e not in inner))
            needed = (self.updates & reach.condition).without(others)
            producer = next(iter(self.producers_of(expr)), None)
            known = self.operands.get(expr, Operand(expr, axes, NOTHING, producer, inner))
            self.operands[expr] = replace(known, needed=known.needed | needed)
        else:
            self.evaluated.add(expr)
            self.must_mask |= isinstance(expr, Access) or walk.faults_here(expr)
            if self.inner and isinstance(expr, Access) and axes == AXES:
                raise NotBlockable("it reads an element that no two points share")
            if expr in self.producers:
                raise NotBlockable("it reads a computed element that no two updates share")
            for operand, within in reached_operands(expr, reach):
                if isinstance(expr, Access) and isinstance(operand, Index):
                    self.evaluated.add(operand)  # the subscript stays affine
                else:
                    self.split(operand, within)

    def is_operand(self, expr: Expr, axes: frozenset[str], reach: Reach) -> bool:
        if axes == AXES or (walk.can_fault(expr) and not reach.certain):
            return False
        if isinstance(expr, Access):
            return True
        if type_of(expr) is Scalar.BOOL and has_affine_part(expr):
            return False  # in a channel, it would no longer be seen to guard a subscript
        widest = max(
            (len(self.inner_axes(each)) for each in walk.accesses(expr) if walk.names(each) & AXES),
            default=0,
        )
        if len(self.inner_axes(expr)) > widest:
            return False  # its channel would be many times the size of the table
        converts = isinstance(expr, Cast) and type_of(expr.value) is Scalar.BOOL
        worth_keeping = is_costly(expr) or (converts and isinstance(walk.operands(expr)[0], Access))
        if producers := self.producers_of(expr):
            computed = (each for each in walk.subexpressions(expr) if not isinstance(each, Access))
            is_safe = not any(map(walk.faults_here, computed))
            return worth_keeping and len(producers) == 1 and Z in axes and is_safe
        # If one of its parts needs a channel anyway, the whole may as well be in it.
        has_channel = sum(walk.names(each) & AXES == axes for each in walk.accesses(expr)) == 1
        widens = any(type_of(each).size < type_of(expr).size for each in walk.accesses(expr))
        return (
            worth_keeping or Z not in axes or walk.can_fault(expr) or (has_channel and not widens)
        )

    def inner_axes(self, expr: Expr) -> tuple[InnerAxis, ...]:
        """In the order in which it names them, so that operands that are alike agree."""
        parts = (walk.names(each) for each in walk.subexpressions(expr) if not walk.operands(each))
        return tuple(dict.fromkeys(a for names in parts for a in self.inner if a.name in names))

    def producers_of(self, expr: Expr) -> set[Point]:
        return {self.producers[each] for each in walk.accesses(expr) if each in self.producers}
