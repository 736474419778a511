"""The streams that say what is at each position: classes, line breaks and character boundaries."""

from __future__ import annotations

from collections.abc import Sequence

from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.algebra import when
from polyopt.dataflow.bits.classes import byte_class
from polyopt.dataflow.bits.ir import Algebra, Bits
from polyopt.frontend.regex import ranges, utf8
from polyopt.frontend.regex.terms import Term
from polyopt.frontend.regex.tree import Byte, Chars, Ranges
from polyopt.frontend.regex.utf8 import FIRST_WIDE, Edges

_LARGE = 48  # a class with more edges gets its own kernel, which other patterns find in the cache


class Alphabet:
    """`marks` has the first byte of each match of those of the terms that are one character.

    `tails` is the other bytes of all well-formed characters.
    """

    marks: dict[Term, Bits]
    tails: Bits
    _starts: Bits

    def __init__(
        self,
        assembly: Assembly,
        basis: Sequence[Bits],
        terms: Sequence[Term],
        terminators: bytes,
        decoded: bool = True,
    ) -> None:
        """The text is `decoded` as UTF-8, or else each byte is a character."""
        self._assembly = assembly
        self._basis = basis
        self.breaks = byte_class(basis, terminators)
        classes = {t: t.node.ranges for t in terms if isinstance(t.node, Chars)}
        if not decoded:
            self.marks = {term: self._bytes_in(members) for term, members in classes.items()}
            self.tails = assembly.algebra.zeros
            return
        edges = {term: utf8.edges_of(members) for term, members in classes.items()}
        wide = self._wide_classes(sorted(set(edges.values()), key=lambda e: (len(e), e)))
        self.marks = {}
        for term in terms:
            match term.node:
                case Chars(members):
                    found = self._bytes_in(ranges.intersection(members, ranges.ASCII))
                    self.marks[term] = found | wide[edges[term]]
                case Byte(value):
                    self.marks[term] = byte_class(basis, [value]) & ~(self._starts | self.tails)

    def publish(self, with_tails: bool) -> None:
        """Moves the work to a kernel of its own, so that others share it and can look ahead."""
        tails = [self.tails] * with_tails
        found = self._assembly.publish("classes", [*self.marks.values(), self.breaks, *tails])
        self.breaks, self.tails = (*found[len(self.marks) :], self.tails)[:2]
        self.marks = dict(zip(self.marks, found, strict=False))

    def _bytes_in(self, members: Ranges) -> Bits:
        values = (value for first, last in members for value in range(first, last + 1))
        return byte_class(self._basis, values)

    def _wide_classes(self, wanted: Sequence[Edges]) -> dict[Edges, Bits]:
        """Each set is a sum modulo 2 of up to three: everything, a large set and a small one."""
        algebra, basis = self._assembly.algebra, self._basis
        large: dict[frozenset[int], Bits] = {frozenset(): algebra.zeros}
        sums: dict[Edges, tuple[bool, Bits, Edges]] = {}
        for edges in wanted:
            inner = frozenset(edges) - {FIRST_WIDE}
            nearest = min(large, key=lambda known: len(known ^ inner))
            if len(nearest ^ inner) > _LARGE:
                nearest = inner
                large[inner] = self._large_class(tuple(sorted(inner)))
            sums[edges] = FIRST_WIDE in edges, large[nearest], tuple(sorted(nearest ^ inner))
        small = list(dict.fromkeys(rest for _, _, rest in sums.values()))

        def decode(high: Bits) -> list[Bits]:
            *starts, tails = utf8.well_formed(high, basis)
            found = [utf8.wide_class(starts, basis, edges) for edges in small]
            return [algebra.union(starts), tails, *found]

        self._starts, self.tails, *decoded = when(basis[7], decode)
        smalls = dict(zip(small, decoded, strict=True))
        return {
            edges: self._starts & (~big if inverted else big) ^ smalls[rest]
            for edges, (inverted, big, rest) in sums.items()
        }

    def _large_class(self, edges: Edges) -> Bits:
        """Right wherever a well-formed character starts."""
        basis = self._basis
        if all(isinstance(each.node, ir.Read) for each in basis):
            # In a table of its own, its code does not depend on what else has been made.
            algebra = Algebra()
            basis = [algebra.make(each.node) for each in basis]
        found = utf8.wide_class(utf8.leads(basis[7], basis), basis, edges)
        (stream,) = self._assembly.program("unicode", unicode=[found])
        return self._assembly.read(stream)[0]
