"""Skips the costly start of a pattern, unless a rare part of it may follow on the same line."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits.algebra import advance, lookahead, when
from polyopt.dataflow.bits.ir import Bits
from polyopt.frontend.regex import guards
from polyopt.frontend.regex.terms import Term, parts_of

WINDOW = 1024  # bytes, a power of two
OVERHEAD = 12  # steps
_MOST_PARTS = 10
_FURTHEST_PART = 100
_BLOCKS_WOKEN = 3  # by one rare mark
_ROUNDS = 8  # a guess at those of a loop in each block


def rare_part(term: Term) -> Sequence[Term]:
    """Parts in a row that it pays to look for first. There may be none."""
    parts = parts_of(term)
    whole, _ = _estimate(parts)
    best, least = parts[:0], 0.7 * whole
    for start in range(min(len(parts), _FURTHEST_PART) if least > OVERHEAD else 0):
        for stop in range(start + 1, min(start + _MOST_PARTS, len(parts)) + 1):
            cost, density = _estimate(parts[start:stop])
            total = OVERHEAD + cost + whole * guards.blocks_with(density * _BLOCKS_WOKEN)
            if total < least:
                best, least = parts[start:stop], total
    return best


def near(assembly: Assembly, rare: Bits, breaks: Bits) -> Bits:
    """All positions with a rare mark in the window from there on, or with no line break in it."""
    (recent,) = when(rare, lambda marks: [_spread(marks)])
    # It is the negation that is published, as a stream is zero past its end.
    (idle,) = assembly.publish("sieve", [_spread(breaks) & ~recent])
    return ~lookahead(idle, WINDOW - 1)


def _spread(marks: Bits) -> Bits:
    for power in range(WINDOW.bit_length() - 1):
        marks |= advance(marks, 1 << power)
    return marks


def _estimate(parts: Sequence[Term]) -> tuple[float, float]:
    """The steps per block, with guards as good as can be, and the marks per position after them."""
    cost, density = 0.0, 1.0
    for part in parts:
        cost += guards.blocks_with(density) * part.facts.cost * (_ROUNDS if part.facts.loops else 1)
        density = guards.density_after(density, part)
    return cost, density
