"""What is known of the sizes and loop counters at a point, and what follows from it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from polyopt.base.errors import Span, SpecError
from polyopt.base.scalars import Scalar
from polyopt.frontend import limits
from polyopt.frontend.c.interface import Wrap
from polyopt.nest.affine import FALSE, TRUE, Affine, Condition, all_of, at_most
from polyopt.nest.analysis.control import Reach
from polyopt.nest.ir import SIZE_LIMIT
from polyopt.nest.points import BudgetError, budget, where

_STEPS = 300_000  # of isl, for one question


@dataclass
class Facts:
    sizes: Condition = TRUE  # their types' ranges, and that nothing in `wraps` holds
    reach: Reach = Reach()  # noqa: RUF009 (it is frozen)
    wraps: tuple[Wrap, ...] = ()
    # While a loop's bounds are worked out: what they take for granted, where, and what else holds.
    doubts: list[tuple[Reach, Condition, str]] | None = None

    def declare(self, size: Affine, scalar: Scalar) -> None:
        low, high = max(scalar.lowest, -SIZE_LIMIT), min(scalar.highest, SIZE_LIMIT)
        self.sizes = all_of(self.sizes, at_most(int(low), size), at_most(size, int(high)))

    @contextmanager
    def assuming(self, condition: Condition, *counters: str) -> Iterator[None]:
        outer = self.reach
        self.reach = Reach((*outer.loops, *counters), all_of(outer.condition, condition))
        yield
        self.reach = outer

    def proves(self, condition: Condition) -> bool:
        return condition == TRUE or not self.allows(all_of(self.reach.condition, ~condition))

    def allows(self, condition: Condition, unsure: bool = True) -> bool:
        if condition == FALSE:
            return False
        try:
            with budget(_STEPS):
                return bool(where(self.sizes) & condition)
        except BudgetError:
            return unsure

    def sizes_where(self, reach: Reach, condition: Condition) -> Condition | None:
        """The sizes at which some iteration meets the condition, if isl finds them in time."""
        try:
            with budget(_STEPS):
                points = (where(reach.condition) & condition).without(reach.loops)
                return points.condition(where(self.sizes))
        except BudgetError:
            return None

    def doubt(self, condition: Condition, problem: str) -> None:
        assert self.doubts is not None
        self.doubts.append((self.reach, condition, problem))

    def require(self, reach: Reach, condition: Condition, problem: str, span: Span) -> None:
        """Takes the condition for a fact, and has the calls refused at which it is not."""
        violated = self.sizes_where(reach, ~condition)
        if violated == FALSE:
            return
        if violated is None:
            hint = "Use int or long for the counters and sizes, and < or > in the condition."
            raise SpecError(f"it is too hard to tell whether {problem}", span, hint)
        self.wraps += (Wrap(violated, problem, span),)
        if violated != TRUE and limits.is_manageable(violated):
            self.sizes = all_of(self.sizes, ~violated)


def in_range(value: Affine, scalar: Scalar) -> Condition:
    """Affine values never come near the ends of 64 bits."""
    if scalar.size == 8:
        return TRUE if scalar.is_signed else at_most(0, value)
    return all_of(at_most(int(scalar.lowest), value), at_most(value, int(scalar.highest)))
