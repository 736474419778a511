"""The survey's third set. CASES makes the inputs."""

import math

import numpy as np

from benchmarks.nests.inputs import graph, ints, normals, octets, reals, singles, sized, zeros


def periodogram(t, y, frequencies, power):
    for f in range(len(frequencies)):
        re, im = 0.0, 0.0
        for i in range(len(t)):
            re += y[i] * math.cos(frequencies[f] * t[i])
            im += y[i] * math.sin(frequencies[f] * t[i])
        power[f] = re * re + im * im


def adaptive_filter(x, wanted, w, rate, error):
    for n in range(len(w), len(x)):
        y = 0.0
        for k in range(len(w)):
            y += w[k] * x[n - k]
        error[n] = wanted[n] - y
        for k in range(len(w)):
            w[k] += rate * error[n] * x[n - k]


def haar_rows(x, out):
    half = x.shape[1] // 2
    for r in range(len(x)):
        for i in range(half):
            out[r, i] = (x[r, 2 * i] + x[r, 2 * i + 1]) * np.float32(0.5)
            out[r, half + i] = (x[r, 2 * i] - x[r, 2 * i + 1]) * np.float32(0.5)


def disparity(left, right, reach, out):
    h, w = left.shape
    for y in range(2, h - 2):
        for x in range(reach + 2, w - 2):
            best = 1 << 30
            for d in range(reach):
                cost = 0
                for a in range(-2, 3):
                    for b in range(-2, 3):
                        cost += abs(np.int64(left[y + a, x + b]) - right[y + a, x + b - d])
                if cost < best:
                    best = cost
                    out[y, x] = d


def chamfer(d):
    h, w = d.shape
    for y in range(1, h):
        for x in range(1, w):
            d[y, x] = min(d[y, x], d[y - 1, x] + 1, d[y, x - 1] + 1)
    for y in range(h - 2, -1, -1):
        for x in range(w - 2, -1, -1):
            d[y, x] = min(d[y, x], d[y + 1, x] + 1, d[y, x + 1] + 1)


def equalise(image, out):
    counts = np.zeros(256, np.int64)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            counts[image[y, x]] += 1
    levels = np.empty(256, np.uint8)
    below = 0
    for v in range(256):
        below += counts[v]
        levels[v] = 255 * below // image.size
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            out[y, x] = levels[image[y, x]]


def channels_first(image, mean, deviation, out):
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            for c in range(image.shape[2]):
                out[c, y, x] = (np.float32(image[y, x, c]) - mean[c]) / deviation[c]


def rolling_deviation(x, w, out):
    for j in range(x.shape[1]):
        s, squares = 0.0, 0.0
        for i in range(x.shape[0]):
            s += x[i, j]
            squares += x[i, j] ** 2
            if i >= w:
                s -= x[i - w, j]
                squares -= x[i - w, j] ** 2
                out[i, j] = math.sqrt(max(squares / w - (s / w) ** 2, 0.0))


def divergences(p, q, out):
    for i in range(len(p)):
        for j in range(len(q)):
            s = 0.0
            for k in range(p.shape[1]):
                if p[i, k] > 0:
                    s += p[i, k] * math.log(p[i, k] / q[j, k])
            out[i, j] = s


def mahalanobis(x, mean, precision, out):
    d = len(mean)
    delta = np.empty(d)
    for n in range(len(x)):
        for i in range(d):
            delta[i] = x[n, i] - mean[i]
        s = 0.0
        for i in range(d):
            for j in range(d):
                s += delta[i] * precision[i, j] * delta[j]
        out[n] = math.sqrt(s)


def ranks(x, out):
    for r in range(x.shape[0]):
        for i in range(x.shape[1]):
            below = 0
            for j in range(x.shape[1]):
                if x[r, j] < x[r, i] or (x[r, j] == x[r, i] and j < i):
                    below += 1
            out[r, i] = below


def hausdorff(a, b):
    farthest = 0.0
    for i in range(len(a)):
        nearest = np.inf
        for j in range(len(b)):
            d = 0.0
            for k in range(a.shape[1]):
                d += (a[i, k] - b[j, k]) ** 2
            nearest = min(nearest, d)
        farthest = max(farthest, nearest)
    return math.sqrt(farthest)


def cast_rays(directions, centres, radii, hit):
    for r in range(len(directions)):
        nearest = np.inf
        hit[r] = -1
        for s in range(len(radii)):
            along, square = 0.0, 0.0
            for k in range(3):
                along += directions[r, k] * centres[s, k]
                square += centres[s, k] * centres[s, k]
            gap = along * along - square + radii[s] * radii[s]
            if gap < 0:
                continue
            t = along - math.sqrt(gap)
            if 0 < t < nearest:
                nearest = t
                hit[r] = s


def polygon_area(x, y):
    n = len(x)
    twice, around = 0.0, 0.0
    for i in range(n):
        j = (i + 1) % n
        twice += x[i] * y[j] - x[j] * y[i]
        around += math.hypot(x[j] - x[i], y[j] - y[i])
    return abs(twice) / 2, around


def bond_yields(flows, prices, yields):
    for b in range(len(prices)):
        y = 0.05
        for _ in range(6):
            value, slope = 0.0, 0.0
            for t in range(flows.shape[1]):
                discounted = flows[b, t] / (1 + y) ** (t + 1)
                value += discounted
                slope -= (t + 1) * discounted / (1 + y)
            y -= (value - prices[b]) / slope
        yields[b] = y


def backtest(prices, fast, slow, profit):
    for k in range(len(fast)):
        quick, steady, held, cash = prices[0], prices[0], 0, 0.0
        for price in prices:
            quick += fast[k] * (price - quick)
            steady += slow[k] * (price - steady)
            if held == 0 and quick > steady + 0.1:
                held = 1
                cash -= price
            elif held == 1 and quick < steady - 0.1:
                held = 0
                cash += price
        profit[k] = cash + held * prices[-1]


def spread_labels(starts, neighbours, label, rounds):
    changes = 0
    for _ in range(rounds):
        for u in range(len(label)):
            least = label[u]
            for k in range(starts[u], starts[u + 1]):
                least = min(least, label[neighbours[k]])
            if least < label[u]:
                label[u] = least
                changes += 1
    return changes


def triangles(adjacent):
    n, count = len(adjacent), 0
    for i in range(n):
        for j in range(i + 1, n):
            if adjacent[i, j]:
                for k in range(j + 1, n):
                    if adjacent[i, k] and adjacent[j, k]:
                        count += 1
    return count


def edge_scores(source, target, embedding, out):
    for e in range(len(source)):
        s = np.float32(0)
        for k in range(embedding.shape[1]):
            s += embedding[source[e], k] * embedding[target[e], k]
        out[e] = s


def radial_counts(p, side, counts):
    for i in range(len(p)):
        for j in range(i + 1, len(p)):
            square = 0.0
            for k in range(3):
                d = p[i, k] - p[j, k]
                d -= side * np.rint(d / side)
                square += d * d
            shell = int(math.sqrt(square) * 2 / side * len(counts))
            if shell < len(counts):
                counts[shell] += 2


def bars(minute, price, volume, low, high, traded):
    for i in range(len(price)):
        m = minute[i]
        low[m] = min(low[m], price[i])
        high[m] = max(high[m], price[i])
        traded[m] += volume[i]


def median_stack(frames, out):
    n = len(frames)
    for y in range(frames.shape[1]):
        for x in range(frames.shape[2]):
            values = np.empty(n, frames.dtype)
            for f in range(n):
                values[f] = frames[f, y, x]
            for i in range(n // 2 + 1):
                least = i
                for j in range(i + 1, n):
                    if values[j] < values[least]:
                        least = j
                values[i], values[least] = values[least], values[i]
            out[y, x] = values[n // 2]


def word_distances(query, words, out):
    m = words.shape[1]
    for w in range(len(words)):
        before, now = np.empty(m + 1, np.int32), np.empty(m + 1, np.int32)
        for j in range(m + 1):
            before[j] = j
        for i in range(len(query)):
            now[0] = i + 1
            for j in range(m):
                now[j + 1] = min(
                    before[j + 1] + 1, now[j] + 1, before[j] + (query[i] != words[w, j])
                )
            for j in range(m + 1):
                before[j] = now[j]
        out[w] = before[m]


def successes(p):
    chance = np.zeros(len(p) + 1)
    chance[0] = 1.0
    for i in range(len(p)):
        for k in range(i + 1, 0, -1):
            chance[k] = chance[k] * (1 - p[i]) + chance[k - 1] * p[i] + 1e-200
        chance[0] = chance[0] * (1 - p[i]) + 1e-200
    return chance


def gray_scott(u, v, du, dv, steps):
    h, w = u.shape
    for _ in range(steps):
        for i in range(1, h - 1):
            for j in range(1, w - 1):
                react = u[i, j] * v[i, j] ** 2
                lap_u = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]
                lap_v = v[i - 1, j] + v[i + 1, j] + v[i, j - 1] + v[i, j + 1] - 4 * v[i, j]
                du[i, j] = 0.16 * lap_u - react + 0.035 * (1 - u[i, j])
                dv[i, j] = 0.08 * lap_v + react - 0.1 * v[i, j]
        for i in range(1, h - 1):
            for j in range(1, w - 1):
                u[i, j] += du[i, j]
                v[i, j] += dv[i, j]


def deposit(x, y, charge, grid):
    n = len(grid)
    for p in range(len(x)):
        i, j = int(x[p] * n), int(y[p] * n)
        a, b = x[p] * n - i, y[p] * n - j
        grid[i, j] += charge[p] * (1 - a) * (1 - b)
        grid[(i + 1) % n, j] += charge[p] * a * (1 - b)
        grid[i, (j + 1) % n] += charge[p] * (1 - a) * b
        grid[(i + 1) % n, (j + 1) % n] += charge[p] * a * b


def random_walks(seeds, steps, ends):
    for w in range(len(seeds)):
        state, place = seeds[w], 0
        for _ in range(steps):
            state ^= state << np.uint64(13)
            state ^= state >> np.uint64(7)
            state ^= state << np.uint64(17)
            place += 1 if state & np.uint64(1024) else -1
        ends[w] = place


def count_kmers(bases, k, counts):
    code, mask = 0, (1 << 2 * k) - 1
    for i in range(len(bases)):
        code = (code << 2 | int(bases[i])) & mask
        if i >= k - 1:
            counts[code] += 1


def compose_rotations(a, b, out):
    for n in range(len(a)):
        for i in range(3):
            for j in range(3):
                out[n, i, j] = 0.0
                for k in range(3):
                    out[n, i, j] += a[n, i, k] * b[n, k, j]


def quantised_layer(x, weights, bias, out):
    for n in range(len(x)):
        for o in range(len(weights)):
            s = bias[o]
            for k in range(x.shape[1]):
                s += np.int32(x[n, k]) * np.int32(weights[o, k])
            out[n, o] = min(max(s >> 10, 0), 127)


def _adapting(n):
    return normals(n), normals(n), zeros(32), 0.001, zeros(n)


def _colours(n):
    return octets(n, n, 3), singles(3), 1 + singles(3) ** 2, singles(3, n, n)


def _rays(n):
    directions = normals(n, 3)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions, 4 * normals(100, 3), reals(100), ints(1, n)


def _prices(n):
    return 1000 + np.cumsum(normals(n)), 0.1 + reals(100) / 4, reals(100) / 20, zeros(100)


def _edges(n):
    return ints(20_000, n), ints(20_000, n), singles(20_000, 32), singles(n)


def _ticks(n):
    minutes = np.sort(ints(400, n))
    return minutes, reals(n), ints(100, n), np.ones(400), zeros(400), zeros(400, dtype=int)


def _frames(n):
    return ints(4096, 11, n, n, dtype=np.uint16), zeros(n, n, dtype=np.uint16)


def _signed(*shape):
    return octets(*shape).view(np.int8)


CASES = [
    (periodogram, sized(500, lambda n: (reals(2000), normals(2000), 50 * reals(n), zeros(n)))),
    (adaptive_filter, sized(400_000, _adapting)),
    (haar_rows, sized(10_000, lambda n: (singles(n, 1024), singles(n, 1024)))),
    (
        disparity,
        sized(200, lambda n: (octets(n + 4, 320), octets(n + 4, 320), 16, octets(n + 4, 320))),
    ),
    (chamfer, sized(1800, lambda n: (np.int32(9999) * (ints(500, n, n) > 0),), 2)),
    (equalise, sized(3000, lambda n: (octets(n, n), octets(n, n)), 2)),
    (channels_first, sized(1500, _colours, 2)),
    (rolling_deviation, sized(200_000, lambda n: (normals(n, 10), 30, zeros(n, 10)))),
    (divergences, sized(250, lambda n: (reals(n, 50), 0.1 + reals(n, 50), zeros(n, n)), 2)),
    (
        mahalanobis,
        sized(300_000, lambda n: (reals(n, 8), reals(8), reals(8, 8) + 8 * np.eye(8), zeros(n))),
    ),
    (ranks, sized(10_000, lambda n: (singles(n, 50), ints(1, n, 50)))),
    (hausdorff, sized(2500, lambda n: (reals(n, 3), reals(n, 3)), 2)),
    (cast_rays, sized(60_000, _rays)),
    (polygon_area, sized(2_000_000, lambda n: (reals(n), reals(n)))),
    (bond_yields, sized(10_000, lambda n: (4 + reals(n, 20), 50 + 5 * reals(n), zeros(n)))),
    (backtest, sized(50_000, _prices)),
    (spread_labels, sized(100_000, lambda n: (*graph(n, 5), np.arange(n, dtype=np.int32), 8))),
    (triangles, sized(900, lambda n: (reals(n, n) < 0.1,), 3)),
    (edge_scores, sized(800_000, _edges)),
    (radial_counts, sized(2000, lambda n: (10 * reals(n, 3), 10.0, zeros(100, dtype=int)), 2)),
    (bars, sized(4_000_000, _ticks)),
    (median_stack, sized(350, _frames, 2)),
    (word_distances, sized(60_000, lambda n: (octets(10) % 8, octets(n, 12) % 8, ints(1, n)))),
    (successes, sized(7000, lambda n: (reals(n),), 2)),
    (
        gray_scott,
        sized(300, lambda n: (reals(n, n), reals(n, n) / 4, zeros(n, n), zeros(n, n), 60), 2),
    ),
    (deposit, sized(1_500_000, lambda n: (reals(n), reals(n), reals(n), zeros(128, 128)))),
    (random_walks, sized(10_000, lambda n: (ints(1 << 63, n, dtype=np.uint64), 1000, ints(1, n)))),
    (count_kmers, sized(8_000_000, lambda n: (octets(n) % 4, 8, ints(1, 4**8)))),
    (compose_rotations, sized(400_000, lambda n: (reals(n, 3, 3), reals(n, 3, 3), zeros(n, 3, 3)))),
    (
        quantised_layer,
        sized(4000, lambda n: (_signed(n, 256), _signed(64, 256), ints(99, 64), _signed(n, 64))),
    ),
]
