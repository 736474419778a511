"""The positions at which anchors and look-around hold. They do not depend on any marks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from polyopt.base.errors import InternalError, PatternError
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.algebra import advance, lookahead
from polyopt.dataflow.bits.ir import Bits
from polyopt.frontend.regex.alphabet import Alphabet
from polyopt.frontend.regex.terms import Around, Either, Loop, Series, Term
from polyopt.frontend.regex.tree import Anchor, Byte, Chars
from polyopt.frontend.regex.utf8 import length_of

MOST_LOOKAHEAD_KERNELS = 200
LONGEST_LOOKAHEAD = 4096  # characters
_MOST_COPIED = 100  # operations; more logic than this is published, not repeated for each distance


class Assertions:
    def __init__(
        self, assembly: Assembly, alphabet: Alphabet, ends: Callable[[Term], Bits]
    ) -> None:
        """`ends` gives the positions just after a term's matches."""
        self._assembly = assembly
        self._alphabet = alphabet
        self._ends = ends
        self._known: dict[Term, Bits] = {}
        self._published: dict[Bits, Bits] = {}

    def holds(self, term: Term) -> Bits:
        """Where a term of length zero matches. Inside a character, the answer means nothing."""
        if term not in self._known:
            self._known[term] = self._holds(term)
        return self._known[term]

    def publish(self, terms: Sequence[Term]) -> None:
        """Works these out in one kernel, for all later ones."""
        found = self._assembly.publish("assertions", [self.holds(each) for each in terms])
        self._known.update(zip(terms, found, strict=True))

    def _holds(self, term: Term) -> Bits:
        algebra, breaks = self._assembly.algebra, self._alphabet.breaks
        match term.node:
            case Anchor(end):
                return breaks if end else ~advance(~breaks)
            case Series(parts):
                return algebra.intersection(map(self.holds, parts))
            case Either(options):
                return algebra.union(map(self.holds, options))
            case Around(body, ahead, negated):
                found = self._before(body, algebra.ones) if ahead else self._ends(body)
                return ~found if negated else found
        raise InternalError("a term that consumes text was taken for an assertion")

    def _before(self, term: Term, ends: Bits) -> Bits:
        """The positions from which the term matches up to one of `ends`."""
        algebra, width = self._assembly.algebra, term.facts.width
        match term.node:
            case _ if term.facts.length == 0:
                return ends & self.holds(term)
            case Chars() | Byte() if width or ends is algebra.ones:
                return self._alphabet.marks[term] & self._peek(ends, width or 0)
            case Chars(ranges):
                # The first position that is no tail is the next character.
                longest = length_of(ranges[-1][1])
                found = self._peek(ends, longest)
                for length in range(longest - 1, 0, -1):
                    tail = self._peek(self._alphabet.tails, length)
                    found = tail & found | ~tail & self._peek(ends, length)
                return self._alphabet.marks[term] & found
            case Series(parts):
                for part in reversed(parts):
                    ends = self._before(part, ends)
                return ends
            case Either(options):
                return algebra.union(self._before(each, ends) for each in options)
            case Loop(body, least, int(most)) if most * body.facts.cost <= LONGEST_LOOKAHEAD:
                for _ in range(most - least):
                    ends |= self._before(body, ends)
                for _ in range(least):
                    ends = self._before(body, ends)
                return ends
        raise _too_far()

    def _peek(self, stream: Bits, distance: int) -> Bits:
        if stream not in self._published:
            logic = [each.node for each in ir.reachable([stream])]
            plain = all(isinstance(n, ir.Constant | ir.Read | ir.Not | ir.Logic) for n in logic)
            if plain and len(logic) <= _MOST_COPIED:
                return lookahead(stream, distance)
            if len(self._published) == MOST_LOOKAHEAD_KERNELS:
                raise _too_far()
            (self._published[stream],) = self._assembly.publish("lookahead", [stream])
        return lookahead(self._published[stream], distance)


def _too_far() -> PatternError:
    return PatternError(
        "the patterns look too far ahead",
        hint="The limit is about 4,000 ASCII characters, or 600 of classes such as `.` and `\\w`.",
    )
