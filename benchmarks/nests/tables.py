"""Recurrences over several tables that feed one another. CASES makes their inputs."""

import numpy as np

rng = np.random.default_rng(0)
FAR = 1 << 24


def zuker(seq, kind, hairpin, stack, size, mismatch):
    """The shape of free-energy folding, with made-up energies."""
    n = len(seq)
    closed = np.full((n, n), FAR, np.int32)
    multi = np.full((n, n), FAR, np.int32)
    for d in range(4, n):
        for i in range(n - d):
            j = i + d
            t = kind[seq[i], seq[j]]
            if t > 0:
                e = hairpin[min(d - 1, 30)]
                for p in range(i + 1, min(i + 32, j - 4)):
                    for q in range(max(p + 4, j - 32 + p - i), j):
                        u = kind[seq[q], seq[p]]
                        if u > 0:
                            left, right = p - i - 1, j - q - 1
                            if left + right == 0:
                                loop = stack[t, u]
                            else:
                                loop = size[left + right] + min(300, 60 * abs(left - right))
                                loop += (
                                    mismatch[t, seq[i + 1], seq[j - 1]]
                                    + mismatch[u, seq[q + 1], seq[p - 1]]
                                )
                            e = min(e, closed[p, q] + loop)
                for k in range(i + 2, j - 1):
                    e = min(e, multi[i + 1, k] + multi[k + 1, j - 1] + 930)
                closed[i, j] = e
            m = min(closed[i, j] - 90, multi[i + 1, j], multi[i, j - 1])
            for k in range(i + 1, j):
                m = min(m, multi[i, k] + multi[k + 1, j])
            multi[i, j] = m
    outer = np.zeros(n + 1, np.int32)
    for j in range(n):
        outer[j + 1] = outer[j]
        for i in range(j):
            outer[j + 1] = min(outer[j + 1], outer[i] + closed[i, j])
    return outer[n]


def eisner(arc, total):
    """The log of the total weight of each sentence's projective dependency trees."""
    n = arc.shape[1]
    for b in range(len(arc)):
        done_left = np.full((n, n), -np.inf, np.float32)
        done_right = np.full((n, n), -np.inf, np.float32)
        open_left = np.full((n, n), -np.inf, np.float32)
        open_right = np.full((n, n), -np.inf, np.float32)
        for i in range(n):
            done_left[i, i] = 0
            done_right[i, i] = 0
        for w in range(1, n):
            for i in range(n - w):
                j = i + w
                s = np.float32(-np.inf)
                for k in range(i, j):
                    s = np.logaddexp(s, done_right[i, k] + done_left[k + 1, j])
                open_left[i, j] = s + arc[b, j, i]
                open_right[i, j] = s + arc[b, i, j]
                for k in range(i, j):
                    done_left[i, j] = np.logaddexp(
                        done_left[i, j], done_left[i, k] + open_left[k, j]
                    )
                for k in range(i + 1, j + 1):
                    done_right[i, j] = np.logaddexp(
                        done_right[i, j], open_right[i, k] + done_right[k, j]
                    )
        total[b] = done_right[0, n - 1]


def _rna(n=1200):
    kind = np.zeros((4, 4), np.int8)
    for t, (x, y) in enumerate([(1, 2), (2, 1), (2, 3), (3, 2), (0, 3), (3, 0)], 1):
        kind[x, y] = t
    energy = lambda low, high, *shape: rng.integers(low, high, shape, dtype=np.int32)
    seq = rng.integers(0, 4, n, dtype=np.uint8)
    return (
        seq,
        kind,
        energy(500, 700, 31),
        energy(-330, -50, 7, 7),
        energy(150, 400, 31),
        energy(-80, 70, 7, 4, 4),
    )


CASES = {
    zuker: _rna,
    eisner: lambda: (rng.standard_normal((256, 40, 40), np.float32), np.zeros(256, np.float32)),
}
