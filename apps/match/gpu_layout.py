"""How a window is divided among a GPU's threads, on which the kernels and the host agree."""

from __future__ import annotations

from polyopt.runtime.records import Record

THREADS = 256  # in a block, and one for each value of a byte
PIECE = 16  # the bytes of one load, which starts at a multiple of them
STAGE = 4 * PIECE  # the bytes of a thread's part that are in shared memory at once
SHORTEST_PART = 2 * STAGE


class Summary(Record):
    """What kernels leave about a window. It starts at zero."""

    found: int  # its hits if they are kept, and otherwise its matches
    padded: int  # whether folding has put fillers in it


def part_size(longest: int) -> int:
    """The bytes that a thread reports on. Long words get long parts, to overlap less."""
    return max(-(-2 * longest // STAGE) * STAGE, SHORTEST_PART)
