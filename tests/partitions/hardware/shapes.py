"""Integer nests in which scalars and branches meet what the GPU and hardware passes assume."""

import numpy as np


def arguments(n):
    rng = np.random.default_rng(n)
    return rng.integers(0, 6, (n, n)), rng.integers(-4, 6, (n, n)), rng.integers(-3, 6, n), n


def scalar_of_a_length(t, w, x, n):
    for l in range(2, n):
        c = x[l] + 1
        if x[l] > 2:
            c = c * 2
        for i in range(n - l):
            for k in range(1, l):
                t[l, i] += t[k, i] * t[l - k, i + k] + c


def scalar_of_a_round(t, w, x, n):
    for b in range(2):
        c = t[0, b]
        t[0, b] = 0
        for l in range(2, n):
            for i in range(n - l):
                for k in range(1, l):
                    t[l, i] += t[k, i] * t[l - k, i + k] * c


def last_best_split(t, w, x, n):
    for l in range(1, n):
        for i in range(n - l):
            j = i + l
            best = np.int64(1000000)
            arg = -1
            for k in range(i, j):
                q = t[i, k] + t[k + 1, j] + x[k]
                if q <= best:
                    best = q
                    arg = k
            t[i, j] = best
            w[i, j] = arg


def branches_then_splits(t, w, x, n):
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            if x[i] + x[j] == 3:
                b = t[i + 1, j - 1] + 1
                w[i, j] = 1
            elif j == i + 1:
                b = x[i]
            else:
                b = t[i + 1, j]
            for k in range(i, j):
                if x[k] < 0:
                    continue
                b = max(b, t[i, k] + t[k + 1, j])
            t[i, j] = b


def splits_under_a_test(t, w, x, n):
    for l in range(1, n):
        for i in range(n - l):
            j = i + l
            if w[i, j] > 0:
                for k in range(i, j):
                    t[i, j] += t[i, k] * t[k + 1, j]
            else:
                t[i, j] = t[i, j - 1]


def scalars_between_launches(t, w, x, n):
    prev = x[0]
    d = x[0]
    for _ in range(4):
        for i in range(n):
            a = x[0] * 0
            for j in range(n):
                a += w[i, j] * x[j]
            t[0, i] = a + prev
        m = t[0, 0]
        for i in range(n):
            m = max(m, t[0, i])
        if m > prev:
            d = m - prev
            x[0] = d
        for i in range(n):
            x[i] = (t[0, i] + d) % 7
        prev = m
    return prev, d


def scalars_between_lanes(t, w, x, n):
    for i in range(n):
        m = w[i, 0]
        c = 0
        for j in range(n):
            m = max(m, w[i, j])
        if m > 4:
            x[i] = m
            c = 2
        s = m * 0
        for j in range(n):
            t[i, j] = w[i, j] - m + c
            s += t[i, j]
        for j in range(n):
            t[i, j] = t[i, j] * s + x[i]


def scalar_carried_in_a_block(t, w, x, n):
    for b in range(n):
        carry = x[b]
        for s in range(1, 5):
            if carry > 2:
                x[b] += 1
                carry = carry - x[b]
            for j in range(n):
                t[b, j] += carry * w[b, n - 1 - j]
            for j in range(n):
                w[b, j] = t[b, n - 1 - j] % 5
            carry = w[b, 0] + s


def rolling_diagonal(t, w, x, n):
    for i in range(n):
        diag = x[0]
        x[0] = i
        for j in range(1, n):
            up = x[j]
            if w[i, j] > 0:
                x[j] = diag
            else:
                x[j] = 1 + min(diag, up, x[j - 1])
            diag = up
    return x[n - 1]


def copies_between_arrays(t, w, x, n):
    keep = x[0]
    for i in range(n - 1):
        x[i] = x[i + 1]
    x[n - 1] = keep
    for i in range(n):
        for j in range(i):
            t[i, j] = t[j, i]
    for i in range(n):
        for j in range(n):
            w[i, j] += t[i, j] * x[j]
    for i in range(n):
        x[i] = w[i, n - 1 - i]
    return keep


def guarded_totals(t, w, x, n):
    found = False
    c = np.int32(0)
    lo = x[0]
    for i in range(n):
        fine = True
        for j in range(n):
            if w[i, j] < -3:
                fine = False
            if w[i, j] > t[i, j]:
                c += 1
                lo = min(lo, t[i, j] - w[i, j])
        if fine:
            found = True
            x[i] = c
    return found, c, lo


def one_round_skipped(t, w, x, n):
    for b in range(5):
        if b != 2:
            for l in range(2, n):
                for i in range(n - l):
                    for k in range(1, l):
                        t[l, i] += t[k, i] * t[l - k, i + k] * x[0]
        x[0] = t[n - 1, 0] % 3


def first_round_skipped(t, w, x, n):
    for b in range(n // 4):
        if b > 0:
            for l in range(2, n):
                for i in range(n - l):
                    for k in range(1, l):
                        t[l, i] += t[k, i] * t[l - k, i + k] * x[0]
        if b < 3:
            x[0] = t[n - 1, 0] % 3
