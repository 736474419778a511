"""Seeded data for the nests, and makers of arguments whose work can be scaled."""

import numpy as np

rng = np.random.default_rng(0)


def sized(size, make, degree=1):
    """A maker that takes a factor on the work, which grows as this power of the size."""
    return lambda scale=1: make(max(1, round(size * scale ** (1 / degree))))


def reals(*shape, dtype=np.float64):
    return rng.random(shape, dtype)


def normals(*shape):
    return rng.standard_normal(shape)


def singles(*shape):
    return rng.standard_normal(shape, np.float32)


def ints(top, *shape, dtype=np.int32):
    return rng.integers(0, top, shape, dtype=dtype)


def octets(*shape):
    return ints(256, *shape, dtype=np.uint8)


def zeros(*shape, dtype=np.float64):
    return np.zeros(shape, dtype)


def offsets(rows, mean):
    """Where each of some ragged rows starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(rng.integers(1, 2 * mean, rows))])


def graph(nodes, degree):
    """Row offsets and column indices, as in a compressed sparse row matrix."""
    starts = offsets(nodes, degree)
    return starts, ints(nodes, starts[-1])
