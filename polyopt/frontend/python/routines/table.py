"""Which routine stands for each of NumPy's functions, and for each method of an array."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from types import ModuleType

import numpy as np

from polyopt.frontend.python.routines import (
    algebra,
    building,
    builtin,
    elementwise,
    ordering,
    reductions,
)

Routine = Callable[..., object]


def _namesakes(module: ModuleType, library: ModuleType) -> dict[object, Routine]:
    own = (
        each for each in vars(module).values() if getattr(each, "__module__", "") == module.__name__
    )
    return {getattr(library, f.__name__): f for f in own if hasattr(library, f.__name__)}


BUILTINS = _namesakes(builtin, builtins)
ROUTINES: dict[object, Routine] = {
    **{
        function: routine
        for module in (algebra, building, elementwise, ordering, reductions)
        for function, routine in _namesakes(module, np).items()
    },
    np.min: reductions.amin,
    np.max: reductions.amax,
    np.around: elementwise.round,
    np.radians: elementwise.deg2rad,
    np.degrees: elementwise.rad2deg,
    np.linalg.norm: algebra.norm,
    np.ndarray.fill: building.fill,
    np.ndarray.flatten: building.flatten,
    np.ndarray.item: building.item,
    np.ndarray.sort: ordering.sort_in_place,
}


def method(name: str) -> object:
    """The function that a method of arrays stands for, or None. Most have a namesake."""
    own = getattr(np.ndarray, name, None)
    if not callable(own):
        return None
    return own if own in ROUTINES else getattr(np, name, None)
