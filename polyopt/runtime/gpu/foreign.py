"""Arrays that another library keeps on the GPU, with `__cuda_array_interface__` or DLPack."""

from __future__ import annotations

import itertools
import operator
from typing import Any, NamedTuple

from polyopt.base.errors import DeviceError
from polyopt.runtime.gpu import dlpack
from polyopt.runtime.memory import is_on_gpu


class DeviceArray(NamedTuple):
    """`typestr` is NumPy's, strides are in bytes, and `stream` is one that may still write it."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    typestr: str
    itemsize: int
    read_only: bool
    stream: int | None

    @classmethod
    def of(cls, value: object) -> DeviceArray | None:
        """None if the value is not such an array."""
        try:
            if (described := _interface(value)) is None:
                return None
            address, read_only = described["data"]
            shape, typestr = tuple(map(operator.index, described["shape"])), described["typestr"]
            size = int(typestr[2:])
            dense = [*itertools.accumulate(shape[::-1], operator.mul, initial=size)][-2::-1]
            strides = tuple(map(operator.index, described.get("strides") or dense))
            if described.get("mask") is not None:
                raise ValueError("it has a mask")
            if len(strides) != len(shape) or min(shape, default=0) < 0:
                raise ValueError("its shape and strides disagree")
            stream = described.get("stream")
            return cls(address or 0, shape, strides, typestr, size, bool(read_only), stream)
        except (BufferError, LookupError, TypeError, ValueError, RuntimeError) as error:
            kind = type(value).__name__
            raise DeviceError(f"this {kind} cannot be used on the GPU: {error}") from None

    @property
    def extent(self) -> tuple[int, int]:
        """The lowest address that it uses, and the bytes from there to its end."""
        if 0 in self.shape:
            return self.address, 0
        reaches = [(n - 1) * step for n, step in zip(self.shape, self.strides, strict=True)]
        below = sum(each for each in reaches if each < 0)
        return self.address + below, sum(map(abs, reaches)) + self.itemsize


def _interface(value: object) -> Any:
    """PyTorch's interface names no stream, though it may be working on any."""
    described = getattr(value, "__cuda_array_interface__", None)
    if "stream" in (described or ()) or not is_on_gpu(value):
        return described
    if described is None:
        return dlpack.interface(value)
    dlpack.order(value)
    return described
