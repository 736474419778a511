"""Lists the selected lines of an input and their context, a table at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from polyopt.apps.grep import programs
from polyopt.apps.grep.pieces import Piece
from polyopt.apps.grep.records import Listing, Marks
from polyopt.apps.native.routines import Routine, addresses, routine
from polyopt.base.locks import cached_property
from polyopt.runtime import memory

UNLIMITED = (1 << 62) - 1


class Table(NamedTuple):
    """Of int64s, and good until the next is made."""

    bounds: memoryview  # each line's start and end in the piece's text, without the terminator
    labels: memoryview  # each line's number and flags
    addresses: Mapping[str, int]


class Lister:
    def __init__(self, terminator: int, size: int, before: int = 0, after: int = 0) -> None:
        room = max(size // 24, 1)
        self._record = Listing(before=before, after=after, terminator=terminator, room=room)
        words = memory.zeros(24 * room).cast("q")
        self._bounds, self._labels = words[: 2 * room], words[2 * room :]
        self._addresses = addresses({"bounds": self._bounds, "labels": self._labels})
        self._arguments = dict(self._addresses, record=memory.address(self._record))
        self.restart()

    def restart(self, limit: int = UNLIMITED, number: int = 1) -> None:
        """Starts on an input, of which at most `limit` lines are selected."""
        record = self._record
        record.number, record.left, record.owed, record.pending = number, limit, 0, 0
        self._listed, self.selected_end = -1, 0  # offsets in the input

    @property
    def left(self) -> int:
        return self._record.left

    def pass_over(self, lines: int) -> int:
        """Counts lines that it will not be shown, and gives the number of the first."""
        first = self._record.number
        self._record.number = first + lines
        return first

    @property
    def pending(self) -> bool:
        """Whether trailing context is still to come."""
        return bool(self._record.pending)

    def tables(self, piece: Piece, marks: Marks, stop: int) -> Iterator[Table]:
        """Of the piece's lines up to `stop`. Any piece left out must be passed over."""
        record, given = self._record, self._arguments
        record.start = record.cursor = piece.start
        record.stop = stop
        record.listed = self._listed - piece.origin
        record.selected_end = self.selected_end - piece.origin
        given["text"] = piece.text_address
        given["selected"], given["ends"] = marks.selected_bitmap, marks.ends_bitmap
        while True:
            self._routine.run(given)
            self._listed = record.listed + piece.origin
            self.selected_end = record.selected_end + piece.origin
            if count := record.count:
                yield Table(self._bounds[: 2 * count], self._labels[:count], self._addresses)
            if count < record.room:
                return

    @cached_property
    def _routine(self) -> Routine:
        return routine(programs.list_lines)
