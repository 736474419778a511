"""Where a command's notices, progress bars and output files go."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from polyopt.base.errors import InputError


def notify(message: str) -> None:
    print(f"polyopt: {message}", file=sys.stderr)


@contextlib.contextmanager
def kernel_progress(label: str) -> Iterator[None]:
    """Show how many of its cells the kernel that the main thread calls has finished."""
    from tqdm import tqdm

    from polyopt.runtime import jit

    finished = threading.Event()

    def watch() -> None:
        # Cells differ in cost, so an estimate of the time left would mislead.
        with tqdm(desc=label, total=1, bar_format="{l_bar}{bar}| {elapsed}", leave=False) as bar:
            while not finished.wait(0.2):
                done, total = jit.progress()
                bar.n = done / total if total else bar.n
                bar.refresh()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


@contextlib.contextmanager
def replacing(name: str) -> Iterator[BinaryIO]:
    """A file that takes the name only once all of it is written.

    Open it before the work, so that a path that cannot be written is reported at once.
    """
    if name == "-":
        yield sys.stdout.buffer
        return
    if not name or (
        os.path.exists(name) and not os.path.isfile(name)
    ):  # a device or a pipe must stay one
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
            yield file
        if path.exists():
            partial.chmod(path.stat().st_mode)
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
