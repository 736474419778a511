"""The survey's fourth set. CASES makes the inputs."""

import math

import numpy as np

from benchmarks.nests.inputs import graph, ints, normals, octets, reals, singles, sized, zeros


def polyphase_resample(x, bank, down, out):
    up, taps = bank.shape
    for n in range(len(out)):
        start, phase = divmod(n * down, up)
        s = np.float32(0)
        for k in range(taps):
            s += bank[phase, k] * x[start + k]
        out[n] = s


def mu_law(samples, out):
    for i in range(len(samples)):
        level, sign = int(samples[i]), 0
        if level < 0:
            level, sign = -level, 128
        level = min(level, 32635) + 132
        exponent = 0
        for e in range(1, 8):
            if level >= 128 << e:
                exponent = e
        mantissa = (level >> (exponent + 3)) & 15
        out[i] = 255 - (sign | exponent << 4 | mantissa)


def overlap_add(frames, window, hop, out):
    weight = np.zeros(len(out), np.float32)
    for f in range(len(frames)):
        for k in range(len(window)):
            out[f * hop + k] += frames[f, k] * window[k]
            weight[f * hop + k] += window[k] ** 2
    for i in range(len(out)):
        if weight[i] > 0:
            out[i] /= weight[i]


def beam_power(channels, delays, length, power):
    for b in range(len(delays)):
        energy = 0.0
        for t in range(length):
            s = 0.0
            for c in range(len(channels)):
                s += channels[c, t + delays[b, c]]
            energy += s * s
        power[b] = energy / length


def bilateral(image, spatial, sigma, out):
    h, w = image.shape
    r = len(spatial) // 2
    for y in range(r, h - r):
        for x in range(r, w - r):
            total, norm = 0.0, 0.0
            for a in range(-r, r + 1):
                for b in range(-r, r + 1):
                    v = image[y + a, x + b]
                    gap = (v - image[y, x]) / sigma
                    weight = spatial[a + r, b + r] * math.exp(-0.5 * gap * gap)
                    total += weight * v
                    norm += weight
            out[y, x] = total / norm


def alpha_blend(layer, canvas):
    for y in range(canvas.shape[0]):
        for x in range(canvas.shape[1]):
            alpha = int(layer[y, x, 3])
            if alpha == 0:
                continue
            for c in range(3):
                mixed = alpha * int(layer[y, x, c]) + (255 - alpha) * int(canvas[y, x, c])
                canvas[y, x, c] = (mixed + 127) // 255


def demosaic_green(raw, green):
    h, w = raw.shape
    for y in range(1, h - 1):
        for x in range(1, w - 1):
            if (x + y) % 2 == 1:
                green[y, x] = raw[y, x]
                continue
            left, right = np.int64(raw[y, x - 1]), np.int64(raw[y, x + 1])
            above, below = np.int64(raw[y - 1, x]), np.int64(raw[y + 1, x])
            if abs(left - right) < abs(above - below):
                green[y, x] = (left + right) // 2
            elif abs(left - right) > abs(above - below):
                green[y, x] = (above + below) // 2
            else:
                green[y, x] = (left + right + above + below) // 4


def hough_lines(edges, cosines, sines, votes):
    middle = len(votes) // 2
    for y in range(edges.shape[0]):
        for x in range(edges.shape[1]):
            if edges[y, x]:
                for t in range(len(cosines)):
                    rho = (x * cosines[t] + y * sines[t] + 512) >> 10
                    votes[middle + rho, t] += 1


def responsibilities(x, means, variances, log_weights, out):
    likelihood = 0.0
    logs = np.empty(len(means))
    for n in range(len(x)):
        top = -np.inf
        for k in range(len(means)):
            s = log_weights[k]
            for d in range(x.shape[1]):
                s -= 0.5 * (x[n, d] - means[k, d]) ** 2 / variances[k, d]
            logs[k] = s
            top = max(top, s)
        total = 0.0
        for k in range(len(means)):
            out[n, k] = math.exp(logs[k] - top)
            total += out[n, k]
        for k in range(len(means)):
            out[n, k] /= total
        likelihood += top + math.log(total)
    return likelihood


def holt_winters(series, period, alpha, beta, gamma, errors):
    for s in range(len(series)):
        season = np.zeros(period)
        level, trend, squares = series[s, 0], 0.0, 0.0
        for t in range(1, series.shape[1]):
            y, p = series[s, t], t % period
            squares += (y - level - trend - season[p]) ** 2
            previous = level
            level = alpha * (y - season[p]) + (1 - alpha) * (level + trend)
            trend = beta * (level - previous) + (1 - beta) * trend
            season[p] = gamma * (y - level) + (1 - gamma) * season[p]
        errors[s] = squares


def loess(x, y, width, fitted):
    for i in range(len(x)):
        sw, sx, sy, sxx, sxy = 0.0, 0.0, 0.0, 0.0, 0.0
        for j in range(len(x)):
            d = x[j] - x[i]
            if abs(d) < width:
                w = (1 - (abs(d) / width) ** 3) ** 3
                sw += w
                sx += w * d
                sy += w * y[j]
                sxx += w * d * d
                sxy += w * d * y[j]
        sxx += 1e-6
        fitted[i] = (sy * sxx - sx * sxy) / (sw * sxx - sx * sx)


def mortgage_pool(principal, rate, term, prepayment, interest, repaid):
    for loan in range(len(principal)):
        balance, r = principal[loan], rate[loan] / 12
        payment = balance * r / (1 - (1 + r) ** -float(term[loan]))
        for month in range(term[loan]):
            due = balance * r
            scheduled = payment - due
            early = (balance - scheduled) * prepayment[month]
            interest[month] += due
            repaid[month] += scheduled + early
            balance -= scheduled + early
            payment *= 1 - prepayment[month]


def credit_losses(factors, sector, threshold, loading, exposure, losses):
    for s in range(len(factors)):
        loss = 0.0
        for i in range(len(exposure)):
            z = (threshold[i] - loading[i] * factors[s, sector[i]]) / math.sqrt(1 - loading[i] ** 2)
            loss += exposure[i] * 0.5 * math.erfc(-z / math.sqrt(2.0))
        losses[s] = loss


def lattice_boltzmann(f, cx, cy, weights, omega, out):
    h, w = f.shape[0], f.shape[1]
    for y in range(h):
        for x in range(w):
            rho, ux, uy = 0.0, 0.0, 0.0
            for q in range(9):
                rho += f[y, x, q]
                ux += cx[q] * f[y, x, q]
                uy += cy[q] * f[y, x, q]
            ux /= rho
            uy /= rho
            for q in range(9):
                cu = 3 * (cx[q] * ux + cy[q] * uy)
                settled = rho * weights[q] * (1 + cu + 0.5 * cu * cu - 1.5 * (ux * ux + uy * uy))
                value = f[y, x, q] + omega * (settled - f[y, x, q])
                out[(y + cy[q]) % h, (x + cx[q]) % w, q] = value


def upwind_tracer(c, u, v, w, dt, out):
    for i in range(1, c.shape[0] - 1):
        for j in range(1, c.shape[1] - 1):
            for k in range(1, c.shape[2] - 1):
                here = c[i, j, k]
                dx = here - c[i - 1, j, k] if u[i, j, k] > 0 else c[i + 1, j, k] - here
                dy = here - c[i, j - 1, k] if v[i, j, k] > 0 else c[i, j + 1, k] - here
                dz = here - c[i, j, k - 1] if w[i, j, k] > 0 else c[i, j, k + 1] - here
                out[i, j, k] = here - dt * (u[i, j, k] * dx + v[i, j, k] * dy + w[i, j, k] * dz)


def spring_forces(position, ends, rest, stiffness, force):
    energy = 0.0
    d = np.empty(3)
    for s in range(len(ends)):
        a, b = ends[s, 0], ends[s, 1]
        square = 0.0
        for k in range(3):
            d[k] = position[b, k] - position[a, k]
            square += d[k] * d[k]
        length = math.sqrt(square)
        stretch = length - rest[s]
        energy += 0.5 * stiffness * stretch * stretch
        for k in range(3):
            pull = stiffness * stretch * d[k] / length
            force[a, k] += pull
            force[b, k] -= pull
    return energy


def modularity(starts, neighbours, weight, community, groups):
    degree = np.zeros(groups)
    inside, total = 0.0, 0.0
    for u in range(len(community)):
        for e in range(starts[u], starts[u + 1]):
            total += weight[e]
            degree[community[u]] += weight[e]
            if community[neighbours[e]] == community[u]:
                inside += weight[e]
    q = inside / total
    for g in range(groups):
        q -= (degree[g] / total) ** 2
    return q


def critical_path(starts, needs, duration, slack):
    n = len(duration)
    finish = np.zeros(n, np.int64)
    end = 0
    for task in range(n):
        ready = 0
        for e in range(starts[task], starts[task + 1]):
            ready = max(ready, finish[needs[e]])
        finish[task] = ready + duration[task]
        end = max(end, finish[task])
    latest = np.full(n, end, np.int64)
    for task in range(n - 1, -1, -1):
        slack[task] = latest[task] - finish[task]
        for e in range(starts[task], starts[task + 1]):
            latest[needs[e]] = min(latest[needs[e]], latest[task] - duration[task])
    return end


def matrix_chain(dims, split):
    n = len(dims) - 1
    cost = np.zeros((n, n), np.int64)
    for span in range(1, n):
        for i in range(n - span):
            j = i + span
            best = 1 << 60
            for k in range(i, j):
                c = cost[i, k] + cost[k + 1, j] + dims[i] * dims[k + 1] * dims[j + 1]
                if c < best:
                    best = c
                    split[i, j] = k
            cost[i, j] = best
    return cost[0, n - 1]


def flow_shop(orders, times, makespan):
    machines = times.shape[1]
    for p in range(len(orders)):
        free = np.zeros(machines, np.int32)
        for i in range(orders.shape[1]):
            job = orders[p, i]
            free[0] += times[job, 0]
            for m in range(1, machines):
                free[m] = max(free[m], free[m - 1]) + times[job, m]
        makespan[p] = free[machines - 1]


def savings_policy(utility, transition, discount, sweeps, value):
    states, levels = value.shape
    expected = np.empty((states, levels))
    for _ in range(sweeps):
        for s in range(states):
            for a in range(levels):
                e = 0.0
                for t in range(states):
                    e += transition[s, t] * value[t, a]
                expected[s, a] = discount * e
        for s in range(states):
            for a in range(levels):
                best = -np.inf
                for kept in range(min(a + s + 1, levels)):
                    best = max(best, utility[a + s - kept] + expected[s, kept])
                value[s, a] = best


def skin_vertices(vertices, joints, weights, bones, out):
    for v in range(len(vertices)):
        for r in range(3):
            out[v, r] = 0
        for k in range(joints.shape[1]):
            bone = bones[joints[v, k]]
            for r in range(3):
                s = bone[r, 3]
                for c in range(3):
                    s += bone[r, c] * vertices[v, c]
                out[v, r] += weights[v, k] * s


def track_distance(points, track, out):
    for p in range(len(points)):
        nearest = np.inf
        for s in range(len(track) - 1):
            ex, ey = track[s + 1, 0] - track[s, 0], track[s + 1, 1] - track[s, 1]
            px, py = points[p, 0] - track[s, 0], points[p, 1] - track[s, 1]
            t = (px * ex + py * ey) / (ex * ex + ey * ey)
            if t < 0:
                t = 0.0
            elif t > 1:
                t = 1.0
            nearest = min(nearest, (px - t * ex) ** 2 + (py - t * ey) ** 2)
        out[p] = math.sqrt(nearest)


def rasterise(corners, z, depth, owner):
    h, w = depth.shape
    for t in range(len(corners)):
        ax, ay = corners[t, 0, 0], corners[t, 0, 1]
        bx, by = corners[t, 1, 0], corners[t, 1, 1]
        cx, cy = corners[t, 2, 0], corners[t, 2, 1]
        if (bx - ax) * (cy - ay) - (by - ay) * (cx - ax) <= 0:
            continue
        for y in range(max(min(ay, by, cy), 0), min(max(ay, by, cy) + 1, h)):
            for x in range(max(min(ax, bx, cx), 0), min(max(ax, bx, cx) + 1, w)):
                u = (bx - ax) * (y - ay) - (by - ay) * (x - ax)
                v = (cx - bx) * (y - by) - (cy - by) * (x - bx)
                s = (ax - cx) * (y - cy) - (ay - cy) * (x - cx)
                if u >= 0 and v >= 0 and s >= 0 and z[t] < depth[y, x]:
                    depth[y, x] = z[t]
                    owner[y, x] = t


def depthwise_convolution(x, kernel, bias, out):
    for n in range(out.shape[0]):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                for c in range(out.shape[3]):
                    s = bias[c]
                    for a in range(3):
                        for b in range(3):
                            s += x[n, 2 * i + a, 2 * j + b, c] * kernel[a, b, c]
                    out[n, i, j, c] = min(max(s, np.float32(0)), np.float32(6))


def forest_predict(x, feature, threshold, leaves, depth, out):
    inner = feature.shape[1]
    for n in range(len(x)):
        total = 0.0
        for tree in range(len(feature)):
            node = 0
            for _ in range(depth):
                if x[n, feature[tree, node]] <= threshold[tree, node]:
                    node = 2 * node + 1
                else:
                    node = 2 * node + 2
            total += leaves[tree, node - inner]
        out[n] = total / len(feature)


def factorise_ratings(user, item, rating, p, q, rate, decay):
    squares = 0.0
    for n in range(len(rating)):
        u, i = user[n], item[n]
        error = rating[n]
        for k in range(p.shape[1]):
            error -= p[u, k] * q[i, k]
        squares += error * error
        for k in range(p.shape[1]):
            old = p[u, k]
            p[u, k] += rate * (error * q[i, k] - decay * old)
            q[i, k] += rate * (error * old - decay * q[i, k])
    return squares


def packet_checksums(packets, lengths, table, out):
    for p in range(len(packets)):
        crc = np.uint32(0xFFFFFFFF)
        for i in range(lengths[p]):
            crc = table[(crc ^ packets[p, i]) & np.uint32(255)] ^ (crc >> np.uint32(8))
        out[p] = crc ^ np.uint32(0xFFFFFFFF)


def bloom_insert(keys, hashes, bits):
    mask = len(bits) * 8 - 1
    fresh = 0
    for key in keys:
        mixed = int(key) * 1_103_515_245 + 12_345
        first, step = mixed >> 16, (mixed >> 36) | 1
        seen = True
        for k in range(hashes):
            place = (first + k * step) & mask
            flag = np.uint8(1 << (place & 7))
            if bits[place >> 3] & flag == 0:
                seen = False
                bits[place >> 3] |= flag
        if not seen:
            fresh += 1
    return fresh


def match_descriptors(a, b, ones, match):
    for i in range(len(a)):
        best, second, where = 1 << 20, 1 << 20, -1
        for j in range(len(b)):
            distance = 0
            for k in range(a.shape[1]):
                distance += int(ones[a[i, k] ^ b[j, k]])
            if distance < best:
                best, second, where = distance, best, j
            elif distance < second:
                second = distance
        match[i] = where if 10 * best < 8 * second else -1


def _resampling(n):
    return singles(n * 147 // 160 + 24), singles(160, 24), 147, singles(n)


def _speech(n):
    samples = np.clip(4000 * normals(n), -32768, 32767).astype(np.int16)
    return samples, octets(n)


def _windowed(n):
    window = np.hamming(1024).astype(np.float32)
    return singles(n, 1024), window, 256, zeros(256 * n + 768, dtype=np.float32)


def _smoothing(n):
    bell = np.exp(-(np.arange(-2, 3) ** 2) / 4)
    return reals(n, n, dtype=np.float32), np.outer(bell, bell), 0.3, singles(n, n)


def _layers(n):
    layer = octets(n, n, 4)
    layer[: n // 2, : n // 2, 3] = 0
    return layer, octets(n, n, 3)


def _mosaic(n):
    return ints(4096, n, n, dtype=np.uint16), zeros(n, n, dtype=np.uint16)


def _outlines(n):
    angles = np.radians(np.arange(180))
    cosines, sines = (np.rint(1024 * f(angles)).astype(np.int32) for f in (np.cos, np.sin))
    return reals(n, n) < 0.08, cosines, sines, ints(1, 3 * n + 3, 180)


def _mixture(n):
    return normals(n, 3), normals(6, 3), 0.5 + reals(6, 3), -reals(6), zeros(n, 6)


def _loans(n):
    terms = 120 * (1 + ints(3, n))
    return 1 + reals(n), 0.02 + reals(n) / 20, terms, reals(360) / 100, zeros(360), zeros(360)


def _borrowers(n):
    book = ints(12, 1000), -1.5 - reals(1000), 0.2 + reals(1000) / 2, reals(1000)
    return normals(n, 12), *book, zeros(n)


def _fluid(n):
    cx, cy = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1]), np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
    weights = np.array([16, 4, 4, 4, 4, 1, 1, 1, 1]) / 36
    return weights * (1 + reals(n, n, 9) / 10), cx, cy, weights, 1.2, zeros(n, n, 9)


def _winds(n):
    u, v, w = singles(3, n, n, n)
    return reals(n, n, n, dtype=np.float32), u, v, w, np.float32(0.05), singles(n, n, n)


def _springs(n):
    nodes = n // 6 + 100
    first = np.sort(ints(nodes - 64, n))
    ends = np.stack([first, first + 1 + ints(64, n)], axis=1)
    return reals(nodes, 3), ends, reals(n), 2.0, zeros(nodes, 3)


def _communities(n):
    starts, neighbours = graph(n, 10)
    return starts, neighbours, reals(len(neighbours)), ints(20, n, dtype=np.int16), 20


def _tasks(n):
    counts = np.minimum(ints(7, n), np.arange(n))
    task = np.repeat(np.arange(n), counts)
    needs = np.maximum(task - 1 - ints(1000, len(task)), 0).astype(np.int32)
    return np.concatenate([[0], np.cumsum(counts)]), needs, 1 + ints(50, n), zeros(n, dtype=int)


def _schedules(n):
    return np.argsort(reals(n, 50)).astype(np.int16), 1 + ints(99, 50, 10), ints(1, n)


def _households(n):
    transition = reals(5, 5)
    transition /= transition.sum(axis=1, keepdims=True)
    return np.log(1.0 + np.arange(n + 5)), transition, 0.95, 30, zeros(5, n)


def _rig(n):
    weights = reals(n, 4, dtype=np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    return singles(n, 3), octets(n, 4) % 64, weights, singles(64, 3, 4), singles(n, 3)


def _scene(n):
    corners = ints(512, n, 1, 2) + ints(32, n, 3, 2) - 16
    return corners, ints(65535, n, dtype=np.uint16), ints(1, 512, 512) + 65535, ints(1, 512, 512)


def _activations(n):
    return singles(n, 57, 57, 32), singles(3, 3, 32), singles(32), singles(n, 28, 28, 32)


def _forest(n):
    trees = ints(20, 50, 63, dtype=np.int16), singles(50, 63), singles(50, 64)
    return singles(n, 20), *trees, 6, zeros(n)


def _ratings(n):
    factors = reals(10_000, 16) / 2, reals(2000, 16) / 2
    return ints(10_000, n), ints(2000, n), 1 + 4 * reals(n), *factors, 0.002, 0.05


def _packets(n):
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ (table & 1) * np.uint32(0xEDB88320)
    return octets(n, 1500), 64 + ints(1437, n), table, zeros(n, dtype=np.uint32)


def _descriptors(n):
    ones = np.array([v.bit_count() for v in range(256)], np.uint8)
    a = octets(n, 32)
    b = a[::-1] ^ (octets(n, 32) & octets(n, 32) & octets(n, 32))
    b[::2] = octets(*b[::2].shape)
    return a, b, ones, ints(1, n)


CASES = [
    (polyphase_resample, sized(1_200_000, _resampling)),
    (mu_law, sized(5_000_000, _speech)),
    (overlap_add, sized(12_000, _windowed)),
    (beam_power, sized(400, lambda n: (normals(8, 8064), ints(64, n, 8), 8000, zeros(n)))),
    (bilateral, sized(350, _smoothing, 2)),
    (alpha_blend, sized(2400, _layers, 2)),
    (demosaic_green, sized(2400, _mosaic, 2)),
    (hough_lines, sized(900, _outlines, 2)),
    (responsibilities, sized(250_000, _mixture)),
    (holt_winters, sized(8000, lambda n: (10 + normals(n, 365), 7, 0.3, 0.05, 0.1, zeros(n)))),
    (loess, sized(2500, lambda n: (reals(n), normals(n), 0.15, zeros(n)), 2)),
    (mortgage_pool, sized(16_000, _loans)),
    (credit_losses, sized(900, _borrowers)),
    (lattice_boltzmann, sized(550, _fluid, 2)),
    (upwind_tracer, sized(140, _winds, 3)),
    (spring_forces, sized(1_500_000, _springs)),
    (modularity, sized(500_000, _communities)),
    (critical_path, sized(700_000, _tasks)),
    (matrix_chain, sized(450, lambda n: (2 + ints(200, n + 1, dtype=int), ints(1, n, n)), 3)),
    (flow_shop, sized(30_000, _schedules)),
    (savings_policy, sized(450, _households, 2)),
    (skin_vertices, sized(600_000, _rig)),
    (track_distance, sized(25_000, lambda n: (reals(n, 2), reals(300, 2), zeros(n)))),
    (rasterise, sized(60_000, _scene)),
    (depthwise_convolution, sized(128, _activations)),
    (forest_predict, sized(20_000, _forest)),
    (factorise_ratings, sized(600_000, _ratings)),
    (packet_checksums, sized(12_000, _packets)),
    (bloom_insert, sized(800_000, lambda n: (ints(1 << 31, n), 5, zeros(1 << 20, dtype=np.uint8)))),
    (match_descriptors, sized(1100, _descriptors, 2)),
]
