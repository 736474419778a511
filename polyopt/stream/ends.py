"""Sources and sinks: arrays, files and iterators, all seen as chunks of items."""

from __future__ import annotations

import contextlib
import functools
import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import DTypeLike

from polyopt.api.arguments import BUFFERS, Array, describe
from polyopt.base.errors import InputError, SpecError
from polyopt.base.files import replacing
from polyopt.base.scalars import Scalar
from polyopt.runtime.pipeline.on_demand import Feed

_FILE_CHUNK_BYTES = 1 << 22
_NOT_BLOCKING = "is a non-blocking file that is not ready; make it a blocking one"


def feed_of(source: Any, dtype: DTypeLike | None, stack: contextlib.ExitStack) -> Feed:
    """Raw bytes are items of the type given, and other numbers are converted to it."""
    if isinstance(source, str | os.PathLike):
        source = _opened(Path(source), stack)
    if isinstance(source, io.TextIOBase):
        raise InputError("the file is open for text: open it with mode 'rb', or pass its path")
    if _is_whole(source):
        items = _items(source, dtype)
        feed = Feed(iter(()), Scalar(items.dtype.name), items)
        feed.has_ended = True
        return feed
    if hasattr(source, "read"):
        source, dtype = _pieces(source), dtype or np.uint8
    if not isinstance(source, Iterable):
        kind = type(source).__name__
        raise InputError(f"cannot read a {kind}: pass an array, a file or an iterator of chunks")
    chunks = _chunks(source, dtype)
    first = _items((), dtype) if dtype else next(chunks, _items((), None))
    return Feed(chunks, Scalar(first.dtype.name), first)


def _is_whole(source: object) -> bool:
    if isinstance(source, list | tuple):
        return not any(isinstance(each, (np.ndarray, list, tuple, *BUFFERS)) for each in source[:1])
    return isinstance(source, (range, *BUFFERS)) or hasattr(source, "__array__")


def _opened(path: Path, stack: contextlib.ExitStack) -> object:
    try:
        file = stack.enter_context(path.open("rb"))
        return _stored(file, open_memmap(path, "r")) if _is_npy(path) else file
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None


def _is_npy(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() == ".npy"


def _stored(file: io.BufferedReader, layout: np.memmap[Any, Any]) -> Iterator[Array]:
    """The map is never read: if the file shrank, that would kill the process."""
    yield np.empty((0,) * layout.ndim, layout.dtype)
    file.seek(layout.offset)
    step = _FILE_CHUNK_BYTES // layout.itemsize
    for start in range(0, len(layout), step):
        chunk = np.empty(min(step, len(layout) - start), layout.dtype)
        if file.readinto(chunk.view(np.uint8).data) < chunk.nbytes:
            raise InputError(f"{file.name} shrank while it was being read")
        yield chunk


def _pieces(file: Any) -> Iterator[bytes]:
    """`read1` does not wait for a whole chunk, but only `read` tells the end from a pause."""
    while piece := getattr(file, "read1", file.read)(_FILE_CHUNK_BYTES) or file.read(1):
        yield piece
    if piece is None:
        raise InputError(f"the source {_NOT_BLOCKING}")


def _is_raw(chunk: Any) -> bool:
    return isinstance(chunk, BUFFERS) and memoryview(chunk).format == "B"


def _items(chunk: Any, dtype: DTypeLike | None) -> Array:
    """A contiguous vector in native byte order, of a type that a kernel can take."""
    try:
        if isinstance(chunk, np.ndarray) and hasattr(chunk, "filled"):
            raise InputError("a stream has no mask", hint="Pass its filled() or compressed().")
        is_raw = _is_raw(chunk)
        items = np.frombuffer(chunk, dtype or np.uint8) if is_raw else _converted(chunk, dtype)
        if items.ndim != 1:
            hint = "Flatten it with ravel(); and an iterator must give arrays, not single items."
            raise InputError(f"a stream has one dimension, and this has {items.ndim}", hint=hint)
        return np.require(items, describe("source", items).type.scalar.value, ["C", "A", "E"])
    except (TypeError, ValueError, OverflowError, SpecError) as error:
        raise InputError(f"cannot read the source: {error}") from None


def _converted(chunk: Any, dtype: DTypeLike | None) -> Array:
    """Numbers may be rounded, or cut to integers, but none may wrap round or become infinite."""
    given = np.asarray(chunk)
    if dtype is None or np.can_cast(given.dtype, dtype):
        return np.asarray(given, dtype)
    if given.dtype.kind == "c":
        raise InputError("a stream has no complex numbers", hint="Interleave their two parts.")
    with np.errstate(all="ignore"):
        items = np.asarray(chunk, dtype)
    if given.dtype.kind not in "iuf" or items.dtype.kind not in "iuf":
        return items
    if items.dtype.kind == "f":
        lost = np.isinf(items) > np.isinf(given)
    else:
        lost = items != (np.trunc(given) if given.dtype.kind == "f" else given)
    if lost.any():
        hint = "Give a wider `dtype`, or convert the source yourself with clip() or astype()."
        value = given.flat[lost.argmax()]
        raise InputError(f"the source has {value}, which does not fit in {items.dtype}", hint=hint)
    return items


def _chunks(source: Iterable[Any], dtype: DTypeLike | None) -> Iterator[Array]:
    """An item may straddle two chunks of raw bytes."""
    rest, first, items = b"", None, None
    for chunk in source:
        is_raw = bool(dtype) and _is_raw(chunk)
        if is_raw:
            whole = _items(rest + bytes(chunk) if rest else chunk, None).data
            cut = len(whole) - len(whole) % np.dtype(dtype).itemsize
            chunk, rest = whole[:cut], bytes(whole[cut:])
        if not len(items := _items(chunk, dtype)):
            continue
        if rest and not is_raw:
            raise InputError(f"an array comes {len(rest)} bytes into an item of {items.dtype}")
        if items.dtype != (first := first or items.dtype):
            raise InputError(
                f"a chunk of {items.dtype} follows one of {first}", hint="Give `dtype`."
            )
        yield items
    if first is None and items is not None:
        yield items  # for its type
    if rest:
        raise InputError(f"the source ends {len(rest)} bytes into an item of {np.dtype(dtype)}")


@contextlib.contextmanager
def writer(sink: Any) -> Iterator[Callable[[Array], object]]:
    """Takes each chunk. A file that is named is replaced only once the run has succeeded."""
    if callable(sink):
        yield sink
    elif hasattr(sink, "write") and not isinstance(sink, io.TextIOBase):
        yield functools.partial(_write, sink)
    elif not isinstance(sink, str | os.PathLike):
        hint = "For an array, leave out `out`."
        raise InputError("`out` is a path or a binary file for raw items, or a function", hint=hint)
    elif _is_npy(sink):
        hint = "Leave out `out`, and give the result to np.save."
        raise InputError("`out` takes raw items, which would not make an .npy file", hint=hint)
    else:
        with replacing(os.fspath(sink)) as file:

            def write(chunk: Array) -> None:
                _write(file, chunk)
                file.flush()  # so that a full disk shows before any of the outputs is replaced

            yield write


def _write(file: Any, chunk: Array) -> None:
    data = chunk.data.cast("B")
    if not isinstance(file, io.RawIOBase):
        file.write(data)
        return
    while data:  # a raw file may take only a part
        if (count := file.write(data)) is None:
            raise InputError(f"`out` {_NOT_BLOCKING}")
        data = data[count:]
