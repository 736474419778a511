"""Sets of numbers, as logic on the bit streams that spell the numbers out.

A set is a truth table: an integer whose bit n says whether n belongs. Splitting it on one bit at a
time gives a decision diagram, and each node of that is one instruction with ternary logic.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from polyopt.base.errors import SpecError
from polyopt.dataflow.bits.ir import Bits


def byte_class(basis: Sequence[Bits], values: Iterable[int]) -> Bits:
    """Marks the bytes that have one of these values. `basis[k]` has the bits of value 2**k."""
    if len(basis) != 8:
        raise SpecError(f"bytes have 8 basis streams, not {len(basis)}")
    rows = [0] * 16
    for value in values:
        if not 0 <= value < 256:
            raise SpecError(f"a byte is from 0 to 255, not {value}")
        rows[value >> 4] |= 1 << (value & 15)
    if len(set(rows) - {0}) == 1:
        # A test on each half of the byte: other classes will share both.
        high = sum(1 << at for at, row in enumerate(rows) if row)
        return member(basis[4:], high) & member(basis[:4], max(rows))
    return member(basis, sum(row << 16 * at for at, row in enumerate(rows)))


def member(bits: Sequence[Bits], table: int) -> Bits:
    """Marks where the number with these binary digits, the lowest first, is in the set."""
    algebra = bits[0].algebra
    known: dict[tuple[int, int], Bits] = {}

    def decide(table: int, digits: int) -> Bits:
        if table == 0:
            return algebra.zeros
        if is_full(table, digits):
            return algebra.ones
        if (found := known.get((table, digits))) is None:
            digit, (low, high) = bits[digits - 1], halves(table, digits)
            clear = decide(low, digits - 1)
            if low == high:
                found = clear
            elif low and high and is_full(low ^ high, digits - 1):
                found = digit ^ clear
            else:
                found = _select(digit, clear, decide(high, digits - 1))
            known[table, digits] = found
        return found

    return decide(table, len(bits))


def halves(table: int, digits: int) -> tuple[int, int]:
    """The tables for the other digits, when the highest is clear and when it is set."""
    size = 1 << digits - 1
    high = table >> size
    return (table ^ high << size if high else table), high


def is_full(table: int, digits: int) -> bool:
    return table.bit_length() == 1 << digits == table.bit_count()


def diagram_size(table: int, digits: int, enough: int) -> int:
    """The number of nodes in the decision diagram, or some number over `enough`."""
    size, level = 0, {table}
    while level and digits and size <= enough:
        pairs = [halves(each, digits) for each in level if each and not is_full(each, digits)]
        size += sum(low != high for low, high in pairs)
        level, digits = {half for pair in pairs for half in pair}, digits - 1
    return size


def _select(digit: Bits, if_clear: Bits, if_set: Bits) -> Bits:
    algebra = digit.algebra
    if if_clear is algebra.zeros:
        return digit & if_set
    if if_set is algebra.zeros:
        return ~digit & if_clear
    if if_set is algebra.ones:
        return digit | if_clear
    if if_clear is algebra.ones:
        return ~digit | if_set
    return digit & if_set | ~digit & if_clear
