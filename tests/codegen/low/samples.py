"""Seeded arguments for the elementary functions: ordinary, extreme, and where they are hard."""

import math

import numpy as np

from polyopt.base.operators import Op
from polyopt.codegen.low.verify import arity


@np.errstate(all="ignore")
def samples(op, dtype, count, exponent=None):
    """A power's exponent may be a number, or "whole"."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    reach = math.log(info.max)

    def spread(least, most):
        return rng.choice([-1, 1], count) * 2 ** rng.uniform(least, most, count)

    def mixture():
        parts = [
            *(rng.uniform(-size, size, count) for size in (1, 2, 7, 1.06 * reach)),
            spread(info.minexp - info.nmant, info.maxexp),
            spread(-30, 30),
            1 + spread(-info.nmant, 0),
            np.rint(spread(0, 27)) * (math.pi / 2),
        ]
        return np.concatenate(parts).astype(dtype)

    a, b = mixture(), mixture()
    if op is Op.POW:
        a = np.where(rng.random(len(a)) < 0.9, abs(a), a)
        in_range = rng.uniform(-1.06 * reach, reach, len(a)) / np.log(abs(a))
        b = np.where(rng.random(len(a)) < 0.7, in_range, rng.permutation(b))
        if exponent == "whole":
            b = rng.integers(-40, 40, len(a))
        elif exponent is not None:
            b = np.full_like(a, exponent)
    elif arity(op) == 2:
        b = np.where(rng.random(len(a)) < 0.5, b, rng.permutation(b))
    return [a, b.astype(dtype)][: arity(op)]


def specials(op, dtype, exponent=None):
    info = np.finfo(dtype)
    sizes = [0, 0.5, 1, 2, 3, 2.5, 1e10, info.max, info.tiny, info.smallest_subnormal, math.inf]
    sizes += [math.log(info.max), info.maxexp, info.nmant - info.minexp, 2.0**info.nmant + 1]
    a = b = np.array([*sizes, *(-float(each) for each in sizes), math.nan], dtype)
    if exponent == "whole":
        b = np.array([0, 1, 2, 3, 31, 32, 1001, -1, -2, -3, -1001], dtype)
    elif exponent is not None:
        b = np.array([exponent], dtype)
    return [grid.ravel() for grid in np.meshgrid(a, b)] if arity(op) == 2 else [a]
