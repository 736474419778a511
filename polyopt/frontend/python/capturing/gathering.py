"""Copies a list of arrays, of strings or of uneven lists into arrays that a nest can take.

Pieces of one shape are stacked. Others go end to end, and a *layout* has a row for each: where it
starts, and then its shape. A list of tuples is taken apart into columns.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyopt.base.errors import SpecError
from polyopt.frontend.python.capturing.jitted import is_numbas

NUMBERS: dict[type, type] = {bool: np.bool, int: np.int64, float: np.float64}
LONGEST_TUPLE = 16  # of one type of number; a longer one is a table
Array = NDArray[Any]


def pieces_of(value: object) -> Sequence[Any] | None:
    """Its items, if they are arrays, strings, or lists that make no table of numbers."""
    is_list = type(value) is list or (is_numbas(value) and isinstance(value, Sequence))
    if not (is_list and isinstance(value, Sequence) and value):
        return None
    if type(value[0]) is np.ndarray:
        return list(value)
    if type(value[0]) not in (list, str) or len(set(map(type, value))) > 1:
        return None
    is_ragged = isinstance(value[0], str) or len(set(map(len, value))) > 1
    first = value[0][:1]
    return value if is_ragged or columns_of(first) or set(map(type, first)) == {str} else None


def columns_of(value: object) -> list[list[Any]] | None:
    """Those of a list of short tuples of numbers, all of one class and length."""
    if not (type(value) is list and value and isinstance(first := value[0], tuple)):
        return None
    is_flat = all(isinstance(each, int | float | np.number | np.bool) for each in first)
    if not (is_flat and 0 < len(first) <= LONGEST_TUPLE) or len(set(map(type, value))) > 1:
        return None
    if len(set(map(len, value))) > 1:
        return None
    return [list(map(operator.itemgetter(at), value)) for at in range(len(first))]


def gathered(name: str, pieces: Sequence[Any]) -> tuple[Any, Array | None]:
    """The elements, in a list or a string if the pieces are such, and the layout if any."""
    if isinstance(pieces[0], str):
        return "".join(pieces), _layout([(len(each),) for each in pieces])
    if isinstance(pieces[0], list):
        flat = [item for each in pieces for item in each]
        if flat and isinstance(flat[0], list | tuple | np.ndarray) and not columns_of(flat):
            raise SpecError(
                f"the rows of argument '{name}' must hold numbers, strings, or tuples of numbers "
                "that are all as long; pass one flat array and the rows' offsets"
            )
        return flat, _layout([(len(each),) for each in pieces])
    first = pieces[0]
    if not first.ndim or any(
        type(each) is not np.ndarray or (each.dtype, each.ndim) != (first.dtype, first.ndim)
        for each in pieces
    ):
        raise SpecError(
            f"argument '{name}' must hold plain arrays of one dtype and one number of axes; "
            "convert them, or pass a tuple"
        )
    shapes = [each.shape for each in pieces]
    if len(set(shapes)) == 1:
        return np.array(pieces, order="C"), None
    return np.concatenate([each.ravel() for each in pieces]), _layout(shapes)


def scattered(elements: Any, layout: Array | None) -> list[Any]:
    """The pieces again."""
    if layout is None:
        return list(elements)
    cuts = ((elements[at : at + math.prod(shape)], shape) for at, *shape in layout.tolist())
    return [part.reshape(shape) if isinstance(part, np.ndarray) else part for part, shape in cuts]


def _layout(shapes: Sequence[tuple[int, ...]]) -> Array:
    counts = np.prod(shapes, 1)
    return np.column_stack([np.cumsum(counts) - counts, shapes]).astype(np.int64, order="C")
