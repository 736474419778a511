"""Turns patterns and their filters into loaded kernels and the tables that bind them."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from polyopt.apps.editd import band, programs
from polyopt.apps.editd.letters import ANY_BASE, ANYTHING, BASE_MASKS
from polyopt.apps.editd.methods import Filter, grouped, pieces_of
from polyopt.apps.editd.patterns import Pattern
from polyopt.apps.editd.programs import StreamKernel
from polyopt.apps.editd.tables import CODES

_PLAIN = (ANYTHING, *BASE_MASKS)
_FILLING = b"\x1f"  # matches every code

_Scan = tuple[StreamKernel, Sequence[int], list[int]]  # with the mask of each input, and each end


class Lanes:
    """Each pattern on each strand, in that order. See `tables.py` for the fields."""

    def __init__(
        self, patterns: Sequence[Pattern], filters: Sequence[Filter], strands: int, cpu: str | None
    ) -> None:
        self.cpu = cpu
        self.count = len(patterns) * strands
        self.longest = max(len(each.letters) for each in patterns)
        words = [each.masks(bool(strand)) for each in patterns for strand in range(strands)]
        is_plain = not b"".join(words).translate(None, bytes(_PLAIN))
        self.classes = _PLAIN if is_plain else tuple(range(ANY_BASE + 1))
        self.transposer, self.classifier = programs.classes(self.classes, cpu)
        self.table, self.scans = array("q"), array("q")
        self.kernels: set[StreamKernel] = set()  # which stay loaded for as long as they are here
        self.most_outputs = 1

        slots = bytes.maketrans(bytes(self.classes), bytes(range(len(self.classes))))
        padded = bytearray()
        for number, masks in enumerate(words):
            which, is_reverse = divmod(number, strands)
            limit, length = patterns[which].limit, len(masks)
            scans = list(_scans(masks[::-1] if is_reverse else masks, limit, filters[which], cpu))
            furthest = max((end for *_, ends in scans for end in ends), default=0)
            shift = 1 - furthest + (0 if is_reverse else length)
            first_word = len(padded) // 64 * CODES
            padded += _FILLING * (-length % 64) + masks
            self.table.extend((length, limit, is_reverse, len(padded) - length, first_word))
            self.table.extend((len(self.scans), len(scans), shift))
            for kernel, inputs, ends in scans:
                self.kernels.add(kernel)
                self.most_outputs = max(self.most_outputs, len(ends))
                self.scans.extend(
                    (kernel.entry.address, kernel.state_words, len(inputs), len(ends))
                )
                self.scans.extend(list(bytes(inputs).translate(slots)))
                self.scans.extend([furthest - end for end in ends])

        self.masks = bytes(padded)
        rows = np.frombuffer(self.masks, np.uint8).reshape(-1, 1, 64)
        codes = (1 << np.arange(CODES, dtype=np.uint8)).reshape(-1, 1)
        self.vectors = np.packbits(rows & codes, axis=2, bitorder="little")


def _scans(masks: bytes, limit: int, chosen: Filter, cpu: str | None) -> Iterator[_Scan]:
    """Each scan of a word as the forward text has it, with the letter at which each output ends."""
    if chosen.method == "unfiltered":
        return
    pieces = pieces_of(masks, limit, chosen.edits)
    if chosen.method == "data":
        rows = band.depth(chosen.edits)
        kernel = programs.scan((range(rows),), chosen.edits, cpu)
        for piece in pieces:
            letters = piece.masks.ljust(rows, bytes([ANYTHING]))
            yield kernel, [letters[row] for row in kernel.inputs], [piece.offset + rows]
        return
    for group in grouped(pieces, chosen.edits):
        kernel = programs.scan(tuple(piece.masks for piece in group), chosen.edits, cpu)
        # A program whose marks are a constant is given the first source, for its length.
        yield kernel, kernel.inputs, [piece.offset + len(piece.masks) for piece in group]
