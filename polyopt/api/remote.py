"""Arguments that live on a GPU, dressed as NumPy arrays so that their geometry can be analysed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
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
