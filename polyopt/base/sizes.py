"""The sizes that a plan is made for: a coarse class of each, so that few plans serve all calls."""

from __future__ import annotations

from dataclasses import dataclass

# What a size is taken to be if nothing is known of it: its arrays outgrow the inner caches.
USUAL = 1000
# Up to this, a size is told from its neighbours, and may be made a constant.
TINY = 8


@dataclass(frozen=True)
class Sizes:
    """A typical value for some names. The code is right for any, except that `fixed` are exact.

    A `small` call does too little to repay a search for a plan.
    """

    typical: tuple[tuple[str, int], ...] = ()
    fixed: frozenset[str] = frozenset()
    small: bool = False

    def __getitem__(self, name: str) -> int:
        return next((value for each, value in self.typical if each == name), USUAL)

    @property
    def constants(self) -> dict[str, int]:
        return {name: value for name, value in self.typical if name in self.fixed}


ANY_SIZES = Sizes()


def rounded(size: int) -> int:
    """All that a plan may know of a size: a tiny one, or else the middle of its octave."""
    return max(size, -1) if size <= TINY else 3 << size.bit_length() - 2


def coarsened(size: int, octaves: int) -> int:
    """The middle of a class of this many octaves, which is an even number."""
    if size <= TINY:
        return 1 if size <= 1 else TINY // 2
    first = TINY.bit_length()
    return TINY << (size.bit_length() - first) // octaves * octaves + octaves // 2
