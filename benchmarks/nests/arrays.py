"""Functions that are written with NumPy's slices and routines. CASES makes their inputs."""

import numpy as np

rng = np.random.default_rng(0)


def jacobi(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def eliminate(a):
    for k in range(len(a) - 1):
        for i in range(k + 1, len(a)):
            a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]


def shortest_paths(d):
    for k in range(len(d)):
        for i in range(len(d)):
            d[i] = np.minimum(d[i], d[i, k] + d[k])


def distances(x, y):
    out = np.empty((len(x), len(y)))
    for i in range(len(x)):
        for j in range(len(y)):
            difference = x[i] - y[j]
            out[i, j] = np.sqrt((difference * difference).sum())
    return out


def assign_clusters(points, centres):
    labels = np.empty(len(points), np.int64)
    for i in range(len(points)):
        labels[i] = ((centres - points[i]) ** 2).sum(axis=1).argmin()
    return labels


def normalised_windows(x, width):
    out = np.zeros(len(x) - width + 1)
    for i in range(len(out)):
        window = x[i : i + width]
        out[i] = (window[-1] - window.mean()) / window.std()
    return out


def trailing_maxima(x, width):
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = x[max(0, i - width) : i + 1].max()
    return out


def sparse_rows(data, columns, starts, x):
    y = np.empty(len(starts) - 1)
    for r in range(len(y)):
        a, b = starts[r], starts[r + 1]
        y[r] = (data[a:b] * x[columns[a:b]]).sum()
    return y


def softmax(x):
    out = np.empty_like(x)
    for i in range(len(x)):
        e = np.exp(x[i] - x[i].max())
        out[i] = e / e.sum()
    return out


def descend(a, b, steps):
    w = np.zeros(a.shape[1])
    for _ in range(steps):
        w = w - 1e-4 * (a.T @ (a @ w - b))
    return w


def best_path(start, moves, scores):
    best = start.copy()
    back = np.empty(scores.shape, np.int64)
    for t in range(len(scores)):
        before = best.copy()
        for s in range(len(best)):
            options = before + moves[s]
            back[t, s] = np.argmax(options)
            best[s] = options[back[t, s]] + scores[t, s]
    return best, back


def positive_means(x):
    out = np.empty(len(x))
    for i in range(len(x)):
        row = x[i]
        out[i] = row[row > 0].mean()
    return out


def medians(x):
    out = np.empty(len(x))
    for i in range(len(x)):
        out[i] = np.median(x[i])
    return out


def neighbours(d, k):
    out = np.empty((len(d), k), np.int64)
    for i in range(len(d)):
        out[i] = np.argsort(d[i])[:k]
    return out


def ranks(x, queries):
    return np.searchsorted(np.sort(x), queries)


def running_totals(x):
    return np.cumsum(np.where(x > 0, x, 0.0)) - x.sum()


def _sparse(rows, each):
    starts = np.sort(rng.integers(0, rows * each, rows + 1))
    return rng.random(rows * each), rng.integers(0, rows, rows * each), starts, rng.random(rows)


CASES = {
    jacobi: lambda: (rng.random((500, 500)), 40),
    eliminate: lambda: (rng.random((500, 500)) + 500 * np.eye(500),),
    shortest_paths: lambda: (rng.integers(1, 1000, (400, 400), dtype=np.int32),),
    distances: lambda: (rng.random((600, 48)), rng.random((500, 48))),
    assign_clusters: lambda: (rng.random((40_000, 16)), rng.random((20, 16))),
    normalised_windows: lambda: (rng.random(100_000), 100),
    trailing_maxima: lambda: (rng.random(200_000), 60),
    sparse_rows: lambda: _sparse(50_000, 30),
    softmax: lambda: (rng.random((2000, 1000)),),
    descend: lambda: (rng.random((1000, 300)), rng.random(1000), 60),
    best_path: lambda: (rng.random(64), rng.random((64, 64)), rng.random((2000, 64))),
    positive_means: lambda: (rng.standard_normal((3000, 1000)),),
    medians: lambda: (rng.random((2000, 501)),),
    neighbours: lambda: (rng.random((500, 500)), 10),
    ranks: lambda: (rng.random(200_000), rng.random(100_000)),
    running_totals: lambda: (rng.standard_normal(3_000_000),),
}
