"""The alphabet of an automaton. Code points that no test tells apart are one symbol."""

from __future__ import annotations

from array import array
from collections.abc import Sequence, Set
from typing import NamedTuple

from polyopt.base.errors import PatternError
from polyopt.frontend.regex.tree import Ranges

# No character is a surrogate, so these are free to stand for what is not a character.
EDGE = 0xD800  # what lies beyond either end of the line
STRAY = 0xDC00  # plus a byte that is not part of any character

MOST_CELLS = 10_000_000


class Test(NamedTuple):
    points: Ranges
    negated: bool


class Alphabet:
    """Test `t` holds of `s` if `least <= s <= greatest` and `members[offset + s]` is not zero.

    Those three numbers are `windows[t]`.
    """

    def __init__(self, tests: Sequence[Test]) -> None:
        pairs = {pair for test in tests for pair in test.points}
        self.bounds = array("i", sorted({0, *(a for a, _ in pairs), *(b + 1 for _, b in pairs)}))
        place = {point: index for index, point in enumerate(self.bounds)}
        _afford(sum(place[b + 1] - place[a] for test in tests for a, b in test.points))
        within: list[list[int]] = [[] for _ in self.bounds]
        for number, test in enumerate(tests):
            for first, last in test.points:
                for interval in within[place[first] : place[last + 1]]:
                    interval.append(number)

        numbers: dict[tuple[int, ...], int] = {}
        self.symbols = array("i", (numbers.setdefault(tuple(x), len(numbers)) for x in within))
        self._signatures = list(numbers)
        listed: list[set[int]] = [set() for _ in tests]
        for signature, symbol in numbers.items():
            for number in signature:
                listed[number].add(symbol)

        self.members = array("i")
        self.windows: list[tuple[int, int, int]] = []
        for test, inside in zip(tests, listed, strict=True):
            held = set(range(len(numbers))) - inside if test.negated else inside
            least, greatest = min(held, default=0), max(held, default=0)
            self.windows.append((least, greatest, len(self.members) - least))
            self.members.extend(symbol in held for symbol in range(least, greatest + 1))
            _afford(len(self.members))

    def representatives(self, tests: Set[int]) -> array[int]:
        """For each symbol, the first that gives the same answers to these tests."""
        first: dict[frozenset[int], int] = {}
        answers = (frozenset(filter(tests.__contains__, each)) for each in self._signatures)
        return array("i", (first.setdefault(each, symbol) for symbol, each in enumerate(answers)))


def _afford(cells: int) -> None:
    if cells > MOST_CELLS:
        raise PatternError("the patterns have too many different classes to locate their matches")
