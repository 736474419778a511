"""The costs of edits: checks them, and lays them out for a pair in a type that cannot overflow."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polyopt.base.errors import InputError

Substitution: TypeAlias = float | Mapping[tuple[Any, Any], float] | NDArray[Any]
Gap: TypeAlias = float | tuple[float, float]

_LARGEST_FULL_TABLE = 1 << 20  # entries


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

    def operands(self, a: Iterable[Any], b: Iterable[Any]) -> tuple[bool, tuple[object, ...]]:
        """Whether the table is packed, and the arguments of `gotoh`, for the letters that occur."""
        letters: dict[Hashable, int] = {}
        first = _numbered(a, letters)
        height = len(letters)
        # With an array each sequence has its own axis, so the table is no larger than the array.
        columns = letters if self._matrix is None else {}
        second, width = _numbered(b, columns), len(columns)
        kind = self._cell_type(len(first) + len(second))
        is_packed = self._matrix is None and height * width > _LARGEST_FULL_TABLE
        starts, owner = np.arange(height) * width, np.zeros(0, np.int32)
        if self._matrix is not None:
            extents = self._matrix.shape
            table = self._matrix[np.ix_(*map(_indices, (letters, columns), extents))]
        elif is_packed:
            starts, table, owner = _packed(self._rows(a, b, letters, height), width, kind)
        else:
            table = np.full((height, width), self._mismatch, kind)
            np.fill_diagonal(table, 0)
            for x, costs in enumerate(self._rows(a, b, letters, height)):
                for y, cost in costs.items():
                    table[x, y] = cost
        row = starts[first].astype(np.int32 if table.size < 2**31 else np.int64)
        scalars = map(kind, (self._mismatch, *self._gaps))
        return is_packed, (first, second, row, table.astype(kind).ravel(), owner, *scalars)

    def _rows(
        self, a: object, b: object, letters: Mapping[Hashable, int], height: int
    ) -> list[dict[int, float]]:
        """For each letter of `a`, the listed costs of changing it, all by the letters' numbers."""
        rows: list[dict[int, float]] = [{} for _ in range(height)]
        listed = self._listed
        if isinstance(a, bytes) or isinstance(b, bytes):
            listed = {(_as_in(a, x), _as_in(b, y)): cost for (x, y), cost in listed.items()}
        if listed and letters:
            _require_comparable(itertools.chain.from_iterable(listed), letters)
        for (x, y), cost in listed.items():
            if letters.get(x, height) < height and y in letters:
                rows[letters[x]][letters[y]] = cost
        return rows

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


def _numbered(letters: Iterable[Any], seen: dict[Hashable, int]) -> NDArray[np.int32]:
    return np.array([seen.setdefault(each, len(seen)) for each in letters], np.int32)


def _as_in(sequence: object, letter: Hashable) -> Hashable:
    """The letters of bytes are integers, which a mapping may spell as "A" or b"A"."""
    if not (isinstance(sequence, bytes) and isinstance(letter, str | bytes)):
        return letter
    if len(letter) != 1 or (isinstance(letter, str) and not letter.isascii()):
        raise InputError(f"substitution's letter {letter!r} is not one byte; decode the sequences")
    return ord(letter)


def _require_comparable(listed: Iterable[Hashable], letters: Collection[Hashable]) -> None:
    """A mapping that no letter of this type could be in is a mistake, not a list of exceptions."""

    def kinds(items: Iterable[Hashable]) -> set[type]:
        types = set(map(type, items))
        return {kind for kind in (str, bytes, Real) for each in types if issubclass(each, kind)}

    ours, theirs = kinds(listed), kinds(letters)
    if ours and theirs and ours.isdisjoint(theirs):
        raise InputError(
            f"substitution's keys have no letter of the type of {next(iter(letters))!r}, "
            "so none would apply"
        )


def _packed(
    rows: Sequence[Mapping[int, float]], width: int, kind: Any
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int32]]:
    """Slides each row along until its entries fall in the gaps of those before it.

    Returns where each row starts, the costs, and the row that each of those belongs to.
    """
    starts, start = [], 0
    taken: dict[int, int] = {}
    for x, row in enumerate(rows):
        while any(start + y in taken for y in row):
            start += 1
        starts.append(start)
        taken.update((start + y, x) for y in row)
    table, owner = np.zeros(start + width, kind), np.full(start + width, -1, np.int32)
    for at, x in taken.items():
        table[at], owner[at] = rows[x][at - starts[x]], x
    return np.array(starts), table, owner


def _indices(letters: Iterable[Hashable], extent: int) -> NDArray[np.intp]:
    indices: list[int] = []
    for letter in letters:
        index = ord(letter) if isinstance(letter, str) and len(letter) == 1 else letter
        if not isinstance(index, Integral) or not 0 <= int(index) < extent:
            raise InputError(f"the substitution array has no entry for the letter {letter!r}")
        indices.append(int(index))
    return np.array(indices, np.intp)
