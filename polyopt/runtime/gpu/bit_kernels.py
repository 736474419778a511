"""A stream graph as it is compiled for a GPU."""

from __future__ import annotations

from typing import Literal, NamedTuple

from polyopt.runtime.gpu.device import Image

BLOCK_BITS = 2048  # a word for each thread of a warp
BLOCK_BYTES = BLOCK_BITS // 8
THREADS = 128
WARPS = THREADS // 32
BYTES_A_THREAD = 16  # of a text that is transposed


class Stage(NamedTuple):
    """One kernel, whose streams are given by number. They are its parameters `stream0` and on.

    A set of bit streams is one plain bitmap after another, `stride` words apart, each zero from
    `length` to the end of its last block.
    """

    kind: Literal["transposition", "program", "count"]
    image: Image
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    state_words: int = 0  # of each thread
    lead_in: int = 0  # the blocks after which the carries seldom depend on what came before


class BitPlan(NamedTuple):
    """Stream 0 is the text."""

    widths: tuple[int, ...]  # the bits of each stream for a position, or its number of counts
    stages: tuple[Stage, ...]
    sinks: tuple[int, ...]
    ahead: int  # how many blocks further on the text can matter to a sink
