"""Sources and sinks: arrays, files and iterators, all seen as chunks of items."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from polyopt.api.arguments import BUFFERS, Array, describe
from polyopt.base.errors import InputError, SpecError
from polyopt.base.scalars import Scalar

_FILE_CHUNK_BYTES = 1 << 22


class Feed:
    """`pending` are the items that have been read and not yet taken."""

    def __init__(self, chunks: Iterator[Array], scalar: Scalar, first: Array | None = None) -> None:
        self.scalar, self._chunks = scalar, chunks
        self.pending = np.empty(0, scalar.value) if first is None else first
        self.has_ended = False

    @classmethod
    def of(cls, source: Any, dtype: DTypeLike | None, stack: contextlib.ExitStack) -> Feed:
        """Raw bytes are items of the type given, and other numbers are converted to it."""
        if isinstance(source, str | os.PathLike):
            source = _opened(Path(source), stack)
        if isinstance(source, io.TextIOBase):
            raise InputError("the file is open for text: open it with mode 'rb', or pass its path")
        if _is_whole(source):
            items = _items(source, dtype)
            feed = cls(iter(()), Scalar(items.dtype.name), items)
            feed.has_ended = True
            return feed
        if hasattr(source, "read"):
            read = getattr(source, "read1", source.read)
            source, dtype = iter(functools.partial(read, _FILE_CHUNK_BYTES), b""), dtype or np.uint8
        if not isinstance(source, Iterable):
            kind = type(source).__name__
            raise InputError(
                f"cannot read a {kind}: pass an array, a file or an iterator of chunks"
            )
        chunks = _chunks(source, dtype)
        first = _items((), dtype) if dtype else next(chunks, _items((), None))
        return cls(chunks, Scalar(first.dtype.name), first)

    def refill(self) -> None:
        self.pending = self.pending.copy()  # an iterator may fill its last chunk again
        if (chunk := next(self._chunks, None)) is None:
            self.has_ended = True
        else:
            self.pending = np.concatenate([self.pending, chunk]) if len(self.pending) else chunk

    def take(self, count: int) -> None:
        self.pending = self.pending[count:]


def _is_whole(source: object) -> bool:
    if isinstance(source, list | tuple):
        return not any(isinstance(each, (np.ndarray, list, tuple, *BUFFERS)) for each in source[:1])
    return isinstance(source, (range, *BUFFERS)) or hasattr(source, "__array__")


def _opened(path: Path, stack: contextlib.ExitStack) -> object:
    try:
        return np.load(path, "r") if path.suffix == ".npy" else stack.enter_context(path.open("rb"))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _items(chunk: Any, dtype: DTypeLike | None) -> Array:
    """A contiguous vector in native byte order, of a type that a kernel can take."""
    try:
        is_raw = isinstance(chunk, BUFFERS) and memoryview(chunk).format == "B"
        items = np.frombuffer(chunk, dtype or np.uint8) if is_raw else np.asarray(chunk, dtype)
        if items.ndim != 1:
            hint = "Flatten it with ravel(); and an iterator must give arrays, not single items."
            raise InputError(f"a stream has one dimension, and this has {items.ndim}", hint=hint)
        return np.require(items, describe("source", items).type.scalar.value, ["C", "A", "E"])
    except (TypeError, ValueError, OverflowError, SpecError) as error:
        raise InputError(f"cannot read the source: {error}") from None


def _chunks(source: Iterable[Any], dtype: DTypeLike | None) -> Iterator[Array]:
    """An item may straddle two chunks of raw bytes."""
    rest, first = b"", None
    for chunk in source:
        if dtype and isinstance(chunk, bytes | bytearray):
            whole = memoryview(rest + chunk if rest else chunk)
            cut = len(whole) - len(whole) % np.dtype(dtype).itemsize
            chunk, rest = whole[:cut], bytes(whole[cut:])
        if not len(items := _items(chunk, dtype)):
            continue
        if items.dtype != (first := first or items.dtype):
            raise InputError(
                f"a chunk of {items.dtype} follows one of {first}", hint="Give `dtype`."
            )
        yield items
    if rest:
        raise InputError(f"the source ends {len(rest)} bytes into an item of {np.dtype(dtype)}")


@contextlib.contextmanager
def writer(sink: Any) -> Iterator[Callable[[Array], object]]:
    """Takes each chunk. A file that is named is replaced only once the run has succeeded."""
    if callable(sink):
        yield sink
    elif hasattr(sink, "write") and not isinstance(sink, io.TextIOBase):
        yield lambda chunk: sink.write(chunk.data.cast("B"))
    elif not isinstance(sink, str | os.PathLike) or Path(sink).suffix == ".npy":
        hint = "For an array, or for np.save, leave out `out`."
        raise InputError("`out` is a path or a binary file for raw items, or a function", hint=hint)
    else:
        with _replacing(Path(sink)) as file:
            yield lambda chunk: file.write(chunk.data.cast("B"))


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[io.BufferedWriter]:
    is_plain = path.is_file() or not path.exists()
    partial = path.resolve().with_name(f".{path.name}.{secrets.token_hex(4)}") if is_plain else path
    try:
        file = partial.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
        if is_plain:
            partial.replace(path.resolve())
    finally:
        if is_plain:
            partial.unlink(missing_ok=True)
