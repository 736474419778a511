"""The kernels of a graph of bit streams, as they are compiled for a GPU."""

from __future__ import annotations

from typing import Literal, NamedTuple

from polyopt.runtime.gpu.device import Image
from polyopt.runtime.pipeline.compiled import CompiledGraph

BLOCK_BITS = 2048  # a word for each thread of a warp
BLOCK_BYTES = BLOCK_BITS // 8
THREADS = 128
WARPS = THREADS // 32
BYTES_A_THREAD = 16  # of a text that is transposed


class BitKernel(NamedTuple):
    """Its streams are its parameters `stream0` and on, and each thread has a state of its own.

    A set of bit streams is one plain bitmap after another, `stride` words apart, each zero from
    `length` to the end of its last block.
    """

    kind: Literal["transposition", "program", "count"]
    image: Image
    lead_in: int = 0  # the blocks after which the carries seldom depend on what came before


BitGraph = CompiledGraph[BitKernel]  # whose one source is a text
