"""Everyday nests, as people write them for Numba. CASES makes their inputs."""

import math

import numpy as np

from benchmarks.nests.inputs import ints, reals, sized, zeros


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
    return np.log(reals(states, states)), np.log(reals(steps, states)), zeros(steps, states)


def _decoding(steps, states):
    return sized(steps, lambda n: (*_chain(n, states), zeros(n, states, dtype=np.int32)))


def _items(n):
    return ints(1000, n) + 1, ints(1000, n, dtype=np.int64), 100_000


CASES = [
    (viterbi, _decoding(2_000_000, 4)),
    (viterbi, _decoding(30_000, 64)),
    (forward, sized(5000, lambda n: _chain(n, 32))),
    (knapsack, sized(2000, _items)),
    (one_row_distance, sized(10_000, lambda n: (ints(4, n), ints(4, n)), 2)),
    (banded_dtw, sized(200_000, lambda n: (reals(n), reals(n), 100))),
    (gravity, sized(5000, lambda n: (reals(n, 3), reals(n), zeros(n, 3)), 2)),
    (density, sized(5000, lambda n: (reals(n), reals(n), zeros(n)), 2)),
    (
        nearest_centre,
        sized(200_000, lambda n: (reals(n, 8), reals(32, 8), zeros(n, dtype=np.int64))),
    ),
    (life, sized(1000, lambda n: (ints(2, n, n, dtype=np.uint8), zeros(n, n, dtype=np.uint8)), 2)),
    (segmentation, sized(10_001, lambda n: (np.cumsum(reals(n)), zeros(n)), 2)),
]
