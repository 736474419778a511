"""The survey's first set. CASES makes the inputs."""

import math

import numpy as np

from benchmarks.nests.inputs import graph, ints, normals, octets, reals, singles, sized, zeros


def fir(x, taps, y):
    for i in range(len(x) - len(taps) + 1):
        s = np.float32(0)
        for k in range(len(taps)):
            s += taps[k] * x[i + k]
        y[i] = s


def biquad(x, b, a, y):
    for c in range(x.shape[1]):
        z1, z2 = 0.0, 0.0
        for t in range(x.shape[0]):
            v = b[0] * x[t, c] + z1
            z1 = b[1] * x[t, c] - a[0] * v + z2
            z2 = b[2] * x[t, c] - a[1] * v
            y[t, c] = v


def sobel(image, out):
    h, w = image.shape
    for y in range(1, h - 1):
        for x in range(1, w - 1):
            gx, gy = 0, 0
            for d in range(-1, 2):
                weight = 2 if d == 0 else 1
                gx += weight * (np.int32(image[y + d, x + 1]) - np.int32(image[y + d, x - 1]))
                gy += weight * (np.int32(image[y + 1, x + d]) - np.int32(image[y - 1, x + d]))
            out[y, x] = min(255, int(math.sqrt(gx * gx + gy * gy)))


def to_grey(rgb, grey):
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            r, g, b = int(rgb[y, x, 0]), int(rgb[y, x, 1]), int(rgb[y, x, 2])
            grey[y, x] = (77 * r + 150 * g + 29 * b) >> 8


def integral_image(image, table):
    for y in range(image.shape[0]):
        run = np.int64(0)
        for x in range(image.shape[1]):
            run += image[y, x]
            table[y + 1, x + 1] = table[y, x + 1] + run


def median_filter(image, out):
    window = np.empty(9, image.dtype)
    for y in range(1, image.shape[0] - 1):
        for x in range(1, image.shape[1] - 1):
            for a in range(3):
                for b in range(3):
                    window[3 * a + b] = image[y + a - 1, x + b - 1]
            for i in range(1, 9):
                for j in range(i, 0, -1):
                    if window[j] < window[j - 1]:
                        window[j], window[j - 1] = window[j - 1], window[j]
            out[y, x] = window[4]


def standardise(x, out):
    n, p = x.shape
    for j in range(p):
        mean = 0.0
        for i in range(n):
            mean += x[i, j]
        mean /= n
        var = 0.0
        for i in range(n):
            var += (x[i, j] - mean) ** 2
        sd = math.sqrt(var / n) + 1e-12
        for i in range(n):
            out[i, j] = (x[i, j] - mean) / sd


def welford(x):
    mean, m2 = 0.0, 0.0
    for i in range(len(x)):
        d = x[i] - mean
        mean += d / (i + 1)
        m2 += d * (x[i] - mean)
    return mean, m2 / len(x)


def softmax(x, out):
    for i in range(x.shape[0]):
        top = x[i, 0]
        for j in range(1, x.shape[1]):
            top = max(top, x[i, j])
        total = np.float32(0)
        for j in range(x.shape[1]):
            out[i, j] = np.exp(x[i, j] - top)
            total += out[i, j]
        for j in range(x.shape[1]):
            out[i, j] /= total


def rolling_max(x, w, out):
    for i in range(w - 1, len(x)):
        top = x[i]
        for k in range(1, w):
            if x[i - k] > top:
                top = x[i - k]
        out[i] = top


def haversine(lat, lon, out):
    for i in range(len(lat)):
        for j in range(len(lat)):
            a = math.sin((lat[j] - lat[i]) / 2) ** 2
            a += math.cos(lat[i]) * math.cos(lat[j]) * math.sin((lon[j] - lon[i]) / 2) ** 2
            out[i, j] = 2 * 6371.0 * math.asin(math.sqrt(a))


def inside_polygon(points, corners, inside):
    n = len(corners)
    for p in range(len(points)):
        x, y = points[p, 0], points[p, 1]
        odd = False
        for i in range(n):
            j = (i + 1) % n
            x0, y0, x1, y1 = corners[i, 0], corners[i, 1], corners[j, 0], corners[j, 1]
            if (y0 > y) != (y1 > y) and x < (x1 - x0) * (y - y0) / (y1 - y0) + x0:
                odd = not odd
        inside[p] = odd


def nearest_neighbour(a, b, index):
    for i in range(len(a)):
        best, at = np.inf, -1
        for j in range(len(b)):
            d = (a[i, 0] - b[j, 0]) ** 2 + (a[i, 1] - b[j, 1]) ** 2
            if d < best:
                best, at = d, j
        index[i] = at


def black_scholes(spot, strike, years, rate, vol, call):
    for i in range(len(spot)):
        root = vol * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (rate + 0.5 * vol * vol) * years[i]) / root
        n1 = 0.5 * (1 + math.erf(d1 / math.sqrt(2.0)))
        n2 = 0.5 * (1 + math.erf((d1 - root) / math.sqrt(2.0)))
        call[i] = spot[i] * n1 - strike[i] * math.exp(-rate * years[i]) * n2


def binomial_put(strikes, steps, up, p, prices):
    for o in range(len(strikes)):
        value = np.empty(steps + 1)
        for j in range(steps + 1):
            value[j] = max(strikes[o] - up ** (2.0 * j - steps), 0.0)
        for t in range(steps, 0, -1):
            for j in range(t):
                value[j] = 0.9999 * (p * value[j + 1] + (1 - p) * value[j])
        prices[o] = value[0]


def drawdown(prices, worst):
    for a in range(prices.shape[0]):
        peak, deepest = prices[a, 0], 0.0
        for t in range(prices.shape[1]):
            peak = max(peak, prices[a, t])
            deepest = max(deepest, 1 - prices[a, t] / peak)
        worst[a] = deepest


def sparse_product(starts, columns, values, x, y):
    for r in range(len(starts) - 1):
        s = 0.0
        for k in range(starts[r], starts[r + 1]):
            s += values[k] * x[columns[k]]
        y[r] = s


def page_rank(starts, links, rounds):
    n = len(starts) - 1
    rank = np.full(n, 1.0 / n)
    for _ in range(rounds):
        fresh = np.full(n, 0.15 / n)
        for u in range(n):
            share = 0.85 * rank[u] / (starts[u + 1] - starts[u])
            for k in range(starts[u], starts[u + 1]):
                fresh[links[k]] += share
        for u in range(n):
            rank[u] = fresh[u]
    return rank


def histogram(x, low, high, counts):
    bins = len(counts)
    for v in x:
        if low <= v < high:
            counts[int((v - low) / (high - low) * bins)] += 1


def group_means(keys, x, means):
    counts = np.zeros(len(means), np.int64)
    for i in range(len(keys)):
        counts[keys[i]] += 1
        for j in range(x.shape[1]):
            means[keys[i], j] += x[i, j]
    for g in range(len(means)):
        for j in range(x.shape[1]):
            means[g, j] /= max(counts[g], 1)


def odd_even_sort(rows):
    n = rows.shape[1]
    for r in range(len(rows)):
        for phase in range(n):
            for i in range(phase % 2, n - 1, 2):
                a, b = rows[r, i], rows[r, i + 1]
                rows[r, i], rows[r, i + 1] = min(a, b), max(a, b)


def common_subsequence(a, b):
    t = np.zeros((2, len(b) + 1), np.int32)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            if a[i - 1] == b[j - 1]:
                t[i % 2, j] = t[(i - 1) % 2, j - 1] + 1
            else:
                t[i % 2, j] = max(t[(i - 1) % 2, j], t[i % 2, j - 1])
    return t[len(a) % 2, len(b)]


def coin_change(coins, amount):
    ways = np.zeros(amount + 1, np.int64)
    ways[0] = 1
    for coin in coins:
        for v in range(coin, amount + 1):
            ways[v] = (ways[v] + ways[v - coin]) % 1_000_000_007
    return ways[amount]


def heat_ring(u, steps):
    n = len(u)
    v = np.empty(n)
    for _ in range(steps):
        for i in range(n):
            v[i] = u[i] + 0.2 * (u[(i - 1) % n] - 2 * u[i] + u[(i + 1) % n])
        for i in range(n):
            u[i] = v[i]


def pendulums(angle, speed, steps, dt):
    for i in range(len(angle)):
        q, p = angle[i], speed[i]
        for _ in range(steps):
            p -= dt * math.sin(q)
            q += dt * p
        angle[i], speed[i] = q, p


def fnv_rows(keys, out):
    for i in range(keys.shape[0]):
        h = np.uint64(14695981039346656037)
        for j in range(keys.shape[1]):
            h = (h ^ np.uint64(keys[i, j])) * np.uint64(1099511628211)
        out[i] = h


def transform_points(matrices, points, out):
    for n in range(len(points)):
        for i in range(4):
            s = np.float32(0)
            for j in range(4):
                s += matrices[n, i, j] * points[n, j]
            out[n, i] = s


def thomas(lower, diagonal, upper, right, x):
    n = right.shape[1]
    for s in range(len(right)):
        c, d = np.empty(n), np.empty(n)
        c[0], d[0] = upper[0] / diagonal[0], right[s, 0] / diagonal[0]
        for i in range(1, n):
            m = diagonal[i] - lower[i] * c[i - 1]
            c[i] = upper[i] / m
            d[i] = (right[s, i] - lower[i] * d[i - 1]) / m
        x[s, n - 1] = d[n - 1]
        for i in range(n - 2, -1, -1):
            x[s, i] = d[i] - c[i] * x[s, i + 1]


def column_argmax(x, where):
    for j in range(x.shape[1]):
        at = 0
        for i in range(1, x.shape[0]):
            if x[i, j] > x[at, j]:
                at = i
        where[j] = at


def keep_above(x, limit, out):
    n = 0
    for i in range(len(x)):
        if x[i] > limit:
            out[n] = x[i]
            n += 1
    return n


def _sparse(n):
    starts, columns = graph(n, 10)
    return starts, columns, reals(len(columns)), reals(n), zeros(n)


def _filtering(n):
    return normals(n, 8), np.array([0.2, 0.4, 0.2]), np.array([-0.4, 0.2]), zeros(n, 8)


def _options(n):
    return 90 + 20 * reals(n), 90 + 20 * reals(n), 0.5 + reals(n), 0.02, 0.3, zeros(n)


def _systems(n):
    return reals(200), 3 + reals(200), reals(200), reals(n, 200), zeros(n, 200)


CASES = [
    (fir, sized(1_000_000, lambda n: (singles(n), singles(31), singles(n)))),
    (biquad, sized(250_000, _filtering)),
    (sobel, sized(1500, lambda n: (octets(n, n), octets(n, n)), 2)),
    (to_grey, sized(3500, lambda n: (octets(n, n, 3), octets(n, n)), 2)),
    (integral_image, sized(2500, lambda n: (octets(n, n), zeros(n + 1, n + 1, dtype=int)), 2)),
    (median_filter, sized(400, lambda n: (octets(n, n), octets(n, n)), 2)),
    (standardise, sized(100_000, lambda n: (normals(n, 20), zeros(n, 20)))),
    (welford, sized(2_000_000, lambda n: (reals(n),))),
    (softmax, sized(20_000, lambda n: (singles(n, 100), singles(n, 100)))),
    (rolling_max, sized(400_000, lambda n: (normals(n), 50, zeros(n)))),
    (haversine, sized(700, lambda n: (reals(n), reals(n), zeros(n, n)), 2)),
    (inside_polygon, sized(50_000, lambda n: (reals(n, 2), reals(60, 2), zeros(n, dtype=bool)))),
    (nearest_neighbour, sized(3500, lambda n: (reals(n, 2), reals(n, 2), ints(1, n)), 2)),
    (black_scholes, sized(400_000, _options)),
    (binomial_put, sized(400, lambda n: (0.8 + 0.4 * reals(n), 400, 1.01, 0.5, zeros(n)))),
    (drawdown, sized(2000, lambda n: (1 + reals(n, 2500), zeros(n)))),
    (sparse_product, sized(300_000, _sparse)),
    (page_rank, sized(50_000, lambda n: (*graph(n, 8), 15))),
    (histogram, sized(4_000_000, lambda n: (normals(n), -3.0, 3.0, zeros(100, dtype=int)))),
    (group_means, sized(1_000_000, lambda n: (ints(1000, n), reals(n, 5), zeros(1000, 5)))),
    (odd_even_sort, sized(80_000, lambda n: (ints(30_000, n, 16, dtype=np.int16),))),
    (common_subsequence, sized(2500, lambda n: (octets(n) % 4, octets(n) % 4), 2)),
    (coin_change, sized(100_000, lambda n: (ints(500, 60) + 1, n))),
    (heat_ring, sized(10_000, lambda n: (reals(n), 400))),
    (pendulums, sized(2000, lambda n: (reals(n), reals(n), 500, 0.01))),
    (fnv_rows, sized(500_000, lambda n: (octets(n, 24), zeros(n, dtype=np.uint64)))),
    (
        transform_points,
        sized(700_000, lambda n: (singles(n, 4, 4), singles(n, 4), singles(n, 4))),
    ),
    (thomas, sized(8000, _systems)),
    (column_argmax, sized(10_000, lambda n: (singles(n, 500), ints(1, 500)))),
    (keep_above, sized(3_000_000, lambda n: (reals(n), 0.5, zeros(n)))),
]
