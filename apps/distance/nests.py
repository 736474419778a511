"""The nest for weighted edits. The compiler keeps only a few anti-diagonals of its tables."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def gotoh_nest(is_packed: bool) -> Callable[..., Any]:
    """In a packed table the rows overlap, and `owner` says whose each entry is."""

    def gotoh(
        a: NDArray[Any],
        b: NDArray[Any],
        row: NDArray[Any],
        cost: NDArray[Any],
        owner: NDArray[Any],
        mismatch: Any,
        delete: Any,
        insert: Any,
        start: Any,
    ) -> Any:
        """Gotoh's tables: `p` ends in a deletion, `q` in an insertion, and `d` in anything.

        A run of either costs `start` once. The costs of changing `a[i]` begin at `cost[row[i]]`,
        and the scalars have their type.
        """
        m, n = len(a), len(b)
        d = np.zeros((m + 1, n + 1), cost.dtype)
        p = np.zeros((m + 1, n + 1), cost.dtype)
        q = np.zeros((m + 1, n + 1), cost.dtype)
        d[0, 0] = 0
        for i in range(1, m + 1):
            d[i, 0] = start + i * delete
            q[i, 0] = start + i * delete + start
        for j in range(1, n + 1):
            d[0, j] = start + j * insert
            p[0, j] = start + j * insert + start
        for i in range(1, m + 1):
            for j in range(1, n + 1):
                change = cost[row[i - 1] + b[j - 1]]
                if is_packed and owner[row[i - 1] + b[j - 1]] != a[i - 1]:
                    change = mismatch * (a[i - 1] != b[j - 1])
                p[i, j] = min(p[i - 1, j], d[i - 1, j] + start) + delete
                q[i, j] = min(q[i, j - 1], d[i, j - 1] + start) + insert
                d[i, j] = min(d[i - 1, j - 1] + change, p[i, j], q[i, j])
        return d[m, n]

    return gotoh
