"""Copies a list of arrays, or of lists of several lengths, into arrays that a nest can take.

Pieces of one shape are stacked. Others go end to end, and a *layout* has a row for each: where it
starts, and then its shape.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyopt.base.errors import SpecError
from polyopt.frontend.python.jitted import is_numbas

NUMBERS: dict[type, type] = {bool: np.bool, int: np.int64, float: np.float64}
Array = NDArray[Any]


def pieces_of(value: object) -> Sequence[Any] | None:
    """Its items, if they are arrays, or lists of numbers that are not all as long."""
    is_list = type(value) is list or (is_numbas(value) and isinstance(value, Sequence))
    if not (is_list and isinstance(value, Sequence) and value):
        return None
    if type(value[0]) is np.ndarray:
        return list(value)
    is_ragged = set(map(type, value)) == {list} and len(set(map(len, value))) > 1
    return value if is_ragged else None


def gathered(name: str, pieces: Sequence[Any]) -> tuple[Any, Array | None]:
    """The elements, and the layout if there is one. Those of lists are in a list."""
    if isinstance(pieces[0], list):
        flat = [item for each in pieces for item in each]
        if len(kinds := set(map(type, flat))) > 1 or not kinds <= NUMBERS.keys():
            raise SpecError(
                f"argument '{name}' has rows of several lengths, so they must hold all bools, all "
                "floats or all ints; pad them, or pass one flat array and the rows' offsets"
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
    return [part if isinstance(part, list) else part.reshape(shape) for part, shape in cuts]


def _layout(shapes: Sequence[tuple[int, ...]]) -> Array:
    counts = np.prod(shapes, 1)
    return np.column_stack([np.cumsum(counts) - counts, shapes]).astype(np.int64, order="C")
