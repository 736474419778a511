"""Solves `x = f(x)` for a quadratic `f` with positive coefficients, wholly in logarithms.

A critical system, such as `x = x * x / 2 + 1 / 2`, has a double root. Newton's method finds only
half the digits of that, and a cycle through it would seem to converge when it does not. But the
root is also where the spectral radius of the slope reaches 1, which can be found in full.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Logs: TypeAlias = NDArray[np.float64]

ROUNDING = 1e-12  # a cycle whose log weight is this close to 0 weighs 1
_NEWTON_STEPS = 200
_BISECTIONS = 48
_SETTLED = math.log(1e-17)  # a step, relative to the total
_NEAR = math.log(1e-3)  # likewise
_RESIDUAL = 1e-14  # what rounding leaves of `f(x) - x`, relative to the largest logarithm


class Term(NamedTuple):
    """A product of a weight and at most two unknowns, in the sum for `parent`."""

    parent: int
    unknowns: list[int]
    weight: float


class Solver:
    def __init__(self) -> None:
        self._stars: dict[bytes, Logs | None] = {}

    def least_solution(self, terms: Sequence[Term], size: int) -> Logs | None:
        """None if it is infinite. The residual is the quadratic part of the last step, so nothing
        is subtracted.
        """
        if any(term.weight == math.inf for term in terms):
            return None
        total, step = np.full((2, size), -np.inf)
        solution, bracket, shortest = None, None, _NEAR
        for iteration in range(_NEWTON_STEPS):
            if (star := self._star(_slope(terms, total))) is None:
                break
            own = [term for term in terms if len(term.unknowns) == (2 if iteration else 0)]
            step = np.logaddexp.reduce(star + _apply(own, step), axis=1)
            before, total = total, np.logaddexp(total, step)
            length = (step - total).max() if np.isfinite(total).all() else 0.0
            if length < _SETTLED:
                solution = total
                break
            if length < shortest:
                # Towards a double root each step goes half way, so two more would pass it.
                beyond = np.logaddexp(total, step + math.log(2))
                if _star(_slope(terms, beyond), 0.0) is None:
                    bracket, shortest = (before, beyond), length
        root = _double_root(terms, *bracket) if bracket else None
        return solution if root is None else root

    def _star(self, matrix: Logs) -> Logs | None:
        key = matrix.tobytes()  # every chain that enters a component asks for the same one
        if key not in self._stars:
            self._stars[key] = _star(matrix, ROUNDING)
        return self._stars[key]


def _double_root(terms: Sequence[Term], low: Logs, high: Logs) -> Logs | None:
    """The point between these two at which the slope starts to diverge, if it is a solution."""
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (low, middle) if _star(_slope(terms, middle), 0.0) is None else (middle, high)
    largest = max(1.0, np.abs(high).max())
    return high if np.abs(_apply(terms, high) - high).max() <= _RESIDUAL * largest else None


def _apply(terms: Sequence[Term], x: Logs) -> Logs:
    sums = np.full(len(x), -np.inf)
    for parent, unknowns, weight in terms:
        sums[parent] = np.logaddexp(sums[parent], weight + x[unknowns].sum())
    return sums


def _slope(terms: Sequence[Term], x: Logs) -> Logs:
    slope = np.full((len(x), len(x)), -np.inf)
    for parent, unknowns, weight in terms:
        for k, child in enumerate(unknowns):
            other = x[unknowns[1 - k]] if len(unknowns) == 2 else 0.0
            slope[parent, child] = np.logaddexp(slope[parent, child], weight + other)
    return slope


def _star(matrix: Logs, margin: float) -> Logs | None:
    """The sum of all powers, by Kleene's elimination, unless it diverges or all but does."""
    for k in range(len(matrix)):
        if matrix[k, k] >= -margin:
            return None
        loops = -math.log(-math.expm1(matrix[k, k]))
        matrix = np.logaddexp(matrix, matrix[:, k, None] + loops + matrix[k])
    np.fill_diagonal(matrix, np.logaddexp(matrix.diagonal(), 0.0))
    return matrix
