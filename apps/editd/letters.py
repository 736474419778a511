"""Nucleotide codes as sets of bases, in which A, C, G and T are the bits 1, 2, 4 and 8."""

from __future__ import annotations

BASE_MASKS = (1, 2, 4, 8)
ANY_BASE = 15
ANYTHING = 0  # not a code: the class of every position, which pads a piece of a pattern

_CODES = "ACMGRSVTWYHKDBN"  # in the order of their masks
_COMPLEMENTS = "TGKCYSBAWRDMHVN"


def _table(entries: dict[str, int]) -> bytes:
    return bytes(entries.get(chr(byte).upper(), 0) if byte < 128 else 0 for byte in range(256))


PATTERN_MASKS = _table({code: mask for mask, code in enumerate(_CODES, 1)} | {"U": 8})
TEXT_MASKS = bytes(mask * (mask in BASE_MASKS) for mask in PATTERN_MASKS)  # N matches nothing
LETTERS = bytes(byte for byte, mask in enumerate(PATTERN_MASKS) if mask)

COMPLEMENT = bytes.maketrans(
    f"{_CODES}U{_CODES.lower()}u".encode(), f"{_COMPLEMENTS}A{_COMPLEMENTS.lower()}a".encode()
)
