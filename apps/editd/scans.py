"""The bit programs: classes of bases, and Lin's equation 6.2 for pieces of patterns.

Each class is a stream of its own, so any class can be any input of a scan. With an
input for each row, the pattern is data.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from polyopt.apps.editd import band
from polyopt.apps.editd.letters import ANY_BASE, ANYTHING, BASE_MASKS, LETTERS, TEXT_MASKS
from polyopt.base.scalars import Scalar
from polyopt.dataflow.assembly import Assembly
from polyopt.dataflow.bits.algebra import advance, when
from polyopt.dataflow.bits.classes import byte_class
from polyopt.dataflow.bits.ir import Bits
from polyopt.dataflow.graph import Graph

Row = dict[int, Bits]  # by number of edits


def classes_graph(masks: Sequence[int], as_set: bool = False) -> Graph:
    """From bytes to a stream for each mask, and last to the bytes that are no nucleotide code.

    With `as_set` the first are one set, and the last is only counted.
    """
    assembly = Assembly()
    basis = assembly.transpose(assembly.source("text"))
    bases = {
        base: byte_class(basis, (byte for byte, mask in enumerate(TEXT_MASKS) if mask == base))
        for base in BASE_MASKS
    }

    def members(mask: int) -> Bits:
        if mask == ANYTHING:
            return assembly.algebra.ones
        return assembly.algebra.union(stream for base, stream in bases.items() if base & mask)

    streams, foreign = list(map(members, masks)), [~byte_class(basis, LETTERS)]
    if as_set:
        classes, strays = assembly.program("classes", classes=streams, foreign=foreign)
        return assembly.graph(classes, assembly.count(strays))
    outputs = {f"class{mask}": [each] for mask, each in zip(masks, streams, strict=True)}
    return assembly.graph(*assembly.program("classes", **outputs, foreign=foreign))


def scan_graph(pieces: Sequence[Sequence[int]], edits: int) -> Graph:
    """One kernel with a stream of marks for each piece, whose letters are numbers of sources.

    Pieces that start alike share their first rows, as equal expressions are one.
    """
    assembly = Assembly()
    count = 1 + max(ANY_BASE, *map(max, pieces))
    sources = [assembly.read(assembly.source(f"in{at}", Scalar.BOOL))[0] for at in range(count)]
    outputs = {
        f"marks{at}": [near_matches([sources[letter] for letter in piece], edits)]
        for at, piece in enumerate(pieces)
    }
    return assembly.graph(*assembly.program("scan", **outputs))


def near_matches(letters: Sequence[Bits], edits: int) -> Bits:
    """Marks the last position of each match within so many edits, or another at most that far off.

    A column ends at its depth. What survives so far is taken for a match: it is moved along its
    diagonal to the last row, and left to verification.
    """
    algebra, last = letters[0].algebra, len(letters)
    guards = band.guards(edits)

    def descend(first: int, above: Row) -> Bits:
        found = algebra.zeros
        for number in range(first + 1, last + 1):
            above = _next_row(above, letters[number - 1], number)
            for column in [j for j in above if number in (last, band.depth(j))]:
                found |= advance(above.pop(column), last - number)
            if above and number in guards:
                rest = functools.partial(guarded, number, above)
                return found | when(algebra.union(above.values()), rest)[0]
        return found

    def guarded(first: int, above: Row, alive: Bits) -> list[Bits]:
        return [descend(first, {column: marks & alive for column, marks in above.items()})]

    return descend(0, dict.fromkeys(range(edits + 1), algebra.ones))


def _next_row(above: Row, letter: Bits, number: int) -> Row:
    """Equation 6.2. A substitution need not test the letter, as a match would cost still less."""
    ones = letter.algebra.ones

    def stepped(marks: Bits) -> Bits:
        return ones if marks is ones else advance(marks)  # an empty match precedes the text too

    row: Row = {}
    for column, marks in above.items():
        row[column] = ones if column >= number else stepped(marks) & letter
        if column - 1 in above:
            cheaper = above[column - 1]
            row[column] |= stepped(cheaper) | cheaper | stepped(row[column - 1])
    return row
