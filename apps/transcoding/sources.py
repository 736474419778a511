"""Reads a buffer or a file in batches of bounded size, which end where a codec says they may."""

from __future__ import annotations

import io
import os
import select
from collections.abc import Callable, Iterator
from typing import Any

from polyopt.base.errors import InputError
from polyopt.runtime import memory

Cut = Callable[[memoryview], int]


def batches(source: Any, size: int, cut: Cut) -> Iterator[memoryview]:
    """Each is good until the next is asked for."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb", buffering=0) as file:
            yield from batches(file, size, cut)
    elif isinstance(source, io.TextIOBase):
        raise InputError("the file is open for text: open it with mode 'rb', or pass its path")
    elif hasattr(source, "readinto"):
        yield from _stream(source, size, cut)
    else:
        data = _bytes(source)
        while len(data) > size:
            end = cut(data[:size])
            yield data[:end]
            data = data[end:]
        yield data


def _stream(file: Any, size: int, cut: Cut) -> Iterator[memoryview]:
    """Each read makes a batch, so that output keeps up with a slow pipe."""
    buffer, filled = memory.zeros(size), 0
    read = getattr(file, "readinto1", file.readinto)
    while (count := read(buffer[filled:])) != 0:
        if count is None:  # whoever shares the descriptor has made it non-blocking
            select.select([file], [], [])
            continue
        filled += count
        end = cut(buffer[:filled])
        yield buffer[:end]
        filled -= end
        buffer[:filled] = buffer[end : end + filled]
    yield buffer[:filled]


def _bytes(source: Any) -> memoryview:
    try:
        view = memoryview(source)
    except TypeError:
        kind = type(source).__name__
        raise InputError(f"cannot transcode a {kind}: pass a buffer, a path or a file") from None
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
