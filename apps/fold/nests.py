"""The nests that `fold` runs. Their first axis counts sequences."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

UNPAIRED, OPENS, CLOSES = b".()"


def nussinov_nest(count: int) -> Callable[..., None]:
    """For so many sequences. As a constant, that is known on targets that do not plan for sizes."""

    def nussinov(
        t: NDArray[np.integer], base: NDArray[np.uint8], mate: NDArray[np.uint8], n: int, loop: int
    ) -> None:
        """From zeros, `t[s, i, j]` becomes the most pairs among the bases `i` to `j` of `s`."""
        for s in range(count):
            for i in range(n - 1, -1, -1):
                for j in range(i + 1, n):
                    if j - i > loop and mate[s, i] & base[s, j]:
                        t[s, i, j] = max(t[s, i, j], t[s, i + 1, j - 1] + 1)
                    for k in range(i, j):
                        t[s, i, j] = max(t[s, i, j], t[s, i, k] + t[s, k + 1, j])

    return nussinov


def trace_back(
    marks: NDArray[np.uint8],
    t: NDArray[np.integer],
    base: NDArray[np.uint8],
    mate: NDArray[np.uint8],
    loop: int,
) -> None:
    """Turns a row of dots for each sequence into a structure with the score in its table.

    It goes from left to right, and `j` ends the stretch that is being explained. The first base
    of a stretch stays unpaired if that costs nothing, or else takes the farthest partner that will
    do. `outer` is the stack: it has the `j` to resume at each closing bracket.
    """
    count, n = marks.shape
    outer = np.zeros(n, np.int64)
    for s in range(count):
        j = n - 1
        for i in range(n - 1):
            if marks[s, i] == CLOSES:
                j = int(outer[i])
            elif i < j and t[s, i, j] != t[s, i + 1, j]:
                partner = i
                for k in range(j, i + loop, -1):
                    if partner == i and mate[s, i] & base[s, k]:
                        after = t[s, k + 1, j] if k < j else 0
                        if t[s, i + 1, k - 1] + 1 + after == t[s, i, j]:
                            partner = k
                marks[s, i], marks[s, partner] = OPENS, CLOSES
                outer[partner] = j
                j = partner - 1
