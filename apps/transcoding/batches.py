"""Reads a buffer or a file in batches of bounded size, which end where a codec says they may."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

from polyopt.apps.io.sources import Read, as_bytes, reader
from polyopt.runtime import memory

Cut = Callable[[memoryview], int]


def batches(source: Any, size: int, cut: Cut) -> Iterator[memoryview]:
    """Each is good until the next is asked for."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb", buffering=0) as file:
            yield from batches(file, size, cut)
    elif read := reader(source):
        yield from _stream(read, size, cut)
    else:
        data = as_bytes(source)
        while len(data) > size:
            end = cut(data[:size])
            yield data[:end]
            data = data[end:]
        yield data


def _stream(read: Read, size: int, cut: Cut) -> Iterator[memoryview]:
    """Each read makes a batch, so that output keeps up with a slow pipe."""
    buffer, filled = memory.zeros(size), 0
    while count := read(buffer[filled:]):
        filled += count
        end = cut(buffer[:filled])
        yield buffer[:end]
        filled -= end
        buffer[:filled] = buffer[end : end + filled]
    yield buffer[:filled]
