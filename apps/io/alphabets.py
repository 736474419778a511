"""The letters that a sequence may have, and what to say of any other."""

from __future__ import annotations

import re
import string
from collections.abc import Sequence

import numpy as np

from polyopt.apps.io.files import NOT_TEXT

SEPARATOR = b">"  # stands between sequences that are joined

_NUCLEOTIDES = "ACGTURYSWKMBDHVN"  # IUPAC's codes
_WORTH_VECTORS = 1 << 13  # bytes


class Alphabet:
    def __init__(self, letters: str, member: str) -> None:
        """`member` completes "'?' is not ..."."""
        letters += letters.lower()
        self.foreign = re.compile(f"[^{letters}]")
        self._letters, self._member = letters.encode(), member

    def admits(self, data: bytes | bytearray, separators: int = 0) -> bool:
        """Whether all are letters, but for just so many separators."""
        if len(data) < _WORTH_VECTORS:
            return data.translate(None, self._letters) == SEPARATOR * separators
        # To look for each stranger in their range is several times as fast as to look each byte up.
        codes = np.frombuffer(data, np.uint8)
        span = bytes(range(int(codes.min()), int(codes.max()) + 1))
        return np.count_nonzero(codes == ord(SEPARATOR)) == separators and not any(
            stranger in data for stranger in span.translate(None, self._letters + SEPARATOR)
        )

    def complaint(self, letters: str) -> str | None:
        found = self.foreign.search(letters)
        if found is None:
            return None
        character = found[0]
        if character in "-.":
            return f"{character!r} is an alignment gap; remove the gaps first"
        if NOT_TEXT.match(character):
            return "this is not UTF-8 text; save the sequences as plain FASTA or FASTQ"
        return f"{character!r} is not {self._member}"


BASES = Alphabet(_NUCLEOTIDES, f"a nucleotide code ({_NUCLEOTIDES})")
RESIDUES = Alphabet(string.ascii_uppercase + "*", "a nucleotide or amino acid code")


def joined(sequences: Sequence[bytes | bytearray]) -> bytes | bytearray:
    """One that is alone, as a genome is, is not copied."""
    return sequences[0] if len(sequences) == 1 else SEPARATOR.join(sequences)


def without_spaces(text: str) -> str:
    return "".join(text.split())
