"""The survey's fifth set. CASES makes the inputs."""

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


def radar_detections(power, guard, train, found):
    reach = guard + train
    for p in range(power.shape[0]):
        for r in range(reach, power.shape[1] - reach):
            noise = np.int64(0)
            for k in range(guard + 1, reach + 1):
                noise += power[p, r - k]
                noise += power[p, r + k]
            found[p, r] = np.int64(power[p, r]) * train > noise


def adpcm_decode(codes, steps, moves, out):
    for b in range(len(codes)):
        sample, index = 0, 0
        for i in range(codes.shape[1]):
            code = np.int64(codes[b, i])
            change = (2 * (code & 7) + 1) * steps[index] >> 3
            sample += -change if code & 8 else change
            sample = min(max(sample, -32768), 32767)
            index = min(max(index + moves[code & 7], 0), len(steps) - 1)
            out[b, i] = sample


def levinson(r, a):
    order = a.shape[1]
    old = np.empty(order)
    for f in range(len(r)):
        error = r[f, 0]
        for m in range(order):
            s = r[f, m + 1]
            for j in range(m):
                s -= a[f, j] * r[f, m - j]
                old[j] = a[f, j]
            k = s / error
            for j in range(m):
                a[f, j] = old[j] - k * old[m - 1 - j]
            a[f, m] = k
            error *= 1 - k * k


def block_dct(image, basis, out):
    half = np.empty((8, 8), np.float32)
    for by in range(image.shape[0] // 8):
        for bx in range(image.shape[1] // 8):
            for u in range(8):
                for x in range(8):
                    s = np.float32(0)
                    for y in range(8):
                        s += basis[u, y] * np.float32(image[8 * by + y, 8 * bx + x])
                    half[u, x] = s
            for u in range(8):
                for v in range(8):
                    s = np.float32(0)
                    for x in range(8):
                        s += half[u, x] * basis[v, x]
                    out[by, bx, u, v] = s


def back_project(sinogram, angles, image):
    n = len(image)
    middle = sinogram.shape[1] / 2
    for a in range(len(angles)):
        c, s = math.cos(angles[a]), math.sin(angles[a])
        for y in range(n):
            for x in range(n):
                t = (x - n / 2) * c + (y - n / 2) * s + middle
                i = math.floor(t)
                if 0 <= i < sinogram.shape[1] - 1:
                    image[y, x] += sinogram[a, i] + (t - i) * (sinogram[a, i + 1] - sinogram[a, i])


def undo_paeth(rows, stride):
    for y in range(1, rows.shape[0]):
        for x in range(stride, rows.shape[1]):
            left = np.int64(rows[y, x - stride])
            up = np.int64(rows[y - 1, x])
            corner = np.int64(rows[y - 1, x - stride])
            p = left + up - corner
            to_left, to_up, to_corner = abs(p - left), abs(p - up), abs(p - corner)
            if to_left <= to_up and to_left <= to_corner:
                guess = left
            elif to_up <= to_corner:
                guess = up
            else:
                guess = corner
            rows[y, x] = (rows[y, x] + guess) & 255


def thin_edges(gx, gy, strength, out):
    h, w = strength.shape
    for y in range(1, h - 1):
        for x in range(1, w - 1):
            across, down = abs(np.int32(gx[y, x])), abs(np.int32(gy[y, x]))
            if 5 * down < 2 * across:
                a, b = strength[y, x - 1], strength[y, x + 1]
            elif 5 * across < 2 * down:
                a, b = strength[y - 1, x], strength[y + 1, x]
            elif (gx[y, x] > 0) == (gy[y, x] > 0):
                a, b = strength[y - 1, x - 1], strength[y + 1, x + 1]
            else:
                a, b = strength[y - 1, x + 1], strength[y + 1, x - 1]
            out[y, x] = strength[y, x] if strength[y, x] >= max(a, b) else 0


def cox_score(x, died, beta, score):
    d = len(beta)
    weighted = np.zeros(d)
    at_risk, likelihood = 0.0, 0.0
    for i in range(len(x) - 1, -1, -1):
        eta = 0.0
        for k in range(d):
            eta += x[i, k] * beta[k]
        risk = math.exp(eta)
        at_risk += risk
        for k in range(d):
            weighted[k] += risk * x[i, k]
        if died[i]:
            likelihood += eta - math.log(at_risk)
            for k in range(d):
                score[k] += x[i, k] - weighted[k] / at_risk
    return likelihood


def variogram(east, north, value, width, sums, pairs):
    for i in range(len(value)):
        for j in range(i):
            dx, dy = east[i] - east[j], north[i] - north[j]
            lag = int(math.sqrt(dx * dx + dy * dy) / width)
            if lag < len(sums):
                sums[lag] += 0.5 * (value[i] - value[j]) ** 2
                pairs[lag] += 1


def kalman_tracks(seen, dt, drift, noise, out):
    for n in range(seen.shape[0]):
        place, speed = 0.0, 0.0
        pp, ps, ss = 10.0, 0.0, 10.0
        for t in range(seen.shape[1]):
            place += dt * speed
            pp += dt * (2 * ps + dt * ss)
            ps += dt * ss
            ss += drift
            if not math.isnan(seen[n, t]):
                k0, k1 = pp / (pp + noise), ps / (pp + noise)
                miss = seen[n, t] - place
                place += k0 * miss
                speed += k1 * miss
                ss -= k1 * ps
                ps -= k0 * ps
                pp -= k0 * pp
            out[n, t, 0] = place
            out[n, t, 1] = speed


def relative_strength(close, period, out):
    for s in range(close.shape[1]):
        gain, loss = 0.01, 0.01
        for t in range(1, close.shape[0]):
            move = close[t, s] - close[t - 1, s]
            gain = (gain * (period - 1) + max(move, 0.0)) / period
            loss = (loss * (period - 1) + max(-move, 0.0)) / period
            out[t, s] = 100 - 100 / (1 + gain / loss)


def sweep_books(ticks, depth, wanted, cost, unfilled):
    for b in range(len(wanted)):
        left, paid = wanted[b], 0
        for level in range(ticks.shape[1]):
            if left > 0:
                taken = min(left, depth[b, level])
                paid += np.int64(taken) * ticks[b, level]
                left -= taken
        cost[b] = paid
        unfilled[b] = left


def present_values(starts, when, amount, tenors, rates, out):
    for trade in range(len(out)):
        total = 0.0
        for c in range(starts[trade], starts[trade + 1]):
            k = 0
            for j in range(1, len(tenors) - 1):
                if tenors[j] <= when[c]:
                    k = j
            share = (when[c] - tenors[k]) / (tenors[k + 1] - tenors[k])
            rate = rates[k] + share * (rates[k + 1] - rates[k])
            total += amount[c] * math.exp(-rate * when[c])
        out[trade] = total


def kepler_orbits(axis, eccentricity, phase, times, out):
    for p in range(len(axis)):
        e = eccentricity[p]
        motion = 2 * math.pi / axis[p] ** 1.5
        for t in range(len(times)):
            mean = phase[p] + motion * times[t]
            anomaly = mean
            for _ in range(5):
                anomaly -= (anomaly - e * math.sin(anomaly) - mean) / (1 - e * math.cos(anomaly))
            out[p, t, 0] = axis[p] * (math.cos(anomaly) - e)
            out[p, t, 1] = axis[p] * math.sqrt(1 - e * e) * math.sin(anomaly)


def apply_stiffness(nodes, elements, u, force):
    b, c = np.empty(3), np.empty(3)
    for e in range(len(elements)):
        for i in range(3):
            p, q = elements[e, (i + 1) % 3], elements[e, (i + 2) % 3]
            b[i] = nodes[p, 1] - nodes[q, 1]
            c[i] = nodes[q, 0] - nodes[p, 0]
        area = abs(b[0] * c[1] - b[1] * c[0]) / 2
        for i in range(3):
            for j in range(3):
                stiffness = (b[i] * b[j] + c[i] * c[j]) / (4 * area)
                force[elements[e, i]] += stiffness * u[elements[e, j]]


def shortwave_fluxes(thickness, weights, sun, flux):
    for column in range(thickness.shape[0]):
        if sun[column] <= 0:
            continue
        for band in range(len(weights)):
            beam = weights[band] * sun[column]
            for layer in range(thickness.shape[1]):
                beam *= math.exp(-thickness[column, layer, band] / sun[column])
                flux[column, layer] += beam


def drain_directions(height, dy, dx, length, out):
    h, w = height.shape
    for y in range(1, h - 1):
        for x in range(1, w - 1):
            steepest, way = 0.0, -1
            for k in range(8):
                slope = (height[y, x] - height[y + dy[k], x + dx[k]]) / length[k]
                if slope > steepest:
                    steepest, way = slope, k
            out[y, x] = way


def greedy_colours(starts, neighbours, colour):
    taken = np.full(64, -1, np.int64)
    most = 0
    for u in range(len(colour)):
        for k in range(starts[u], starts[u + 1]):
            v = neighbours[k]
            if v < u:
                taken[colour[v]] = u
        free = 0
        for c in range(starts[u + 1] - starts[u], -1, -1):
            if taken[c] != u:
                free = c
        colour[u] = free
        most = max(most, free)
    return most + 1


def tree_likelihood(left, right, transition, tips):
    leaves, sites = tips.shape
    partial = np.empty((leaves + len(left), 4))
    total = 0.0
    for site in range(sites):
        for leaf in range(leaves):
            for s in range(4):
                partial[leaf, s] = 1.0 if tips[leaf, site] == s else 0.0
        for node in range(len(left)):
            for s in range(4):
                a, b = 0.0, 0.0
                for t in range(4):
                    a += transition[left[node], s, t] * partial[left[node], t]
                    b += transition[right[node], s, t] * partial[right[node], t]
                partial[leaves + node, s] = a * b
        root = 0.0
        for s in range(4):
            root += 0.25 * partial[-1, s]
        total += math.log(root)
    return total


def held_karp(distances, best, out):
    n = distances.shape[1]
    for trip in range(len(distances)):
        for visited in range(1, len(best)):
            for last in range(n):
                if not visited >> last & 1:
                    continue
                rest = visited ^ (1 << last)
                least = distances[trip, last, last] if rest == 0 else 1 << 30
                for before in range(n):
                    if rest >> before & 1:
                        least = min(least, best[rest, before] + distances[trip, before, last])
                best[visited, last] = least
        shortest = 1 << 30
        for last in range(n):
            shortest = min(shortest, best[-1, last])
        out[trip] = shortest


def break_lines(lengths, width, first):
    n = len(lengths)
    cost = np.zeros(n + 1, np.int64)
    for end in range(1, n + 1):
        best, used = 1 << 60, -1
        for start in range(end - 1, max(end - 25, -1), -1):
            used += np.int64(lengths[start]) + 1
            if used <= width:
                badness = cost[start] + (width - used) ** 2
                if badness < best:
                    best = badness
                    first[end - 1] = start
        cost[end] = best
    return cost[n]


def bezier_points(control, ts, out):
    count, dims = control.shape[1], control.shape[2]
    work = np.empty((count, dims))
    for c in range(len(control)):
        for s in range(len(ts)):
            for i in range(count):
                for d in range(dims):
                    work[i, d] = control[c, i, d]
            for level in range(1, count):
                for i in range(count - level):
                    for d in range(dims):
                        work[i, d] += ts[s] * (work[i + 1, d] - work[i, d])
            for d in range(dims):
                out[c, s, d] = work[0, d]


def farthest_points(cloud, chosen):
    gap = np.full(len(cloud), np.inf)
    current = 0
    for s in range(len(chosen)):
        chosen[s] = current
        x, y, z = cloud[current, 0], cloud[current, 1], cloud[current, 2]
        widest = -1.0
        for i in range(len(cloud)):
            d = (cloud[i, 0] - x) ** 2 + (cloud[i, 1] - y) ** 2 + (cloud[i, 2] - z) ** 2
            gap[i] = min(gap[i], d)
            if gap[i] > widest:
                widest = gap[i]
                current = i


def morton_codes(points, low, scale, codes):
    for i in range(len(points)):
        code = 0
        for axis in range(3):
            cell = min(max(int((points[i, axis] - low[axis]) * scale), 0), 1023)
            for bit in range(10):
                code |= (cell >> bit & 1) << (3 * bit + axis)
        codes[i] = code


def adam_step(weights, gradient, m, v, rate, step):
    first, second = 1 - 0.9**step, 1 - 0.999**step
    for i in range(weights.shape[0]):
        for j in range(weights.shape[1]):
            g = gradient[i, j]
            m[i, j] = 0.9 * m[i, j] + 0.1 * g
            v[i, j] = 0.999 * v[i, j] + 0.001 * g * g
            weights[i, j] -= rate * (m[i, j] / first) / (math.sqrt(v[i, j] / second) + 1e-8)


def split_histograms(binned, rows, gradient, hessian, sums):
    for r in rows:
        for f in range(binned.shape[1]):
            b = binned[r, f]
            sums[f, b, 0] += gradient[r]
            sums[f, b, 1] += hessian[r]


def scan_quantised(queries, books, codes, out):
    parts, words, width = books.shape
    table = np.empty((parts, words), np.float32)
    for q in range(len(queries)):
        for p in range(parts):
            for w in range(words):
                s = np.float32(0)
                for k in range(width):
                    d = queries[q, p * width + k] - books[p, w, k]
                    s += d * d
                table[p, w] = s
        for i in range(len(codes)):
            s = np.float32(0)
            for p in range(parts):
                s += table[p, codes[i, p]]
            out[q, i] = s


def scan_motif(bases, weights, threshold, scores):
    width, hits = len(weights), 0
    for i in range(len(bases) - width + 1):
        plus, minus = 0, 0
        for k in range(width):
            base = np.int64(bases[i + k])
            plus += weights[k, base]
            minus += weights[width - 1 - k, 3 - base]
        scores[i] = max(plus, minus)
        if scores[i] >= threshold:
            hits += 1
    return hits


def pile_up(position, reads, quality, least, counts):
    for r in range(len(reads)):
        for k in range(reads.shape[1]):
            if quality[r, k] >= least:
                counts[position[r] + k, reads[r, k]] += 1


def shared_alleles(genotypes, out):
    for i in range(len(genotypes)):
        for j in range(i + 1):
            shared, called = 0, 0
            for s in range(genotypes.shape[1]):
                a, b = genotypes[i, s], genotypes[j, s]
                if a >= 0 and b >= 0:
                    shared += 2 - abs(np.int64(a) - b)
                    called += 2
            out[i, j] = out[j, i] = shared / max(called, 1)


def _echoes(n):
    return ints(4096, n, 2048, dtype=np.uint16), 2, 12, zeros(n, 2048, dtype=bool)


def _nibbles(n):
    steps = (7 * 1.1 ** np.arange(89)).astype(np.int32)
    moves = np.array([-3, -3, -2, -2, 1, 2, 3, 4], np.int32)
    return octets(n, 505) % 16, steps, moves, zeros(n, 505, dtype=np.int16)


def _lags(n):
    return (0.3 + reals(n, 1) / 2) ** np.arange(17) + reals(n, 17) / 200, zeros(n, 16)


def _blocks(n):
    k = np.arange(8)
    basis = (np.cos(np.outer(k, 2 * k + 1) * np.pi / 16) / 2).astype(np.float32)
    return octets(8 * n, 8 * n), basis, zeros(n, n, 8, 8, dtype=np.float32)


def _projections(n):
    return reals(120, 2 * n + 4), (np.arange(120) + 0.5) * np.pi / 120, zeros(n, n)


def _gradients(n):
    gx, gy = ints(2001, 2, n, n, dtype=np.int16) - 1000
    return gx, gy, np.hypot(gx, gy), zeros(n, n, dtype=np.float32)


def _boreholes(n):
    return reals(n), reals(n), normals(n), 0.025, zeros(20), zeros(20, dtype=int)


def _sightings(n):
    seen = np.cumsum(normals(n, 500), axis=1)
    seen[reals(n, 500) < 0.1] = np.nan
    return seen, 0.1, 0.05, 1.0, zeros(n, 500, 2)


def _closes(n):
    return 500 + np.cumsum(normals(2500, n), axis=0), 14, zeros(2500, n)


def _books(n):
    ticks = 10_000 + np.cumsum(1 + ints(3, n, 10), axis=1, dtype=np.int32)
    return ticks, ints(500, n, 10), ints(3000, n), zeros(n, dtype=int), ints(1, n)


def _cash_flows(n):
    starts = offsets(n, 20)
    tenors = np.array([0, 0.25, 0.5, 1, 2, 3, 5, 7, 10, 15, 20, 30])
    return starts, 30 * reals(starts[-1]), reals(starts[-1]), tenors, reals(12) / 20, zeros(n)


def _planets(n):
    return 1 + 4 * reals(n), reals(n) / 2, 6 * reals(n), np.linspace(0, 10, 200), zeros(n, 200, 2)


def _mesh(n):
    side = n + 1
    nodes = np.stack(np.divmod(np.arange(side * side), side), axis=1) + reals(side * side, 2) / 4
    corner = (side * np.arange(n)[:, None] + np.arange(n)).reshape(-1, 1)
    elements = corner + np.array([0, 1, side, 1, side + 1, side])
    return nodes, elements.reshape(-1, 3).astype(np.int32), reals(side * side), zeros(side * side)


def _columns(n):
    return reals(n, 40, 14) / 50, reals(14), 1 - ints(14, n) / 10, zeros(n, 40)


def _terrain(n):
    dy, dx = np.array([0, 1, 1, 1, 0, -1, -1, -1]), np.array([1, 1, 0, -1, -1, -1, 0, 1])
    height = ints(3000, n, n, dtype=np.int16)
    return height, dy, dx, np.hypot(dy, dx), zeros(n, n, dtype=np.int8)


def _phylogeny(n):
    transition = reals(62, 4, 4) + 4 * np.eye(4)
    transition /= transition.sum(axis=2, keepdims=True)
    return np.arange(0, 62, 2), np.arange(1, 62, 2), transition, octets(32, n) % 4


def _trips(n):
    return 1 + ints(1000, n, 11, 11), ints(1, 2**11, 11), ints(1, n)


def _curves(n):
    return normals(n, 4, 2), np.linspace(0, 1, 32), zeros(n, 32, 2)


def _cloud(n):
    return reals(n, 3, dtype=np.float32), zeros(3), 1024.0, zeros(n, dtype=np.uint32)


def _moments(n):
    v = 0.1 + reals(n, 1024, dtype=np.float32)
    return singles(n, 1024), singles(n, 1024), singles(n, 1024), v, 0.001, 10


def _samples(n):
    rows = np.flatnonzero(reals(n) < 0.5)
    return octets(n, 28), rows, singles(n), reals(n, dtype=np.float32), zeros(28, 256, 2)


def _codes(n):
    return singles(16, 64), singles(8, 256, 8), octets(n, 8), zeros(16, n, dtype=np.float32)


def _reads(n):
    position = np.sort(ints(3 * n, n))
    return position, octets(n, 100) % 4, octets(n, 100) % 42, 10, ints(1, 3 * n + 100, 4)


CASES = [
    (radar_detections, sized(1000, _echoes)),
    (adpcm_decode, sized(10_000, _nibbles)),
    (levinson, sized(80_000, _lags)),
    (block_dct, sized(250, _blocks, 2)),
    (back_project, sized(256, _projections, 2)),
    (undo_paeth, sized(1000, lambda n: (octets(n, 3 * n), 3), 2)),
    (thin_edges, sized(1400, _gradients, 2)),
    (cox_score, sized(800_000, lambda n: (normals(n, 6), reals(n) < 0.3, reals(6) / 4, zeros(6)))),
    (variogram, sized(2500, _boreholes, 2)),
    (kalman_tracks, sized(4000, _sightings)),
    (relative_strength, sized(800, _closes)),
    (sweep_books, sized(1_000_000, _books)),
    (present_values, sized(60_000, _cash_flows)),
    (kepler_orbits, sized(700, _planets)),
    (apply_stiffness, sized(600, _mesh, 2)),
    (shortwave_fluxes, sized(8000, _columns)),
    (drain_directions, sized(1000, _terrain, 2)),
    (greedy_colours, sized(300_000, lambda n: (*graph(n, 8), ints(1, n)))),
    (tree_likelihood, sized(40_000, _phylogeny)),
    (held_karp, sized(60, _trips)),
    (break_lines, sized(500_000, lambda n: (1 + octets(n) % 10, 72, ints(1, n)))),
    (bezier_points, sized(20_000, _curves)),
    (farthest_points, sized(50_000, lambda n: (normals(n, 3), ints(1, 256)))),
    (morton_codes, sized(1_500_000, _cloud)),
    (adam_step, sized(6000, _moments)),
    (split_histograms, sized(800_000, _samples)),
    (scan_quantised, sized(250_000, _codes)),
    (
        scan_motif,
        sized(1_500_000, lambda n: (octets(n) % 4, ints(200, 12, 4) - 120, 200, ints(1, n))),
    ),
    (pile_up, sized(60_000, _reads)),
    (shared_alleles, sized(250, lambda n: (ints(4, n, 2000, dtype=np.int8) - 1, zeros(n, n)), 2)),
]
