"""Arguments that live on a GPU, dressed as NumPy arrays so that their geometry can be analysed."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from polyopt.base.errors import DeviceError
from polyopt.runtime.gpu.foreign import DeviceArray


class Remote(np.ndarray[Any, np.dtype[Any]]):
    """Its address is the device's, so the host must never read an element."""

    owner: object
    described: DeviceArray
    __array_ufunc__ = None  # type: ignore[assignment]

    def __array_finalize__(self, source: object) -> None:
        if isinstance(source, Remote):
            self.owner, self.described = source.owner, source.described

    def __repr__(self) -> str:
        return f"<{self.dtype} array of shape {self.shape} on a GPU>"

    __str__ = __repr__


def dressed(value: object) -> object:
    """The value itself, unless it is an array on a GPU."""
    if (found := DeviceArray.of(value)) is None:
        return value
    interface = {
        "version": 3,
        "data": (found.address or found.itemsize, found.read_only),  # NumPy refuses a null
        "shape": found.shape,
        "strides": found.strides,
        "typestr": found.typestr,
    }
    try:
        view = np.asarray(SimpleNamespace(__array_interface__=interface)).view(Remote)
    except (TypeError, ValueError) as error:
        raise DeviceError(f"this {type(value).__name__} cannot be used: {error}") from None
    if not view.ndim:
        raise DeviceError("a number on the GPU cannot be an argument; pass a Python number")
    if not (view.dtype.isnative and view.flags.aligned):
        raise DeviceError("an array on the GPU must be aligned, and in native byte order")
    view.owner, view.described = value, found
    return view
