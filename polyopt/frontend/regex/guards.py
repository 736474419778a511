"""Guesses at where it pays to skip the rest of a pattern in blocks without marks.

A wrong guess costs time, and never changes a result.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Literal

from polyopt.frontend.regex.ranges import contains
from polyopt.frontend.regex.terms import Term, openers, shares
from polyopt.frontend.regex.tree import Chars
from polyopt.frontend.regex.utf8 import FIRST_WIDE

BLOCK = 512
_CORRELATION = 0.75  # what follows part of a pattern is likelier than chance to be the next part

# In steps.
_GUARD = 2
_MISPREDICTION = 20
_WORTH_A_SCRIPT_GUARD = 30
LONGEST_STRETCH = 150


def density_after(density: float, term: Term, count: int = 1) -> float:
    """The marks per position after so many matches of the term, from those before."""
    odds = term.facts.odds if count == 1 else min(term.facts.odds, 1)
    return min(density * math.pow(odds, count * (_CORRELATION if density < 1 else 1)), 1)


def blocks_with(density: float) -> float:
    return -math.expm1(-BLOCK * density)


def worth_guarding(density: float, part: Term, rest: int, share: float) -> bool:
    """Whether to guard the `rest` of the steps now, rather than after `part` or never.

    `share` is of the blocks that get this far.
    """

    def guarded(steps: int, density: float) -> float:
        taken = min(blocks_with(density) / max(share, 1e-9), 1)
        return min(steps, _GUARD + taken * steps + min(taken, 1 - taken) * _MISPREDICTION)

    now, cost = guarded(rest, density), part.facts.cost
    # Even in a body that seldom runs, a long pattern is guarded again, in case the guess is wrong.
    if (rest - now) * max(share, 0.05) < _GUARD:
        return False
    return now <= cost + guarded(rest - cost, min(density_after(density, part), density))


def stretches(parts: Sequence[Term]) -> list[list[Term]]:
    """Runs of parts, each for a guard of its own: LLVM is quadratic on code without a branch."""
    found: list[list[Term]] = []
    cost = LONGEST_STRETCH
    for part in parts:
        if cost >= LONGEST_STRETCH:
            found.append([])
            cost = 0
        found[-1].append(part)
        cost += part.facts.cost
    return found


def by_script(options: Iterable[Term]) -> tuple[list[Term], list[list[Term]]]:
    """Most options, and then sets that cannot start in whole blocks of some common kind of text."""
    kinds: dict[str | None, list[Term]] = {}
    for option in options:
        kinds.setdefault(_script(option), []).append(option)
    others, sets = kinds.pop(None, []), []
    for members in kinds.values():
        if sum(each.facts.cost for each in members) < _WORTH_A_SCRIPT_GUARD:
            others += members
        else:
            sets.append(members)
    return others, sets


def _script(term: Term) -> Literal["ascii", "wide"] | None:
    first = [each.node.ranges for each in openers(term) if isinstance(each.node, Chars)]
    if not term.facts.consumes or not first:
        return None
    if all(each[0][0] >= FIRST_WIDE for each in first):
        return "wide"
    # Text in any script has spaces, digits and punctuation.
    shared = any(contains(each, code) for each in first for code in b" ,-.0!?")
    return None if shared or any(shares(each)[1] > 0.05 for each in first) else "ascii"
