"""Everyday nests, as people write them for Numba. CASES makes their inputs."""

import math

import numpy as np

rng = np.random.default_rng(0)


def viterbi(move, emit, best, back):
    steps, states = emit.shape
    for t in range(1, steps):
        for j in range(states):
            top, arg = -np.inf, 0
            for i in range(states):
                s = best[t - 1, i] + move[i, j]
                if s > top:
                    top, arg = s, i
            best[t, j] = top + emit[t, j]
            back[t, j] = arg


def forward(move, emit, alpha):
    steps, states = emit.shape
    for t in range(1, steps):
        for j in range(states):
            s = -np.inf
            for i in range(states):
                s = np.logaddexp(s, alpha[t - 1, i] + move[i, j])
            alpha[t, j] = s + emit[t, j]


def knapsack(weight, value, room):
    best = np.zeros(room + 1, np.int64)
    for i in range(len(weight)):
        for c in range(room, weight[i] - 1, -1):
            best[c] = max(best[c], best[c - weight[i]] + value[i])
    return best[room]


def one_row_distance(a, b):
    m = len(b)
    row = np.empty(m + 1, np.int32)
    for j in range(m + 1):
        row[j] = j
    for i in range(len(a)):
        corner = row[0]
        row[0] = i + 1
        for j in range(1, m + 1):
            up = row[j]
            row[j] = min(up + 1, row[j - 1] + 1, corner + (a[i] != b[j - 1]))
            corner = up
    return row[m]


def banded_dtw(x, y, w):
    n = len(x)
    before, now = np.full(n + 1, np.inf), np.full(n + 1, np.inf)
    before[0] = 0.0
    for i in range(1, n + 1):
        lo, hi = max(1, i - w), min(n, i + w)
        now[lo - 1] = np.inf
        for j in range(lo, hi + 1):
            now[j] = abs(x[i - 1] - y[j - 1]) + min(before[j], now[j - 1], before[j - 1])
        for j in range(lo - 1, hi + 1):
            before[j] = now[j]
    return before[n]


def gravity(p, mass, pull):
    for i in range(len(mass)):
        for j in range(len(mass)):
            if i != j:
                dx, dy, dz = p[j, 0] - p[i, 0], p[j, 1] - p[i, 1], p[j, 2] - p[i, 2]
                r = (dx * dx + dy * dy + dz * dz + 0.01) ** -1.5
                pull[i, 0] += mass[j] * dx * r
                pull[i, 1] += mass[j] * dy * r
                pull[i, 2] += mass[j] * dz * r


def density(x, grid, out):
    for i in range(len(grid)):
        for j in range(len(x)):
            out[i] += math.exp(-0.5 * (grid[i] - x[j]) ** 2)


def nearest_centre(x, centres, label):
    for i in range(x.shape[0]):
        best = np.inf
        for c in range(centres.shape[0]):
            d = 0.0
            for k in range(x.shape[1]):
                d += (x[i, k] - centres[c, k]) ** 2
            if d < best:
                best = d
                label[i] = c


def life(grid, out):
    n, m = grid.shape
    for i in range(n):
        for j in range(m):
            s = 0
            for a in range(-1, 2):
                for b in range(-1, 2):
                    if a != 0 or b != 0:
                        s += grid[(i + a) % n, (j + b) % m]
            out[i, j] = 1 if s == 3 or (s == 2 and grid[i, j] == 1) else 0


def segmentation(sums, cost):
    for t in range(1, len(sums)):
        best = np.inf
        for s in range(t):
            best = min(best, cost[s] - (sums[t] - sums[s]) ** 2 / (t - s) + 3.0)
        cost[t] = best


def _chain(steps, states):
    return (
        np.log(rng.random((states, states))),
        np.log(rng.random((steps, states))),
        np.zeros((steps, states)),
    )


def _ints(top, *shape):
    return rng.integers(0, top, shape, dtype=np.int32)


CASES = [
    (viterbi, lambda: (*_chain(2_000_000, 4), np.zeros((2_000_000, 4), np.int32))),
    (viterbi, lambda: (*_chain(30_000, 64), np.zeros((30_000, 64), np.int32))),
    (forward, lambda: _chain(5000, 32)),
    (knapsack, lambda: (_ints(1000, 2000) + 1, _ints(1000, 2000).astype(np.int64), 100_000)),
    (one_row_distance, lambda: (_ints(4, 10_000), _ints(4, 10_000))),
    (banded_dtw, lambda: (rng.random(200_000), rng.random(200_000), 100)),
    (gravity, lambda: (rng.random((5000, 3)), rng.random(5000), np.zeros((5000, 3)))),
    (density, lambda: (rng.random(5000), rng.random(5000), np.zeros(5000))),
    (
        nearest_centre,
        lambda: (rng.random((200_000, 8)), rng.random((32, 8)), np.zeros(200_000, np.int64)),
    ),
    (life, lambda: (_ints(2, 1000, 1000).astype(np.uint8), np.zeros((1000, 1000), np.uint8))),
    (segmentation, lambda: (np.cumsum(rng.random(10_001)), np.zeros(10_001))),
]
