"""Writing a file so that a failure leaves the old one as it was."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from polyopt.base.errors import InputError


@contextlib.contextmanager
def replacing(name: str) -> Iterator[BinaryIO]:
    """A file that takes the name only once all of it is written.

    Open it before the work, so that a path that cannot be written is reported at once.
    """
    if not name or (os.path.exists(name) and not os.path.isfile(name)):
        # A device or a pipe must stay one.
        with _create(Path(name), name) as file:
            yield file
        return
    path = Path(os.path.realpath(name))
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"cannot write {name}: it is read-only")
    partial = path.with_name(f".polyopt-{os.urandom(8).hex()}")
    file = _create(partial, name)
    try:
        with file:
            if path.exists():  # first, as the contents may be private
                partial.chmod(path.stat().st_mode)
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _Output(io.FileIO):
    """The system's error for a full disk does not say which file it was."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            error.filename = self.name
            raise


def _create(path: Path, name: str) -> BinaryIO:
    try:
        raw = _Output(path, "wb")
    except OSError as error:
        raise InputError(f"cannot write {name}: {error.strerror}") from None
    raw.name = name
    return io.BufferedWriter(raw)
