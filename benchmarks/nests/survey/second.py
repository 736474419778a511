"""The survey's second set. CASES makes the inputs."""

import math

import numpy as np

from benchmarks.nests.inputs import (
    graph,
    ints,
    normals,
    octets,
    offsets,
    reals,
    singles,
    sized,
    zeros,
)


def autocorrelation(x, out):
    for lag in range(len(out)):
        s = 0.0
        for i in range(lag, len(x)):
            s += x[i] * x[i - lag]
        out[lag] = s / (len(x) - lag)


def goertzel(x, frequencies, power):
    for f in range(len(frequencies)):
        c = 2 * math.cos(frequencies[f])
        s1, s2 = 0.0, 0.0
        for v in x:
            s1, s2 = v + c * s1 - s2, s1
        power[f] = s1 * s1 + s2 * s2 - c * s1 * s2


def mix_down(stereo, gain, mono):
    for i in range(len(stereo)):
        v = (np.int32(stereo[i, 0]) + np.int32(stereo[i, 1])) * gain >> 9
        mono[i] = max(-32768, min(32767, v))


def clamped_blur(image, weights, out):
    h, w = image.shape
    r = len(weights) // 2
    for y in range(h):
        for x in range(w):
            s = np.float32(0)
            for a in range(len(weights)):
                for b in range(len(weights)):
                    yy, xx = min(max(y + a - r, 0), h - 1), min(max(x + b - r, 0), w - 1)
                    s += weights[a, b] * image[yy, xx]
            out[y, x] = s


def bilinear_resize(image, out):
    sy, sx = (image.shape[0] - 1) / out.shape[0], (image.shape[1] - 1) / out.shape[1]
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            i, j = int(y * sy), int(x * sx)
            u, v = y * sy - i, x * sx - j
            top = image[i, j] * (1 - v) + image[i, j + 1] * v
            bottom = image[i + 1, j] * (1 - v) + image[i + 1, j + 1] * v
            out[y, x] = top * (1 - u) + bottom * u


def dither(image, out):
    for y in range(image.shape[0] - 1):
        for x in range(1, image.shape[1] - 1):
            level = 255 if image[y, x] > 127 else 0
            out[y, x] = level
            error = image[y, x] - level
            image[y, x + 1] += error * 7 // 16
            image[y + 1, x - 1] += error * 3 // 16
            image[y + 1, x] += error * 5 // 16
            image[y + 1, x + 1] += error // 16


def max_pool(x, out):
    for c in range(out.shape[0]):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                top = x[c, 2 * i, 2 * j]
                for a in range(2):
                    for b in range(2):
                        top = max(top, x[c, 2 * i + a, 2 * j + b])
                out[c, i, j] = top


def nan_means(x, out):
    for i in range(x.shape[0]):
        total, n = 0.0, 0
        for j in range(x.shape[1]):
            if not np.isnan(x[i, j]):
                total += x[i, j]
                n += 1
        out[i] = total / n if n else 0.0


def kendall(x, y):
    agree, differ = 0, 0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            sign = (x[i] - x[j]) * (y[i] - y[j])
            if sign > 0:
                agree += 1
            elif sign < 0:
                differ += 1
    return (agree - differ) / (agree + differ)


def logistic_gradient(x, y, w, gradient):
    for i in range(x.shape[0]):
        z = 0.0
        for j in range(x.shape[1]):
            z += x[i, j] * w[j]
        error = 1 / (1 + math.exp(-z)) - y[i]
        for j in range(x.shape[1]):
            gradient[j] += error * x[i, j]


def bootstrap_means(x, picks, out):
    for b in range(picks.shape[0]):
        s = 0.0
        for i in range(picks.shape[1]):
            s += x[picks[b, i]]
        out[b] = s / picks.shape[1]


def face_normals(vertices, faces, out):
    for f in range(len(faces)):
        u, v = np.empty(3), np.empty(3)
        for k in range(3):
            u[k] = vertices[faces[f, 1], k] - vertices[faces[f, 0], k]
            v[k] = vertices[faces[f, 2], k] - vertices[faces[f, 0], k]
        for k in range(3):
            out[f, k] = u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3]


def box_overlap(a, b, out):
    for i in range(len(a)):
        area = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1])
        for j in range(len(b)):
            w = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
            h = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
            if w > 0 and h > 0:
                other = (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1])
                out[i, j] = w * h / (area + other - w * h)


def bounding_box(points):
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for i in range(len(points)):
        for k in range(3):
            low[k] = min(low[k], points[i, k])
            high[k] = max(high[k], points[i, k])
    return low, high


def asian_option(shocks, drift, vol, strike):
    paths, steps = shocks.shape
    payoff = 0.0
    for p in range(paths):
        price, total = 100.0, 0.0
        for t in range(steps):
            price *= math.exp(drift + vol * shocks[p, t])
            total += price
        payoff += max(total / steps - strike, 0.0)
    return payoff / paths


def garch_likelihood(returns, omega, alpha, beta):
    variance, total = 1.0, 0.0
    for r in returns:
        total -= 0.5 * (math.log(variance) + r * r / variance)
        variance = omega + alpha * r * r + beta * variance
    return total


def sparse_times_dense(starts, columns, values, x, out):
    for r in range(len(starts) - 1):
        for k in range(starts[r], starts[r + 1]):
            for j in range(x.shape[1]):
                out[r, j] += values[k] * x[columns[k], j]


def bellman_ford(source, target, length, distance, rounds):
    for _ in range(rounds):
        for e in range(len(source)):
            through = distance[source[e]] + length[e]
            if through < distance[target[e]]:
                distance[target[e]] = through


def segment_argmin(starts, x, where):
    for s in range(len(starts) - 1):
        best = np.inf
        for k in range(starts[s], starts[s + 1]):
            if x[k] < best:
                best = x[k]
                where[s] = k


def co_occurrence(image, counts):
    for y in range(image.shape[0]):
        for x in range(image.shape[1] - 1):
            counts[image[y, x] >> 3, image[y, x + 1] >> 3] += 1


def counting_sort(keys, order):
    place = np.zeros(257, np.int64)
    for key in keys:
        place[int(key) + 1] += 1
    for k in range(256):
        place[k + 1] += place[k]
    for i in range(len(keys)):
        order[place[keys[i]]] = i
        place[keys[i]] += 1


def smallest_few(x, out):
    k = out.shape[1]
    for r in range(len(x)):
        for j in range(k):
            out[r, j] = np.inf
        for v in x[r]:
            if v < out[r, k - 1]:
                out[r, k - 1] = v
                for j in range(k - 1, 0, -1):
                    if out[r, j] < out[r, j - 1]:
                        out[r, j], out[r, j - 1] = out[r, j - 1], out[r, j]


def increasing_subsequence(x):
    length = np.ones(len(x), np.int32)
    best = 0
    for i in range(len(x)):
        for j in range(i):
            if x[j] < x[i] and length[j] + 1 > length[i]:
                length[i] = length[j] + 1
        best = max(best, length[i])
    return best


def seam_costs(energy, cost, step):
    h, w = energy.shape
    for y in range(1, h):
        for x in range(w):
            at = x
            for k in range(max(x - 1, 0), min(x + 2, w)):
                if cost[y - 1, k] < cost[y - 1, at]:
                    at = k
            cost[y, x] = energy[y, x] + cost[y - 1, at]
            step[y, x] = at - x


def subset_sum(items, target):
    reachable = np.zeros(target + 1, np.bool_)
    reachable[0] = True
    for item in items:
        for s in range(target, item - 1, -1):
            if reachable[s - item]:
                reachable[s] = True
    return reachable


def ising_sweep(spins, chance, beta):
    n = len(spins)
    for colour in range(2):
        for i in range(n):
            for j in range((i + colour) % 2, n, 2):
                around = spins[(i + 1) % n, j] + spins[(i - 1) % n, j]
                around += spins[i, (j + 1) % n] + spins[i, (j - 1) % n]
                if chance[i, j] < math.exp(-2.0 * beta * spins[i, j] * around):
                    spins[i, j] = -spins[i, j]


def mandelbrot(counts, limit):
    h, w = counts.shape
    for i in range(h):
        for j in range(w):
            cr, ci = 3.0 * j / w - 2, 2.0 * i / h - 1
            zr, zi, n = 0.0, 0.0, 0
            for _ in range(limit):
                if zr * zr + zi * zi <= 4:
                    zr, zi = zr * zr - zi * zi + cr, 2 * zr * zi + ci
                    n += 1
            counts[i, j] = n


def min_hash(tokens, a, b, signature):
    for d in range(tokens.shape[0]):
        for h in range(len(a)):
            least = 1 << 31
            for t in range(tokens.shape[1]):
                least = min(least, (a[h] * tokens[d, t] + b[h]) % 2147483647)
            signature[d, h] = least


def small_cholesky(a, l):
    n = a.shape[1]
    for b in range(len(a)):
        for i in range(n):
            for j in range(i + 1):
                s = a[b, i, j]
                for k in range(j):
                    s -= l[b, i, k] * l[b, j, k]
                l[b, i, j] = math.sqrt(s) if i == j else s / l[b, j, j]


def horner(coefficients, x, y):
    for i in range(len(x)):
        v = 0.0
        for c in coefficients:
            v = v * x[i] + c
        y[i] = v


def _holed(n):
    return np.where(reals(n, 250) < 0.1, np.nan, reals(n, 250)), zeros(n)


def _boxes(n):
    corner = reals(n, 2, dtype=np.float32)
    return np.hstack([corner, corner + 0.3 * reals(n, 2, dtype=np.float32)])


def _sparse(n):
    starts, columns = graph(n, 8)
    return starts, columns, reals(len(columns)), reals(n, 16), zeros(n, 16)


def _roads(n):
    return ints(n, 6 * n), ints(n, 6 * n), reals(6 * n), np.append(0, np.full(n - 1, 1e9)), 20


def _segments(n):
    starts = offsets(n, 12)
    return starts, reals(starts[-1]), zeros(n, dtype=int)


def _documents(n):
    a, b = ints(1 << 30, 2, 64, dtype=np.int64)
    return ints(1 << 20, n, 100, dtype=np.int64), a, b, zeros(n, 64, dtype=int)


CASES = [
    (autocorrelation, sized(500_000, lambda n: (reals(n), zeros(60)))),
    (goertzel, sized(200_000, lambda n: (normals(n), 0.3 + 2 * reals(24), zeros(24)))),
    (
        mix_down,
        sized(
            8_000_000, lambda n: (ints(30_000, n, 2, dtype=np.int16), 300, zeros(n, dtype=np.int16))
        ),
    ),
    (clamped_blur, sized(700, lambda n: (singles(n, n), singles(5, 5), singles(n, n)), 2)),
    (bilinear_resize, sized(1000, lambda n: (singles(n, n), singles(2 * n, 2 * n)), 2)),
    (dither, sized(1500, lambda n: (ints(256, n, n), octets(n, n)), 2)),
    (max_pool, sized(1000, lambda n: (singles(n, 112, 112), singles(n, 56, 56)))),
    (nan_means, sized(25_000, _holed)),
    (kendall, sized(5000, lambda n: (reals(n), reals(n)), 2)),
    (logistic_gradient, sized(300_000, lambda n: (reals(n, 20), reals(n), normals(20), zeros(20)))),
    (bootstrap_means, sized(2000, lambda n: (reals(5000), ints(5000, n, 5000), zeros(n)))),
    (face_normals, sized(250_000, lambda n: (reals(n, 3), ints(n, n, 3), zeros(n, 3)))),
    (box_overlap, sized(1500, lambda n: (_boxes(n), _boxes(n), zeros(n, n, dtype=np.float32)), 2)),
    (bounding_box, sized(3_000_000, lambda n: (normals(n, 3),))),
    (asian_option, sized(10_000, lambda n: (normals(n, 250), 1e-4, 0.01, 100.0))),
    (garch_likelihood, sized(2_000_000, lambda n: (normals(n), 0.1, 0.1, 0.8))),
    (sparse_times_dense, sized(80_000, _sparse)),
    (bellman_ford, sized(50_000, _roads)),
    (segment_argmin, sized(300_000, _segments)),
    (co_occurrence, sized(3000, lambda n: (octets(n, n), zeros(32, 32, dtype=int)), 2)),
    (counting_sort, sized(3_000_000, lambda n: (octets(n), ints(1, n)))),
    (smallest_few, sized(5000, lambda n: (reals(n, 1000), zeros(n, 5)))),
    (increasing_subsequence, sized(4000, lambda n: (ints(1 << 20, n),), 2)),
    (
        seam_costs,
        sized(1300, lambda n: (singles(n, n), singles(n, n), zeros(n, n, dtype=np.int8)), 2),
    ),
    (subset_sum, sized(150, lambda n: (ints(3000, n) + 1, 100_000))),
    (
        ising_sweep,
        sized(1000, lambda n: (2 * ints(2, n, n, dtype=np.int8) - 1, reals(n, n), 0.4), 2),
    ),
    (mandelbrot, sized(450, lambda n: (ints(1, n, n), 60), 2)),
    (min_hash, sized(1500, _documents)),
    (small_cholesky, sized(100_000, lambda n: (reals(n, 6, 6) + 6 * np.eye(6), zeros(n, 6, 6)))),
    (horner, sized(2_000_000, lambda n: (reals(12), reals(n), zeros(n)))),
]
