"""The nests that fill a dense chart. They are the same for every grammar."""

from collections.abc import Callable
from typing import Any

import numpy as np

from polyopt.apps.parse.semirings import LOG_SUM, RESIDUES, SUM_PRODUCT, Semiring
from polyopt.apps.parse.tables import Indices, Values


def stored_in(semiring: Semiring) -> Semiring:
    """Residues are floats, small enough for a whole reduction to be exact in any order."""
    return SUM_PRODUCT if semiring == RESIDUES else semiring


def _residue(x: Any, modulus: Any) -> Any:
    """A number congruent to `x`, and smaller than the modulus in magnitude."""
    return x - np.rint(x * (1.0 / modulus)) * modulus


def _unchanged(x: Any, modulus: Any) -> Any:
    return x


def short_nest(semiring: Semiring) -> Callable[..., None]:
    plus, times = semiring.plus, semiring.times

    def fill(
        band: Values, head: Indices, left: Indices, right: Indices, weight: Values, m: int
    ) -> None:
        """`band[s, width, i]` is symbol s over so many tokens from i on."""
        for width in range(2, band.shape[1]):
            for r in range(len(head)):
                for k in range(1, width):
                    for i in range(band.shape[2] - width):
                        both = times(band[left[r], k, i], band[right[r], width - k, i + k], m)
                        term = times(both, weight[r], m)
                        band[head[r], width, i] = plus(band[head[r], width, i], term, m)

    return fill


def long_nest(semiring: Semiring, narrowest: int) -> Callable[..., None]:
    """For the spans that are too wide for the band."""
    stored, reduced = stored_in(semiring), _residue if semiring == RESIDUES else _unchanged
    plus, times, zero = stored.plus, stored.times, stored.dtype(stored.zero)
    skips_zeros = semiring == LOG_SUM

    def gathered(total: Any, weight: Any, value: Any, m: Any) -> Any:
        term = times(weight, reduced(value, m), m)
        if skips_zeros and (total == zero or term == zero):
            return max(total, term)
        return reduced(plus(total, term, m), m)

    def fill(
        t: Values,
        n: int,
        m: float,
        left: Indices,
        right: Indices,
        first_use: Indices,
        use_head: Indices,
        use_weight: Values,
        first_wrap: Values,
        wrap: Indices,
        wrap_weight: Values,
        band: Values,
    ) -> None:
        """`t[s, i, j]` is long symbol s over tokens i up to j.

        Each pair of long children is one product, which the rules from `first_use[p]` on share.
        A *wrap* is a head, a long child that starts `a` tokens in, and a short symbol over the last
        `b`. They are listed by where they can start, with the first `a` tokens in their weight.
        """
        for width in range(narrowest, n + 1):
            for i in range(n - width + 1):
                j = i + width
                for a in range(first_wrap.shape[1]):
                    for b in range(first_wrap.shape[2] - 1):
                        for e in range(first_wrap[i, a, b], first_wrap[i, a, b + 1]):
                            inside = times(
                                t[wrap[e, 1], i + a, j - b], band[wrap[e, 2], b, j - b], m
                            )
                            t[wrap[e, 0], i, j] = gathered(
                                t[wrap[e, 0], i, j], wrap_weight[e], inside, m
                            )
                for p in range(len(left)):
                    pair = zero
                    for k in range(i + 1, j):
                        pair = plus(pair, times(t[left[p], i, k], t[right[p], k, j], m), m)
                    for r in range(first_use[p], first_use[p + 1]):
                        t[use_head[r], i, j] = gathered(
                            t[use_head[r], i, j], use_weight[r], pair, m
                        )

    return fill
