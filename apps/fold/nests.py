"""The nests that `fold` runs beside the built-in `nussinov`. Their last axis counts sequences."""

import numpy as np
from numpy.typing import NDArray

LANES = 64
UNPAIRED, OPENS, CLOSES = b".()"


def nussinov_abreast(
    t: NDArray[np.uint8], base: NDArray[np.uint8], mate: NDArray[np.uint8], n: int, loop: int
) -> None:
    """`nussinov` on each of many sequences. The rows of a short one cannot fill a vector, so the
    compiler gives the lanes to `s`.
    """
    for s in range(LANES):
        for i in range(n - 1, -1, -1):
            for j in range(i + 1, n):
                if j - i > loop and mate[i, s] & base[j, s]:
                    t[i, j, s] = max(t[i, j, s], t[i + 1, j - 1, s] + 1)
                for k in range(i, j):
                    t[i, j, s] = max(t[i, j, s], t[i, k, s] + t[k + 1, j, s])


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
            elif i < j and t[i, j, s] != t[i + 1, j, s]:
                partner = i
                for k in range(j, i + loop, -1):
                    if partner == i and mate[i, s] & base[k, s]:
                        after = t[k + 1, j, s] if k < j else 0
                        if t[i + 1, k - 1, s] + 1 + after == t[i, j, s]:
                            partner = k
                marks[s, i], marks[s, partner] = OPENS, CLOSES
                outer[partner] = j
                j = partner - 1
