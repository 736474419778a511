"""Finds short affine tests on the loop variables that say which source serves each operation."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from polyopt.base.locks import cached_property
from polyopt.nest.affine import TRUE, Affine, Condition, affine, all_of, at_most, total
from polyopt.partitions.hardware.instances import Flags, Instances

_MOST_RULES = 12
_MOST_TERMS = 3


def decide(instances: Instances, serves: Sequence[Flags]) -> list[tuple[Condition, int]] | None:
    """Rules of which the first that holds names a source that serves. None if they would be many.

    Some source must serve each operation.
    """
    left, rules = np.ones(instances.count, np.bool), list[tuple[Condition, int]]()
    separator = _Separator(instances)
    while len(rules) < _MOST_RULES:
        usual = max(range(len(serves)), key=lambda at: np.count_nonzero(serves[at] & left))
        if not (others := left & ~serves[usual]).any():
            return [*rules, (TRUE, usual)]
        tests = {
            at: separator.test(others & own, left & ~own)
            for at, own in enumerate(serves)
            if (others & own).any()
        }
        taken = {at: instances.where(test) & left for at, test in tests.items()}
        best = max(tests, key=lambda at: _merit(taken[at] & others, others & serves[at], tests[at]))
        rules.append((tests[best], best))
        left &= ~taken[best]
    return None


def _merit(taken: Flags, wanted: Flags, test: Condition) -> tuple[bool, int, int]:
    count = int(np.count_nonzero(taken))
    return count == np.count_nonzero(wanted), -len(getattr(test, "parts", ())), count


class _Separator:
    def __init__(self, instances: Instances) -> None:
        self._instances = instances

    @cached_property
    def _functions(self) -> list[Affine]:
        """Small combinations of the loop variables, the simplest first, and some parities."""
        names, found = list(self._instances.loops), []
        for count in range(1, _MOST_TERMS + 1):
            factors = (1, -1, 2, -2) if len(names) <= _MOST_TERMS else (1, -1)
            for chosen in itertools.combinations(names, count):
                rows = (r for r in itertools.product(factors, repeat=count) if math.gcd(*r) == 1)
                found += [
                    total(affine(n) * c for n, c in zip(chosen, r, strict=True)) for r in rows
                ]
        found.sort(key=lambda each: sum(abs(factor) for _, factor in each.terms))
        sums = [*map(affine, names), *(affine(a) + b for a, b in itertools.combinations(names, 2))]
        return [*found, *(each % 2 * sign for each in sums for sign in (1, -1))]

    def test(self, wanted: Flags, barred: Flags) -> Condition:
        """Holds for none that are barred, and for all that are wanted, or failing that, some."""
        inside, outside = np.flatnonzero(wanted), self._instances.only(np.flatnonzero(barred))
        while (test := self._hull(self._instances.only(inside), outside)) is None:
            inside = inside[: len(inside) // 2]
        return test

    def _hull(self, inside: Instances, outside: Instances) -> Condition | None:
        """A few sides of the hull of the first that shut out the second."""
        sides = [at_most(int(inside.values(each).min()), each) for each in self._functions]
        chosen = []
        while outside.count:
            side = min(sides, key=lambda each: np.count_nonzero(outside.where(each)))
            if len(still := np.flatnonzero(outside.where(side))) == outside.count:
                return None
            chosen.append(side)
            outside = outside.only(still)
        return all_of(*chosen)
