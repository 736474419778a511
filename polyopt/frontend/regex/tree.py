"""Regular expressions as trees. Flags, case folding and word boundaries are already spelt out.

An expression matches within one line: nothing in it matches the line's terminator, whatever its
ranges say. Equal subtrees compare equal.
"""

from __future__ import annotations

from dataclasses import dataclass

# Sorted, disjoint, non-adjacent and inclusive ranges of code points, without surrogates.
Ranges = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Chars:
    """One well-formed UTF-8 character. Stray bytes of the text belong to no class.

    In a search of bytes it is one byte, and the ranges above 255 mean nothing.
    """

    ranges: Ranges

    def __hash__(self) -> int:
        """A class such as `\\w` has hundreds of ranges, and is hashed with every tree above it."""
        return hash((len(self.ranges), self.ranges[:8], self.ranges[-1:]))


@dataclass(frozen=True)
class Byte:
    """A byte of the pattern that is not UTF-8. It matches the same stray byte of the text."""

    value: int


@dataclass(frozen=True)
class Chain:
    """One part after another. With none, it matches the empty string."""

    parts: tuple[Regex, ...]


@dataclass(frozen=True)
class Choice:
    """With no options, it never matches."""

    options: tuple[Regex, ...]


@dataclass(frozen=True)
class Repeat:
    body: Regex
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Anchor:
    """The start or the end of a line."""

    end: bool


@dataclass(frozen=True)
class Look:
    """Whether `body` matches up to here, or from here on.

    Looking ahead, each option of the body has one length in characters.
    """

    body: Regex
    ahead: bool
    negated: bool


Regex = Chars | Byte | Chain | Choice | Repeat | Anchor | Look
