"""The costs of edits: checks them, and lays them out for a pair in a type that cannot overflow."""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polyopt.base.errors import InputError

Substitution: TypeAlias = float | Mapping[tuple[Any, Any], float] | NDArray[Any]
Gap: TypeAlias = float | tuple[float, float]


class Costs:
    """A pair of letters that a mapping lacks costs as its reverse does, or else 0 or 1."""

    def __init__(self, substitution: Substitution = 1, gap: Gap = 1, gap_open: float = 0) -> None:
        gaps = gap if isinstance(gap, tuple | list) and len(gap) == 2 else (gap, gap)
        self._gaps = (*(_number(each, "gap") for each in gaps), _number(gap_open, "gap_open"))
        if gap_open < 0:
            raise InputError(f"gap_open must be 0 or more, not {gap_open!r}")
        self._mismatch: float = 1
        self._listed: dict[tuple[Hashable, Hashable], float] = {}
        self._matrix: NDArray[Any] | None = None
        extremes: list[float] = []
        if isinstance(substitution, Mapping):
            self._listed = _listed(substitution)
        elif isinstance(substitution, np.ndarray | list):
            self._matrix = _matrix(substitution)
            extremes = [self._matrix.min().item(), self._matrix.max().item()]
        else:
            self._mismatch = _number(substitution, "substitution")
        every = [*self._gaps, self._mismatch, *self._listed.values(), *extremes]
        self._largest = max(map(abs, every))
        self._is_exact = all(isinstance(each, int) for each in every)
        self.is_unit = self._is_exact and every == [1, 1, 0, 1]

    def operands(self, a: Iterable[Any], b: Iterable[Any]) -> tuple[object, ...]:
        """The arguments of `gotoh`, whose table has only the letters that occur."""
        (first, rows), (second, columns) = _numbered(a), _numbered(b)
        kind = self._cell_type(len(first) + len(second))
        if self._matrix is not None:
            height, width = self._matrix.shape
            table = self._matrix[np.ix_(_indices(rows, height), _indices(columns, width))]
        else:
            table = np.full((len(rows), len(columns)), self._mismatch, kind)
            for letter in rows.keys() & columns.keys():
                table[rows[letter], columns[letter]] = 0
            for (x, y), cost in self._listed.items():
                if x in rows and y in columns:
                    table[rows[x], columns[y]] = cost
        return first, second, np.ascontiguousarray(table, kind), *map(kind, self._gaps)

    def _cell_type(self, letters: int) -> Any:
        # A cell is the cost of some edits, each of at least one letter and at most one opening.
        bound = 2 * (letters + 1) * math.ceil(self._largest)
        if not self._is_exact:
            if bound <= sys.float_info.max:
                return np.float64
        elif bound < 2**63:
            return np.int32 if bound < 2**31 else np.int64
        raise InputError(
            f"costs as large as {self._largest} could overflow 64 bits over {letters:,} letters; "
            "scale them down"
        )


def _number(value: object, name: str) -> float:
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise InputError(f"{name} must be a finite number, not {value!r}")


def _listed(table: Mapping[Any, float]) -> dict[tuple[Hashable, Hashable], float]:
    listed: dict[tuple[Hashable, Hashable], float] = {}
    for key, cost in table.items():
        if not isinstance(key, tuple) or len(key) != 2:
            raise InputError(f"substitution's keys must be pairs such as ('A', 'G'), not {key!r}")
        listed[key] = _number(cost, f"substitution[{key!r}]")
        listed.setdefault((key[1], key[0]), listed[key])
    return listed


def _matrix(table: object) -> NDArray[Any]:
    try:
        matrix = np.array(table)
    except ValueError:
        matrix = np.zeros(0)
    is_numeric = matrix.ndim == 2 and matrix.size and matrix.dtype.kind in "biuf"
    if not (is_numeric and np.isfinite(matrix).all()):
        raise InputError("a substitution array must be 2-D, and hold finite numbers")
    return matrix


def _numbered(letters: Iterable[Any]) -> tuple[NDArray[np.int32], dict[Hashable, int]]:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(each, len(seen)) for each in letters], np.int32), seen


def _indices(letters: Iterable[Hashable], extent: int) -> NDArray[np.intp]:
    indices: list[int] = []
    for letter in letters:
        index = ord(letter) if isinstance(letter, str) and len(letter) == 1 else letter
        if not isinstance(index, Integral) or not 0 <= int(index) < extent:
            raise InputError(f"the substitution array has no entry for the letter {letter!r}")
        indices.append(int(index))
    return np.array(indices, np.intp)
