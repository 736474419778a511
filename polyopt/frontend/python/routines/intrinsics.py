"""What routines ask of the translator, and what they work out from dtypes while it runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Intrinsic:
    """One that has a `function` is evaluated during translation, on constants."""

    __name__: str
    function: Callable[..., object] | None = None

    def __call__(self, *arguments: object) -> Any:
        raise NotImplementedError(f"{self.__name__} exists only in a translation")


def static(function: Callable[..., object]) -> Intrinsic:
    return Intrinsic(function.__name__, function)


require = Intrinsic("require")  # (test, error, message): a fault that keeps no loop in order
refuse = Intrinsic("refuse")  # (message, hint): the call cannot be translated
stored = Intrinsic("stored")  # (array): the same in memory, if it is an expression
is_stored = Intrinsic("is_stored")  # (array)
is_table = Intrinsic("is_table")  # (thing): whether it is NumPy's, with two axes or more
generated = Intrinsic("generated")  # (length): 0, 1, 2 and so on, as an expression
snapshot = Intrinsic("snapshot")  # (copy, array): a copy that stands for a view of the array


@static
def summed(dtype: np.dtype[Any], wanted: Any = None) -> np.dtype[Any]:
    return np.result_type(np.ones(1, dtype).sum(dtype=wanted))


@static
def inexact(dtype: np.dtype[Any], wanted: Any = None) -> np.dtype[Any]:
    return np.dtype(wanted or (dtype if dtype.kind == "f" else np.float64))


@static
def roomy(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """In which to add up. NumPy's pairwise sums lose far less than a running float32 would."""
    return np.dtype(np.float64) if dtype.kind == "f" else dtype


@static
def extreme(dtype: np.dtype[Any], is_top: bool) -> object:
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).max if is_top else np.iinfo(dtype).min)
    return dtype.type(is_top if dtype.kind == "b" else np.inf if is_top else -np.inf)
