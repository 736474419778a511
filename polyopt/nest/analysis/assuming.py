"""What may be assumed of a call's sizes, and what follows from that inside its loops.

An assumption is tested at entry, so a poor one costs speed and never a result.
"""

from __future__ import annotations

from polyopt.base.sizes import TINY, Sizes
from polyopt.nest.affine import TRUE, Condition, all_of, any_of, at_most, equal
from polyopt.nest.analysis.control import Reach
from polyopt.nest.ir import Nest, Role
from polyopt.nest.points import Points, where

_CLASS_REACH = 4  # a size is within this factor of its typical value


def size_names(nest: Nest) -> frozenset[str]:
    extents = (name for each in nest.arguments for n in each.shape for name in n.names())
    return frozenset((*extents, *(each.name for each in nest.arguments if each.role is Role.SIZE)))


def _like(name: str, sizes: Sizes, least: int) -> Condition:
    """The class of a size. One that has none is taken to be at least `least`."""
    if (typical := dict(sizes.typical).get(name)) is None:
        return at_most(least, name)
    if name in sizes.fixed or typical <= 1:
        return equal(name, typical)
    if typical <= TINY:
        return all_of(at_most(2, name), at_most(name, TINY))
    low = max(typical // _CLASS_REACH, TINY + 1)
    return all_of(at_most(low, name), at_most(name, typical * _CLASS_REACH))


class Assumptions:
    def __init__(self, nest: Nest) -> None:
        self.sizes, self.names = nest.sizes, size_names(nest)
        self._extents = {n.name for each in nest.arguments for n in each.shape if n.name}
        self._excluded: list[Points] = []
        self._known: dict[Condition, tuple[int, Points]] = {}

    @property
    def violated(self) -> Condition:
        return any_of(*(each.condition() for each in self._excluded))

    def outcome(self, condition: Condition, reach: Reach) -> bool | None:
        """What the condition is wherever it is reached, if that is sure."""
        if not self._is_closed(condition, reach):
            return None
        if not self._within(reach, ~condition):
            return True
        return None if self._within(reach, condition) else False

    def is_usual(self, condition: Condition, reach: Reach) -> bool:
        """Whether it holds throughout for some calls like those that the nest is planned for.

        One that moves with a loop may hold merely because a size is tiny, which does not count.
        """
        if not self._is_closed(condition, reach):
            return False
        failing = self._within(reach, ~condition).without(reach.loops)
        least = 1 if condition.names().isdisjoint(reach.loops) else TINY + 1
        alike = all_of(*(_like(each, self.sizes, least) for each in sorted(failing.names())))
        reached = self._within(reach, TRUE).without(reach.loops) & alike
        return not reached <= failing if reached else bool(self.sizes.typical)

    def assume(self, condition: Condition, reach: Reach) -> bool:
        """Makes it hold wherever it is reached, unless that would turn the usual calls away."""
        if (outcome := self.outcome(condition, reach)) is not None:
            return outcome
        if not self.is_usual(condition, reach):
            return False
        self._excluded.append((where(reach.condition) & ~condition).without(reach.loops))
        return True

    def _is_closed(self, condition: Condition, reach: Reach) -> bool:
        return condition.names() | reach.condition.names() <= self.names.union(reach.loops)

    def _within(self, reach: Reach, condition: Condition) -> Points:
        """It forgets the assumptions that would cut the set into many pieces."""
        done, known = self._known.get(reach.condition) or (0, where(reach.condition))
        for each in self._excluded[done:]:
            rest = known - each
            known = rest if rest.piece_count <= max(known.piece_count, 2) else known
        self._known[reach.condition] = len(self._excluded), known
        extents = sorted(self._extents & {*condition.names(), *known.names()})
        return known & all_of(condition, *(at_most(0, each) for each in extents))
