"""Turns patterns and their filters into loaded kernels and the tables that bind them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polyopt.apps.editd import band, programs
from polyopt.apps.editd.letters import ANY_BASE, ANYTHING, BASE_MASKS
from polyopt.apps.editd.methods import Filter
from polyopt.apps.editd.patterns import Pattern
from polyopt.apps.editd.pieces import Grouping, Numbers, Pieces, cut, grouped
from polyopt.apps.editd.tables import CODES, Lane
from polyopt.runtime import records
from polyopt.runtime.pipeline.families import Member

_PLAIN = (ANYTHING, *BASE_MASKS)
_FILLING = b"\x1f"  # matches every code


class Lanes:
    """Each pattern on each strand, in that order. See `tables.py` for the fields."""

    def __init__(
        self,
        patterns: Sequence[Pattern],
        filters: Sequence[Filter],
        strands: int,
        cpu: str | None,
        group: Grouping = grouped,
    ) -> None:
        words = [each.masks(bool(strand)) for each in patterns for strand in range(strands)]
        self.cpu, self.count, self.longest = cpu, len(words), max(map(len, words))
        self.masks = b"".join([_FILLING * (-len(word) % 64) + word for word in words])
        rows = np.frombuffer(self.masks, np.uint8).reshape(-1, 1, 64)
        codes = (1 << np.arange(CODES, dtype=np.uint8)).reshape(-1, 1)
        self.vectors = np.packbits(rows & codes, axis=2, bitorder="little")

        self.table = np.zeros((len(words), records.words(Lane)), np.int64)
        self._fields = fields = self.table.T
        fields[Lane.length] = lengths = np.array(list(map(len, words)))
        fields[Lane.limit] = np.repeat([each.limit for each in patterns], strands)
        fields[Lane.is_reverse] = np.arange(len(words)) % strands
        fields[Lane.masks] = 64 * np.cumsum(-(-lengths // 64)) - lengths
        fields[Lane.words] = fields[Lane.masks] // 64 * CODES

        # Scans read the forward text, in which the reverse strand's words run backwards.
        self._letters = b"".join([w[::-1] if n % strands else w for n, w in enumerate(words)])
        self._starts = np.cumsum(lengths) - lengths
        is_plain = not self._letters.translate(None, bytes(_PLAIN))
        self.classes = _PLAIN if is_plain else tuple(range(ANY_BASE + 1))
        self._slots = np.zeros(ANY_BASE + 1, np.int64)
        self._slots[list(self.classes)] = range(len(self.classes))

        self.kernels: set[Member] = set()  # which stay loaded for as long as they are here
        self.most_outputs, self._group = 1, group
        self._records: list[Numbers] = [np.zeros(0, np.int64)]
        self._size = 0
        masks = np.frombuffer(self._letters, np.uint8)
        for chosen in sorted(set(filters) - {Filter("unfiltered")}):
            lanes = np.flatnonzero(np.repeat([each == chosen for each in filters], strands))
            limits = fields[Lane.limit, lanes]
            pieces = cut(masks, self._starts[lanes], lengths[lanes], limits, chosen.edits)
            bind = self._bind_as_data if chosen.method == "data" else self._bind_compiled
            furthest = bind(lanes, pieces, chosen.edits) - self._starts[lanes]
            to_anchor = np.where(fields[Lane.is_reverse, lanes], 0, lengths[lanes])
            fields[Lane.shift, lanes] = 1 - furthest + to_anchor
        self.scans = np.concatenate(self._records)

    def _bind_as_data(self, lanes: Numbers, pieces: Pieces, edits: int) -> Numbers:
        """Lists the lanes' scans. Gives the letter at which each lane's last output ends."""
        counts, starts, lengths = pieces
        rows = band.depth(edits)
        call, sources = self._scan((range(rows),), edits)
        inputs = np.array(sources)
        masks = np.frombuffer(self._letters, np.uint8).take(starts[:, None] + inputs, mode="clip")
        classes = self._slots[np.where(inputs < lengths[:, None], masks, ANYTHING)]
        ends = np.cumsum(counts)
        last_starts = starts[ends - 1]
        heads = np.tile(call, (len(starts), 1))
        scans = np.column_stack([heads, classes, np.repeat(last_starts, counts) - starts])
        self._fields[Lane.scans, lanes] = self._size + (ends - counts) * scans.shape[1]
        self._fields[Lane.scan_count, lanes] = counts
        self._add(scans.ravel())
        return last_starts + rows

    def _bind_compiled(self, lanes: Numbers, pieces: Pieces, edits: int) -> Numbers:
        """Likewise, with kernels that are compiled for these letters."""
        counts, starts, lengths = pieces
        ends, bounds = starts + lengths, np.cumsum(counts)
        spelled = [(self._letters[a:b], b) for a, b in zip(starts, ends, strict=True)]
        for lane, count, bound in zip(lanes, counts, bounds, strict=True):
            self._fields[Lane.scans, lane] = self._size
            for group in self._group(spelled[bound - count : bound], edits):
                letters, group_ends = zip(*group, strict=True)
                call, inputs = self._scan(letters, edits)
                self.most_outputs = max(self.most_outputs, len(group))
                classes, offsets = self._slots[list(inputs)], ends[bound - 1] - group_ends
                self._add(np.concatenate([call, classes, offsets]))
                self._fields[Lane.scan_count, lane] += 1
        return ends.take(bounds - 1)

    def _scan(
        self, pieces: tuple[Sequence[int], ...], edits: int
    ) -> tuple[Sequence[int], Sequence[int]]:
        """A scan's `Call`, and the letters that are its inputs."""
        self.kernels.add(kernel := programs.scan(pieces, edits, self.cpu))
        return kernel.call, kernel.sources

    def _add(self, scans: Numbers) -> None:
        self._records.append(scans)
        self._size += len(scans)
