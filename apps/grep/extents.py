"""Where the matches are, within lines that are known to have some.

A cached search loads this module, so it imports neither the parser nor the code generator.
"""

from __future__ import annotations

from array import array
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from polyopt.apps.grep.records import Register
from polyopt.apps.native.routines import addresses, routine
from polyopt.base.errors import InputError
from polyopt.runtime.memory import zeros

if TYPE_CHECKING:
    from polyopt.apps.native.routines import Code

LONGEST_LINE = (1 << 31) - 1  # the length of a match is kept in an int32
TRAIL_PADDING = 32  # the search for the next match reads a vector of the trail at a time
_USUAL_LINE = 1 << 16
_LARGE = 8 << 20


class Extents:
    """A compiled search for the matches in lines. Several threads may use it at once.

    `tables` and `numbers` are arguments of the routine, and `scratch` has the size in bytes of each
    array that it works in.
    """

    def __init__(
        self,
        tables: Mapping[str, array[int]],
        numbers: Mapping[str, int],
        scratch: Mapping[str, int],
    ) -> None:
        self._tables = tables
        self._numbers = numbers
        self._scratch = scratch
        self._routine = routine(_find_matches)
        self._idle: list[dict[str, memoryview]] = []  # they keep the transitions they have learnt

    def __reduce__(self) -> tuple[Any, ...]:
        return Extents, (self._tables, self._numbers, self._scratch)

    def find(self, text: memoryview, lines: memoryview) -> memoryview:
        """The non-empty matches in these lines, in order. Both are int64 (start, end) pairs."""
        if not lines.nbytes:
            return memoryview(array("q"))
        try:
            space = self._idle.pop()
        except IndexError:
            space = {name: zeros(size) for name, size in self._scratch.items()}
            space |= self._line_space(_USUAL_LINE)
        found = self._find(text, lines.cast("B").cast("q"), space)
        self._idle.append(space)  # not after an interruption, which may leave it half written
        return found

    def _find(
        self, text: memoryview, lines: memoryview, space: dict[str, memoryview]
    ) -> memoryview:
        registers = Register.from_buffer(space["registers"])
        registers.line = registers.found = 0
        count, longest = len(lines) // 2, _USUAL_LINE
        room = 4 * count + 1024
        arrays = {name: memoryview(table) for name, table in self._tables.items()}
        arrays.update(space, text=text, lines=lines, found=_room(16 * room))
        while True:
            numbers = dict(self._numbers, size=text.nbytes, count=count, room=room, longest=longest)
            self._routine(addresses(arrays) | numbers)
            line, size = registers.line, 16 * registers.found
            done = arrays["found"][:size]
            if line == count:
                return done.cast("q")
            start, end = lines[2 * line], lines[2 * line + 1]
            if not 0 <= start <= end <= text.nbytes:
                raise ValueError(f"the line from {start} to {end} is not within the text")
            if end - start > LONGEST_LINE:
                raise InputError("cannot locate the matches in a line of 2 GiB or more")
            if end - start > longest:
                longest = max(end - start, 2 * longest)
                arrays |= self._line_space(longest)
                longest = min(longest, LONGEST_LINE)
            else:
                room = max(registers.wanted, 4 * room)
                arrays["found"] = larger = _room(16 * room)
                larger[:size] = done

    def _line_space(self, length: int) -> dict[str, memoryview]:
        return {
            "trail": _room(4 * (length + 1 + TRAIL_PADDING)),
            "flags": _room(self._numbers["flag_bytes"] * (length + 1)),
        }


def _find_matches() -> Code:
    from polyopt.apps.grep import extents_routine

    return extents_routine.find_matches


def _room(size: int) -> memoryview:
    """Memory that is filled in order. With small pages, their faults cost more than the search."""
    return zeros(size, huge_pages=size >= _LARGE)
