"""`pcfg_inside` of ../nests/axes.py as an expert writes it for NumPy or PyTorch: the splits are
summed before the rules are applied, as matrix products of rescaled exponentials. One scale serves a
whole span, so it can underflow where the nest does not."""

import numpy as np


def pcfg_inside(rule, leaf, out):
    count, n, symbols = leaf.shape
    rules = np.exp(rule).reshape(symbols, -1).T.copy()
    scale = {1: leaf.max(2)}
    chart = {1: np.exp(leaf - scale[1][..., None])}
    for w in range(2, n + 1):
        spans = n - w + 1
        left = np.stack([chart[k][:, :spans] for k in range(1, w)], 3)
        right = np.stack([chart[w - k][:, k : k + spans] for k in range(1, w)], 2)
        both = np.stack(
            [scale[k][:, :spans] + scale[w - k][:, k : k + spans] for k in range(1, w)], 2
        )
        top = both.max(2, keepdims=True)
        pairs = left @ (right * np.exp(both - top)[..., None])
        cell = (pairs.reshape(count * spans, -1) @ rules).reshape(count, spans, symbols)
        most = cell.max(2, keepdims=True)
        chart[w], scale[w] = cell / most, (top + np.log(most))[..., 0]
    out[:] = np.log(chart[n][:, 0, 0]) + scale[n][:, 0]
