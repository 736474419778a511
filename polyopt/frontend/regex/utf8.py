"""The structure of UTF-8 text, and classes of its wide characters: those of two to four bytes.

A character is marked on its first byte. Guards keep a block from paying for scripts that it lacks.
"""

from __future__ import annotations

import bisect
from collections.abc import Callable, Sequence
from typing import NamedTuple

from polyopt.dataflow.bits import ir
from polyopt.dataflow.bits.algebra import advance, lookahead, when
from polyopt.dataflow.bits.classes import diagram_size, halves, member
from polyopt.dataflow.bits.ir import Bits
from polyopt.frontend.regex.tree import Ranges

# A set of wide characters, as the code points at which membership changes, in order.
Edges = tuple[int, ...]

FIRST_WIDE = 0x80
_SURROGATES, _PAST_SURROGATES, _PAST_LAST = 0xD800, 0xE000, 0x110000
_UNGUARDED = 4  # diagram nodes that cost less than a guard does


class _Form(NamedTuple):
    """The characters of one length in bytes."""

    length: int
    first: int
    past: int
    digits: int
    leaf: int  # the most diagram nodes under one guard: more where characters are rarer


_FORMS = (
    _Form(2, FIRST_WIDE, 0x800, 11, 40),
    _Form(3, 0x800, 0x10000, 16, 80),
    _Form(4, 0x10000, _PAST_LAST, 21, 600),
)


def edges_of(ranges: Ranges) -> Edges:
    """The wide part of a class. Surrogates never occur, so they go with their neighbours."""
    edges: set[int] = set()
    for first, last in ranges:
        if last >= FIRST_WIDE:
            for edge in (max(first, FIRST_WIDE), last + 1):
                edges ^= {_PAST_SURROGATES if edge == _SURROGATES else edge}
    return tuple(sorted(edges - {_PAST_LAST}))


def length_of(code: int) -> int:
    return 1 + sum(code >= form.first for form in _FORMS)


def leads(high: Bits, basis: Sequence[Bits]) -> tuple[Bits, ...]:
    """Those of the bytes from 0x80 up that claim to start two, three and four bytes."""
    lead = high & basis[6]
    long = lead & basis[5]
    return lead & ~basis[5], long & ~basis[4], long & basis[4]


def well_formed(high: Bits, basis: Sequence[Bits]) -> tuple[Bits, ...]:
    """The starts of characters of two, three and four bytes, and then all their other bytes."""
    follows = [lookahead(basis[7] & ~basis[6], distance) for distance in range(4)]
    next5, next4 = lookahead(basis[5]), lookahead(basis[4])

    def of_four(lead: Bits) -> list[Bits]:
        plane = member([next4, next5, *basis[:4]], (1 << 17) - 2)
        start = lead & plane & follows[1] & follows[2] & follows[3]
        return [start, advance(start)]

    def of_more(lead: Bits) -> list[Bits]:
        overlong, surrogate = 1 << (0x0 << 1), 1 << (0xD << 1 | 1)
        allowed = ~member([next5, *basis[:4]], overlong | surrogate)
        start = lead & ~basis[4] & allowed & follows[1] & follows[2]
        longest, second = when(lead & basis[4], of_four)
        return [start, longest, advance(start | longest | second)]

    two = leads(high, basis)[0] & (basis[1] | basis[2] | basis[3] | basis[4]) & follows[1]
    three, four, middle = when(high & basis[6] & basis[5], of_more)
    return two, three, four, advance(two | three | four | middle)


def wide_class(starts: Sequence[Bits], basis: Sequence[Bits], edges: Edges) -> Bits:
    """Those of the starts of two, three and four bytes whose character is in the set."""
    found = basis[0].algebra.zeros
    for marks, form in zip(starts, _FORMS, strict=True):
        if table := _table(edges, form):
            payload = [
                lookahead(bit, byte) for byte in range(form.length)[::-1] for bit in basis[:6]
            ]
            found |= _among(marks, payload[: form.digits], table, form.leaf, guard=True)
    return found


def _table(edges: Edges, form: _Form) -> int:
    """The truth table, in which code points of other lengths go with their neighbours."""
    start, stop = bisect.bisect_right(edges, form.first), bisect.bisect_left(edges, form.past)
    inner = [0] * (start % 2) + list(edges[start:stop])
    inner += [1 << form.digits] * (len(inner) % 2)
    return sum((1 << end - at) - 1 << at for at, end in zip(inner[::2], inner[1::2], strict=True))


def _among(marks: Bits, bits: Sequence[Bits], table: int, leaf: int, guard: bool) -> Bits:
    size = diagram_size(table, len(bits), leaf)
    if size <= _UNGUARDED:
        return marks & member(bits, table)

    def whole(inside: Bits) -> Bits:
        # Logic that two guards shared would run outside both, so each has its own lowest digits.
        own = [inside & bit for bit in bits[:2]] if size > len(bits) else bits[:2]
        return inside & member([*own, *bits[2:]], table)

    def split(inside: Bits) -> Bits:
        low, high = halves(table, len(bits))
        clear = _among(inside & ~bits[-1], bits[:-1], low, leaf, not guard)
        return clear | _among(inside & bits[-1], bits[:-1], high, leaf, not guard)

    if size <= leaf:
        return _filter(marks, whole)
    return _filter(marks, split) if guard else split(marks)


def _filter(marks: Bits, keep: Callable[[Bits], Bits]) -> Bits:
    """`when`, for a body that only drops marks. Checking that at every level would be slow."""
    algebra = marks.algebra
    variable = algebra.variable()
    whole = algebra.make(ir.If(variable, marks, (keep(variable),)))
    return algebra.make(ir.Result(whole, 0))
